"""Reads a table of any supported format as rows of named values."""

from collections.abc import Collection, Iterator
from pathlib import Path

from judge.errors import OptionHint
from leaderboard.readers.columns import KNOWN_NAMES, normalize_column_name
from leaderboard.readers.errors import NoAnswersError, ReadError
from leaderboard.readers.files import InputFile
from leaderboard.readers.formats.excel import read_sheet_cells
from leaderboard.readers.formats.grid import apply_header, read_csv_rows
from leaderboard.readers.formats.json import read_json_rows
from leaderboard.readers.formats.parquet import read_parquet_rows
from leaderboard.readers.options import Limits
from leaderboard.readers.types import Row

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet", ".eval", ".gz", ".zip")


def read_rows(path: Path | str, header: Collection[str] = (), limits: Limits | None = None) -> Iterator[Row]:
    """Yield each row with its position. The column names in `header` distinguish the header from a title."""
    return read_table_rows(InputFile(Path(path), Path(path).name, limits or Limits()), header)


def read_table_rows(file: InputFile, header: Collection[str] = ()) -> Iterator[Row]:
    known_names = KNOWN_NAMES.union(normalize_column_name(name) for name in header if name)
    if file.suffix in JSON_SUFFIXES:
        return read_json_rows(file)
    if file.suffix in (".csv", ".tsv"):
        return read_csv_rows(file, known_names)
    if file.suffix == ".xlsx":
        return apply_header(read_sheet_cells(file), file, known_names)
    if file.suffix == ".parquet":
        return read_parquet_rows(file)
    raise NoAnswersError(f"Recount reads only {', '.join(SUFFIXES)} files.", location=file.label)


def read_hub_rows(name: str, config: str | None = None, split: str | None = None) -> Iterator[Row]:
    """Stream a data set with `datasets`. `split` is optional if the data set has only one."""
    import datasets

    try:
        splits = datasets.load_dataset(name, config, streaming=True)
        if split not in splits and (split or len(splits) > 1):
            hint = OptionHint("To select one", "dataset_split")
            raise ReadError(f"The data set {name} has the splits {', '.join(splits)}.", hints=[hint])
        for row_number, row in enumerate(splits[split or next(iter(splits))], 1):
            yield f"row {row_number}", row
    except ReadError:
        raise
    # `datasets` has no base exception: it propagates the errors of each file format and HTTP client.
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        if "scripts are no longer supported" in cause:
            raise ReadError(
                f"The data set {name} is defined by a loading script, which `datasets` does not run. "
                "Use a copy of it in Parquet, JSONL or CSV."
            ) from None
        raise ReadError(
            f"The data set {name} cannot be loaded ({cause}). Check its name, and HF_TOKEN if private.",
            hints=[OptionHint("To select a configuration", "dataset_config")],
        ) from None
