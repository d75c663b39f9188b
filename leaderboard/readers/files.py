"""Opens plain, gzipped and zipped input files, and enforces `Limits` on them."""

import gzip
import lzma
import os
import posixpath
import re
import struct
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, AnyStr, cast

from judge.errors import OptionHint
from leaderboard.readers.errors import ReadError
from leaderboard.readers.options import GB, MB, Limits

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

ZipFile = zipfile.ZipFile
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
)
ZIP_ENCRYPTED_FLAG = 0x1
CHUNK_BYTES = 2**16
NOT_UTF8_REASON = 'the text is not UTF-8. Save it as UTF-8 (in Excel, as "CSV UTF-8" or as .xlsx).'
# A date with a time, a whole name that is a date, or Unix time. `gpt-4o-2024-08-06` is a model's name.
TIMESTAMP = re.compile(
    r"(?<!\d)20\d\d[-_]?\d\d[-_]?\d\d[-_T ]?\d\d[-_:.]?\d\d(?:[-_:.]?\d\d(?:\.\d+)?)?Z?(?!\d)"
    r"|^20\d\d[-_]?\d\d[-_]?\d\d$|(?<!\d)1[6-9]\d{8}(?:\d{3})?(?!\d)"
)

# A line number, or a description such as "row 3" for a format without lines.
type Position = int | str


@dataclass(frozen=True)
class InputFile:
    path: Path
    # The path shown in messages. It starts at the input directory or zip, never at a temporary directory.
    name: str
    limits: Limits
    # Whether the user passed this file's own path, and not a directory or zip that contains it.
    is_explicit: bool = True
    sheet: str | None = None

    @property
    def label(self) -> str:
        return f"{self.name}, sheet {self.sheet}" if self.sheet else self.name

    @property
    def is_gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def suffix(self) -> str:
        return self._uncompressed_name.suffix.lower()

    @property
    def stem(self) -> str:
        return self._uncompressed_name.stem

    @property
    def directories(self) -> tuple[str, ...]:
        """The parent directories in `name`, outermost first. A zip counts as a directory."""
        return tuple(part.removesuffix(".zip") for part in PurePosixPath(self.name).parts[:-1])

    @property
    def _uncompressed_name(self) -> PurePosixPath:
        return PurePosixPath(self.name[:-3] if self.is_gzipped else self.name)

    def get_directories_below(self, ancestor: str) -> tuple[str, ...]:
        """Return the directories between the file and the nearest `ancestor`, even above the input path."""
        for directories in (self.directories, self.path.parent.parts[-5:]):
            if ancestor in directories:
                return directories[len(directories) - directories[::-1].index(ancestor) :]
        return ()

    def resolve_sibling(self, relative_path: str) -> "InputFile":
        name = posixpath.normpath(PurePosixPath(self.name).parent / relative_path)
        # Joined as strings, since Windows would parse "a:b.json" as a drive and a file name.
        path = self.path.with_segments(os.path.normpath(f"{self.path.parent}/{relative_path}"))
        return InputFile(path, name, self.limits, is_explicit=False)

    def format_location(self, position: Position | None = None) -> str:
        return self.label if position is None else f"{self.label}, {_format_position(position)}"

    def build_error(
        self, reason: str, position: Position | None = None, hints: Sequence[OptionHint] = ()
    ) -> ReadError:
        error = ReadError(reason, location=self.format_location(position), hints=hints)
        error.position = "" if position is None else _format_position(position)
        return error

    def build_size_error(self, subject: str, limit: int, position: Position | None = None) -> ReadError:
        reason = f"{subject} exceeds the limit of {format_size(limit)}. Split or shorten it."
        return self.build_error(reason, position)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") as file, gzip.open(file) if self.is_gzipped else file as stream:
                yield cast(IO[bytes], stream)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.build_error(f"the gzip file is corrupt or truncated ({error}).") from None
        except UnicodeDecodeError:
            raise self.build_error(NOT_UTF8_REASON) from None
        except OSError as error:
            raise self.build_error(f"the file cannot be opened ({error.strerror}).") from None

    @contextmanager
    def open_zip(self, max_unpacked_bytes: int) -> Iterator[ZipFile]:
        """Open a zip, a workbook or an Inspect log."""
        try:
            with self.path.open("rb") as file, ZipFile(file) as archive:
                members = archive.infolist()
                # zipfile never reads past a member's declared size, so the sum is an upper bound.
                if sum(member.file_size for member in members) > max_unpacked_bytes:
                    raise self.build_size_error("the uncompressed size", max_unpacked_bytes)
                if any(member.flag_bits & ZIP_ENCRYPTED_FLAG for member in members):
                    raise self.build_error("the file is encrypted. Save it without a password.")
                yield archive
        except ZIP_ERRORS as error:
            detail = error.strerror if isinstance(error, OSError) and error.strerror else error
            reason = f"the archive cannot be extracted ({detail}). It may be corrupt or truncated."
            raise self.build_error(reason) from None

    def read_lines(self, stream: IO[AnyStr]) -> Iterator[AnyStr]:
        limit = self.limits.line_bytes
        for line_number, line in enumerate(iter(partial(stream.readline, limit + 1), stream.read(0)), 1):
            if len(line) > limit:
                raise self.build_size_error("the line", limit, line_number)
            yield line
            # Deferred so that reading only the first line does not scan the file.
            if line_number == 1 and self._limit_error:
                raise self._limit_error

    @cached_property
    def _limit_error(self) -> ReadError | None:
        """The first limit that the text exceeds. Counting bytes detects it far sooner than parsing does."""
        limits = self.limits
        total_bytes = newline_count = whitespace_bytes = line_bytes = 0
        with self.open() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                total_bytes += len(chunk)
                newline_count += chunk.count(b"\n")
                whitespace_bytes += len(chunk) if chunk.isspace() else 0
                line_bytes = 0 if b"\n" in chunk or b"\r" in chunk else line_bytes + len(chunk)
                if line_bytes > limits.line_bytes:
                    return self.build_size_error("the line", limits.line_bytes, newline_count + 1)
                if whitespace_bytes > limits.line_bytes:
                    return self.build_size_error("the whitespace", limits.line_bytes)
                if total_bytes > limits.unpacked_bytes:
                    return self.build_size_error("the uncompressed size", limits.unpacked_bytes)
                if newline_count + (not chunk.endswith(b"\n")) > limits.lines:
                    return self.build_error(f"it exceeds the limit of {limits.lines:,} lines. Split it.")
        return None


def _format_position(position: Position) -> str:
    return f"line {position}" if isinstance(position, int) else position


def format_size(byte_count: int) -> str:
    if byte_count >= GB:
        return f"{byte_count / GB:g} GB"
    return f"{byte_count / MB:g} MB" if byte_count >= MB else f"{byte_count:,} bytes"


def strip_timestamp(stem: str) -> str:
    return TIMESTAMP.sub("", stem).strip("-_. ") if TIMESTAMP.search(stem) else stem
