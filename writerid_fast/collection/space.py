"""The vectors that are searched: the stored ones, whitened on the collection. A cache, rebuilt from the catalogue."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from .. import ranking
from ..atomic import replacing
from .catalogue import Row, Transaction

logger = logging.getLogger(__name__)
CACHE_VERSION = 1
MOST_PAGES_FITTED = 2048
SHARE_OF_MEAN_REMOVED = 0.5  # Where one hand wrote most of the pages, the mean is that hand.
_PAGES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Space:
    """Row i of `vectors` is page i after `whitening`, at unit length."""

    whitening: ranking.SoftWhitening
    vectors: np.ndarray
    sketches: np.ndarray

    @classmethod
    def build(cls, rows: list[Row], transaction: Transaction) -> "Space":
        """Rows come in the order of their names and are sampled by hash, so the order of adding leaves no trace."""
        distinct = {row.vector_hash or "": row.name for row in rows}
        sample = [distinct[key] for key in sorted(distinct)[:MOST_PAGES_FITTED]]
        fitted, names = ranking.fit_on_collection(transaction.vectors(sample)), [row.name for row in rows]
        whitening = ranking.SoftWhitening(fitted.mean * SHARE_OF_MEAN_REMOVED, fitted.components)
        vectors = np.empty((len(rows), len(whitening.mean)), np.float32)
        for first in range(0, len(rows), _PAGES_AT_ONCE):
            some = slice(first, first + _PAGES_AT_ONCE)
            vectors[some] = whitening.transform(transaction.vectors(names[some]))
        return cls(whitening, vectors, transaction.sketches(names))

    @classmethod
    def cached(cls, folder: Path, rows: list[Row], transaction: Transaction) -> "Space":
        """From the file that was built for exactly these vectors and settings, or else built anew."""
        fitting = ranking.MAX_DIRECTIONS, ranking.FREE_VARIANCE, ranking.LEAST_KEPT_SHARE, ranking.PRIOR_PAGES
        settings = CACHE_VERSION, MOST_PAGES_FITTED, SHARE_OF_MEAN_REMOVED, fitting
        key = hashlib.sha256(repr((settings, [row.vector_hash for row in rows])).encode()).hexdigest()[:32]
        file = folder / f"whitened-{key}.safetensors"
        with suppress(OSError, KeyError, safetensors.SafetensorError):
            arrays = safetensors.numpy.load_file(file)
            whitening = ranking.SoftWhitening(arrays["mean"], arrays["components"])
            return cls(whitening, arrays["vectors"], arrays["sketches"])
        space = cls.build(rows, transaction)
        try:
            space._save(file)
        except OSError as error:  # A collection that is read-only or on a full disk can still be searched.
            logger.debug("Could not write %s: %s", file, error)
        return space

    def _save(self, file: Path) -> None:
        file.parent.mkdir(exist_ok=True)
        for stale in file.parent.glob("*whitened-*"):
            stale.unlink(missing_ok=True)
        arrays = {"mean": self.whitening.mean, "components": self.whitening.components}
        arrays |= {"vectors": self.vectors, "sketches": self.sketches}
        with replacing(file) as unfinished:
            unfinished.write_bytes(safetensors.numpy.save(arrays))
