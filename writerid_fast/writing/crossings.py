"""Points on the outlines of the ink that stay in place when the page is saved again."""

import numpy as np

from .contrast import places_of

_GOLDEN = (5**0.5 - 1) / 2
_SAMPLED_SHARE = 1 / 16


def outline_points(ink: np.ndarray, count: int, sets: int = 1) -> list[np.ndarray]:
    """About `count` points in all, or every one in each set, as float32 (x, y) on the pixels' edges. Ink is under 128.

    They lie where an outline crosses some of the rows and columns. Those are chosen by their numbers, so an outline
    that moves by a pixel takes its points along, and a little more ink elsewhere changes few of them.
    """
    total = len(_crossings(ink, _SAMPLED_SHARE, 0)) / _SAMPLED_SHARE
    share = count / sets / max(total, 1)
    return [_crossings(ink, share, number / sets) for number in range(sets)]


def _crossings(ink: np.ndarray, share: float, phase: float) -> np.ndarray:
    rows, columns = (np.flatnonzero((np.arange(side) * _GOLDEN + phase) % 1 < share) for side in ink.shape)
    across, down = ink[rows] < 128, ink.take(columns, axis=1) < 128
    row, x = places_of(across[:, 1:] != across[:, :-1])
    y, column = places_of(down[1:] != down[:-1])
    points = np.empty((len(x) + len(y), 2), np.float32)
    points[: len(x), 0], points[: len(x), 1] = x + 1, rows[row] + 0.5
    points[len(x) :, 0], points[len(x) :, 1] = columns[column] + 0.5, y + 1
    return points
