"""Any number of made-up hands from a few hundred real pages, with the real ones' cosines and at full rank.

Plain mixtures of real vectors would span a few hundred dimensions, and any index would do well on them. Here only
the part of a page in the `SHARED_DIRECTIONS` that real pages have in common is mixed, from two real writers. The rest
is real too, but its signs are drawn anew: once for the hand, and once for the page. Their shares are those of a real
page and its writer's other pages.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from .trials import PageSet

SHARED_DIRECTIONS = 16
LARGEST_HAND = 1000  # A hand has k pages with odds of 1 / k^2, so two pages in five are in hands of under ten.
LARGEST_BOOK = 100
_SIGNS = 1 << 24
_PAGES_AT_ONCE = 2000


class Mixer:
    def __init__(self, real: PageSet, random: np.random.Generator) -> None:
        self._random, vectors, writers = random, real.vectors, real.writers
        axes = np.linalg.eigh(vectors @ vectors.T)[1][:, -SHARED_DIRECTIONS:].T @ vectors
        self._axes = _unit(axes)
        self._shared = vectors @ self._axes.T
        self._rests = _unit(vectors - self._shared @ self._axes)
        is_fellow = (writers[:, None] == writers) & ~np.eye(len(real), dtype=bool)
        self._hand_shares = ((self._rests @ self._rests.T * is_fellow).sum(1) / is_fellow.sum(1).clip(1)).clip(0)
        self._writers = [np.flatnonzero(writers == writer) for writer in np.unique(writers[is_fellow.any(axis=1)])]
        self._hands = itertools.count()
        self._signs = random.integers(0, 2, _SIGNS, np.int8) * np.int8(2) - np.int8(1)

    def pages(self, hand: int, count: int) -> np.ndarray:
        """New pages in the hand with this number."""
        traits = np.random.default_rng(hand)
        writer, other = (self._writers[number] for number in traits.integers(len(self._writers), size=2))
        models, angle = self._random.choice(writer, count), traits.uniform(0, np.pi / 4)
        lengths = np.linalg.norm(self._shared[models], axis=1, keepdims=True)
        shared = lengths * _unit(
            np.cos(angle) * self._shared[models] + np.sin(angle) * self._shared[other].mean(axis=0)
        )
        rest, share = np.sqrt(1 - lengths**2), self._hand_shares[models, None]
        of_hand = self._resigned(writer[0], traits)
        of_page = np.array([self._resigned(model, self._random) for model in models])
        of_page *= rest * np.sqrt(1 - share)
        return _unit(
            np.hstack([shared, rest * np.sqrt(share)]).astype("f") @ np.vstack([self._axes, of_hand]) + of_page
        )

    def collection(self, size: int) -> Iterator[tuple[list[str], np.ndarray]]:
        """Names like "hand17-2/005" and vectors, in batches, in new hands. Four pages or more make several books."""
        names, vectors = list[str](), list[np.ndarray]()
        odds = 1 / np.arange(1, LARGEST_HAND + 1) ** 2
        for drawn in self._random.choice(LARGEST_HAND, size, p=odds / odds.sum()) + 1:
            hand, count = next(self._hands), min(drawn, size)
            book = min(LARGEST_BOOK, count if count < 4 else -(-count // 2))
            names += [f"hand{hand}-{page // book}/{page % book:03}" for page in range(count)]
            vectors.append(self.pages(hand, count))
            size -= count
            if len(names) >= _PAGES_AT_ONCE or not size:
                yield names, np.concatenate(vectors)
                names, vectors = [], []
            if not size:
                return

    def _resigned(self, page: int, random: np.random.Generator) -> np.ndarray:
        width = self._rests.shape[1]
        return self._rests[page] * self._signs[random.integers(_SIGNS - width) :][:width]


def hand_of(name: str) -> int:
    return int(name.partition("-")[0].removeprefix("hand"))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
