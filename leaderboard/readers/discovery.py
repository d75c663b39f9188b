"""Stage 1: lists the files under the input paths.

Zip members are extracted into one anonymous temporary file, which the OS deletes even after SIGKILL.
"""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from judge.text import sanitize_text
from leaderboard.readers.errors import ReadError
from leaderboard.readers.files import TIMESTAMP, InputFile, format_size
from leaderboard.readers.formats import SUFFIXES
from leaderboard.readers.options import MB, Limits, ReadOptions

MAX_DIRECTORY_DEPTH = 50
# `.git`, `.DS_Store`, the resource forks of macOS and the lock files of Excel.
IGNORED_PREFIXES = (".", "__MACOSX", "~$")


def discover_files(paths: Iterable[Path], temp_file: IO[bytes], options: ReadOptions) -> list[InputFile]:
    """Return the files under `paths`. Zip members are readable only while `temp_file` is open."""
    scanner = _FileScanner(temp_file, options.limits)
    # `Path.resolve` would replace a symlink's name with its target's.
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    return [
        file
        for path, name in zip(paths, _build_display_names(paths), strict=True)
        for file in scanner.scan_path(path, options.display_paths.get(path, name))
    ]


def _build_display_names(paths: list[Path]) -> list[str]:
    """Return the shortest trailing parts of `paths` that keep different paths distinct."""
    path_parts = [path.parts[1:] for path in paths]
    distinct_parts = set(path_parts)
    length = 1
    if any(TIMESTAMP.search(path.stem) for path in paths):
        # A timestamp is distinct, but the model's name is in a directory above it.
        distinct_directories = {parts[:-1] for parts in path_parts}
        while len({parts[-length:-1] for parts in path_parts}) < len(distinct_directories):
            length += 1
    while len({parts[-length:] for parts in distinct_parts}) < len(distinct_parts):
        length += 1
    return ["/".join(parts[-length:]) for parts in path_parts]


@dataclass
class _FileScanner:
    temp_file: IO[bytes]
    limits: Limits
    seen_paths: set[Path] = field(default_factory=set)
    file_count: int = 0
    upload_bytes: int = 0
    unpacked_bytes: int = 0

    def scan_path(self, root: Path, root_name: str) -> Iterator[InputFile]:
        if not root.is_dir() and not root.is_file():
            raise _build_path_error(root, "there is no such file or directory.")
        for path in _walk_directory(root, set()) if root.is_dir() else [root]:
            name = root_name if path == root else f"{root_name}/{path.relative_to(root).as_posix()}"
            file = InputFile(path, sanitize_text(name), self.limits, is_explicit=path == root)
            # A symlinked file is not resolved: in a Hub cache, many names point to one blob.
            canonical_path = path.parent.resolve() / path.name
            if canonical_path not in self.seen_paths:
                self.seen_paths.add(canonical_path)
                self._count_files(file, 1)
                self._count_upload_bytes(file)
                yield from self._expand_file(file, 0)

    def _count_upload_bytes(self, file: InputFile) -> None:
        self.upload_bytes += file.path.stat().st_size
        if self.upload_bytes > self.limits.upload_bytes:
            limit = format_size(self.limits.upload_bytes)
            raise file.build_error(f"the input size exceeds the limit of {limit}. Gzip or remove files.")

    def _count_files(self, file: InputFile, count: int) -> None:
        self.file_count += count
        if self.file_count > self.limits.files:
            raise file.build_error(f"the input exceeds the limit of {self.limits.files:,} files.")

    def _expand_file(self, file: InputFile, depth: int) -> Iterable[InputFile]:
        return self._extract_zip(file, depth + 1) if file.path.suffix.lower() == ".zip" else [file]

    def _extract_zip(self, file: InputFile, depth: int) -> Iterator[InputFile]:
        limits = self.limits
        if depth > limits.zip_depth:
            raise file.build_error(f"zip nesting exceeds the limit of {limits.zip_depth} levels. Extract it.")
        # Unique per zip, so that equal member names in two zips give different paths.
        root = f"zip-{self.file_count}"
        extents: dict[str, _Extent] = {}
        with file.open_zip(limits.unpacked_bytes) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
            self._count_files(file, len(members))
            self.unpacked_bytes += sum(member.file_size for member in members)
            if self.unpacked_bytes > limits.unpacked_bytes:
                raise file.build_size_error("the uncompressed size of all zips", limits.unpacked_bytes)
            for member in members:
                key = f"{root}/{_parse_member_name(member.filename, file)}"
                if key in extents:
                    raise file.build_error(
                        f"two members are named {member.filename[:200]!r}. Recreate the zip."
                    )
                with archive.open(member) as stream:
                    extents[key] = _append_extent(self.temp_file, stream)
        for key in sorted(extents, key=lambda key: key.split("/")):
            if not any(part.startswith(IGNORED_PREFIXES) for part in key.split("/")):
                name = sanitize_text(file.name + key.removeprefix(root))
                member_file = InputFile(_MemberPath(key, extents=extents), name, limits, is_explicit=False)
                yield from self._expand_file(member_file, depth)


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path]:
    if directory.resolve() in visited:
        return
    visited.add(directory.resolve())
    try:
        entries = sorted(directory.iterdir())
    except OSError as error:
        raise _build_path_error(directory, f"the directory cannot be opened ({error.strerror}).") from None
    for entry in entries:
        if entry.name.startswith(IGNORED_PREFIXES):
            continue
        if entry.is_dir():
            yield from _walk_directory(entry, visited)
        elif entry.is_file():
            yield entry
        elif entry.is_symlink() and entry.suffix.lower() in SUFFIXES:
            raise _build_path_error(entry, "the symlink's target is missing. Restore or remove it.")


