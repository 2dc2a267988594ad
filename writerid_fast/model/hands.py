"""Cuts a page's writing into segments by hand."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..kernels.runtime import threads
from ..kernels.runtime.arrays import namespace, to_host
from ..pages import NoWritingError, Page, PageError, PageInputs, find_pages
from ..pages.layout import Line
from ..pages.selection import drawn
from ..pages.tagging import write_hands
from ..progress import Progress, silent
from ..ranking.segmenting import LineProducts
from ..streaming import Outcome, ordered_map
from ..writing import Writing, centres_on_page
from ..writing.amount import strokes_in
from ..writing.lines import find_lines, lines_within

if TYPE_CHECKING:
    from .model import Model

Box = tuple[int, int, int, int]
"""x, y, width and height in a page's pixels."""
_LEAST_LINE_STROKES = 4  # Less is a stray mark, or what is left between two lines.
_MOST_LINES = 1500


@dataclass(frozen=True)
class Segment:
    """Lines in one hand. `box` is (x, y, width, height) in the page's pixels. A page's hands are numbered from 1."""

    box: Box
    hand: int
    lines: tuple[str, ...] = field(default=(), repr=False)
    """Their ids, if they come from a layout file."""


@dataclass(frozen=True)
class PageHands:
    """A page's segments. There are none if it has a `problem`."""

    page: str
    segments: list[Segment]
    problem: str | None = None


class PageLines(NamedTuple):
    """A row for each line, in reading order. `vectors` are not whitened, and `corners` are (left, top, right, bottom)."""

    vectors: np.ndarray
    strokes: np.ndarray
    corners: np.ndarray
    columns: np.ndarray
    ids: np.ndarray

    def box(self, lines: slice) -> Box:
        left, top = self.corners[lines, :2].min(axis=0).tolist()
        right, bottom = self.corners[lines, 2:].max(axis=0).tolist()
        return left, top, right - left, bottom - top


def hands_of_pages(model: "Model", pages: list[Page], progress: Progress = silent) -> list[PageHands]:
    """A bad page does not stop the rest."""
    found = []
    for name, lines, error in lines_of_pages(model, pages):
        found.append(PageHands(name, [], error.problem) if error else PageHands(name, segments_of(lines)))
        progress("Finding hands", len(found), len(pages))
    return found


def write_tagged(pages: list[Page], found: list[PageHands], folder: Path) -> None:
    """A copy of each layout file, in which each line is tagged with its hand. It keeps its page's subfolder."""
    copies: dict[str, tuple[Path, dict[str, str]]] = {}  # One file may describe several pages.
    for page, result in zip(pages, found, strict=True):
        if page.layout and result.segments:
            parents = [part for part in PurePosixPath(page.name).parent.parts if part.strip("./")]
            _, hands = copies.setdefault(page.layout, (folder.joinpath(*parents, Path(page.layout).name), {}))
            hands |= {line: f"hand {segment.hand}" for segment in result.segments for line in segment.lines}
    for layout, (copy, hands) in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_hands(layout, hands, copy)


def segments_of(lines: PageLines) -> list[Segment]:
    """One for a page in one hand, and otherwise one for each stretch of a column."""
    hands = LineProducts(lines.vectors, lines.strokes).hands()
    cuts = np.flatnonzero(np.diff(hands) | np.diff(lines.columns) * hands.any()) + 1
    return [
        Segment(lines.box(some), int(hands[some][0]) + 1, tuple(filter(None, lines.ids[some].tolist())))
        for some in (slice(*bounds) for bounds in pairwise([0, *cuts, len(hands)]))
    ]


def pages_by_hand(page: Page, segments: list[Segment]) -> Generator[tuple[Page, Box], None, None]:
    """For each hand, the page with only its segments selected, and the box around them."""
    shape = page.read().shape
    for hand in sorted({segment.hand for segment in segments}):
        boxes = np.array([segment.box for segment in segments if segment.hand == hand])
        corners = boxes[:, None, :2] + boxes[:, None, 2:] * [(0, 0), (1, 0), (1, 1), (0, 1)]
        (left, top), (right, bottom) = corners.min(axis=(0, 1)).tolist(), corners.max(axis=(0, 1)).tolist()
        yield replace(page, mask=drawn(corners, shape)), (left, top, right - left, bottom - top)


def lines_of_pages(model: "Model", pages: PageInputs, margins: bool = True) -> Generator[Outcome, None, None]:
    """Each page's `PageLines`. A layout file gives the lines, with those in its `margins` or without."""
    with threads.limit(model.threads):
        available = threads.count()
    found = list(find_pages(pages))
    workers = 1 if model.device.is_cuda else max(1, min(available, len(found)))

    def measure(page: Page) -> Outcome:
        try:
            pixels = page.read()
            given = page.lines(pixels.shape) if page.mask is None else []
            if given := [line for line in given if line.kind == "main" or (margins and line.kind != "other")]:
                page = replace(page, mask=drawn((line.polygon for line in given), pixels.shape))
            use = partial(lines_of, model, given=given)
            return Outcome(
                page.name, model.on_writing(replace(page, read=lambda: pixels), use, available // workers), None
            )
        except PageError as error:
            return Outcome(page.name, None, type(error)(error.cause, page.name))

    return ordered_map(measure, found, workers)


def lines_of(model: "Model", writing: Writing, given: list[Line] | None = None) -> PageLines:
    points = centres_on_page(writing)
    if given:
        zones = [f"{line.kind} {line.zone}" for line in given]
        lines, used = lines_within(points, [line.polygon for line in given], zones)
        ids = np.array([line.id for line in given])[used]
    else:
        lines = find_lines(writing)
        ids = np.full(len(lines.columns), "")
    sizes = np.diff(lines.offsets)
    if not len(sizes):
        raise NoWritingError("its lines hold no handwriting")
    strokes = sizes * (max(1, strokes_in(writing)) / len(points))
    kept = strokes >= min(_LEAST_LINE_STROKES, strokes.max())
    kept[np.argsort(-strokes)[_MOST_LINES:]] = False
    order, offsets = lines.order[kept.repeat(sizes)], np.cumsum([0, *sizes[kept]])
    descriptors = model.describer.of_writing(writing)
    vectors = to_host(model.pool(descriptors[namespace(descriptors).asarray(order)], offsets)) - model.mean
    corners = np.array([_corners(line) for line in np.split(points[order], offsets[1:-1])])
    return PageLines(vectors, strokes[kept], corners, lines.columns[kept], ids[kept])


def _corners(points: np.ndarray) -> np.ndarray:
    return np.concatenate([np.floor(points.min(axis=0)), np.ceil(points.max(axis=0)) + 1]).astype(int)
