"""The progress of any long operation, as passed to a callback."""

from collections.abc import Callable
from dataclasses import dataclass

from judge.methods import Method


@dataclass(frozen=True)
class Progress:
    # The current operation, such as "Scoring with hybrid".
    description: str
    done: int = 0
    # 0 if the amount of work is unknown.
    total: int = 0
    # None until the rate is measured.
    seconds_left: float | None = None
    # The method being scored, if the operation is an audit.
    method: Method | None = None
    # A message that the user must see, such as the number of requests that are about to be sent.
    note: str = ""


type ProgressCallback = Callable[[Progress], None]


def ignore_progress(_progress: Progress) -> None:
    """The default `ProgressCallback`."""
