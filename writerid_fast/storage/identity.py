"""The one rule for whether a file still holds what it held: its stamp is the same, or else the hash of its bytes is.

A file may lie in an archive. An image at an address is taken to stay the same, so that knowing it needs no download.
"""

import hashlib
import os
import re
import stat
from typing import NamedTuple

from .archives import archived

AnyPath = str | bytes | os.PathLike[str]
_PIECES, _PIECE_BYTES = 64, 1 << 14
_ADDRESS = re.compile("https?://", re.IGNORECASE)


class Stamp(NamedTuple):
    """What the system says of a file without reading it. The inode tells apart files that have swapped their names."""

    size: int | None = None
    modified: int | None = None
    inode: int | None = None


def is_address(path: object) -> bool:
    return isinstance(path, str) and bool(_ADDRESS.match(path))


def stamp_of(path: AnyPath | None) -> Stamp:
    """Empty if there is no such file. Reading it will tell why."""
    if is_address(path := os.fsdecode(path or "")):
        return Stamp(0, 0, 0)
    try:
        if (found := archived(path)) and found[1]:
            member = found[0].members[found[1]]
            return Stamp(member.file_size, found[0].modified, member.CRC)
        status = os.stat(path)
    except (OSError, KeyError):
        return Stamp()
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ino % 2**63)  # SQLite's integers are signed.


def is_untouched(then: Stamp, now: Stamp) -> bool:
    """Stamps that earlier releases took have no inode."""
    return now.size is not None and (then == now or then == (now.size, now.modified, None))


def file_digest(path: AnyPath) -> str:
    """SHA-256. Raises an OSError if the file cannot be read."""
    if is_address(path := os.fsdecode(path)):
        return hashlib.sha256(os.fsencode(path)).hexdigest()
    if found := archived(path):
        return hashlib.sha256(found[0].read(found[1])).hexdigest()
    if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe would wait for ever.
        raise OSError(f"{path} is not a regular file")
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sampled_digest(path: AnyPath) -> str:
    """Of pieces from all over a file of patches, which takes longer to hash in full than to embed."""
    digest, size = hashlib.sha256(), os.stat(path).st_size
    with open(path, "rb") as file:
        for piece in range(_PIECES):
            file.seek(size * piece // _PIECES)
            digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()
