"""What a collection answers to questions about hands."""

from dataclasses import dataclass, field

from ..model.hands import Box
from ..pages import Page, is_unreadable
from ..ranking.open_set import Verdict


@dataclass(frozen=True)
class Match:
    """A stored page, and the `probability` that it shares the query's hand. A `duplicate` is a copy of the query.

    `score` gives the order. It is at most 1, and depends on the collection's other pages.
    """

    page: str
    writer: str | None
    document: str
    score: float
    duplicate: bool = False
    probability: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The answer to one query, which is empty if there is a `problem`."""

    query: str
    problem: str | None = None
    box: Box | None = None
    """The part of the page that it is about, unless that is all of it."""
    image: Page | None = field(default=None, repr=False, compare=False)
    """`image.read()` gives the query's pixels, cut to its `box`. None if only its vector is known."""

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
    """`writer` is None unless the `verdict` is "named". `confidence` is the probability of that writer, or of none.

    Unless `calibrated`, it rests on a guess from the collection's pages. A page in several hands has an answer for each
    in `parts`, and takes that of the hand that wrote most.
    """

    verdict: Verdict = "cannot tell"
    writer: str | None = None
    confidence: float = 0.0
    calibrated: bool = False
    candidates: list[Candidate] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)
    parts: list["Identification"] = field(default_factory=list)


@dataclass(frozen=True)
class Group:
    """Pages that seem to share a hand, the most typical first, and the documents that they are from."""

    pages: list[str]
    documents: list[str]
    writer: str | None = None
    """The writer whom the user has given to some of them."""
    probabilities: list[float] = field(default_factory=list)
    """For each page, that it shares the hand of the others; or, if it is alone, that not even its nearest page does."""


@dataclass(frozen=True)
class DocumentPair:
    """Two documents, and the page of each that shows their likeness best. `score` is the probability of one hand."""

    first: str
    second: str
    score: float
    first_page: str
    second_page: str


@dataclass(frozen=True)
class HandChange:
    """Another hand begins on the page `after`: at its top, or with the lines in `box`.

    `score` is the probability that the pages on the two sides are by different hands.
    """

    document: str
    before: str
    after: str
    score: float
    box: Box | None = None
