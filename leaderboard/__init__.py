"""Reads model outputs, scores them and compares the rankings. `run_audit` runs a complete audit."""

from typing import TYPE_CHECKING, Any

import judge  # noqa: F401  (disables telemetry before any dependency is imported)

if TYPE_CHECKING:
    from leaderboard.audit.workspace import run_audit

__all__ = ["run_audit"]


def __getattr__(name: str) -> Any:
    # Imported lazily: it loads SQLAlchemy and pandas, which the readers do not need.
    if name == "run_audit":
        from leaderboard.audit.workspace import run_audit

        return run_audit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
