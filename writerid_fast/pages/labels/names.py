"""Match the names in a label table to page names, which may have more or fewer folders and another extension."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ..find import PAGE_SUFFIXES

_PAGE_NUMBER = re.compile(r"#\d+$")
_ANY_SPACE = re.compile(r"\s")
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, PAGE_SUFFIXES))})(?=(#\\d+)?$)", re.IGNORECASE)


def file_of(page: str) -> str:
    """The name of the page's file, which is also that of the file's first page."""
    return _PAGE_NUMBER.sub("", page) if "#" in page else page


def looks_like_page(name: str) -> bool:
    """As opposed to a title or a column's header."""
    return bool(_SUFFIX.search(name) or re.search(r"\d", name))


class PageIndex:
    """Finds the pages that a name can mean."""

    def __init__(self, pages: Iterable[str]) -> None:
        self._pages = list(dict.fromkeys(pages))
        self._known = {page: [page] for page in self._pages}

    def matches(self, name: str) -> list[str]:
        """The closest fits: the same name, else pages in deeper folders, else pages named without its folders."""
        if name not in self._known:
            self._known[name] = self._search(name)
        return self._known[name]

    def _search(self, name: str) -> list[str]:
        by_name, by_tail = self._by_name_and_tail
        for whole, *shorter in map(_tails, _spellings(name)):
            for pages in (by_name.get(whole), by_tail.get(whole), *map(by_name.get, shorter)):
                if pages:
                    return pages
        return []

    @cached_property
    def _by_name_and_tail(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        by_name, by_tail = defaultdict(list), defaultdict(list)
        for page in self._pages:
            for spelling in _spellings(page):
                by_name[spelling].append(page)
                for tail in _tails(spelling)[1:]:
                    by_tail[tail].append(page)
        return by_name, by_tail


def _spellings(name: str) -> list[str]:
    """With its extension, then without. Accents are composed, since macOS stores them apart."""
    if not name.isascii():
        name = _ANY_SPACE.sub(" ", unicodedata.normalize("NFC", name))
    name = name.replace("\\", "/").removeprefix("./").removesuffix("#1")
    bare = _SUFFIX.sub("", name)
    return [name] if bare == name else [name, bare]


def _tails(name: str) -> list[str]:
    tails = [name]
    while "/" in name:
        tails.append(name := name.partition("/")[2])
    return tails
