"""The names under which pages are stored. They are for people: nothing about a page depends on its name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count, islice, takewhile
from pathlib import PurePath, PurePosixPath

from ...pages.find import split_page_name
from ..store.catalogue import REMOVED, PageRow, Transaction
from ..store.sources import listed, printable

EARLIER = " (earlier"


def earlier_names(name: str) -> Iterator[str]:
    """For a page, or a folder of pages, whose place another has taken."""
    return (f"{name}{EARLIER}{f' {number}' * (number > 1)})" for number in count(1))


def is_named_alike(old: PageRow, row: PageRow) -> bool:
    """Whether the stored name is one that the new page might get, or the end of its own."""
    if old.source is None and row.source is None:
        return old.name == row.name or old.name.startswith(f"{row.name} (")
    return row.name.endswith(f"/{old.name}") or old.name in _with_folders(row)


def free_names(rows: list[PageRow], origins: Mapping[int, PageRow], stored: Transaction) -> list[str]:
    """A distinct name for each row. `origins` has, by its row's place, each stored page that has moved.

    A page takes the name of the one that lay in its file. Else a page that has moved under its own name keeps what it
    had. The others get as many folders as leave all names in their folder free, so that a book's names stay alike.
    """
    names: dict[int, str] = {}
    taken: set[str] = set()
    freed = {old.name for old in origins.values()}

    def give(place: int, name: str) -> None:
        if place not in names and name not in taken:
            taken.add(names.setdefault(place, name))

    for place, old in origins.items():
        if old.problem == REMOVED:
            give(place, old.name)
    for place, row in enumerate(rows):
        if holder := stored.page_at(row.source, row.frame):
            give(place, holder.name)
    for place, old in origins.items():
        if rows[place].own_name == (old.own_name or old.name) and EARLIER not in old.name:
            give(place, old.name)

    groups = defaultdict(list)
    for place, row in enumerate(rows):
        if place not in names:
            groups[row.container if row.source else place].append(place)
    for places in groups.values():
        start = _folders_of_neighbour(rows[places[0]], stored)
        for choice in zip(*(islice(_possible_names(rows[place]), start, None) for place in places), strict=True):
            is_free = (name not in taken and (name in freed or not stored.row(name)) for name in choice)
            if len(set(choice)) == len(choice) and all(is_free):
                for place, name in zip(places, choice, strict=True):
                    give(place, name)
                break
    return [names[place] for place in range(len(rows))]


def _folders_of_neighbour(row: PageRow, stored: Transaction) -> int:
    """How many folders the row's name needs to match those that a stored page beside it was given."""
    neighbour = stored.renamed_page_in(row.container) if row.source else None
    if neighbour is None:
        return 0
    depth, names = neighbour.name.count("/"), list(_with_folders(row))
    return min(len(list(takewhile(lambda name: name.count("/") < depth, names))), len(names) - 1)


def _possible_names(row: PageRow) -> Iterator[str]:
    yield from _with_folders(row)
    yield from (f"{row.name} ({number})" for number in count(2))


def _with_folders(row: PageRow) -> Iterator[str]:
    """The page's name, and then that with more and more of its folders."""
    yield row.name
    if path := listed(row).path:
        file, _ = split_page_name(row.name)
        parts = PurePath(path).parts
        for length in range(len(PurePosixPath(file).parts) + 1, len(parts)):
            yield printable("/".join(parts[-length:])) + row.name.removeprefix(file)
