"""The forms in which encoders take pages: a list of matrices, one 3-D array, or one matrix with offsets."""

import math
import os
from typing import Any

import numpy as np

from ..kernels.runtime.arrays import Array, Caller, to_host

_LONGEST_PAGES = 4


def is_matrix(descriptors: Any) -> bool:
    if hasattr(descriptors, "ndim"):  # An array of objects or of file names holds pages.
        return descriptors.ndim != 3 and not (descriptors.ndim == 1 and getattr(descriptors.dtype, "kind", "f") in "OU")
    first: Any = descriptors[0] if isinstance(descriptors, list | tuple) and descriptors else None
    return (
        not isinstance(first, str | os.PathLike)
        and getattr(first, "ndim", None) in (None, 1)
        and np.ndim(first) == 1
        and len(first) > 0
    )


def offsets_among(descriptors: Any, y: Any, offsets: Array | None) -> Array | None:
    """Those of a call to `fit`, whose second argument is the offsets beside a matrix and labels beside pages."""
    if offsets is not None or y is None or not is_matrix(descriptors):
        return offsets
    y = to_host(y, "offsets")
    if y.shape == (len(descriptors),) and y[-1] != len(descriptors):
        raise ValueError(
            f"descriptors is one matrix with a label for each of its {len(y)} rows: "
            "give a list with a matrix for each page, and a label for each page"
        )
    return y


def as_matrix(descriptors: Any, offsets: Array | None) -> tuple[Array, Array | None]:
    """All rows, in the kind of array that the pages are, and the offsets if there are any."""
    if is_matrix(descriptors):
        return descriptors, offsets
    if offsets is not None:
        raise ValueError("offsets divide one matrix, but descriptors already holds separate pages")
    if getattr(descriptors, "ndim", None) == 3:
        pages, rows, width = descriptors.shape
        return descriptors.reshape(pages * rows, width), np.arange(pages + 1) * rows
    pages = list(descriptors)
    if not pages:
        raise ValueError("descriptors holds no pages")
    with Caller(pages[0]) as caller:
        parts = [caller.take_floats(page, f"descriptors of page {at}", 2) for at, page in enumerate(pages)]
        for at, part in enumerate(parts):
            if part.shape[1] != parts[0].shape[1]:
                raise ValueError(f"page {at} has {part.shape[1]} columns, but page 0 has {parts[0].shape[1]}")
        return caller.give(caller.xp.concatenate(parts)), np.cumsum([0, *map(len, parts)])


def most_rows_of_a_page(offsets: Array | None) -> float:
    """For `require_one_page`, from the offsets given to `fit`: fewer than all rows, and a few of the longest page."""
    lengths = np.diff(to_host([0] if offsets is None else offsets, "offsets").ravel())
    return min(lengths.sum() - 1, _LONGEST_PAGES * lengths.max()) if np.count_nonzero(lengths) > 1 else math.inf


def require_one_page(descriptors: Any, offsets: Array | None, most_rows: float) -> None:
    """A pipeline hands offsets to `fit` but not to `transform`, where many pages would silently become one."""
    if offsets is None and is_matrix(descriptors) and len(descriptors) > most_rows:
        raise ValueError(
            f"the encoder was fitted with offsets, but these {len(descriptors)} rows come without. Give offsets, or, "
            "as a pipeline needs, a list with a matrix for each page: [descriptors] for a single one"
        )
