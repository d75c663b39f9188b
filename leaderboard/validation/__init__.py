"""Measures each method's agreement with labels, and its robustness to non-answers and reformatting."""

from leaderboard.validation.runner import ValidationResult, run_validation
from leaderboard.validation.tables import build_accuracy_tables, build_stress_tables

__all__ = ["ValidationResult", "build_accuracy_tables", "build_stress_tables", "run_validation"]
