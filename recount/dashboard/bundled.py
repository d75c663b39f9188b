"""The read-only audits that ship with Recount: the public boards and the example."""

from pathlib import Path
from threading import Lock

from db import open_database
from leaderboard import example
from leaderboard.audit import Audit, Workspace
from leaderboard.boards import BOARDS, DEFAULT_BOARD, store_board

EXAMPLE_KEY = "example"
DEFAULT_KEY = DEFAULT_BOARD.key
# By the key that is used in place of an audit's id.
BUNDLED_NAMES = {key: board.name for key, board in BOARDS.items()} | {EXAMPLE_KEY: example.AUDIT_NAME}


class BundledAudits:
    """Stores each audit on first use, in its own database so that the write blocks no other audit."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._audits: dict[str, Audit] = {}
        self._locks = {key: Lock() for key in BUNDLED_NAMES}

    def open_audit(self, key: str) -> Audit:
        with self._locks[key]:
            if key not in self._audits:
                workspace = Workspace(open_database(str(self._directory / f"{key}.db")))
                self._audits[key] = (
                    store_board(workspace, BOARDS[key]) if key in BOARDS else example.store_example(workspace)
                )
            return self._audits[key]
