"""The map of the collection: pages laid out on a plane so that near neighbours stay near."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..collection import StoredPage
from ..collection.search.state import State
from .hands import Hands, colour

WIDTH, HEIGHT, MARGIN = 1000, 560, 30
MOST_PAGES_MAPPED = 1000
_LEAST_FOR_TSNE = 8
_PERPLEXITY = 10  # A hand has few pages.


class Dot(NamedTuple):
    page: StoredPage
    label: str | None
    x: int
    y: int


class Map(NamedTuple):
    """Dots are labelled by `kind`, and `colours` has the commonest label first. `pins` are by their section's number."""

    dots: list[Dot]
    kind: str
    colours: dict[str, str]
    pins: dict[int, Dot]
    size: tuple[int, int] = WIDTH, HEIGHT


def map_of(state: State, hands: Hands | None, pinned: Mapping[int, str]) -> Map:
    """A dot for each page, coloured by its hand if there are `hands`, or else by its writer or its document."""
    numbers = _mapped_pages(len(state.rows), map(state.number, pinned.values()))
    pages = list(map(state.page, numbers))
    points = np.rint(MARGIN + lay_out(state.space.vectors(numbers)) * (WIDTH - 2 * MARGIN, HEIGHT - 2 * MARGIN))
    if hands:
        kind, labels = "hand", [hand.title if (hand := hands.of_page.get(page.name)) else None for page in pages]
    else:
        kind = "writer" if any(page.writer for page in pages) else "document"
        labels = [getattr(page, kind) for page in pages]
    colours = {label: colour(rank) for rank, (label, _) in enumerate(Counter(filter(None, labels)).most_common())}
    colours.update({hand.title: hand.colour for hand in hands.among(pages)} if hands else {})
    dots = {page.name: Dot(page, label, int(x), int(y)) for page, label, (x, y) in zip(pages, labels, points)}
    return Map(list(dots.values()), kind, colours, {number: dots[name] for number, name in pinned.items()})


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


def _mapped_pages(count: int, wanted: Iterable[int]) -> np.ndarray:
    """The numbers of the pages on the map: the wanted ones first, then a seeded sample of the rest."""
    order = dict.fromkeys([*wanted, *np.random.default_rng(0).permutation(count)[:MOST_PAGES_MAPPED].tolist()])
    return np.sort(list(order)[:MOST_PAGES_MAPPED])
