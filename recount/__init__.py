"""The public Python API, and the application: the command line, the dashboard and score-range studies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judge.errors import RecountError  # Importing `judge` disables telemetry before any dependency loads.

if TYPE_CHECKING:
    from judge.methods import JudgeSettings
    from judge.types import Reason, Verdict
    from leaderboard.aggregation import Aggregation
    from leaderboard.audit.workspace import run_audit
    from leaderboard.readers import ReadOptions
    from recount.grading import grade_answer, grade_answers

__all__ = [
    "Aggregation",
    "JudgeSettings",
    "ReadOptions",
    "Reason",
    "RecountError",
    "Verdict",
    "grade_answer",
    "grade_answers",
    "run_audit",
]

# Imported lazily, so that grading does not load SQLAlchemy and pandas, nor `--help` the readers.
_MODULES = {
    "Aggregation": "leaderboard.aggregation",
    "JudgeSettings": "judge.methods",
    "ReadOptions": "leaderboard.readers",
    "Reason": "judge.types",
    "Verdict": "judge.types",
    "grade_answer": "recount.grading",
    "grade_answers": "recount.grading",
    "run_audit": "leaderboard.audit.workspace",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
