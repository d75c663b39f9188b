"""Adapters for evaluation harnesses and RL trainers. Only `inspect_ai` imports the package that it serves."""
