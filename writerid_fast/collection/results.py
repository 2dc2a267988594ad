"""What a collection says of the pages that it stores."""

from dataclasses import dataclass, field
from pathlib import Path

from ..pages import is_unreadable


@dataclass(frozen=True)
class StoredPage:
    """A page of a collection. `source` and `frame` say where it was read; an array or a bare vector has no source."""

    name: str
    writer: str | None
    document: str
    source: Path | None
    frame: int
    content_hash: str
    strokes: float | None
    """How much writing it holds; see `measure.count_strokes`."""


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
