"""The folder `cache/`. Any file in it may be missing, stale, damaged or impossible to write."""

import hashlib
import logging
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ...storage.atomic import replacing

logger = logging.getLogger(__name__)
Arrays = dict[str, np.ndarray]
_SUFFIX = ".safetensors"


class Cache:
    """A file holds arrays and a seal, which joins their checksum to the key of what they were made from."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.failure: OSError | None = None

    def get(self, name: str, key: str, build: Callable[[], Arrays]) -> Arrays:
        arrays = self.load(name, key)
        if arrays is None:
            self.save(name, key, arrays := build())
        return arrays

    def load(self, name: str, key: str) -> Arrays | None:
        errors = OSError, ValueError, TypeError, safetensors.SafetensorError
        with suppress(*errors), safetensors.safe_open(self.folder / (name + _SUFFIX), "numpy") as file:
            found_key, _, checksum = (file.metadata() or {}).get("seal", "").partition(":")
            if found_key == key:
                arrays = {part: file.get_tensor(part) for part in file.keys()}  # noqa: SIM118
                return arrays if _checksum(arrays) == checksum else None
        return None

    def save(self, name: str, key: str, arrays: Arrays) -> None:
        """A collection that is read-only or on a full disk can still be searched."""
        try:
            self.folder.mkdir(exist_ok=True)
            with replacing(self.folder / (name + _SUFFIX)) as unfinished:
                unfinished.write_bytes(safetensors.numpy.save(arrays, {"seal": f"{key}:{_checksum(arrays)}"}))
        except FileNotFoundError:  # Swept by another reader, which has written its own.
            pass
        except OSError as error:
            logger.debug("Could not write the cache %s: %s", name, error)
            self.failure = error

    def sweep(self, kept: Iterable[str]) -> None:
        """Remove the caches of other sizes and releases, and what killed processes left."""
        names = set(kept)
        for file in *self.folder.glob(f"*{_SUFFIX}"), *self.folder.glob("*.unfinished"):
            if file.stem not in names:
                with suppress(OSError):
                    file.unlink()


def key_of(*origins: object) -> str:
    return hashlib.sha256(repr(origins).encode()).hexdigest()[:32]


def _checksum(arrays: Arrays) -> str:
    parts = [(name, array.dtype.str, array.shape, zlib.crc32(array.ravel().data)) for name, array in arrays.items()]
    return key_of(sorted(parts))
