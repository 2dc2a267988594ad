"""Every kind of answer in one shape: a page, what is said about it, and the pages to set beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import singledispatch

from ..collection import DocumentPair, Group, HandChange, Identification, Match, SearchResult
from ..collection.search.state import State
from ..collection.store.vectors import batches
from ..pages import Page

Result = SearchResult | Identification | Group | DocumentPair | HandChange


@dataclass(frozen=True)
class Section:
    """`subject` is a query's image, a stored page's name, or None for a query that is only a vector."""

    title: str
    verdict: str
    subject: Page | str | None
    matches: Sequence[Match]
    role: str = "Query"
    remarks: Sequence[str] = field(default_factory=list)
    """One for each match, or none."""
    is_match: bool = True
    """Whether the pages are shown for being alike. Otherwise no places are marked."""
    unlisted: int = 0
    """How many more matches there are than the report has room for."""


@singledispatch
def section_of(result: Result, state: State, listed: int) -> Section:
    raise TypeError(f"a report shows the answers of a collection, not {type(result).__name__}")


@section_of.register
def _search(result: SearchResult, state: State, listed: int) -> Section:
    verdict = result.problem or "No other page to compare it with"
    if result.matches:
        best = result.matches[0]
        verdict = f"Nearest: {best.page}" + (f", by {best.writer}" if best.writer else "") + f" ({best.score:.3f})"
    matches, unlisted = result.matches[:listed], len(result.matches[listed:])
    remarks = ["a copy of the query" if match.duplicate else "" for match in matches]
    return Section(result.query, verdict, result.image, matches, remarks=remarks, unlisted=unlisted)


@section_of.register
def _identification(result: Identification, state: State, listed: int) -> Section:
    confidence = f"confidence {_percent(result.confidence)}" + ("" if result.calibrated else ", not calibrated")
    verdict = result.problem or f"{f'Writer: {result.writer}' if result.writer else 'None of these'} ({confidence})"
    if result.duplicates:
        verdict += f". Copies of the query, not used as evidence: {', '.join(result.duplicates)}"
    matches = [candidate.match for candidate in result.candidates]
    remarks = [f"probability {_percent(candidate.probability)}" for candidate in result.candidates]
    return Section(result.query, verdict, result.image, matches, remarks=remarks)


@section_of.register
def _group(result: Group, state: State, listed: int) -> Section:
    typical, *others = result.pages
    verdict = f"{counted(len(result.pages), 'page')} from {', '.join(result.documents)}"
    matches, unlisted = _beside(typical, others[:listed], state), len(others[listed:])
    return Section(f"The hand of {typical}", verdict, typical, matches, "Most typical", unlisted=unlisted)


@section_of.register
def _document_pair(result: DocumentPair, state: State, listed: int) -> Section:
    verdict = f"Shared hand: {result.score:.2f}, where above 0.5 suggests one"
    matches = _beside(result.first_page, [result.second_page], state)
    return Section(f"{result.first} and {result.second}", verdict, result.first_page, matches, "First document")


@section_of.register
def _hand_change(result: HandChange, state: State, listed: int) -> Section:
    verdict = f"Another hand begins at {result.after} (unlikeness {result.score:.2f} of 1)"
    matches = _beside(result.before, [result.after], state)
    return Section(result.document, verdict, result.before, matches, "Before the change", is_match=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _beside(page: str, others: list[str], state: State) -> list[Match]:
    [own] = state.space.vectors([state.number(page)])
    return [
        state.match(number, cosine)
        for numbers in batches([state.number(other) for other in others])
        for number, cosine in zip(numbers, state.space.vectors(numbers) @ own, strict=True)
    ]


def _percent(probability: float) -> str:
    return "under 1%" if probability < 0.01 else f"{min(probability, 0.99):.0%}"  # Never a rounded certainty.
