"""What a collection says of the pages that it stores."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ..pages import is_unreadable


@dataclass(frozen=True)
class StoredPage:
    """A page of a collection. `source` and `frame` say where it was read; an array or a bare vector has no source.

    A source may lead into an archive, and that of a canvas is an address. A region is `part_of` the page with that
    name, and has its `box` there, as (x, y, width, height) in pixels.
    """

    name: str
    writer: str | None
    document: str
    source: Path | str | None
    frame: int
    content_hash: str
    strokes: float | None
    """How much writing it holds; see `writing.amount.strokes_in`."""
    part_of: str | None = None
    box: tuple[int, int, int, int] | None = None
    link: str | None = None
    """The library's own page for the document, at an http or https address."""
    note: str | None = None
    no_writing: bool = False
    """Whether the user has marked it so, which keeps it out of every question."""
    order: str = field(default="", repr=False, compare=False)
    """See `reading_order`."""


def reading_order(page: StoredPage) -> list[str | int]:
    """A key to sort by: the manifest's or the export's order, or else the files', in which 9 comes before 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", page.order or page.name))]


@dataclass(frozen=True)
class Added:
    """The names of the pages that were encoded, of those that were stored already, and of the rest with the cause.

    Of the encoded pages, those that are `rescanned` took the place and the labels of an earlier scan. Stored pages are
    `set_aside` if their files now hold other pages.
    """

    encoded: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    rescanned: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    labels_changed: int = 0

    @property
    def unreadable(self) -> bool:
        return any(map(is_unreadable, self.left_out.values()))
