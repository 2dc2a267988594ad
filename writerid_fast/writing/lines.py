"""Sorts the points of a page's writing into columns and lines, by the gaps between them."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import to_host
from . import Outlines, Writing, centres_on_page

_BINS_A_SPACING = 4
# In stroke spacings. Lines stand about five apart.
_COLUMN_BLUR, _LINE_BLUR, _LEAST_LINE_PITCH = 0.7, 0.45, 1.7
_LEAST_COLUMN_HEIGHT, _EDGE_REACH = 14, 2
_NARROWEST_TEXT = 9  # Narrower columns hold the capitals of verses, the page's edge, or a strip of the facing page.
_RISES = np.linspace(-0.06, 0.06, 9)  # A column's lines may rise against the page's.
_GAP_DENSITY, _LINE_DIP = 0.15, 0.9  # Shares of the density of points in the text beside them.


class Lines(NamedTuple):
    """Line i has the points `order[offsets[i]:offsets[i + 1]]` and is in `columns[i]`. They come in reading order."""

    order: np.ndarray
    offsets: np.ndarray
    columns: np.ndarray


def find_lines(writing: Writing) -> Lines:
    across, down = _level_points(writing).T
    blocks = _parts(np.arange(len(across)), across, _column_edges(across, down))
    narrowest = min(_NARROWEST_TEXT, max(np.ptp(across[members]) for members in blocks))
    order, sizes, columns = [], [], []
    for column, members in enumerate(block for block in blocks if np.ptp(across[block]) >= narrowest):
        levelled = _levelled(across[members], down[members])
        for line in _parts(members, levelled, _line_edges(levelled)):
            order.append(line)
            sizes.append(len(line))
            columns.append(column)
    return Lines(np.concatenate(order), np.cumsum([0, *sizes]), np.array(columns))


def lines_within(points: np.ndarray, polygons: list[np.ndarray], zones: list[str]) -> tuple[Lines, np.ndarray]:
    """By the outlines that a layout file gives, and which of those hold any points. A zone counts as a column."""
    step = max(1, int(points.max()) // 1000)
    numbers = np.full((points.max(axis=0)[::-1] // step + 1).astype(int), -1, np.int32)
    for number, polygon in enumerate(polygons):
        cv2.fillPoly(numbers, [(polygon / step).astype(np.int32)], (number,))
    x, y = (points // step).astype(int).T
    owners = numbers[y, x]
    order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    used, sizes = np.unique(owners[order], return_counts=True)
    return Lines(order, np.cumsum([0, *sizes]), np.unique(zones, return_inverse=True)[1][used]), used


def _level_points(writing: Writing) -> np.ndarray:
    """Along and across the lines, in spacings. Straightened points will not do, since their slant tilts the columns."""
    to_page = np.eye(2) if writing.to_page is None else writing.to_page[:2, :2]
    spacing = kernels.stroke_spacing(writing.image if isinstance(writing, Outlines) else writing.binary).pixels
    x, y = to_page[:, 0] / (to_page[:, 0] @ to_page[:, 0]) / (spacing if spacing > 0 else 1)
    points = np.einsum("ij,kj->ik", to_host(centres_on_page(writing)), [[x, y], [-y, x]])
    return points - points.min(axis=0)


def _column_edges(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Gaps between columns, and the sides of the text where a sparse margin begins."""
    if np.ptp(down) < _LEAST_COLUMN_HEIGHT:  # The gaps between the words of two lines may meet by chance.
        return np.empty(0)
    density = _density(across, _COLUMN_BLUR)
    usual = np.median(density[(across * _BINS_A_SPACING).astype(int)])
    bounds = np.flatnonzero(np.diff(density < _GAP_DENSITY * usual, prepend=False, append=False)).reshape(-1, 2)
    reach, edges = _EDGE_REACH * _BINS_A_SPACING, []
    for start, stop in bounds.tolist():
        if start:
            edges.append(start + density[start : min(stop, start + reach)].argmin())
        if stop < len(density):
            edges.append(stop - 1 - density[max(start, stop - reach) : stop][::-1].argmin())
    return np.unique(edges) / _BINS_A_SPACING


def _levelled(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Each point's height under the rise at which the lines stand out best."""

    def heights(rise: float, step: int = 1) -> np.ndarray:
        some = down[::step] + rise * across[::step]
        return some - some.min()

    return heights(max(_RISES, key=lambda rise: float(np.square(_density(heights(rise, 3), _LINE_BLUR)).sum())))


def _line_edges(down: np.ndarray) -> np.ndarray:
    """The deepest dips that are a line apart. Where lines bend too much to leave any, even bands stand in."""
    density, reach = _density(down, _LINE_BLUR), round(_LEAST_LINE_PITCH * _BINS_A_SPACING)
    window = np.ones((2 * reach + 1, 1), np.uint8)
    least, most = (extreme(density[:, None], window)[:, 0] for extreme in (cv2.erode, cv2.dilate))
    dips = [0, *np.flatnonzero((density == least) & (density <= _LINE_DIP * most)).tolist(), len(density)]
    bands = [np.linspace(a, b, max(1, (b - a) // (3 * reach)), endpoint=False) for a, b in pairwise(dips)]
    return np.concatenate(bands) / _BINS_A_SPACING


def _density(places: np.ndarray, blur: float) -> np.ndarray:
    counts = np.bincount((places * _BINS_A_SPACING).astype(int)).astype(np.float32)[:, None]
    return cv2.GaussianBlur(counts, (1, 0), 0, sigmaY=blur * _BINS_A_SPACING, borderType=cv2.BORDER_CONSTANT)[:, 0]


def _parts(members: np.ndarray, places: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    """The members between each two edges, where there are any."""
    numbers = np.searchsorted(edges, places)
    order = np.argsort(numbers, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(numbers[order])) + 1)
