"""Which way is up, by a network's votes at points on the outlines of the handwriting."""

import cv2
import numpy as np

from ..kernels.dense import FusedDense
from .crossings import outline_points
from .pyramid import Pyramid

_SPACING = 5.0  # A view then spans about three strokes.
_FIRST_VOTES, _FURTHER_VOTES = 800, 6000
# In the mean logit. Lines tell their direction far more clearly than letters tell which of their ends is up.
_PLAINLY_UPRIGHT, _CLEARLY_SIDEWAYS, _CLEARLY_UPSIDE_DOWN = 0.3, 0.8, 0.27
# Scripts that the network does not know lean either way by up to about a quarter.
_DOUBT = 1.5  # The margins grow by this over the root of the amount of writing.


def views_of_ink(ink: np.ndarray, spacing: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The arguments of `FusedDense.at_points`, for dark ink whose strokes stand `spacing` apart."""
    scaled = Pyramid(ink).scaled(_SPACING / spacing)
    [points] = outline_points(scaled, count)
    return scaled, points[:, None]


def turns_to_upright(ink: np.ndarray, spacing: float, strokes: float, network: FusedDense) -> int:
    """Quarter turns anticlockwise, and none unless the evidence is clear. `strokes` is about the number of letters."""

    def votes(image: np.ndarray, count: int) -> np.ndarray:
        logits = network.at_points(*views_of_ink(image, spacing, count))
        return logits.sum(axis=0, dtype=np.float64) / max(1, len(logits))

    first = votes(ink, _FIRST_VOTES)
    if not strokes or first[0] > first[1:].max() + _PLAINLY_UPRIGHT:
        return 0
    # Asking about the page both ways up cancels the network's own leaning.
    flipped = np.roll(votes(cv2.flip(ink, -1), _FURTHER_VOTES), 2)
    upright, left, upside_down, right = (votes(ink, _FURTHER_VOTES) + flipped) / 2
    doubt = _DOUBT / strokes**0.5
    if max(left, right) - max(upright, upside_down) > _CLEARLY_SIDEWAYS + 4 * doubt:
        return 3 if left > right else 1
    return 2 if upside_down - upright > _CLEARLY_UPSIDE_DOWN + doubt else 0
