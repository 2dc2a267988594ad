"""A first guess at the size of a page's handwriting, by a network's votes on each level of the page's pyramid."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..kernels.dense import FusedDense
from .contrast import BLOCK, SPACING, Contrast, Views, centres_of, logistic, places_of
from .pyramid import Pyramid

_FIRST_LEVEL_PIXELS = 1_500_000  # Larger levels are looked at only if the writing seems to be smaller still.
_LEAST_SIDE = 2 * BLOCK
_LEAST_PIXELS = 64 * BLOCK**2
_VOTES_A_LEVEL = 400
_COARSER = 0.6  # Each level counts this much less, since on a coarse one words and stains pass for strokes.
_SMALLER, _HARDLY_ANY = -0.25, 0.02


class _Votes(NamedTuple):
    cover: float
    """The share of the level that looks like handwriting of about the expected size."""
    octaves: float
    """How much larger than expected that is."""


def guess_spacing(pyramid: Pyramid, network: FusedDense, selection: np.ndarray | None = None) -> float:
    """How far apart the strokes stand, in pixels, whichever way the page is turned."""
    height, width = pyramid.shape
    first = max(0, math.ceil(math.log(height * width / _FIRST_LEVEL_PIXELS, 4)))
    last = min(math.log2(min(height, width) / _LEAST_SIDE), math.log(height * width / _LEAST_PIXELS, 4))
    votes = {
        level: _vote(pyramid.level(level), network, selection) for level in range(first, max(first, int(last)) + 1)
    }
    while True:
        weights = {level: vote.cover * _COARSER**level + 1e-12 for level, vote in votes.items()}
        best, finest = max(weights, key=weights.__getitem__), min(votes)
        is_in_doubt = votes[best].cover < _HARDLY_ANY or (best == finest and votes[best].octaves < _SMALLER)
        if not (finest and is_in_doubt):
            break
        votes[finest - 1] = _vote(pyramid.level(finest - 1), network, selection)
    near = [level for level in (best - 1, best, best + 1) if level in votes]
    octaves = np.average([level + votes[level].octaves for level in near], weights=[weights[level] for level in near])
    return SPACING * 2 ** float(octaves)


def _vote(grey: np.ndarray, network: FusedDense, selection: np.ndarray | None) -> _Votes:
    contrast = Contrast(grey, selection)
    rows, columns = places_of(contrast.blocks)
    share = min(1.0, _VOTES_A_LEVEL / max(1, len(rows)))
    # By place and not by rank, so that another copy of the page gives the same blocks.
    chosen = (rows * 0.7548776662 + columns * 0.5698402910) % 1 < share
    logits, octaves = network.at_points(*Views(contrast.marks).around(centres_of(rows[chosen], columns[chosen]))).T
    weights = logistic(logits) ** 3
    total = float(weights.sum())
    area = contrast.blocks.size * (
        1 if contrast.selection is None else (cv2.countNonZero(contrast.selection) + 1) / grey.size
    )
    return _Votes(total / share / area, float((weights * octaves).sum()) / (total + 1e-9))
