"""Find the same letter forms on several pages, so that the eye can compare them.

A form is a place on a line of writing, described by the directions of the outlines around it. No letter is read. A
model's descriptors play no part, since they serve to tell hands apart, and these must look past the hand.
"""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ..writing import require_size
from ..writing.finder import Finder, Found
from ..writing.pyramid import halved, resized
from ..writing.straightening import moved, straightened
from .hands import Box
from .model import Model, bundled_finder

FORMS = 12

# Lengths are in cells, of which a stroke spacing has 3.5. The outlines are traced at twice that resolution.
_CELLS_A_SPACING = 3.5
_SIDE = 17  # of a form's picture: about three letters
_MARGIN = 14
_BLUR, _WINDOW = 0.8, (4.5, 5.4)
_GRID = 2 * np.array([(x, y) for x in range(-3, 4) for y in range(-3, 4) if x * x + y * y < 14])
_WEIGHTS = np.exp(-0.5 * ((_GRID / _WINDOW) ** 2).sum(axis=1, keepdims=True)).astype(np.float32)
_LINE_BLUR, _LINE_HEIGHT = (4.0, 1.8), 11
_LEAST_INK, _MOST_INK = 0.65, 1.6  # times the page's median
_ENDS_SHARE, _UNCLEAR_SHARE = 0.1, 0.25

_MOST_PLACES, _MOST_TRIED, _SHORTLIST, _SAMPLE = 6000, 1200, 250, 600
_AXES, _WHITENING_POWER = 64, 0.3
_SHIFTS = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
_ALONG_THE_LINE = np.array([(x, 0) for x in range(-5, 6)])
# A form's merit is its cosine with its matches. It gains for having a like on its own page, and loses where a match
# prefers another form, or where it is more like a form already chosen than unrelated ones are.
_RECURRENCE, _MUTUALITY, _REPETITION, _UNRELATED = 0.3, 0.3, 0.7, 0.3


class LetterForm(NamedTuple):
    """`box` is (x, y, width, height) on the page. `to_page` maps the unit square onto it, so that it stands upright."""

    box: Box
    to_page: np.ndarray


class Letters:
    """The places on one page that are worth showing, in a fixed random order, and the outlines around them."""

    def __init__(self, found: Found) -> None:
        self._shape = found.pyramid.shape[:: -1 if found.turns % 2 else 1]
        tilt, scale = found.tilt(), 2 * _CELLS_A_SPACING / found.size
        left, top, width, height = cv2.boundingRect((found.ink < 128).view(np.uint8))
        corners = np.array(list(itertools.product((left, left + width), (top, top + height))))
        ink, to_ink = straightened(found.ink, tilt, scale, corners, 2 * _MARGIN)
        grey = resized(found.pyramid.scaled(found.scale), found.ink.shape)
        grey, _ = straightened(grey, tilt, scale, corners, 2 * _MARGIN, paper=0)
        self._to_page = found.to_page(found.ink.shape) @ np.linalg.inv(to_ink) @ np.diag([2, 2, 1])
        self._square = _SIDE * np.array([[1, tilt.slant], [0, 1]])  # The picture keeps the slant.
        self._directions = _directions(ink)
        self.places = _places(halved(~ink).astype(np.float32), halved(~grey).astype(np.float32))
        self.shapes = self.shapes_at(self.places)
        self.usual_shape = self.shapes.mean(axis=0)

    def shapes_at(self, places: np.ndarray) -> np.ndarray:
        """A unit row for each (x, y)."""
        _, width, depth = self._directions.shape
        cells = self._directions.reshape(-1, depth).take((places @ (1, width))[..., None] + _GRID @ (1, width), axis=0)
        return _unit(cells.reshape(*places.shape[:-1], -1) * _WEIGHTS.repeat(depth))

    def form_at(self, place: np.ndarray) -> LetterForm:
        corner = place + 0.5 - self._square @ (0.5, 0.5)
        to_page = self._to_page @ np.vstack([np.column_stack([self._square, corner]), (0, 0, 1)])
        corners = moved(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]), to_page).clip(0, self._shape[::-1])
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        return LetterForm((int(left), int(top), int(right) - int(left), int(bottom) - int(top)), to_page)


def find_letters(page: np.ndarray, model: Model, selection: np.ndarray | None = None) -> Letters:
    """On a grey page. Raises NoWritingError if it holds no handwriting."""
    require_size(page)
    return Letters((model.describer.finder or _bundled_finder())(page, selection))


