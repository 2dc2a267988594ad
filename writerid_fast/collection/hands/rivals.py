"""The hand that comes nearest to being mistaken for another."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import TYPE_CHECKING

from ..answers import Match
from ..results import StoredPage

if TYPE_CHECKING:
    from ..questions import Questions

_NEIGHBOURS, _BEYOND_THE_HAND = 200, 20


def nearest_rival(
    collection: "Questions",
    page: StoredPage,
    among: Iterable[Match] = (),
    hand: Collection[str] = (),
    but: str | None = None,
) -> Match | None:
    """The first page `among` some matches that is in another hand than `page`, or else the nearest such to `page`.

    `hand` names the pages of its group, if that is known. Otherwise labels decide, and without them the probability.
    """
    [found] = collection.search(page, len(hand) + _BEYOND_THE_HAND if hand else _NEIGHBOURS)
    alike = hand or {page.name, *(match.page for match in found.matches if match.probability >= 0.5)}

    def is_rival(match: Match) -> bool:
        differs = match.writer != page.writer if match.writer and page.writer else match.page not in alike
        return differs and not match.duplicate and match.page != but

    return next(filter(is_rival, chain(among, found.matches)), None)
