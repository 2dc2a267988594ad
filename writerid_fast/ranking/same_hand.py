"""The one probability that two pieces of writing share a hand, from their vectors and the amount of writing in each.

A vector is partly the hand and partly chance, and chance lowers every cosine. The `likeness` of two pieces is their
cosine without that part: near 1 within one hand and near 0 for unrelated ones, whatever the model and the amount.
`python -m benchmarks.collection.calibrate` fits the constants that turn it into odds.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .. import kernels
from ..estimators.soft_whitening import SoftWhitening

SLOPE, NEUTRAL_LIKENESS, HALF_TRUST_STROKES = 9.09, 0.268, 8.62
PRIOR = math.log(1 / 19)  # The probabilities hold for a set in which one pair in twenty shares a hand.
USUAL_STROKES = 2500.0  # A full page, where the amount is not known.
_DOUBLE_NOISE_STROKES = 100.0
_LEAST_SIGNAL = 0.25
# Whitening all but removes the hands that it was fitted on, so this much of each direction is put back.
_LEAST_KEPT = 0.2


class Profiles(NamedTuple):
    """What the probability needs of some pieces of writing besides their cosines, with a row for each."""

    restored: np.ndarray
    gains: np.ndarray
    trust: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Profiles":
        return Profiles(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False)
class Calibration:
    """How much of a model's vectors is chance (`noise`), and the product that any two of them have (`baseline`).

    `whitening` is the model's, if it can be undone: the vectors had the `squared_length` before it.
    """

    noise: float
    baseline: float = 0.0
    whitening: SoftWhitening | None = field(default=None, repr=False)
    squared_length: float = 1.0

    def fitted(self, vectors: np.ndarray, strokes: np.ndarray) -> Self:
        """With the noise between rows 0 and 1, 2 and 3, and so on, which are two parts of one page each."""
        restored, lengths = self._restored(vectors)
        rows = np.hstack([vectors, restored]) * lengths[:, None]
        halves = np.square(rows[::2] - rows[1::2]).sum(axis=1) / _noise_shape(strokes).reshape(-1, 2).sum(axis=1)
        return replace(self, noise=float(np.median(halves)))

    @classmethod
    def guessed(cls, vectors: np.ndarray, strokes: np.ndarray, is_centred: bool) -> Self:
        """For vectors without a calibration: a page's nearest other is taken to be of its hand, as a rule."""
        cosines = kernels.project(vectors, vectors)
        baseline = 0.0 if is_centred else baseline_of(cosines)
        np.fill_diagonal(cosines, 0)
        signal = np.clip((np.median(cosines.max(axis=1)) - baseline) / (1.001 - baseline), 0.3, 0.7)
        return cls(float((1 - baseline) * (1 - signal) / np.median(_noise_shape(strokes))), baseline)

    def profiles(self, vectors: np.ndarray, strokes: np.ndarray) -> Profiles:
        """Of unit rows. An amount that is not known is NaN."""
        restored, lengths = self._restored(vectors)
        whole = np.maximum(lengths**2 * (1 + np.einsum("ij,ij->i", restored, restored)) - self.baseline, 1e-6)
        signal = np.maximum(whole - self.noise * _noise_shape(strokes), _LEAST_SIGNAL * whole)
        if self.baseline:  # As a column whose products count against the others'.
            restored = np.column_stack([restored, self.baseline**0.5 / lengths])
        trust = 1 / np.sqrt(1 + HALF_TRUST_STROKES / known_strokes(strokes))
        return Profiles(
            *(np.ascontiguousarray(part, np.float32) for part in (restored, lengths / np.sqrt(signal), trust))
        )

    def lengths(self, vectors: np.ndarray) -> np.ndarray:
        """Those that the vectors had after the whitening, before they were scaled to 1."""
        return self._restored(vectors)[1]

    def likeness(self, cosines: np.ndarray, first: Profiles, second: Profiles) -> np.ndarray:
        """Of each first piece with each second, given a matrix of cosines; or pair by pair, given a row."""
        signed = first.restored * self._signs
        if cosines.ndim == 1:
            return (cosines + np.einsum("ij,ij->i", signed, second.restored)) * first.gains * second.gains
        return (cosines + _products(signed, second.restored)) * first.gains[:, None] * second.gains

    def probability(self, vectors: np.ndarray, strokes: np.ndarray) -> np.ndarray:
        """For all pairs of the pieces."""
        profiles = self.profiles(vectors, strokes)
        likeness = self.likeness(_products(vectors, vectors), profiles, profiles)
        return probability(evidence(likeness, profiles.trust[:, None] * profiles.trust))

    @cached_property
    def _signs(self) -> np.ndarray:
        return np.array([1] * int((self._kept < _LEAST_KEPT).sum()) + [-1] * bool(self.baseline), np.float32)

    @cached_property
    def _kept(self) -> np.ndarray:
        """The share of each direction that the whitening leaves."""
        components = np.empty((0, 0)) if self.whitening is None else self.whitening.components
        return np.maximum(1 - np.einsum("ij,ij->i", components, components), 1e-3)

    @cached_property
    def _mean_restored(self) -> np.ndarray:
        """What undoing the whitening adds to its mean, along each direction."""
        assert self.whitening is not None
        along = kernels.project(self.whitening.mean[None], self.whitening.components)[0] / np.sqrt(1 - self._kept)
        return along * (1 / self._kept - 1)

    def _restored(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Further columns that put back what whitening took, and the length that each vector had after it."""
        if self.whitening is None or not len(self._kept):
            return np.empty((len(vectors), 0), np.float32), np.ones(len(vectors), np.float32)
        mean, components, kept = self.whitening.mean, self.whitening.components, self._kept
        along = kernels.project(vectors, components) / np.sqrt(1 - kept)
        # The length t solves |mean + t x|² = squared_length, where x is the vector with its whitening undone.
        squares = 1 + np.einsum("ij,ij,j->i", along, along, kept**-2 - 1)
        cross = kernels.project(vectors, mean[None])[:, 0] + np.einsum("ij,j->i", along, self._mean_restored)
        room = max(self.squared_length - float(np.square(mean).sum()), 1e-6)
        shrunk = kept < _LEAST_KEPT
        restored = along[:, shrunk] * np.sqrt((_LEAST_KEPT / kept[shrunk]) ** 2 - 1)
        return restored, (np.sqrt(cross**2 + squares * room) - cross) / squares


def baseline_of(cosines: np.ndarray) -> float:
    """From those of all pairs, the cosine of unrelated pages. It is about 0, unless the vectors are not centred."""
    return max(0.0, float(np.quantile(cosines, 0.1))) if len(cosines) >= 4 else 0.0


def evidence(likeness: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The log of how much likelier such a pair is within one hand than between two. `trust` is the product of both."""
    return SLOPE * trust * (likeness - NEUTRAL_LIKENESS)


def probability(evidence: np.ndarray) -> np.ndarray:
    return (1 + np.tanh((evidence + PRIOR) / 2)) / 2


def evidence_for(probability: float) -> float:
    """The inverse of `probability`."""
    return math.log(probability / (1 - probability)) - PRIOR


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return kernels.project(first, second) if first.size and second.size else np.zeros((len(first), len(second)), "f4")


def known_strokes(strokes: np.ndarray | float | None) -> np.ndarray:
    return np.maximum(np.nan_to_num(np.asarray(strokes, np.float32), nan=USUAL_STROKES), 1)


def _noise_shape(strokes: np.ndarray) -> np.ndarray:
    return 1 + np.sqrt(_DOUBLE_NOISE_STROKES / known_strokes(strokes))
