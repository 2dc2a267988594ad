"""Choose the pages to picture, read each once, and mark the places that its matches rest on."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import kernels
from ..collection import Collection
from ..collection.search.state import State
from ..collection.store.sources import read_stored
from ..pages import Page, PageError, UnreadablePageError
from ..progress import Progress
from . import pictures
from .places import Place, ShareGrid
from .sections import Section
from .shares import Shares, can_share

logger = logging.getLogger(__name__)
MOST_SECTIONS_PICTURED = 50
MOST_PAIRS_PICTURED = 100
MOST_MATCHES_PICTURED = 10  # in one section
PAGES_BYTES, MOST_PAGE_BYTES = 8_000_000, 250_000
CLOSE_UPS_BYTES, GLOW_BYTES = 12_000, 5_000
PLACE_SIDE = 4  # in gaps between strokes: about two letters, and one line

Subject = Page | str
"""A query's image, or a stored page's name."""


class Marks(NamedTuple):
    """What a page gives to one match. The picture `glow` covers `extent`, a width and height in the page's pixels."""

    cosine: float
    places: list[Place]
    close_ups: str
    glow: str
    extent: tuple[int, int]


@dataclass
class Figure:
    """A page as it is shown. A `problem` says why the picture or the marks are missing."""

    picture: str | None = None
    size: tuple[int, int] = (0, 0)
    vector: np.ndarray | None = None
    marks: dict[Subject, Marks] = field(default_factory=dict)
    problem: str | None = None


def pictured_matches(sections: Sequence[Section]) -> list[int]:
    """For the sections that get pictures, how many of their matches do. Every best match goes before any second."""
    wanted = [len(section.matches) for section in sections[:MOST_SECTIONS_PICTURED]]
    depth = MOST_MATCHES_PICTURED
    while sum(min(count, depth) for count in wanted) > MOST_PAIRS_PICTURED:
        depth -= 1
    return [min(count, depth) for count in wanted]


def draw_figures(
    sections: Sequence[Section], collection: Collection, state: State, progress: Progress
) -> dict[Subject, Figure]:
    partners: dict[Subject, list[Subject]] = defaultdict(list)
    for section, count in zip(sections, pictured_matches(sections), strict=False):
        subject, names = section.subject, [match.page for match in section.matches[:count]]
        is_marked = section.is_match and subject is not None
        if subject is not None:
            partners[subject] += names if is_marked else []
        for name in names:
            partners[name] += [subject] if is_marked else []  # type: ignore[list-item]
    most_bytes = min(MOST_PAGE_BYTES, PAGES_BYTES // max(1, len(partners)))

    figures: dict[Subject, Figure] = {}

    def vector_of(subject: Subject) -> np.ndarray | None:
        return state.space.vectors([state.number(subject)])[0] if isinstance(subject, str) else figures[subject].vector

    # Queries come first, since the marks on their matches need their vectors.
    for subject in sorted(partners, key=lambda subject: isinstance(subject, str)):
        others = {other: vector for other in partners[subject] if (vector := vector_of(other)) is not None}
        page = subject
        if isinstance(page, str):
            page = Page(page, partial(read_stored, state.page(state.number(page))))
        figures[subject] = _figure(page, others, collection, state, most_bytes)
        progress("Drawing the report", len(figures), len(partners))
    return figures


def _figure(
    page: Page, others: dict[Subject, np.ndarray], collection: Collection, state: State, most_bytes: int
) -> Figure:
    figure = Figure()
    try:
        pixels = page.read()
        figure.picture, figure.size = pictures.page_picture(pixels, most_bytes), (pixels.shape[1], pixels.shape[0])
        if not others:
            return figure
        points, descriptors = collection.model.describe(pixels)
    except PageError as error:
        logger.warning("The report cannot show %s in full: %s", page.name, error.cause)
        figure.problem = _explanation(error)
        return figure
    if not can_share(collection.model):
        [figure.vector] = state.space.whitening.transform(collection.model.aggregate(descriptors))
        return figure
    shares = Shares(descriptors, collection.model, state.space.whitening)
    figure.vector = shares.vector
    side = PLACE_SIDE * kernels.stroke_spacing(collection.model.writing(pixels)).pixels
    for other, vector in others.items():
        grid = ShareGrid(points, shares.of_score(vector), pixels.shape, side)
        if places := grid.best_places():
            rows, columns = grid.sums.shape
            figure.marks[other] = Marks(
                float(grid.sums.sum()),
                places,
                pictures.close_ups(pixels, places, CLOSE_UPS_BYTES),
                pictures.glow_picture(grid.glow(), GLOW_BYTES),
                (columns * grid.cell, rows * grid.cell),
            )
    return figure


def _explanation(error: PageError) -> str:
    """In words of its own, since a cause may name folders of this computer, and the report is for others."""
    if isinstance(error.__cause__, FileNotFoundError):
        return "Its file has been moved or deleted."
    if error.cause.endswith("has changed since it was indexed"):
        return "Its file has changed since it was indexed, so it may no longer be the page that was matched."
    return f"{'Not shown' if isinstance(error, UnreadablePageError) else 'No places are marked'}: {error.cause}."
