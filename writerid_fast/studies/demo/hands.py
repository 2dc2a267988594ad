"""Draw pages of nonsense words in synthetic hands, so that the pipeline can be tried without any data."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline

# Points on the pen's path through each letter, as x y pairs in tenths of the x-height, with y up from the baseline.
_LETTERS = {
    "a": "8 9  3 10  0 4  3 0  7 4  8 10  8 3  11 0",
    "b": "3 10  4 19  1 18  0 8  2 0  7 2  7 9  10 8",
    "c": "6 9  3 10  0 5  2 0  6 1",
    "d": "7 9  2 9  0 3  3 0  7 6  8 20  8 4  11 0",
    "e": "4 5  5 9  2 10  0 5  2 0  6 1",
    "g": "7 9  2 9  0 3  3 0  7 5  8 9  7 -6  3 -9  3 -4  9 1",
    "h": "4 11  4 19  1 17  0 0  2 7  6 10  7 3  10 0",
    "i": "1 10  1 3  4 0",
    "l": "4 10  5 19  2 19  0 7  2 0  5 1",
    "m": "1 10  2 7  2 0  4 8  7 9  7 0  9 8  12 9  12 2  15 0",
    "n": "1 10  2 7  2 0  4 8  8 9  8 2  11 0",
    "o": "4 10  0 6  2 0  7 2  7 8  4 10  6 7  10 8",
    "r": "1 11  3 9  6 9  5 3  8 0",
    "s": "3 11  5 6  6 2  3 0  1 2  7 1",
    "u": "1 10  0 3  3 0  7 5  8 10  8 3  11 0",
    "y": "1 10  0 3  3 0  7 5  8 10  7 -6  3 -9  3 -4  9 1",
}
_SUPERSAMPLING = 3
_MARGIN = 32


@dataclass(frozen=True)
class Hand:
    """One writer's habits. Lengths are in pixels."""

    letters: tuple[np.ndarray, ...]
    x_height: float
    stretch: float
    slant: float
    pen_width: float
    nib: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator, individuality: float = 0.08) -> "Hand":
        """Its letters stray from the common shapes by `individuality`, in x-heights."""
        shapes = [np.array(path.split(), float).reshape(-1, 2) / 10 for path in _LETTERS.values()]
        angle = rng.uniform(0, np.pi)
        return cls(
            letters=tuple(shape + rng.normal(0, individuality, shape.shape) for shape in shapes),
            x_height=rng.uniform(13, 17),
            stretch=rng.uniform(0.85, 1.3),
            slant=rng.uniform(-0.3, 0.6),
            pen_width=rng.uniform(1.5, 2.3),
            nib=rng.uniform(0, 1.8) * np.array([np.cos(angle), np.sin(angle)]),
        )

    def write_page(self, rng: np.random.Generator, width: int = 640, height: int = 440) -> np.ndarray:
        """A grey uint8 page of words that no other page shares."""
        ink = np.zeros((height * _SUPERSAMPLING, width * _SUPERSAMPLING), np.uint8)
        for baseline in np.arange(_MARGIN + 2 * self.x_height, height - _MARGIN, 3 * self.x_height):
            left = float(_MARGIN)
            while left + (word := self._word(rng))[:, 0].max() < width - _MARGIN:
                self._trace(ink, word + np.array([left, baseline + rng.normal()]))
                left += word[:, 0].max() + self.x_height
        coverage = cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA) / 255
        paper, darkness = rng.uniform(215, 245), rng.uniform(150, 190)
        return (paper - darkness * coverage + rng.normal(0, 3, coverage.shape)).clip(0, 255).astype(np.uint8)

    def _word(self, rng: np.random.Generator) -> np.ndarray:
        """The pen's path through a few joined letters, in pixels from the word's start on the baseline."""
        points = np.array([[0.0, 0.2]])
        for letter in rng.integers(len(self.letters), size=rng.integers(2, 7)):
            points = np.vstack([points, self.letters[letter] + [points[-1, 0] + 0.35, 0]])
        points += rng.normal(0, 0.03, points.shape)
        along = np.cumsum(np.linalg.norm(np.diff(points, axis=0, prepend=0), axis=1) ** 0.5)
        x, y = make_interp_spline(along, points)(np.linspace(along[0], along[-1], 8 * len(points))).T
        return self.x_height * np.column_stack([self.stretch * x + rng.normal(self.slant, 0.04) * y, -y])

    def _trace(self, ink: np.ndarray, path: np.ndarray) -> None:
        """A broad nib is a row of round pens."""
        lines = [((path + share * self.nib) * _SUPERSAMPLING).astype(np.int32) for share in (-0.5, 0, 0.5)]
        cv2.polylines(ink, lines, False, (255,), round(self.pen_width * _SUPERSAMPLING))
