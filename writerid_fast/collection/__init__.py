"""Stored pages, and the questions that can be put to them. docs/collections.md describes both."""

from .collection import Collection
from .queries import Query, Region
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
