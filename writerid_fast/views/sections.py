"""Every kind of answer in one shape: a piece of writing, what is said about it, and the pages to set beside it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..collection import Collection, DocumentPair, Group, HandChange, Identification, Match, SearchResult
from ..collection.hands.rivals import nearest_rival
from ..pages import PageError
from ..ranking.wording import in_words, percent
from .gallery import Piece, Side
from .hands import Hands

Result = SearchResult | Identification | Group | DocumentPair | HandChange
RIVAL = "Nearest rival hand"
_REGION = re.compile(r"@[\d,]+$")


@dataclass(frozen=True)
class Section:
    """Rivals are sought among `matches` first, and the page `own` is none. There was no room for `unlisted` others."""

    title: str
    verdict: str
    subject: Side
    others: Sequence[Side]
    matches: Sequence[Match] = ()
    own: str | None = None
    has_rivals: bool = True
    unlisted: int = 0

    def sides(self, other: Side, collection: Collection, hands: Hands) -> list[Side]:
        """The subject, one of the others, and the nearest hand that is not the latter's."""
        page = hands.pages[other.piece.name]
        rival = self.has_rivals and nearest_rival(collection, page, self.matches, hands.fellows(page), self.own)
        if not rival:
            return [self.subject, other]
        probability = rival.probability if rival in self.matches else None
        return [self.subject, other, Side(RIVAL, Piece.stored(hands.state, rival.page), probability)]


def sections_of(result: Result, collection: Collection, hands: Hands, listed: int) -> Iterator[Section]:
    """One for each hand of a mixed page, and otherwise one. At most `listed` pages are set beside the subject."""

    def side(role: str, name: str, probability: float | None = None) -> Side:
        return Side(role, Piece.stored(hands.state, name), probability)

    def of_query(answer: SearchResult | Identification, verdict: str, matches: list[Match]) -> Section:
        others = [
            side("A copy of the query" if match.duplicate else "Match", match.page, match.probability)
            for match in matches[:listed]
        ]
        piece, own = Piece.given(answer.query, answer.image, answer.box), _REGION.sub("", answer.query)
        if own in hands.pages:
            piece = replace(piece, link=piece.link or hands.pages[own].link)
        return Section(
            answer.query, verdict, Side("Query", piece), others, matches, own, unlisted=len(matches[listed:])
        )

    match result:
        case SearchResult():
            yield of_query(result, result.problem or _nearest(result.matches), result.matches)
        case Identification():
            for number, part in enumerate(result.parts or [result], start=1):
                section = of_query(part, verdict_of(part), [candidate.match for candidate in part.candidates])
                yield replace(section, title=f"{result.query}, hand {number}") if result.parts else section
        case Group(pages=[typical, *names]):
            others = [side("Same group", *page) for page in zip(names[:listed], result.probabilities[1:], strict=False)]
            verdict = f"{hands.of_page[typical].extent} from {', '.join(result.documents)}"
            subject, title = side("Most typical", typical), hands.of_page[typical].title
            yield Section(title, verdict, subject, others, unlisted=len(names[listed:]))
        case DocumentPair():
            first, second = side("First document", result.first_page), side("Second", result.second_page, result.score)
            title = f"{result.first} and {result.second}"
            yield Section(title, in_words(result.score), first, [second], own=result.first_page)
        case HandChange():
            before, after = side("Before the change", result.before), side("After it", result.after, 1 - result.score)
            if result.box and (whole := after.piece.image):
                with suppress(PageError):  # The whole page then says why it is missing.
                    lines = whole.cut(result.box)
                    after = after._replace(piece=replace(after.piece, image=lines, identity=lines, box=result.box))
            verdict = f"Another hand begins {'on' if result.box else 'with'} {result.after}"
            yield Section(result.document, verdict, before, [after], has_rivals=False)
        case _:
            raise TypeError(f"a report shows the answers of a collection, not {type(result).__name__}")


def verdict_of(answer: Identification) -> str:
    if answer.problem:
        return answer.problem
    verdict = f"Written by {answer.writer}" if answer.writer else answer.verdict.capitalize()
    if answer.verdict != "cannot tell":
        verdict += f" ({percent(answer.confidence)} sure{'' if answer.calibrated else ', not calibrated'})"
    if answer.duplicates:
        verdict += f". Copies of the query, not used as evidence: {', '.join(answer.duplicates)}"
    return verdict


def _nearest(matches: list[Match]) -> str:
    if not matches:
        return "No other page to compare it with"
    best = matches[0]
    return f"Nearest: {best.page}{f', by {best.writer}' if best.writer else ''}. {in_words(best.probability)}"
