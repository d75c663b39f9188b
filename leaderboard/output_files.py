"""Writes output files atomically, and never over an input or a file that Recount did not write."""

import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from judge.errors import RecountError
from judge.staging import create_staging_directory

# Returns whether an existing file has the content that Recount writes under its name.
type OutputPredicate = Callable[[Path], bool]
# The exceptions that a predicate raises on a file of another format.
PARSE_ERRORS = (OSError, EOFError, ValueError, LookupError, TypeError, RecursionError, zlib.error)


def check_outputs(
    directory: Path, predicates: Mapping[str, OutputPredicate], inputs: Iterable[Path] = ()
) -> None:
    """Raise RecountError unless each file that `predicates` names is absent or an earlier output.

    `inputs` are the files that the command reads, or directories that it reads recursively.
    """
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
        raise RecountError(f"Cannot write to {directory}: {ancestor} is not a writable directory.")
    inputs = [path for path in inputs if path.exists()]
    for name, is_output in predicates.items():
        if not os.path.lexists(path := directory / name):
            continue
        if path.exists() and any(_is_within(path, input_path) for input_path in inputs):
            raise _create_overwrite_error(path, "it is an input")
        if not _is_replaceable(path, is_output):
            raise _create_overwrite_error(path, "it is an input or a file that this command did not write")


def _create_overwrite_error(path: Path, reason: str) -> RecountError:
    return RecountError(f"Cannot overwrite {path}: {reason}. Move it, or choose another output path.")


@contextmanager
def replace_outputs(directory: Path, predicates: Mapping[str, OutputPredicate]) -> Iterator[Path]:
    """Yield a staging directory. If the block succeeds, its files replace all that `predicates` names."""
    check_outputs(directory, predicates)
    try:
        with create_staging_directory(directory) as staging:
            (new_directory := staging / "new").mkdir()
            yield new_directory
            check_outputs(directory, predicates)
            _move_files(new_directory, directory, list(predicates), backup_directory=staging / "old")
    except OSError as error:
        raise RecountError(f"Cannot write to {directory}: {error.strerror or error}.") from error


def _is_within(path: Path, input_path: Path) -> bool:
    return any(candidate.samefile(input_path) for candidate in (path, *path.resolve().parents))


def _is_replaceable(path: Path, is_output: OutputPredicate) -> bool:
    try:
        return path.is_file() and (path.stat().st_size == 0 or is_output(path))
    except PARSE_ERRORS:
        return False


def _move_files(source: Path, target: Path, old_names: list[str], backup_directory: Path) -> None:
    """Move every old file out before any new file in, so that files of two runs are never mixed."""
    new_files = list(source.iterdir())
    old_files = [target / name for name in old_names if (target / name).exists()]
    for path in old_files:
        if (source / path.name).exists():
            shutil.copymode(path, source / path.name)
    if len(new_files) == 1 and old_names == [new_files[0].name]:
        new_files[0].replace(target / old_names[0])
        return
    backup_directory.mkdir()
    moves = [(path, backup_directory / path.name) for path in old_files]
    moves += [(path, target / path.name) for path in new_files]
    with ExitStack() as rollback:
        for origin, destination in moves:
            origin.replace(destination)
            rollback.callback(destination.replace, origin)
        rollback.pop_all()