def _build_path_error(path: Path, reason: str) -> ReadError:
    return ReadError(reason, location=sanitize_text(str(path)))


def _parse_member_name(member_name: str, file: InputFile) -> PurePosixPath:
    path = PurePosixPath(member_name.replace("\\", "/"))
    if len(path.parts) > MAX_DIRECTORY_DEPTH:
        raise file.build_error(f"directory nesting exceeds the limit of {MAX_DIRECTORY_DEPTH} levels.")
    if ".." in path.parts or path.is_absolute():
        raise file.build_error(f"the member path {member_name[:200]!r} is outside the zip. Recreate the zip.")
    return path


@dataclass(frozen=True)
class _Extent:
    """The `size` bytes of `file` that start at `offset`."""

    file: IO[bytes]
    offset: int
    size: int


def _append_extent(file: IO[bytes], stream: IO[bytes]) -> _Extent:
    """Copy `stream` to the end of `file`."""
    offset = file.seek(0, os.SEEK_END)
    while chunk := stream.read(MB):
        # The stream of a nested zip reads from `file`, which moves its position.
        file.seek(0, os.SEEK_END)
        file.write(chunk)
    return _Extent(file, offset, file.seek(0, os.SEEK_END) - offset)


class _MemberPath(Path):
    """A read-only path into an extracted zip. Its name never reaches the file system, so any name is valid.

    `extents` maps every member of the zip by `as_posix()`.
    """

    def __init__(self, *segments: str | os.PathLike[str], extents: Mapping[str, _Extent]) -> None:
        super().__init__(*segments)
        self._extents = extents

    def with_segments(self, *segments: str | os.PathLike[str]) -> "_MemberPath":
        return _MemberPath(*segments, extents=self._extents)

    def is_file(self, **_options: Any) -> bool:
        return self.as_posix() in self._extents

    def stat(self, **_options: Any) -> os.stat_result:
        return os.stat_result((0, 0, 0, 0, 0, 0, self._get_extent().size, 0, 0, 0))

    def samefile(self, other: object) -> bool:
        return self == other

    def open(self, *_arguments: Any, **_options: Any) -> Any:
        """Open the member in mode "rb", whatever the arguments."""
        return io.BufferedReader(_ExtentReader(self._get_extent()))

    def _get_extent(self) -> _Extent:
        if not self.is_file():
            raise FileNotFoundError(0, "the zip has no such member")
        return self._extents[self.as_posix()]


class _ExtentReader(io.RawIOBase):
    def __init__(self, extent: _Extent) -> None:
        self._extent = extent
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._extent.size}[whence]
        if origin + offset < 0:
            raise OSError(0, "seek before the start of the file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        extent = self._extent
        extent.file.seek(extent.offset + min(self._position, extent.size))
        chunk = extent.file.read(max(0, min(len(buffer), extent.size - self._position)))
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)
