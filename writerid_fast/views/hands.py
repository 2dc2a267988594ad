"""Groups of pages as the hands that a view numbers and colours, and each book as a strip of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from ..collection import Group, StoredPage
from ..collection.results import reading_order
from ..collection.search.state import State
from .rendering import counted

_COLOURS = "#1f6fb2", "#c8500a", "#23854f", "#9a3fa8", "#8a7400", "#c22f5a", "#0f8591", "#6b4a2f"
_GOLDEN_ANGLE, _GREY = 137.5, "#777"
SURE = 0.75  # A page is doubtful if it is less likely than this to be in its hand.


def colour(rank: int) -> str:
    """Dark enough to carry white text."""
    if rank < len(_COLOURS):
        return _COLOURS[rank]
    return f"hsl({rank * _GOLDEN_ANGLE % 360:.0f} 55% {(40, 28, 46)[rank % 3]}%)"


@dataclass(eq=False)
class Hand:
    """Its most typical page comes first."""

    number: int
    writer: str | None
    pages: list[StoredPage] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.writer or f"Hand {self.number}"

    @property
    def is_stray(self) -> bool:
        """A gloss of a few words matches nothing, which does not make it a hand worth listing."""
        return len(self.pages) == 1 and bool(self.pages[0].part_of) and not self.writer

    @property
    def extent(self) -> str:
        kinds = Counter("region" if page.part_of else "page" for page in self.pages)
        return " and ".join(counted(count, kind) for kind, count in sorted(kinds.items()))

    @property
    def colour(self) -> str:
        return _GREY if self.is_stray else colour(self.number - 1)


class Leaf(NamedTuple):
    """A page in a strip. Its own hand is followed by those of its regions."""

    page: StoredPage
    hands: list[Hand]

    @property
    def label(self) -> str:
        name = PurePosixPath(self.page.name).name
        return name.rpartition("#")[2] if "#" in name else PurePosixPath(name).stem


class Hands:
    """Hands are numbered in the order of the `groups`. The `state` may be newer than those."""

    def __init__(self, state: State, groups: Iterable[Group]) -> None:
        pages = sorted([*state.pages, *state.marked], key=lambda page: (page.document, reading_order(page)))
        self.state, self.pages = state, {page.name: page for page in pages}
        self.probabilities: dict[str, float] = {}
        keys: dict[str, str | int] = {}
        for number, group in enumerate(groups):
            members = [self.pages[name] for name in group.pages if state.find(name) is not None]
            writer = next((page.writer for page in members if page.writer), None)
            keys.update({page.name: page.writer or writer or number for page in members})
            self.probabilities.update(zip(group.pages, group.probabilities, strict=False))
        self._grouped = set(keys)
        keys.update({page.name: page.writer for page in state.pages if page.writer})
        in_order = dict.fromkeys(keys.values())
        hands = {key: Hand(number, key if isinstance(key, str) else None) for number, key in enumerate(in_order, 1)}
        self.of_page = {name: hands[key] for name, key in keys.items()}
        for name, hand in self.of_page.items():
            hand.pages.append(self.pages[name])
        self.all = [hand for hand in hands.values() if not hand.is_stray]
        self.strays = {name for name, hand in self.of_page.items() if hand.is_stray}

    @cached_property
    def regions(self) -> dict[str, list[StoredPage]]:
        """By the name of their page."""
        regions = defaultdict(list)
        for page in self.pages.values():
            if page.part_of:
                regions[page.part_of].append(page)
        return regions

    @cached_property
    def books(self) -> dict[str, list[StoredPage]]:
        """Each document's whole pages, in reading order."""
        books = defaultdict(list)
        for page in self.pages.values():
            if page.part_of not in self.pages:
                books[page.document].append(page)
        return dict(books)

    @cached_property
    def doubtful(self) -> list[StoredPage]:
        """The pages without a writer that may be in another hand, the most doubtful first, and then regions."""
        pages = [
            page for hand in self.all for page in hand.pages if not page.writer and self.probabilities[page.name] < SURE
        ]
        return sorted(pages, key=lambda page: (bool(page.part_of), self.probabilities[page.name]))

    def fellows(self, page: StoredPage) -> set[str]:
        """The names of all pages in its hand, or none if it has not been grouped."""
        return {fellow.name for fellow in self.of_page[page.name].pages} if page.name in self._grouped else set()

    def strip(self, pages: Iterable[StoredPage]) -> list[Leaf]:
        return [Leaf(page, self.among([page])) for page in pages]

    def among(self, pages: Iterable[StoredPage]) -> list[Hand]:
        """The hands of these pages and of their regions, each once, without strays."""
        hands = self.of(part.name for page in pages for part in (page, *self.regions.get(page.name, ())))
        return [hand for hand in hands if not hand.is_stray]

    def of(self, names: Iterable[str]) -> list[Hand]:
        return list(dict.fromkeys(self.of_page[name] for name in names if name in self.of_page))
