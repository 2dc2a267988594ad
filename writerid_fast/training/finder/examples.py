"""From a scene to what each network is shown and should answer. NaN is an answer that nobody knows."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ...kernels.dense import SIDE, crop_views
from ...writing.contrast import BLOCK, SPACING, Contrast, Views, centres_of
from ...writing.pyramid import Pyramid, without_grain
from ...writing.straightening import Tilt, corners_of, straightened
from ...writing.upright import views_of_ink
from .scenes import Scene
from .sources import Source

_LEAST_MARK = 50
_INSIDE = slice((SIDE - BLOCK) // 2, (SIDE + BLOCK) // 2)
_GROUND, _WRITTEN, _PRINTED, _BOTH = range(4)


class _Shown:
    """A scene with its writing `octaves` larger than the networks expect. Every draw cuts other views from it."""

    def __init__(self, scene: Scene, octaves: float) -> None:
        grey = Pyramid(without_grain(scene.grey)).scaled(SPACING * 2**octaves / scene.spacing)
        contrast = Contrast(grey)
        self.views, self.blocks = Views(contrast.marks), centres_of(*np.nonzero(contrast.blocks))
        kinds = (scene.lines > 127) * np.uint8(_WRITTEN) + (scene.printed > 127) * np.uint8(_PRINTED)
        self.kinds = cv2.resize(kinds, grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[1::2, 1::2].copy()
        self.octaves, self.skew = octaves, scene.skew

    def _some(self, count: int, random: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Centres, their views, and what lies there."""
        centres = self.blocks[random.permutation(len(self.blocks))[:count]]
        centres += random.integers(-BLOCK // 2, BLOCK // 2, centres.shape)
        x, y = np.minimum(centres // 2, np.array(self.kinds.shape[::-1]) - 1).astype(int).T
        return centres, crop_views(*self.views.around(centres)), self.kinds[y, x]


class SizeExamples(NamedTuple):
    views: np.ndarray
    is_writing: np.ndarray
    """Whether it is handwriting within an octave of the expected size."""
    octaves: np.ndarray


class SizeScene(_Shown):
    def __init__(self, scene: Scene, random: Generator) -> None:
        octaves = random.uniform(-1, 1) if random.random() < 0.3 else random.uniform(-3.2, 2)
        super().__init__(scene, min(octaves, np.log2(scene.spacing / SPACING) + 0.9))  # More would only show blur.

    def draw(self, count: int, random: Generator) -> SizeExamples:
        _, views, kinds = self._some(count, random)
        is_writing = (kinds == _WRITTEN) & (abs(self.octaves) <= 0.9)
        is_measurable = (kinds == _WRITTEN) & (abs(self.octaves) <= 2)
        return SizeExamples(views, is_writing.astype(np.float32), _where(is_measurable, self.octaves))


class HandwritingExamples(NamedTuple):
    views: np.ndarray
    is_text: np.ndarray
    is_print: np.ndarray
    skew: np.ndarray
    pixels: np.ndarray
    """int8 (n, 64): up to 127 on handwritten marks and down to -127 on others, by their darkness; else 0."""


class HandwritingScene(_Shown):
    def __init__(self, scene: Scene, random: Generator) -> None:
        super().__init__(scene, random.uniform(-0.6, 0.6) if random.random() < 0.5 else random.normal(0, 0.15))
        shape = [max(1, round(side * SPACING * 2**self.octaves / scene.spacing)) for side in scene.grey.shape]
        ink, lines, other = (
            cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_AREA)
            for mask in (scene.ink, scene.lines, scene.other)
        )
        is_other = cv2.GaussianBlur(ink, (3, 3), 0.6) < 12
        if scene.is_real:
            is_other &= (other > 30) | (lines < 128)
        marks = ~self.views.image[: shape[0]]
        is_judged = (marks >= _LEAST_MARK) & (cv2.dilate(lines, np.ones((13, 13), np.uint8)) > 127)
        signed = (marks >> 1).view(np.int8) * is_judged * ((ink > 40).view(np.int8) - is_other.view(np.int8))
        self._pixels = ~signed.view(np.uint8)  # so that the white beyond the image reads as 0

    def draw(self, count: int, random: Generator) -> HandwritingExamples:
        centres, views, kinds = self._some(count, random)
        pixels = crop_views(self._pixels, centres[:, None])[:, 0, _INSIDE, _INSIDE].reshape(-1, BLOCK**2)
        return HandwritingExamples(
            views,
            (kinds != _GROUND).astype(np.float32),
            _where((kinds == _WRITTEN) | (kinds == _PRINTED), kinds == _PRINTED),
            _where(kinds == _WRITTEN, self.skew),
            (~pixels).view(np.int8),
        )


class UprightExamples(NamedTuple):
    views: np.ndarray
    turns: np.ndarray


class UprightScene:
    """Made straight from upright ink, since the network sees a page only once its handwriting has been found."""

    def __init__(self, source: Source, random: Generator) -> None:
        scale, skew = min(1, 8 / source.spacing), random.normal(0, random.choice([2, 8]))
        ink, _ = straightened(~source.ink, Tilt(skew), scale, corners_of(source.ink), 0)
        self.image, self.places = views_of_ink(ink, source.spacing * scale * 2 ** random.normal(0.1, 0.25), 3000)

    def draw(self, count: int, random: Generator) -> UprightExamples:
        views, turns = (
            crop_views(self.image, random.choice(self.places, min(count, len(self.places)))),
            int(random.integers(4)),
        )
        return UprightExamples(np.rot90(views, turns, (2, 3)), np.full(len(views), turns))


def _where(is_known: np.ndarray, answers: np.ndarray | float) -> np.ndarray:
    return np.where(is_known, answers, np.nan).astype(np.float32)
