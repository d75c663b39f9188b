"""Rates texts with a language model. Raters return log-probabilities, so decoding needs no inference."""
