"""The bundled public leaderboards: Recount's verdicts on their outputs, without the texts."""

from dataclasses import dataclass
from pathlib import Path

from leaderboard.audit import Audit, Workspace
from leaderboard.boards.recording import read_recording, store_recording


@dataclass(frozen=True)
class Board:
    key: str
    name: str
    # How the models were asked to answer, which explains the board's shifts.
    description: str
    source_name: str
    source_url: str
    # The directory of `<key>.jsonl.gz` in the public data directory.
    data_subdirectory: str = "boards"
    # Only this many questions are recorded. None records all that the input file has.
    max_questions: int | None = None

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(f"{self.key}.json.gz")

    @property
    def credit(self) -> str:
        return (
            f"Outputs from {self.source_name} ({self.source_url}, Apache-2.0), on a sample of its questions, "
            "so scores differ from the published ones. The texts of questions and outputs are not bundled."
        )


# The dashboard opens on the first.
BOARDS = {
    board.key: board
    for board in (
        Board(
            "evouna_nq",
            "Natural Questions (EVOUNA)",
            "Regex rejects most answers that are full sentences. People labelled every answer.",
            "EVOUNA",
            "https://github.com/wangcunxiang/QA-Eval",
            data_subdirectory="dev",
        ),
        Board(
            "zeroeval_gsm8k",
            "GSM8K (ZeroEval)",
            "Models were asked for JSON with an answer field.",
            "ZeroEval",
            "https://github.com/WildEval/ZeroEval",
        ),
        Board(
            "mmlu_pro",
            "MMLU-Pro",
            "Models were asked to end with “the answer is (X)”.",
            "MMLU-Pro",
            "https://github.com/TIGER-AI-Lab/MMLU-Pro",
            max_questions=1200,
        ),
        Board(
            "reasoning_gym",
            "Reasoning Gym",
            "Some puzzles have several valid answers, and Recount knows only the reference.",
            "Reasoning Gym",
            "https://github.com/open-thought/reasoning-gym-eval",
        ),
    )
}
DEFAULT_BOARD = next(iter(BOARDS.values()))


def store_board(workspace: Workspace, board: Board) -> Audit:
    """Store `board` as a finished audit. No model is loaded."""
    return store_recording(workspace, read_recording(board.path), board.name, board.source_url, board.credit)
