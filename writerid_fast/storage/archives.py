"""ZIP archives as folders. A member has a path like any file, such as `export.zip/page/1.xml`, and is read into memory."""

import io
import os
import re
import threading
import zipfile
import zlib
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

SUFFIX = ".zip"
MAX_MEMBER_BYTES = 300_000_000
MAX_DIRECTORY_BYTES = 30_000_000  # Of the list of members, which holds some 200,000 of them.
MAX_DEPTH = 50
FREE_BYTES, MAX_RATIO = 10**9, 100  # All members may hold this much, and this many times the archive's size.
_END_OF_ARCHIVE = re.compile(rf"{re.escape(SUFFIX)}(?=[/\\]|$)", re.IGNORECASE)
_ENCRYPTED, _UTF_8 = 1, 1 << 11
_SMALL_BYTES = 1 << 23
_unpacking_large = threading.Lock()


class ArchiveError(OSError):
    """The message is the cause alone."""


class Archive:
    """`members` go by their paths within it, and `folders` lists for each folder's path what it holds."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.modified = status.st_mtime_ns
        file = _Reopened(path, status.st_size, MAX_DIRECTORY_BYTES)
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise ArchiveError(f"the archive is truncated, or no ZIP file ({error})") from error
        file.most_at_once = status.st_size
        self.members = {_path_of(member): member for member in self._zip.infolist() if not member.is_dir()}
        if any(member.flag_bits & _ENCRYPTED for member in self.members.values()):
            raise ArchiveError("the archive is encrypted; unpack it with its password, and give the folder")
        if (
            size := sum(member.file_size for member in self.members.values())
        ) > FREE_BYTES + MAX_RATIO * status.st_size:
            raise ArchiveError(
                f"it unpacks to {size / 1e9:.1f} GB, past the limit of 1 GB and {MAX_RATIO} times its size"
            )
        self.folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        for name in self.members:
            if name.count("/") > MAX_DEPTH or len(self.folders) > len(self.members) + MAX_DEPTH * 1000:
                raise ArchiveError(f"its folders are nested more deeply than the limit of {MAX_DEPTH}")
            while name:
                name, _, last = name.rpartition("/")
                self.folders[name].add(last)

    def read(self, name: str) -> bytes:
        if (member := self.members.get(name)) is None:
            raise ArchiveError("the archive has no such file")
        if member.file_size > MAX_MEMBER_BYTES:
            raise ArchiveError(
                f"it unpacks to more than the limit of {MAX_MEMBER_BYTES // 10**6} MB; unpack the archive"
            )
        # `zipfile` unpacks the other methods without any bound, whatever size the archive states.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ArchiveError("it is packed by another method than Deflate; unpack the archive, and give the folder")
        # A page is hashed and then decoded, and the pages of a book share one member.
        if member.file_size < _SMALL_BYTES:
            return _last_small(self, member)
        with _unpacking_large:
            return _last_large(self, member)

    def unpack(self, member: zipfile.ZipInfo) -> bytes:
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise ArchiveError(f"the archive is damaged ({error})") from error


_last_small, _last_large = lru_cache(maxsize=8)(Archive.unpack), lru_cache(maxsize=1)(Archive.unpack)


def archived(path: str) -> tuple[Archive, str] | None:
    """The archive that a path leads to or through, and the rest of the path. Raises an OSError if that is damaged."""
    for end in _END_OF_ARCHIVE.finditer(path) if SUFFIX in path.lower() else ():
        if os.path.isfile(file := path[: end.end()]):
            status = os.stat(file)
            archive = _archive(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            return archive, path[end.end() :].replace(os.sep, "/").strip("/")
    return None


def exists(path: str) -> bool:
    """As a file or folder, on the disk or in an archive. If the archive is damaged, reading the path will say so."""
    try:
        found = None if os.path.exists(path) else archived(path)
    except OSError:
        return True
    return os.path.exists(path) if found is None else found[1] in found[0].members or found[1] in found[0].folders


@lru_cache(maxsize=4)  # The stamp is part of the key.
def _archive(path: str, *stamp: int) -> Archive:
    return Archive(path, os.stat(path))


def _path_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF_8:  # macOS and Linux write UTF-8 without saying so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return "/".join(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))


class _Reopened(io.RawIOBase):
    """A file that is opened for each read, so that a cached archive holds nothing open and survives a fork."""

    def __init__(self, path: str, size: int, most_at_once: int) -> None:
        self._path, self._size, self._position, self.most_at_once = path, size, 0, most_at_once

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        size = max(0, min(self._size if size < 0 else size, self._size - self._position))
        if size > self.most_at_once:
            raise ArchiveError(f"its list of files is longer than the limit of {self.most_at_once // 10**6} MB")
        with open(self._path, "rb") as file:
            file.seek(self._position)
            self._position += size
            return file.read(size)
