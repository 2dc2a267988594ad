"""From the user's files, folders and arrays to named grey pages."""

from .errors import NoWritingError, PageError, UnreadablePageError, is_unreadable
from .find import Page, PageInput, PageInputs, find_pages, single_page
from .read import read_pages

__all__ = [
    "NoWritingError",
    "Page",
    "PageError",
    "PageInput",
    "PageInputs",
    "UnreadablePageError",
    "find_pages",
    "is_unreadable",
    "read_pages",
    "single_page",
]
