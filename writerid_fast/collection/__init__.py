"""Stored pages, and the questions that can be put to them. docs/collections.md describes both."""

from .collection import Collection
from .results import (
    Added,
    Candidate,
    DocumentPair,
    Group,
    HandChange,
    Identification,
    Match,
    SearchResult,
    StoredPage,
)
from .search.queries import Query, Region

__all__ = [
    "Added",
    "Candidate",
    "Collection",
    "DocumentPair",
    "Group",
    "HandChange",
    "Identification",
    "Match",
    "Query",
    "Region",
    "SearchResult",
    "StoredPage",
]
