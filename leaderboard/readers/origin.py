"""Records the paths, options and file digests of a read, so that it can be repeated."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from leaderboard.readers.files import InputFile
from leaderboard.readers.options import ReadOptions, parse_tolerance_option
from leaderboard.readers.values import parse_kind

# The JSON keys are a storage format.
_PLAIN_OPTIONS = (
    "columns",
    "file_columns",
    "model",
    "task",
    "metric",
    "filter",
    "index_base",
    "dataset",
    "dataset_config",
    "dataset_split",
)


def build_origin(
    paths: Iterable[Path], options: ReadOptions, files: Iterable[InputFile], removed_models: Iterable[str]
) -> dict[str, Any]:
    """Return a JSON object. `files` are the files that were read, and must still be readable."""
    digests = {file.name: _hash_file(file.path) for file in files}
    if options.references:
        digests[f"references/{options.references.name}"] = _hash_file(options.references)
    values = {name: getattr(options, name) for name in _PLAIN_OPTIONS} | {
        "columns": dict(options.columns) or None,
        "file_columns": {label: dict(columns) for label, columns in options.file_columns.items()} or None,
        "kind": options.kind and str(options.kind),
        "tolerance": options.tolerance and str(options.tolerance),
    }
    return {
        # `Path.resolve` would replace a symlink's name, which can name the model, with its target's.
        "paths": [os.path.abspath(path) for path in paths],  # noqa: PTH100
        "references": options.references and str(options.references.absolute()),
        "options": {name: value for name, value in values.items() if value is not None},
        "files": digests,
        "removed_models": sorted(removed_models),
    }


def parse_read_options(values: Mapping[str, Any], references: Path | None) -> ReadOptions:
    """The inverse of the `options` of `build_origin`."""
    return ReadOptions(
        **{name: values[name] for name in _PLAIN_OPTIONS if name in values},
        references=references,
        kind=parse_kind(values.get("kind")),
        tolerance=parse_tolerance_option(values.get("tolerance")),
    )


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
