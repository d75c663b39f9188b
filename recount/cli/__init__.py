"""The `recount` command. Each command imports heavy libraries when it runs, so that `--help` is fast."""

import gc
import io
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from judge.errors import RecountError
from recount.cli import audit, bias, query, serve, train, validate
from recount.cli.console import print_error

ERROR_EXIT_CODE = 1
SIGNAL_EXIT_CODE_BASE = 128

command_group = click.Group(
    "recount",
    [
        *audit.COMMANDS,
        *query.COMMANDS,
        serve.serve_dashboard,
        validate.validate_methods,
        train.train_judge,
        bias.study_bias,
    ],
    help="Re-score saved LLM outputs and see which leaderboard ranks depend on answer format.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or in `sys.argv`, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows uses a code page that lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and batches of answers allocate many objects and few cycles, so frequent collection is wasted.
    gc.set_threshold(100_000)
    try:
        with _exit_on_sigterm():
            return command_group.main(arguments, "recount", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (RecountError, OSError) as error:
        print_error(error)
        return ERROR_EXIT_CODE
    except click.Abort as abort:
        # Click also converts EOFError, which is a defect here and not an interrupt.
        if not isinstance(abort.__cause__, KeyboardInterrupt):
            raise
        return SIGNAL_EXIT_CODE_BASE + signal.SIGINT


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Raise SystemExit on SIGTERM, so that staged files and unfinished uploads are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(
        signal.SIGTERM, lambda number, _frame: sys.exit(SIGNAL_EXIT_CODE_BASE + number)
    )
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
