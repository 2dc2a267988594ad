"""From patches' shares to places on the page."""

from typing import NamedTuple

import cv2
import numpy as np

PLACES = 4
_CELLS_ACROSS_PLACE = 5
_MOST_CELLS = 200  # along the page's longer side


class Place(NamedTuple):
    """A square in the page's pixels, and the sum of the shares of the patches whose centres it holds."""

    x: int
    y: int
    side: int
    share: float


class ShareGrid:
    """The shares, summed in square cells of `cell` pixels. A place is a block of cells about `side` pixels wide."""

    def __init__(self, points: np.ndarray, shares: np.ndarray, shape: tuple[int, ...], side: float) -> None:
        self.cell = int(np.ceil(max(side / _CELLS_ACROSS_PLACE, max(shape) / _MOST_CELLS)))
        self.sums = np.zeros([-(-length // self.cell) for length in shape])
        columns, rows = (points // self.cell).astype(int).T
        np.add.at(self.sums, (rows.clip(0, len(self.sums) - 1), columns.clip(0, self.sums.shape[1] - 1)), shares)

    def best_places(self) -> list[Place]:
        """The squares that add most, best first. They do not overlap, and each adds something."""
        span = min(_CELLS_ACROSS_PLACE, *self.sums.shape)
        blocks = np.lib.stride_tricks.sliding_window_view(self.sums, (span, span)).sum(axis=(2, 3))
        places: list[Place] = []
        while len(places) < PLACES and blocks.max() > 0:
            row, column = map(int, np.unravel_index(blocks.argmax(), blocks.shape))
            places.append(Place(column * self.cell, row * self.cell, span * self.cell, float(blocks[row, column])))
            blocks[max(0, row - span + 1) : row + span, max(0, column - span + 1) : column + span] = 0
        return places

    def glow(self) -> np.ndarray:
        """For each cell, from 0 to 1, how much its surroundings add compared with the page's strongest."""
        gains = cv2.GaussianBlur(self.sums, (0, 0), 1, borderType=cv2.BORDER_CONSTANT).clip(0)
        return (gains / (gains.max() or 1)) ** 2  # Squared, or all writing would glow alike.
