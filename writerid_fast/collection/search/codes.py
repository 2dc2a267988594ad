"""A vector's code: two bits for each entry after a fixed random rotation. The angle shows in the bits that differ.

Nothing is trained and the whitening plays no part, so a page's code never changes when other pages come or go.
"""

import hashlib
from functools import cache
from itertools import accumulate

import numpy as np
import scipy.fft

from ...kernels.runtime import threads
from ...progress import Progress
from ...streaming import ordered_map
from ..store.cache import Cache, key_of
from ..store.vectors import Stored, batches

LEAST_BITS = 12_800  # A narrower vector is repeated under other signs, so that its cosines come out as precisely.
FILES = [f"codes-{part:02}" for part in range(64)]
PLANES = 2
_FIRST_STEPS = {2: 1.0, 3: 1.17}  # In standard deviations; these round a normal distribution best.
_WORD = 64
_MOST_READERS = 4  # Each holds a batch of vectors, and more would only wait for the disk.
_VERSION = 1


def bits_for(dimensions: int) -> int:
    return _rounded_up(_rounded_up(LEAST_BITS, dimensions), _WORD)


def rotated(vectors: np.ndarray) -> np.ndarray:
    """Random signs and a cosine transform spread every entry evenly over all, as a dense rotation would."""
    repeated = np.tile(vectors, -(-LEAST_BITS // vectors.shape[1]))
    repeated *= _signs(repeated.shape[1])
    return scipy.fft.dct(repeated, n=bits_for(vectors.shape[1]), norm="ortho", overwrite_x=True)


def packed(values: np.ndarray) -> np.ndarray:
    return np.packbits(values > 0, axis=-1, bitorder="little")


def planes(rows: np.ndarray, count: int) -> np.ndarray:
    """`count` planes of bits for rotated rows. The first holds their signs, and each next weighs half as much."""
    rest, step = rows.copy(), _FIRST_STEPS[count] * rows.std(axis=1, keepdims=True)
    bits = [packed(rest)]
    for plane in range(count - 1):
        rest -= np.copysign(step / 2**plane, rest)
        bits.append(packed(rest))
    return np.stack(bits)


def load_codes(stored: Stored, cache: Cache, progress: Progress) -> np.ndarray:
    """(planes, pages, bytes). Files are shared out by the vectors' hashes, and only those with a change are written."""
    key, hashes = key_of(_VERSION, PLANES, bits_for(stored.dimensions)), np.array(stored.hashes, "S32")
    codes = np.empty((PLANES, len(stored), bits_for(stored.dimensions) // 8), np.uint8)
    is_missing, stale = np.ones(len(stored), bool), {}
    parts = np.array([int(digest[-2:], 16) % len(FILES) for digest in stored.hashes])
    for part, name in enumerate(FILES):
        members = np.flatnonzero(parts == part)
        wanted, firsts = np.unique(hashes[members], return_index=True)
        found = cache.load(name, key)
        held = wanted[:0] if found is None else found["hashes"].view("S32")
        if found is not None:
            known = members[np.isin(hashes[members], held)]
            codes[:, known], is_missing[known] = found["codes"][:, np.searchsorted(held, hashes[known])], False
        if found is None or not np.array_equal(held, wanted):
            stale[name] = members[firsts]
    _encode(stored, np.flatnonzero(is_missing), codes, progress)
    for name, members in stale.items():
        cache.save(name, key, {"hashes": hashes[members].view(np.uint8), "codes": codes.take(members, axis=1)})
    return codes


def _encode(stored: Stored, missing: np.ndarray, codes: np.ndarray, progress: Progress) -> None:
    def encode(numbers: np.ndarray) -> int:
        codes[:, numbers] = planes(rotated(stored.vectors(numbers)), PLANES)
        return len(numbers)

    for done in accumulate(ordered_map(encode, batches(missing), min(threads.count(), _MOST_READERS))):
        progress("Indexing vectors", done, len(missing))


@cache
def _signs(count: int) -> np.ndarray:
    """From a hash, which no release of NumPy can change."""
    return np.frombuffer(hashlib.shake_128(b"codes").digest(count), np.uint8) % 2 * np.float32(2) - 1


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
