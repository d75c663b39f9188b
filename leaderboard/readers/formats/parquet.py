from collections.abc import Collection, Iterator
from typing import Any

from leaderboard.readers.files import InputFile
from leaderboard.readers.options import MB
from leaderboard.readers.types import Row

MAX_BATCH_SIZE = 256


def read_parquet_rows(file: InputFile, excluded_columns: Collection[str] = ()) -> Iterator[Row]:
    """Yield the rows of `file`. `excluded_columns` are skipped at any nesting depth."""
    import pyarrow
    import pyarrow.parquet

    limits, row_count, unpacked_bytes = file.limits, 0, 0
    try:
        with (
            file.path.open("rb") as stream,
            pyarrow.parquet.ParquetFile(stream, buffer_size=MB, pre_buffer=False) as parquet_file,
        ):
            paths = [column.path for column in parquet_file.schema]
            included_paths = [path for path in paths if set(path.split(".")).isdisjoint(excluded_columns)]
            columns = included_paths if excluded_columns else None
            batch_size = _compute_batch_size(parquet_file.metadata, file)
            for batch in parquet_file.iter_batches(batch_size, columns=columns, use_threads=False):
                # A repeated value is stored once, so the sizes in the metadata can be far too low.
                unpacked_bytes += batch.nbytes
                if unpacked_bytes > limits.unpacked_bytes:
                    raise file.build_size_error("the uncompressed size", limits.unpacked_bytes)
                if batch.nbytes > limits.line_bytes * len(batch):
                    raise file.build_size_error("the row", limits.line_bytes, f"row {row_count + 1}")
                for row in _widen_float32(batch).to_pylist():
                    row_count += 1
                    yield f"row {row_count}", row
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise file.build_error("this is not a Parquet file, or it is corrupt.") from None


def _widen_float32(batch: Any) -> Any:
    """Cast through strings, since a direct cast turns the float32 0.1 into 0.10000000149."""
    for index, column in enumerate(batch.columns):
        if column.type == "float32":
            batch = batch.set_column(index, batch.schema.names[index], column.cast("string").cast("float64"))
    return batch


def _compute_batch_size(metadata: Any, file: InputFile) -> int:
    """Return a row count that fits in memory even if each row is as large as its row group."""
    limits = file.limits
    group_sizes = [metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)]
    if sum(group_sizes) > limits.unpacked_bytes:
        raise file.build_size_error("the uncompressed size", limits.unpacked_bytes)
    if metadata.num_rows > limits.lines:
        raise file.build_error(f"the file exceeds the limit of {limits.lines:,} rows. Split it.")
    return max(1, min(MAX_BATCH_SIZE, 4 * limits.line_bytes // max([1, *group_sizes])))
