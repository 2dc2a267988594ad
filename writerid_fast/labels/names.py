"""Match the names in a label table to page names, which may have more or fewer folders and another extension."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from ..pages.find import PAGE_SUFFIXES

_PAGE_NUMBER = re.compile(r"#\d+$")
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, PAGE_SUFFIXES))})(?=(#\\d+)?$)", re.IGNORECASE)


def file_of(page: str) -> str:
    """The name of the page's file, which is also that of the file's first page."""
    return _PAGE_NUMBER.sub("", page)


def looks_like_page(name: str) -> bool:
    """As opposed to a title or a column's header."""
    return bool(_SUFFIX.search(name) or re.search(r"\d", name))


class PageIndex:
    """Finds the pages that a name can mean."""

    def __init__(self, pages: Iterable[str]) -> None:
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_tail: defaultdict[str, list[str]] = defaultdict(list)
        for page in dict.fromkeys(pages):
            for whole, *shorter in map(_tails, _spellings(page)):
                self._by_name[whole].append(page)
                for tail in shorter:
                    self._by_tail[tail].append(page)

    def matches(self, name: str) -> list[str]:
        """The closest fits: the same name, else pages in deeper folders, else pages named without its folders."""
        for whole, *shorter in map(_tails, _spellings(name)):
            for pages in (self._by_name.get(whole), self._by_tail.get(whole), *map(self._by_name.get, shorter)):
                if pages:
                    return pages
        return []


def _spellings(name: str) -> list[str]:
    """With its extension, then without. Accents are composed, since macOS stores them apart."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").removesuffix("#1")
    return list(dict.fromkeys([name, _SUFFIX.sub("", name)]))


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
