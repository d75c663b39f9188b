"""Records a bundled board with the current judges: `python -m scripts.update_board NAME --data DIRECTORY`."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from platformdirs import user_cache_path

from db import open_database
from judge.errors import RecountError
from judge.methods import JudgeSettings, Method
from judge.types import Answer
from leaderboard.audit import Audit, Workspace
from leaderboard.boards import BOARDS, Board
from leaderboard.boards.recording import AnswerList, build_recording, write_recording
from leaderboard.progress import Progress
from leaderboard.readers import read_answers

METHODS = (Method.REGEX, Method.HYBRID)


def sample_questions(answers: Sequence[Answer], max_questions: int | None) -> list[Answer]:
    """Return the answers to the questions with the smallest hashes of their ids."""
    keys = {(answer.task, answer.id) for answer in answers}
    sampled_keys = set(
        sorted(keys, key=lambda key: hashlib.sha256(repr(key).encode()).digest())[:max_questions]
    )
    return [answer for answer in answers if (answer.task, answer.id) in sampled_keys]


def score_board(board: Board, data_directory: Path, workspace: Workspace) -> Audit:
    """Reuses the verdicts of earlier runs in `workspace`, finished or not, if the judge is unchanged."""
    path = data_directory / board.data_subdirectory / f"{board.key}.jsonl.gz"
    source = AnswerList(sample_questions(list(read_answers([path])), board.max_questions), [path.name])
    audit = workspace.create_audit(source, METHODS, JudgeSettings())
    audit.score(_print_progress)
    audit.info().raise_for_failures()
    for info in workspace.list_audits():
        if info.id != audit.id:
            workspace.open(info.id).delete()
    return audit


def _print_progress(progress: Progress) -> None:
    print(f"{progress.description}: {progress.done:,} of {progress.total:,}", file=sys.stderr)


@click.command()
@click.argument("name", type=click.Choice(list(BOARDS)))
@click.option(
    "--data",
    "data_directory",
    envvar="RECOUNT_DATA",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="the public data directory (default: RECOUNT_DATA)",
)
def main(name: str, data_directory: Path) -> None:
    """Score a board and replace its bundled file. Run it again to resume."""
    board = BOARDS[name]
    try:
        workspace = Workspace(open_database(str(user_cache_path("recount") / "boards" / f"{name}.db")))
        audit = score_board(board, data_directory, workspace)
    except RecountError as error:
        sys.exit(str(error))
    write_recording(build_recording(audit), board.path)
    print(f"{board.path.name}, {board.path.stat().st_size:,} bytes. {audit.compare().summary}")


if __name__ == "__main__":
    main()
