"""Score-range bias studies, which measure how a rater's scores depend on the scale in its prompt."""
