"""From a grey page to its handwriting alone: its size, which marks belong to it, its ink, and which way is up."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from .. import kernels
from ..kernels.dense import FusedDense, layers_in
from ..pages.errors import NoWritingError
from ..pages.polarity import dark_on_light
from .contrast import SPACING, Contrast
from .handwriting import Handwriting, find_handwriting
from .ink import handwritten_ink
from .pyramid import Pyramid, resized, without_grain, without_ringing
from .size import guess_spacing
from .straightening import Tilt, tilt_of
from .upright import turns_to_upright

NETWORKS = ("size", "handwriting", "upright")
MIN_GAPS = 20  # less than one short word has

# Stroke spacings in pixels. The ink is drawn at the scan's own size where that lies within the range.
_WORKING_SPACINGS, _FULL_SPACING, _LEAST_SPACING = (11, 16), 80, 3.5
_MOST_WORKING_PIXELS = 40e6
_SIZES_AN_OCTAVE = 8  # Sizes are rounded, so that another copy of a page is worked on in the same pixels.
_MISJUDGED_OCTAVES, _SHARE_OF_GUESS = 0.55, 0.35
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Found(NamedTuple):
    """A page after `turns` quarter turns anticlockwise, in which the strokes were taken to stand `guess` apart.

    `ink` is its handwriting at a working size, dark and with soft edges. There the strokes stand `spacing` apart, as
    measured in `gaps` places.
    """

    pyramid: Pyramid
    guess: float
    contrast: Contrast
    handwriting: Handwriting
    ink: np.ndarray
    spacing: float
    gaps: int
    turns: int = 0
    is_negative: bool = False

    @property
    def skew(self) -> float:
        return self.handwriting.skew

    @property
    def scale(self) -> float:
        """Of `ink`."""
        return math.sqrt(self.ink.size / math.prod(self.pyramid.shape))

    @property
    def strokes(self) -> float:
        """The amount of writing: the length of its upright strokes, in spacings."""
        return self.gaps / self.spacing if self.gaps else 0.0

    @property
    def size(self) -> float:
        """Of the writing in `ink`, as a spacing. The network's guess steadies the measure on broken or scant writing."""
        return self.spacing ** (1 - _SHARE_OF_GUESS) * (self.guess * self.scale) ** _SHARE_OF_GUESS

    @property
    def evidence(self) -> float:
        """That the page holds text: how sure the network is, summed over the page's own pixels."""
        return self.handwriting.sureness * self.guess**2

    def tilt(self) -> Tilt:
        return tilt_of(self.ink, self.spacing, self.skew)

    def full_size(self) -> np.ndarray:
        """The ink in as many pixels as the page has, as 0 on 255."""
        scale = min(1, _FULL_SPACING / self.guess)
        ink = handwritten_ink(self.pyramid.scaled(scale), self.guess * scale, self.contrast, self.handwriting)
        return cv2.threshold(resized(ink, self.pyramid.shape), 127, 255, cv2.THRESH_BINARY)[1]

    def to_page(self, shape: tuple[int, ...]) -> np.ndarray:
        """The map from an image of the turned page, of any size, to the page as it was given."""
        (height, width), turn_back = self.pyramid.shape, np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]])
        to_page = np.diag([height, width, 1] if self.turns % 2 else [width, height, 1])
        return to_page @ np.linalg.matrix_power(turn_back, self.turns) @ np.diag([1 / shape[1], 1 / shape[0], 1])


class Finder:
    """`weights` hold the three `NETWORKS`. Calls may come from several threads."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._size, self._handwriting, self._upright = (FusedDense(layers_in(weights, name)) for name in NETWORKS)

    def __call__(self, page: np.ndarray, selection: np.ndarray | None = None) -> Found:
        """Raises NoWritingError if the page, or the selected part of it, holds no handwriting."""
        found, is_negative = self._first_look(page, selection), False
        if (inverse := dark_on_light(page)) is not page:  # Bright holes in a dark sheet also look like light ink.
            other = self._first_look(inverse, selection)
            if is_negative := other.evidence >= found.evidence:
                page, found = inverse, other
        turns = turns_to_upright(found.ink, found.guess * found.scale, found.strokes, self._upright)
        if turns:
            selection = None if selection is None else cv2.rotate(selection, _ROTATIONS[turns])
            found = self._first_look(cv2.rotate(page, _ROTATIONS[turns]), selection)
        measured = found.spacing / found.scale
        if found.gaps >= MIN_GAPS and abs(math.log2(measured / found.guess)) > _MISJUDGED_OCTAVES:
            found = max(found, self._at_size(found.pyramid, measured, selection), key=lambda each: each.strokes)
        if found.gaps < MIN_GAPS:
            cause = "holds only print" if found.handwriting.has_print else "is blank, or holds no handwriting"
            raise NoWritingError(f"the page {cause}")
        return found._replace(turns=turns, is_negative=is_negative)

    def _first_look(self, page: np.ndarray, selection: np.ndarray | None) -> Found:
        pyramid = Pyramid(without_grain(without_ringing(page)))
        return self._at_size(pyramid, guess_spacing(pyramid, self._size, selection), selection)

    def _at_size(self, pyramid: Pyramid, guess: float, selection: np.ndarray | None) -> Found:
        least, most = _WORKING_SPACINGS
        guess = max(guess, _LEAST_SPACING, least * math.sqrt(math.prod(pyramid.shape) / _MOST_WORKING_PIXELS))
        guess = 2 ** (round(_SIZES_AN_OCTAVE * math.log2(guess)) / _SIZES_AN_OCTAVE)
        contrast = Contrast(pyramid.scaled(SPACING / guess), selection)
        handwriting = find_handwriting(contrast, self._handwriting)
        spacing = min(max(guess, least), most)
        ink = handwritten_ink(pyramid.scaled(spacing / guess), spacing, contrast, handwriting)
        return Found(pyramid, guess, contrast, handwriting, ink, *kernels.stroke_spacing(ink))
