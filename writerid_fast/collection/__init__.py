"""Stored pages, and the questions that can be put to them. docs/collections.md describes both."""

from .answers import Candidate, DocumentPair, Group, HandChange, Identification, Match, SearchResult
from .collection import Collection
from .results import Added, StoredPage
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
