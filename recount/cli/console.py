"""Standard error: notes, errors and progress bars. Results go to standard output."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from judge.errors import OptionHint, RecountError
from leaderboard.formatting import escape_line, format_duration
from leaderboard.progress import Progress, ProgressCallback

# Options whose flag is not their Python name with hyphens.
_FLAGS = {
    "aspects": "--aspect",
    "columns": "--column",
    "model": "--model-name",
    "presets": "--preset",
    "ranges": "--range",
    "rubrics": "--rubric",
    "task": "--task-name",
}
TERMINAL_REFRESH_SECONDS = 0.1
LOG_REFRESH_SECONDS = 30


def print_note(text: str) -> None:
    print(escape_line(text), file=sys.stderr)


def print_error(error: RecountError | OSError) -> None:
    message = error.format_message(_format_flag_hint) if isinstance(error, RecountError) else str(error)
    for line in f"recount: {message}".split("\n"):
        print_note(line)


def _format_flag_hint(hint: OptionHint) -> str:
    flag = _FLAGS.get(hint.option, f"--{hint.option.replace('_', '-')}")
    return f"{hint.purpose}, pass {flag} {hint.value}".rstrip() + ("" if hint.value.endswith("=") else ".")


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that renders one progress bar per `Progress.description`, and each note once."""
    from tqdm import tqdm

    bar, description, note = None, None, ""

    def update_bar(progress: Progress) -> None:
        nonlocal bar, description, note
        if progress.note and progress.note != note:
            open_bars.close()
            print_note(progress.note)
            bar = None
        note = progress.note
        if note and not progress.total:
            return
        if bar is None or progress.description != description or progress.done < bar.n:
            open_bars.close()
            description = progress.description
            bar = tqdm(
                desc=escape_line(description),
                total=progress.total,
                bar_format="{desc:<26} {percentage:3.0f}% |{bar:30}| {n:,}/{total:,}{postfix}"
                if progress.total
                else "{desc}",
                mininterval=TERMINAL_REFRESH_SECONDS if sys.stderr.isatty() else LOG_REFRESH_SECONDS,
            )
            open_bars.enter_context(bar)
        remaining = f"{format_duration(progress.seconds_left)} remaining" if progress.seconds_left else ""
        bar.set_postfix_str(remaining, refresh=False)
        bar.update(progress.done - bar.n)
        if 0 < progress.total <= progress.done:
            # End the bar's line, because the caller may print before it leaves the `with` block.
            open_bars.close()

    with ExitStack() as open_bars:
        yield update_bar
