"""Benchmarks. Run each from the checkout with `python -m benchmarks.NAME`, as the docs show."""

import judge  # noqa: F401  (disables telemetry before any dependency is imported)
