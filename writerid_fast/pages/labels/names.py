"""Match the names in a label table to pages, whose paths may have more or fewer folders and another extension."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..find import PAGE_SUFFIXES, Page, split_page_name
from ..named import naming_path

_ANY_SPACE = re.compile(r"\s")
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, PAGE_SUFFIXES))})(?=(#\\d+)?$)", re.IGNORECASE)


def has_extension(name: str) -> bool:
    return "." in name and bool(_SUFFIX.search(name))


def looks_like_page(name: str) -> bool:
    """As opposed to a title or a column's header."""
    return has_extension(name) or bool(re.search(r"\d", name))


class ListedPage(NamedTuple):
    """`name` tells the page from the others. `own_name` is its path below the folder given, and `path` its file's."""

    name: str
    own_name: str
    path: str | None = None
    is_region: bool = False
    """A part of a page, which is not expected to have a label."""

    @classmethod
    def of(cls, page: str | Page) -> "ListedPage":
        if isinstance(page, Page):
            return cls.at(page.name, page.own_name or page.name, str(page.file or ""), page.place.container)
        return cls(str(page), str(page))

    @classmethod
    def at(cls, name: str, own_name: str, source: str, container: str | None) -> "ListedPage":
        """`source` is empty for a page without a file."""
        return cls(name, own_name, naming_path(source, own_name, container) if source else None)

    @property
    def whole_name(self) -> str:
        """With all the folders that are known."""
        number = split_page_name(self.own_name)[1]
        return self.name if self.path is None else self.path + f"#{number}" * bool(number)


class Fit(NamedTuple):
    """The pages that a name may mean, by their places, and how many parts of the name their paths end in."""

    pages: Sequence[int] = ()
    parts: int = 0


class PageIndex:
    """Finds the pages that a name can mean. `LabelSource.read` explains the last two arguments."""

    def __init__(
        self, pages: Sequence[ListedPage], others: Sequence[ListedPage] = (), of_many_runs: bool = False
    ) -> None:
        self.pages, self._of_many_runs = pages, of_many_runs
        self._others = PageIndex(others) if others else None
        self._by_name = {page.name: place for place, page in enumerate(pages)}
        self._by_ending: dict[tuple[int, bool], dict[str, list[int]]] = {}
        self._known: dict[str, Fit] = {}
        self._folder = ""

    def lies_in(self, folder: Path) -> None:
        """Where the table is. Of several pages that fit a name, the one that it leads to from there is meant."""
        self._folder = str(folder)

    def first_pages(self) -> list[int]:
        """For each page, the place of the first page of its file."""
        files = [page.path or split_page_name(page.name)[0] for page in self.pages]
        firsts = {file: place for place, file in enumerate(files) if not split_page_name(self.pages[place].name)[1]}
        return [firsts.get(file, place) for place, file in enumerate(files)]

    def matches(self, name: str) -> bool:
        return name in self._by_name or bool(self._fit(name).pages)

    def fits(self, names: list[str]) -> dict[str, Fit]:
        """For all of a table's names. A name whose folders are not a page's gives way to one whose folders are."""
        fits = {name: self._exact(name) or self._fit(name) for name in names}
        closest: dict[int, int] = defaultdict(int)
        for fit in fits.values():
            if len(fit.pages) == 1:
                closest[fit.pages[0]] = max(closest[fit.pages[0]], fit.parts)
        for name, fit in fits.items():
            if self._of_many_runs and name in self._by_name and len(fit.pages) > 1:
                # The table may list the pages by their names, which shows in its naming the other pages too.
                own = self._by_name[name]
                fits[name] = fit._replace(pages=[own, *(page for page in fit.pages if page not in (own, *closest))])
            elif fit.pages and fit.parts < len(_parts(name)):
                rival = self._others._fit(name).parts if self._others else 0
                pages = [page for page in fit.pages if closest.get(page, 0) <= fit.parts]
                fits[name] = Fit(pages, fit.parts) if rival <= fit.parts else Fit()
        return fits

    def _exact(self, name: str) -> Fit | None:
        if self._of_many_runs or name not in self._by_name:
            return None
        return Fit([self._by_name[name]], name.count("/") + 1)

    def _fit(self, name: str) -> Fit:
        if name not in self._known:
            self._known[name] = self._search(name)
        return self._known[name]

    def _search(self, name: str) -> Fit:
        """The longest ending of the name that paths end in, with its extension or else without."""
        parts, own = _parts(name), self._by_name.get(name)
        fit = Fit()
        for length in range(1, len(parts) + 1):
            ending = "/".join(parts[-length:])
            pages = self._endings(length, False).get(ending) or self._endings(length, True).get(_bare(ending), [])
            if not pages:
                break
            fit = Fit(pages, length)
        if own is not None and own not in fit.pages:  # Its name is not its file's.
            return Fit([own], len(parts))
        if len(fit.pages) > 1:
            beside = _parts(os.path.normpath(os.path.join(self._folder, *parts)))
            if self._folder and len(pages := self._endings(len(beside), True).get(_bare("/".join(beside)), [])) == 1:
                return Fit(pages, len(parts))
            whole = _bare("/".join(parts[-fit.parts :]))
            named = [page for page in fit.pages if _bare("/".join(_parts(self.pages[page].name))) == whole]
            return Fit(named, fit.parts) if len(named) == 1 and not self._of_many_runs else fit
        return fit

    def _endings(self, length: int, is_bare: bool) -> dict[str, list[int]]:
        if (length, is_bare) not in self._by_ending:
            endings = self._by_ending[length, is_bare] = defaultdict(list)
            for place, page in enumerate(self.pages):
                if len(parts := _parts(page.whole_name)) >= length:
                    ending = "/".join(parts[-length:])
                    endings[_bare(ending) if is_bare else ending].append(place)
        return self._by_ending[length, is_bare]


def _parts(name: str) -> list[str]:
    """Accents are composed, since macOS stores them apart."""
    if not name.isascii():
        name = _ANY_SPACE.sub(" ", unicodedata.normalize("NFC", name))
    return name.replace("\\", "/").removeprefix("./").removesuffix("#1").split("/")


def _bare(name: str) -> str:
    return _SUFFIX.sub("", name)
