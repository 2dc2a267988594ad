"""What a collection answers to questions about hands."""

from dataclasses import dataclass, field

from ..pages import Page, is_unreadable


@dataclass(frozen=True)
class Match:
    """A stored page. `score` is at most 1, and near 0 for an unrelated page. A `duplicate` is a copy of the query."""

    page: str
    writer: str | None
    document: str
    score: float
    duplicate: bool = False


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The answer to one query, which is empty if there is a `problem`."""

    query: str
    problem: str | None = None
    image: Page | None = field(default=None, repr=False, compare=False)
    """`image.read()` gives the query's pixels, cut to its region. None if only its vector is known."""

    @property
    def unreadable(self) -> bool:
        return is_unreadable(self.problem)


@dataclass(frozen=True, kw_only=True)
class SearchResult(Answer):
    """The nearest pages, best first."""

    matches: list[Match] = field(default_factory=list)


@dataclass(frozen=True)
class Candidate:
    """A known writer, the probability that the query is theirs, and their page that is nearest to it."""

    writer: str
    probability: float
    match: Match


@dataclass(frozen=True, kw_only=True)
class Identification(Answer):
    """`writer` is None for "none of these". `confidence` is the probability that this answer is right.

    Unless `calibrated`, the confidence was fitted for another model and only orders the answers.
    """

    writer: str | None = None
    confidence: float = 0.0
    calibrated: bool = False
    candidates: list[Candidate] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Group:
    """Pages that seem to share a hand, the most typical first, and the documents that they are from."""

    pages: list[str]
    documents: list[str]


@dataclass(frozen=True)
class DocumentPair:
    """Two documents, and the page of each that shows their likeness best. `score` is from 0 to 1."""

    first: str
    second: str
    score: float
    first_page: str
    second_page: str


@dataclass(frozen=True)
class HandChange:
    """Another hand begins at the page `after`. `score` is how unlike the pages on the two sides are, up to 1."""

    document: str
    before: str
    after: str
    score: float
