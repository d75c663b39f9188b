"""Rule-based grading: extracts the final answer of an output and compares it with the reference."""

from enum import StrEnum

# Part of the regex, encoder and hybrid judge versions. Increment it with any change that can alter a verdict.
RULES_VERSION = 6


class ComparisonResult(StrEnum):
    """The result of comparing an answer with a reference."""

    EQUAL = "equal"
    DIFFERENT = "different"
    # Approximately equal. Whether that is sufficient depends on the question.
    CLOSE = "close"
    # Not the reference, but possibly valid: another plan of the same form, or a shortened place name.
    ALTERNATIVE = "alternative"
    INCONCLUSIVE = "inconclusive"
    TIMED_OUT = "timed_out"
    CRASHED = "crashed"


# The comparison did not complete, so the verdict is undecided.
FAILED_COMPARISONS = (ComparisonResult.TIMED_OUT, ComparisonResult.CRASHED)
