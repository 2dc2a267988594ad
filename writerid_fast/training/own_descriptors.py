"""A recipe's steps from the encoder on, for local descriptors that were made elsewhere."""

import hashlib
import logging
import math
import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..encoding.page_rows import as_matrix, is_matrix, most_rows_of_a_page, offsets_among, require_one_page
from ..kernels.runtime.arrays import Array, require_finite, to_host
from ..kernels.runtime.devices import Device, resolve
from ..kernels.vlad import checked_offsets
from ..model.batching import Pool, Pooling, pool_into
from ..model.page_vectors import PageVectors
from ..pages import NoWritingError
from ..ranking.metrics import plain_labels
from ..recipes import Recipe, get_recipe
from ..storage.npy_file import mapped_rows
from ..surrogates import random_rows
from . import stages
from .page_space import fit_space

logger = logging.getLogger(__name__)
_PAGES_AT_ONCE = 16  # Few, since the descriptors may be of any width.


class DescriptorEncoder(BaseEstimator):
    """Learns a recipe's codebooks, whitening and exemplar SVMs from descriptors of any width.

    `descriptors` has an (n, width) array or a .npy file for each page. It may also be one matrix, in which page i has
    the rows `offsets[i]:offsets[i + 1]`. Beside a matrix, the second argument is the offsets. Beside pages it is a
    pipeline's `y`, and is not used.
    """

    def __init__(self, recipe: str | Recipe = "paper", seed: int = 0, device: str | Device = "auto") -> None:
        self.recipe, self.seed, self.device = recipe, seed, device

    def fit(
        self, descriptors: Any, y: Any = None, writers: Iterable[Any] | None = None, *, offsets: Array | None = None
    ) -> Self:
        """`writers`, one for each page, serve only to choose the exemplar SVMs' C."""
        offsets = offsets_among(descriptors, y, offsets)
        pages, seed = _split(descriptors, offsets), self.seed
        recipe = self.recipe_ = replace(get_recipe(self.recipe), rescans=0)  # There are no images to rescan.
        device = self.device_ = resolve(self.device)
        labels = None if writers is None else plain_labels(writers)
        if labels is not None and len(labels) != len(pages):
            raise ValueError(f"there are {len(pages)} pages but {len(labels)} writers")
        self._most_rows = most_rows_of_a_page(offsets)
        usable = [row for row, page in enumerate(pages) if len(_rows(page, row))]
        if len(usable) < stages.MIN_PAGES:
            raise ValueError(f"fitting needs at least {stages.MIN_PAGES} pages with descriptors, not {len(usable)}")
        self.n_features_in_ = _rows(pages[usable[0]], usable[0]).shape[1]
        quota = math.ceil(recipe.n_samples / len(usable))
        sample = np.concatenate([random_rows(self._checked(pages[row], row), quota, seed, row) for row in usable])
        rows = stages.whitening_pages(usable, recipe, seed)
        with device.current():
            self.codebooks_ = stages.fit_codebooks(device.put(sample), recipe, seed, device)
            self._pool = Pooling(recipe, self.codebooks_, device)
            encoded = self._pooled(pages, rows, self._pool, self._pool.width)
            chosen = [None if labels[row] is None else str(labels[row]) for row in rows] if labels else None
            self.space_ = fit_space(encoded[None], recipe, seed, device, chosen)
        return self

    def transform(self, descriptors: Any, offsets: Array | None = None) -> np.ndarray:
        """A float32 unit row for each page, and zeros for a page without descriptors."""
        check_is_fitted(self, "space_")
        require_one_page(descriptors, offsets, self._most_rows)
        pages = _split(descriptors, offsets)

        def pool(rows: Array, offsets: np.ndarray) -> Array:
            return self.space_.transform(self._pool(rows, offsets))

        return self._pooled(pages, range(len(pages)), pool, self.space_.dimensions)

    def fit_transform(
        self, descriptors: Any, y: Any = None, writers: Iterable[Any] | None = None, *, offsets: Array | None = None
    ) -> np.ndarray:
        offsets = offsets_among(descriptors, y, offsets)
        return self.fit(descriptors, writers=writers, offsets=offsets).transform(descriptors, offsets)

    def page_vectors(self, pages: dict[str, Any]) -> PageVectors:
        """The vectors of named pages, marked with a hash of what was fitted. Those without descriptors are left out."""
        vectors, space = self.transform(list(pages.values())), self.space_
        digest = hashlib.sha256(repr(space.recipe).encode())
        for array in (self.codebooks_, space.mean, space.components):
            digest.update(array.tobytes())
        names, kept = np.array(list(pages)), vectors.any(axis=1)
        left_out = dict.fromkeys(names[~kept].tolist(), NoWritingError("it has no descriptors").problem)
        for name, problem in left_out.items():
            logger.warning("Skipped %s: %s", name, problem)
        return PageVectors(vectors[kept], names[kept].tolist(), left_out, digest.hexdigest(), self.recipe_.protocol)

    def _pooled(self, pages: Sequence[Any], rows: Sequence[int], pool: Pool, width: int) -> np.ndarray:
        def read(some: slice) -> np.ndarray:
            return np.concatenate([self._checked(pages[row], row) for row in rows[some]])

        offsets = np.cumsum([0, *(len(_rows(pages[row], row)) for row in rows)])
        vectors = np.empty((len(rows), width), np.float32)
        pool_into(vectors, pool, read, offsets, self.device_, _PAGES_AT_ONCE)
        return vectors

    def _checked(self, page: Any, row: int) -> np.ndarray:
        rows = _rows(page, row)
        if len(rows) and rows.shape[1] != self.n_features_in_:
            raise ValueError(f"{_name(page, row)} has {rows.shape[1]} columns, not {self.n_features_in_} as in fitting")
        rows = np.array(rows, np.float32).reshape(len(rows), self.n_features_in_)
        require_finite(rows, _name(page, row))
        return rows


