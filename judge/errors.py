"""User errors. They are shown without a traceback, and each interface renders their options itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class OptionHint:
    """A setting that resolves an error. It renders as "`purpose`, set `option` to `value`."."""

    # Such as "To ignore the column".
    purpose: str
    # The Python name of the parameter or field, such as "columns" or "llm_model".
    option: str
    # Such as "label=". Empty if the user has to choose the value.
    value: str = ""


def format_python_hint(hint: OptionHint) -> str:
    return f"{hint.purpose}, set {hint.option}" + (f" to {hint.value!r}." if hint.value else ".")


class RecountError(Exception):
    """An error in the user's input or settings. `location` is a file, a line in it, or empty."""

    def __init__(self, reason: str, *, location: str = "", hints: Sequence[OptionHint] = ()) -> None:
        super().__init__(reason)
        self.reason, self.location, self.hints = reason, location, tuple(hints)

    def format_message(self, format_hint: Callable[[OptionHint], str]) -> str:
        prefix = f"{self.location}: " if self.location else ""
        return prefix + " ".join(filter(None, [self.reason, *map(format_hint, self.hints)]))

    def __str__(self) -> str:
        return self.format_message(format_python_hint)


class JudgeUnavailableError(RecountError):
    """A judge's model or server cannot be used. The verdicts of other methods remain valid."""


class ArgumentTypeError(RecountError, TypeError):
    """An argument of the Python API has an unsupported type."""
