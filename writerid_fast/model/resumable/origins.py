"""What a vector was made from, as two hashes: of the file's status, which is cheap, and of its content.

Both include the model, the selection and the frame. A known stamp spares reading the file, and a known content spares encoding one
that was only touched, copied or renamed.
"""

import hashlib
import os
import secrets
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import groupby

from ...kernels.runtime import threads as kernel_threads
from ...pages import Page
from ...pages.digests import selection_digest
from ...storage import identity
from ...streaming import ordered_map

_HASH_BYTES = 16
ORIGIN_BYTES = 2 * _HASH_BYTES


def stamp_of(origin: bytes) -> bytes:
    return origin[:_HASH_BYTES]


def content_of(origin: bytes) -> bytes:
    return origin[_HASH_BYTES:]


def origins_of(
    pages: Sequence[Page], model: str, by_stamp: Mapping[bytes, bytes], threads: int | None
) -> Generator[bytes, None, None]:
    """Each page's origin. Files are read just ahead of their decoding, which then finds them in the system's cache."""

    def of_one_file(book: list[Page]) -> list[bytes]:
        with suppress(OSError):  # Decoding it will tell why.
            if file := book[0].file:
                # An edit cannot put the second back.
                status = identity.stamp_of(file), os.stat(file).st_ctime_ns if os.path.exists(file) else None
                makings = [(model + selection_digest(page), page.frame) for page in book]
                stamps = [_hash(*making, os.fspath(file), status) for making in makings]
                if all(stamp in by_stamp for stamp in stamps):
                    return [by_stamp[stamp] for stamp in stamps]
                digest = bytes.fromhex(identity.file_digest(file))
                return [stamp + _hash(*making, digest) for stamp, making in zip(stamps, makings, strict=True)]
        return [secrets.token_bytes(ORIGIN_BYTES) for _ in book]

    with kernel_threads.limit(threads):
        workers = kernel_threads.count()
    books = (list(book) for _, book in groupby(pages, lambda page: page.file))
    with closing(ordered_map(of_one_file, books, workers)) as found:
        for origins in found:
            yield from origins


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()[:_HASH_BYTES]