def read_descriptors(path: str | os.PathLike[str]) -> dict[str, Any]:
    """By page name: from a folder with a .npy file a page, or a .npz file of `descriptors`, `offsets` and `pages`."""
    path = Path(path)
    if path.is_dir():
        files = {file.relative_to(path).with_suffix("").as_posix(): file for file in sorted(path.rglob("[!.]*.npy"))}
        if not files:
            raise ValueError(f"there are no .npy files in {path}")
        return files
    try:
        with path.open("rb") as file, np.load(file) as stored:
            descriptors, offsets, names = stored["descriptors"], stored["offsets"], stored["pages"].astype(str).ravel()
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not an intact .npz file with the arrays descriptors, offsets and pages") from error
    pages = _split(descriptors, offsets)
    if not len(pages) == len(names) == len(set(names)):
        raise ValueError(
            f"{path} has offsets for {len(pages)} pages, but {len(set(names))} distinct names of {len(names)}"
        )
    return dict(zip(names.tolist(), pages, strict=True))


def _split(descriptors: Any, offsets: Array | None) -> list[Any]:
    if offsets is None:
        return [descriptors] if is_matrix(descriptors) else list(descriptors)
    rows = _rows(as_matrix(descriptors, offsets)[0], None)
    return [rows[start:stop] for start, stop in pairwise(checked_offsets(offsets, len(rows)))]


def _rows(page: Any, row: int | None) -> np.ndarray:
    if isinstance(page, str | os.PathLike):
        return mapped_rows(page)
    rows = to_host(page, _name(page, row))
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        raise ValueError(f"{_name(page, row)} must be numbers of shape (n, width), not {rows.dtype} of {rows.shape}")
    return rows


def _name(page: Any, row: int | None) -> str:
    if isinstance(page, str | os.PathLike):
        return os.fspath(page)
    return "descriptors" if row is None else f"descriptors of page {row}"
