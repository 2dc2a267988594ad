"""Lay pages out on a plane so that near neighbours stay near."""

from collections.abc import Iterable

import numpy as np

MOST_PAGES_MAPPED = 1000
_LEAST_FOR_TSNE = 8
_PERPLEXITY = 10  # A hand has few pages.


def mapped_pages(count: int, wanted: Iterable[int]) -> np.ndarray:
    """The numbers of the pages on the map: the wanted ones first, then a seeded sample of the rest."""
    order = dict.fromkeys([*wanted, *np.random.default_rng(0).permutation(count)[:MOST_PAGES_MAPPED].tolist()])
    return np.sort(list(order)[:MOST_PAGES_MAPPED])


def lay_out(vectors: np.ndarray) -> np.ndarray:
    """A point in the unit square for each unit row: by t-SNE, or for a handful by their two principal axes."""
    centred = vectors - vectors.mean(axis=0)
    gram = (centred @ centred.T).astype(np.float64)
    variances, axes = np.linalg.eigh(gram)
    points = np.zeros((len(gram), 2))
    points[:, : len(gram)] = (axes * np.sqrt(variances.clip(0)))[:, :-3:-1]
    if len(gram) >= _LEAST_FOR_TSNE and points.std() > 1e-3:
        from sklearn.manifold import TSNE

        distances = np.sqrt((gram.diagonal() + gram.diagonal()[:, None] - 2 * gram).clip(0))
        perplexity, start = min(_PERPLEXITY, len(gram) / 3), points * 1e-4 / points.std()
        tsne = TSNE(perplexity=perplexity, metric="precomputed", init=start, max_iter=500, random_state=0)
        points = tsne.fit_transform(distances)
    spans = np.ptp(points, axis=0)
    return np.where(spans > 1e-3, (points - points.min(axis=0)) / spans.clip(1e-3), 0.5)
