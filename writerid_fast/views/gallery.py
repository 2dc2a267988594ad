"""Read the pages that a view shows, and set their letter forms side by side."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from ..collection import StoredPage
from ..collection.search.state import State
from ..model import Model
from ..model.hands import Box
from ..model.letter_forms import FORMS, LetterForm, Letters, find_letters, same_forms
from ..pages import Page, PageError, UnreadablePageError
from ..streaming import ordered_map
from . import pictures

logger = logging.getLogger(__name__)
MOST_PAGE_BYTES = 300_000
_SCANS_KEPT = 4  # A query and its rivals stay while its matches pass by.


@dataclass(frozen=True)
class Piece:
    """A piece of writing: a page, or the `box` of one. Without an `image`, only its vector is known."""

    name: str
    image: Page | None = field(compare=False)
    identity: StoredPage | Page | None
    box: Box | None = None
    writer: str | None = None
    document: str | None = None
    link: str | None = None

    @classmethod
    def stored(cls, state: State, name: str) -> "Piece":
        page = state.page(number := state.number(name))
        return cls(
            page.name,
            state.image(number) if page.source else None,
            page,
            page.box,
            page.writer,
            page.document,
            page.link,
        )

    @classmethod
    def given(cls, name: str, image: Page | None, box: Box | None = None) -> "Piece":
        return cls(name, image, image, box, link=image.place.link if image else None)


class Side(NamedTuple):
    """A piece, its part in a comparison, and the probability that it shares the hand of the first side."""

    role: str
    piece: Piece
    probability: float | None = None


class Crop(NamedTuple):
    """`box` lies in the piece's picture, and `place` is the same on the whole page, as "x,y,width,height"."""

    picture: str
    box: Box
    place: str
    file_name: str


class Picture(NamedTuple):
    id: str
    address: str
    width: int
    height: int


@dataclass
class Figure:
    """A side as it is shown. A `problem` says why its picture or its crops are missing."""

    side: Side
    picture: Picture | None = None
    crops: list[Crop] = field(default_factory=list)
    problem: str | None = None


class Scan(NamedTuple):
    pixels: np.ndarray | None
    letters: Letters | None = None
    problem: str | None = None


class Gallery:
    """Holds each page's picture once, however often it is shown. Without a model it finds no letters itself."""

    def __init__(self, model: Callable[[], Model] | None, page_bytes: int = MOST_PAGE_BYTES) -> None:
        self.pictures: dict[Piece, Picture] = {}
        self._page_bytes = min(page_bytes, MOST_PAGE_BYTES)
        self._scan = lru_cache(_SCANS_KEPT)(partial(_scan, model))

    def evidence(
        self, sides: Sequence[Side], forms: Sequence[Sequence[LetterForm]] = (), count: int = FORMS
    ) -> list[Figure]:
        """Each side with the given `forms`, or else with `count` of those that the first shares with the others."""
        scans = list(ordered_map(self._scan, [side.piece for side in sides], len(sides)))
        figures = list(map(self._figure, sides, scans))
        shown = [(figure, scan) for figure, scan in zip(figures, scans, strict=True) if not scan.problem]
        letters = [scan.letters for _, scan in shown if scan.letters]
        if scans[0].letters and len(letters) > 1:
            forms = same_forms(letters, count)
        for (figure, scan), own in zip(shown, zip(*forms, strict=True), strict=False):
            figure.crops = [_crop(figure.side.piece, scan, form) for form in own]
        return figures

    def _figure(self, side: Side, scan: Scan) -> Figure:
        if scan.pixels is not None and side.piece not in self.pictures:
            address, (height, width) = pictures.page_picture(scan.pixels, self._page_bytes), scan.pixels.shape[:2]
            self.pictures[side.piece] = Picture(f"picture-{len(self.pictures)}", address, width, height)
        return Figure(side, self.pictures.get(side.piece), problem=scan.problem)


def explanation(error: PageError) -> str:
    """In words of its own, since a cause may name folders of this computer, and a report is for others."""
    if isinstance(error.__cause__, FileNotFoundError):
        return "Its file has been moved or deleted."
    if error.cause.endswith("has changed since it was indexed"):
        return "Its file has changed since it was indexed, so it may no longer be the page that was matched."
    return f"{'Not shown' if isinstance(error, UnreadablePageError) else 'No letters were found'}: {error.cause}."


def _scan(model: Callable[[], Model] | None, piece: Piece) -> Scan:
    if piece.image is None:
        return Scan(None, problem="Only its vector is known.")
    pixels = None
    try:
        pixels = piece.image.read(colour=True)
        grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return Scan(pixels, find_letters(grey, model(), piece.image.selection(grey.shape)) if model else None)
    except PageError as error:
        logger.warning("Cannot show %s in full: %s", piece.name, error.cause)
        return Scan(pixels, problem=explanation(error))


def _crop(piece: Piece, scan: Scan, form: LetterForm) -> Crop:
    assert scan.pixels is not None
    (x, y, width, height), (left, top, *_) = form.box, piece.box or (0, 0)
    place = f"{left + x},{top + y},{width},{height}"
    stem = re.sub(r"[^\w-]+", "_", piece.name.partition("@")[0])[-80:]
    return Crop(pictures.form_picture(scan.pixels, form), form.box, place, f"{stem}@{place}.jpg")
