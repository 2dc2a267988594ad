"""The vectors that are searched: the stored ones, whitened on the collection. A cache, rebuilt from the catalogue."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from .. import ranking
from ..atomic import replacing
from .catalogue import Row

logger = logging.getLogger(__name__)
CACHE_VERSION = 1
MOST_PAGES_FITTED = 2048
_PAGES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Space:
    """Row i of `vectors` is page i after `whitening`, at unit length."""

    whitening: ranking.SoftWhitening
    vectors: np.ndarray

    @classmethod
    def build(cls, rows: list[Row], read: Callable[[list[str]], np.ndarray]) -> "Space":
        """Rows come in the order of their names and are sampled by hash, so the order of adding leaves no trace."""
        distinct = {row.vector_hash or "": row.name for row in rows}
        whitening = ranking.fit_on_collection(read([distinct[key] for key in sorted(distinct)[:MOST_PAGES_FITTED]]))
        vectors = np.empty((len(rows), len(whitening.mean)), np.float32)
        for first in range(0, len(rows), _PAGES_AT_ONCE):
            some = slice(first, first + _PAGES_AT_ONCE)
            vectors[some] = whitening.transform(read([row.name for row in rows[some]]))
        return cls(whitening, vectors)

    @classmethod
    def cached(cls, folder: Path, rows: list[Row], read: Callable[[list[str]], np.ndarray]) -> "Space":
        """From the file that was built for exactly these vectors and settings, or else built anew."""
        fitting = ranking.MAX_DIRECTIONS, ranking.FREE_VARIANCE, ranking.LEAST_KEPT_SHARE, ranking.PRIOR_PAGES
        settings = CACHE_VERSION, MOST_PAGES_FITTED, fitting
        key = hashlib.sha256(repr((settings, [row.vector_hash for row in rows])).encode()).hexdigest()[:32]
        file = folder / f"whitened-{key}.safetensors"
        with suppress(OSError, KeyError, safetensors.SafetensorError):
            arrays = safetensors.numpy.load_file(file)
            return cls(ranking.SoftWhitening(arrays["mean"], arrays["components"]), arrays["vectors"])
        space = cls.build(rows, read)
        try:
            space._save(file)
        except OSError as error:  # A collection that is read-only or on a full disk can still be searched.
            logger.debug("Could not write %s: %s", file, error)
        return space

    def _save(self, file: Path) -> None:
        file.parent.mkdir(exist_ok=True)
        for stale in file.parent.glob("*whitened-*"):
            stale.unlink(missing_ok=True)
        arrays = {"mean": self.whitening.mean, "components": self.whitening.components, "vectors": self.vectors}
        with replacing(file) as unfinished:
            unfinished.write_bytes(safetensors.numpy.save(arrays))
