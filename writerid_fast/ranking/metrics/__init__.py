"""Leave-one-out retrieval scores, as defined by Christlein et al. (2017)."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from ...kernels.runtime.arrays import Array, require_finite, to_host
from ..cosines import cosine_blocks
from ..shortlist import search_scores
from .ranks import METRICS, query_scores

__all__ = ["METRICS", "evaluate", "plain_labels"]
_SCORES = {"train-only": cosine_blocks, "collection": search_scores}


def evaluate(
    vectors: Array, labels: Iterable[Hashable], missing: Iterable[Hashable] = (), *, protocol: str = "train-only"
) -> dict[str, float]:
    """Let each page query all others by cosine similarity. Returns `METRICS` in percent, and the count of `queries`.

    A page that is its writer's only one, or whose label is None, is a distractor and not a query. Among equal scores
    the other writers' pages rank first, so the order of the pages does not matter.

    `missing` holds the labels of pages that could not be encoded. Those, and all-zero rows, are misses: they score
    zero as queries and are never retrieved.

    Under the `protocol` "collection", the pages are ranked as a collection of them is searched.
    """
    if protocol not in _SCORES:
        raise ValueError(f"protocol must be one of {', '.join(_SCORES)}, not {protocol!r}")
    vectors, labels = to_host(vectors, "vectors"), plain_labels(labels)
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf":
        raise ValueError(f"vectors must be numbers of shape (pages, width), not {vectors.dtype} of {vectors.shape}")
    if len(vectors) != len(labels):
        raise ValueError(f"there are {len(vectors)} vectors but {len(labels)} labels")
    require_finite(vectors, "vectors")
    pages_by = Counter(label for label in labels + plain_labels(missing) if label is not None)
    queries = sum(count for count in pages_by.values() if count > 1)
    if not queries:
        raise ValueError(f"no writer has two pages, so nothing can be retrieved ({len(pages_by)} writers)")

    encoded = np.flatnonzero(vectors.any(axis=1))
    code_of = {label: code for code, label in enumerate(pages_by)} | {None: len(pages_by)}
    writers = np.array([code_of[labels[page]] for page in encoded.tolist()], np.int64)
    relevant = np.array([*pages_by.values(), 1]) - 1
    scores = query_scores(
        vectors if len(encoded) == len(vectors) else vectors[encoded], writers, relevant, _SCORES[protocol]
    )
    means = {name: 100 * math.fsum(column) / queries for name, column in zip(METRICS, scores.T.tolist(), strict=True)}
    return {**means, "queries": queries}


def plain_labels(labels: Iterable[Hashable]) -> list[Hashable]:
    """Python values, because a tensor's elements hash by identity. NaN or NA, a table's empty cell, is no label."""
    listed = labels.tolist() if hasattr(labels, "tolist") else labels
    values = [label.tolist() if hasattr(label, "tolist") else label for label in listed]
    if not all(issubclass(kind, Hashable) for kind in set(map(type, values))):
        raise ValueError("labels must hold one name or number for each page, not lists or arrays")
    return [label if (label == label) is True else None for label in values]  # noqa: PLR0124