def same_forms(pages: Sequence[Letters], count: int = FORMS) -> list[list[LetterForm]]:
    """Up to `count` forms of the first page, each followed by the most alike place on every other page.

    The forms are those that all pages have, and that differ from each other. No other page is favoured, so a rival
    hand is shown at its most alike too.
    """
    first, *others = pages
    axes = _whitening(np.vstack([page.shapes[:_SAMPLE] - page.usual_shape for page in pages]))

    def described(page: Letters, places: np.ndarray | None = None) -> np.ndarray:
        shapes = page.shapes if places is None else page.shapes_at(places)
        return _unit(np.tensordot(shapes, axes, 1) - page.usual_shape @ axes)

    own = described(first)
    tried, columns = own[:_MOST_TRIED], first.places[:, 0].astype(np.int32)
    # A blot has no like elsewhere on its own page.
    is_elsewhere = abs(columns[:_MOST_TRIED, None] - columns[: 2 * _MOST_TRIED]) > _SIDE / 2
    merits = _RECURRENCE * (tried @ own[: 2 * _MOST_TRIED].T * is_elsewhere).max(axis=1)
    nearest = []
    for other in others:
        likeness = tried @ described(other).T
        nearest.append(best := likeness.argmax(axis=1))
        fits = likeness[np.arange(len(best)), best]
        merits += (fits - _MUTUALITY * (likeness.max(axis=0)[best] - fits)) / len(others)

    rows = np.argsort(-merits, kind="stable")[:_SHORTLIST]
    shapes, merits, places = tried[rows], merits[rows], [first.places[rows]]
    for other, best in zip(others, nearest, strict=True):
        around = other.places[best[rows], None] + _SHIFTS
        places.append(around[np.arange(len(rows)), np.einsum("nsd,nd->ns", described(other, around), shapes).argmax(1)])

    chosen: list[list[LetterForm]] = []
    repeats = np.full(len(rows), _UNRELATED)
    while len(chosen) < count and np.isfinite(merits).any():
        row = np.argmax(merits - _REPETITION * repeats)
        chosen.append([page.form_at(some[row]) for page, some in zip(pages, places, strict=True)])
        repeats = np.maximum(repeats, (described(first, places[0][row] + _ALONG_THE_LINE) @ shapes.T).max(axis=0))
        for some in places:
            merits[abs(some - some[row]).max(axis=1) < 0.6 * _SIDE] = -np.inf
    return chosen


@cache
def _bundled_finder() -> Finder:
    return Finder(bundled_finder())


def _directions(ink: np.ndarray) -> np.ndarray:
    """For each cell, how much outline faces each of eight ways. The root lets a hairline count beside a broad stroke."""
    ways = [cv2.Sobel(ink, -1, x, 1 - x, scale=sign / 4) for sign in (1, -1) for x in (1, 0)]
    straight = [cv2.subtract(way, cv2.max(ways[turn - 1], ways[turn - 3])) for turn, way in enumerate(ways)]
    oblique = [cv2.convertScaleAbs(cv2.min(way, ways[turn - 1]), alpha=2**0.5) for turn, way in enumerate(ways)]
    cells = cv2.merge([cv2.GaussianBlur(halved(way), (5, 5), _BLUR) for way in (*straight, *oblique)])
    return cv2.LUT(cells, np.rint(np.sqrt(255 * np.arange(256))).astype(np.uint8))


def _places(ink: np.ndarray, darkness: np.ndarray) -> np.ndarray:
    """The cells along the middle of the lines where there is a usual amount of ink, and little else on the paper."""
    lines = cv2.GaussianBlur(ink, (0, 0), _LINE_BLUR[0], sigmaY=_LINE_BLUR[1])
    is_middle = (lines == cv2.dilate(lines, np.ones((_LINE_HEIGHT, 1), np.uint8))) & (cv2.blur(ink, (3, 5)) > 0)
    y, x = np.add(np.nonzero(is_middle[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]), _MARGIN)
    sides = np.minimum(lines[y, x - _SIDE // 3], lines[y, x + _SIDE // 3])
    amounts = lines[y, x] / np.quantile(lines[y, x], 0.5, method="lower")
    is_usual = (amounts >= _LEAST_INK) & (amounts <= _MOST_INK)
    is_usual &= sides >= np.quantile(sides[is_usual], _ENDS_SHARE)  # At a line's end, half the picture is empty.
    y, x = y[is_usual], x[is_usual]

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (_SIDE, _SIDE))[y, x]

    # Stains, initials and the sheet's edge lower the correlation of the scan with its handwriting.
    mean_ink, mean_darkness = mean(ink), mean(darkness)
    variances = (mean(ink**2) - mean_ink**2) * (mean(darkness**2) - mean_darkness**2)
    clarity = (mean(ink * darkness) - mean_ink * mean_darkness) / np.sqrt(variances.clip(1))
    places = np.column_stack([x, y])[clarity >= np.quantile(clarity, _UNCLEAR_SHARE)]
    return np.random.default_rng(0).permutation(places)[:_MOST_PLACES]


def _whitening(shapes: np.ndarray) -> np.ndarray:
    """Otherwise the gaps between words would decide, and not the letters."""
    variances, axes = np.linalg.eigh(shapes.T @ shapes)
    return axes[:, -_AXES:] / variances[-_AXES:].clip(1e-6) ** _WHITENING_POWER


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.einsum("...d,...d->...", rows, rows) + 1e-12)[..., None]
