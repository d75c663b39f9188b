"""Uploads the application's files to a Space. `git push` would send the history, which the Hub rejects."""

import subprocess
import sys
from pathlib import Path

import click
from httpx2 import TransportError
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware

from judge.errors import RecountError
from leaderboard.version import VERSION

REPOSITORY_ROOT = Path(__file__).parents[1]
ROOT_FILES = ("LICENSE", "README.md", "app.py", "requirements.txt")
# Uploaded where tracked, and otherwise deleted from the Space.
PACKAGES = ("dashboard/", "db/", "judge/", "leaderboard/", "recount/")


def upload_space(name: str, hardware: SpaceHardware) -> str:
    """Return the Space's URL. An existing Space keeps its hardware, variables and secrets."""
    additions = {path: CommitOperationAdd(path, REPOSITORY_ROOT / path) for path in _list_tracked_files()}
    hub = HfApi()
    space = hub.create_repo(
        name, repo_type="space", space_sdk="gradio", space_hardware=hardware, exist_ok=True
    )
    deletions = [
        CommitOperationDelete(path)
        for path in hub.list_repo_files(space.repo_id, repo_type="space")
        if path.startswith(PACKAGES) and path not in additions
    ]
    operations: list[CommitOperationAdd | CommitOperationDelete] = [*deletions, *additions.values()]
    hub.create_commit(space.repo_id, operations, commit_message=f"Recount {VERSION}", repo_type="space")
    return space.url


def _list_tracked_files() -> list[str]:
    """Untracked files are excluded, so that a database or a key in the working tree is not published."""
    command = ["git", "ls-files", "-z", "--", *ROOT_FILES, *PACKAGES]
    result = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, encoding="utf-8")
    paths = result.stdout.split("\0")[:-1]
    if not set(ROOT_FILES) <= set(paths):
        raise RecountError(f"{REPOSITORY_ROOT} is not a git clone of Recount.")
    return paths


@click.command()
@click.argument("name", metavar="OWNER/NAME")
@click.option(
    "--hardware",
    type=click.Choice([hardware.value for hardware in SpaceHardware]),
    default=SpaceHardware.ZERO_A10G.value,
    metavar="KIND",
    help="the hardware of a new Space, such as cpu-basic (default: ZeroGPU)",
)
def main(name: str, hardware: str) -> None:
    """Create or update a Recount Space."""
    try:
        print(upload_space(name, SpaceHardware(hardware)))
    except (OSError, RecountError, TransportError, ValueError) as error:
        sys.exit(f"The upload failed. {error}")


if __name__ == "__main__":
    main()
