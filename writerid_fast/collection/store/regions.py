"""Parts of pages, which are rows of `pages` too: glosses that the page's XML marks, and rectangles that a user drew.

A region's row names its page in `part_of`. A gloss has in `own_name` the key by which it is known again.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ...pages import NoWritingError, UnreadablePageError
from ...pages.layout import Line
from ...pages.limits import MAX_SIDE
from ...pages.selection import drawn
from ...storage.identity import Stamp
from .catalogue import PageRow, Transaction
from .measure import Measures

_GONE = NoWritingError("the page's XML does not mark it any more").problem
_OF_THE_PAGE = *Stamp._fields, "source", "frame", "container", "content_hash", "document", "position", "link", "layout"
_MOST_COVER = 8
_BORDER = 16  # pixels around a gloss's lines


class Box(NamedTuple):
    """A rectangle, and the size of the scan that it was drawn on. It is stored as text."""

    x: int
    y: int
    width: int
    height: int
    page_width: int
    page_height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def of(cls, row: PageRow) -> "Box":
        return cls(*map(int, str(row.box).split(",")))

    @classmethod
    def within(cls, corners: Sequence[float] | np.ndarray, shape: tuple[int, ...]) -> "Box":
        """What lies on a page of that shape, of (left, top, right, bottom)."""
        left, top, right, bottom = np.clip(corners, 0, shape[::-1] * 2).round().astype(int).tolist()
        return cls(left, top, right - left, bottom - top, *shape[::-1])

    @classmethod
    def drawn_on(cls, shape: tuple[int, ...], box: Sequence[int]) -> "Box":
        """From a user's (x, y, width, height)."""
        if len(box) == 4 and all(isinstance(value, int | np.integer) and abs(value) <= MAX_SIDE for value in box):
            x, y, width, height = box
            if min((found := cls.within([x, y, x + width, y + height], shape))[2:4]) > 0:
                return found
        raise ValueError(f"a box must be (x, y, width, height) in whole pixels, on the page's {shape[::-1]}, not {box}")

    def on(self, shape: tuple[int, ...]) -> "Box":
        """On a scan of another size."""
        scale = [shape[1] / self.page_width, shape[0] / self.page_height] * 2
        return self.within(np.multiply([self.x, self.y, self.x + self.width, self.y + self.height], scale), shape)


def glosses_among(lines: list[Line], shape: tuple[int, ...]) -> dict[str, tuple[Box, np.ndarray]]:
    """By its key, the box and the selection within that of each zone in the margins, and of all interlinear writing."""
    polygons = defaultdict(list)
    for line in lines:
        if line.kind in ("margin", "interlinear"):
            polygons[f"margin {line.zone}" if line.kind == "margin" else line.kind].append(line.polygon)
    glosses, room = {}, _MOST_COVER * math.prod(shape)
    for key, outlines in polygons.items():
        points = np.concatenate(outlines)
        box = Box.within([*points.min(axis=0) - _BORDER, *points.max(axis=0) + _BORDER], shape)
        if (room := room - box.width * box.height) < 0:
            raise UnreadablePageError(
                f"the glosses in its XML cover more than the limit of {_MOST_COVER} times the page"
            )
        if box.width and box.height:
            glosses[key] = box, drawn((outline - box[:2] for outline in outlines), (box.height, box.width))
    return glosses


def replace_glosses(transaction: Transaction, page: str, glosses: Iterable[tuple[PageRow, Measures | None]]) -> None:
    """A gloss keeps its name and labels. One that is gone leaves its row if the user has decided anything about it."""
    earlier = {row.own_name: row for row in transaction.regions_of(page) if row.own_name}
    for row, measures in glosses:
        if old := earlier.pop(key := str(row.own_name), None):
            name = old.name
        else:
            start = f"{page}@{key.partition(' ')[0]}"
            names = (f"{start}-{number}" if number > 1 else start for number in count(1))
            name = next(name for name in names if not transaction.row(name))
        transaction.put(row._replace(name=name, part_of=page), measures)
    for old in earlier.values():
        if old.is_decided:
            transaction.put(old._replace(problem=_GONE, strokes=None, vector_hash=None), None)
        else:
            transaction.delete([old.name])


def rescale_rectangles(transaction: Transaction, page: str, shape: tuple[int, ...]) -> None:
    """For a new scan. They keep their vectors, which are of the same writing."""
    for row in transaction.regions_of(page):
        if row.is_rectangle:
            transaction.put(row._replace(box=str(Box.of(row).on(shape))), None)


def placed(rows: list[PageRow]) -> list[PageRow]:
    """With each region given its page's file and document. Regions whose pages are not among the rows are dropped."""
    wanted = {row.part_of for row in rows}
    pages = {row.name: row for row in rows if row.name in wanted}
    return [
        row._replace(**{column: getattr(pages[row.part_of], column) for column in _OF_THE_PAGE}) if row.part_of else row
        for row in rows
        if not row.part_of or row.part_of in pages
    ]


def in_use(rows: list[PageRow]) -> list[PageRow]:
    """Those that take part in questions, `placed`."""
    return placed([row for row in rows if row.problem is None and row.decision is None])
