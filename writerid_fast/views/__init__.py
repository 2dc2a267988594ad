"""Answers as one HTML file that needs no network and runs no script. See docs/collections.md."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..collection import Collection, Group, HandChange, StoredPage
from ..collection.store.sources import read_stored
from ..model.comparison import Comparison
from ..model.letter_forms import FORMS
from ..pages import PageError
from ..progress import Progress, silent
from ..storage.atomic import replacing
from ..streaming import ordered_map
from . import pictures
from .collection_map import map_of
from .gallery import Figure, Gallery, Piece, Side
from .hands import Hands, Leaf
from .rendering import render
from .sections import Result, Section, sections_of

__all__ = ["write_comparison", "write_report"]

logger = logging.getLogger(__name__)
MOST_BYTES = 15_000_000  # Mail's encoding makes that 20.5 MB, and many servers take 25.
MOST_SECTIONS, MOST_ROWS = 500, 5000  # A browser is slow to open many more.
MOST_PAIRS, MOST_PAIRS_A_SECTION, MOST_PAIRS_IN_FULL = 40, 5, 15
MOST_LEAVES, MOST_THUMBNAILS = 5000, 300
_PAGES_BYTES = 5_000_000


def write_comparison(path: str | os.PathLike[str], comparison: Comparison) -> None:
    """Write what `compare` found."""
    first, second = (Piece.given(page.name, page) for page in comparison.pages)
    gallery = Gallery(model=None)
    figures = gallery.evidence([Side("First page", first), Side("Second page", second)], comparison.forms)
    with replacing(path) as unfinished:
        unfinished.write_bytes(render("comparison.html", comparison=comparison, figures=figures, gallery=gallery))


def write_report(
    path: str | os.PathLike[str],
    collection: Collection,
    results: Iterable[Result] = (),
    *,
    title: str | None = None,
    progress: Progress = silent,
) -> None:
    """Write what `collection` answered, with a map of it. The file holds at most 15 MB, and says what it leaves out.

    `results` come from its `search`, `identify`, `group`, `document_pairs` or `hand_changes`.
    """
    with replacing(path) as unfinished:
        results, state = list(results), collection.state(searchable=True)
        groups = [result for result in results if isinstance(result, Group)]
        if not groups and any(isinstance(result, HandChange) for result in results):
            groups = collection.group(progress=progress)
        hands = Hands(state, groups)
        results = [each for each in results if not (isinstance(each, Group) and hands.strays.issuperset(each.pages))]
        listed = MOST_ROWS // min(max(1, len(results)), MOST_SECTIONS)
        parts = [list(sections_of(result, collection, hands, listed)) for result in results[:MOST_SECTIONS]]
        sections = [section for some in parts for section in some]
        gallery, evidence = _evidence(sections, collection, hands, progress)
        strips = _strips(hands) if groups else {}
        shown = {
            "title": title or collection.path.name,
            "collection": collection,
            "state": state,
            "sections": sections,
            "results": len(results),
            "evidence": evidence,
            "gallery": gallery,
            "hands": hands,
            "strips": strips,
            "thumbnails": _thumbnails([leaf.page for strip in strips.values() for leaf in strip], progress),
            "map": map_of(state, hands if groups else None, _pinned(sections[: len(evidence)])),
        }
        while len(document := render("report.html", **shown, kept=len(parts))) > MOST_BYTES and parts:
            del parts[len(parts) * 3 // 4 :], sections[sum(map(len, parts)) :]
        if len(parts) < len(results):
            logger.warning("The report holds the first %d of %d results", len(parts), len(results))
        unfinished.write_bytes(document)


def pictured_pairs(wanted: Sequence[int]) -> list[int]:
    """For the sections that get pictures, how many of their matches do. Every best match goes before any second."""
    wanted, depth = wanted[:MOST_PAIRS], MOST_PAIRS_A_SECTION
    while sum(min(count, depth) for count in wanted) > MOST_PAIRS:
        depth -= 1
    return [min(count, depth) for count in wanted]


def _evidence(
    sections: Sequence[Section], collection: Collection, hands: Hands, progress: Progress
) -> tuple[Gallery, list[list[list[Figure]]]]:
    """For each pictured section, the figures of each pictured match. A section without matches shows its own page."""
    counts = pictured_pairs([len(section.others) for section in sections])
    wanted = [
        [section.sides(other, collection, hands) for other in section.others[:count]] or [[section.subject]]
        for section, count in zip(sections, counts, strict=False)
    ]
    pieces = {side.piece for pairs in wanted for sides in pairs for side in sides}
    gallery = Gallery(lambda: collection.model, _PAGES_BYTES // max(1, len(pieces)))
    forms, evidence = FORMS if sum(counts) <= MOST_PAIRS_IN_FULL else FORMS // 2, []
    for pairs in wanted:
        evidence.append([gallery.evidence(sides, count=forms) for sides in pairs])
        progress("Pairing letter forms", len(evidence), len(wanted))
    return gallery, evidence


def _strips(hands: Hands) -> dict[str, list[Leaf]]:
    """Of the documents that have several pages, as far as there is room."""
    strips, room = {}, MOST_LEAVES
    for document, pages in hands.books.items():
        if 1 < len(pages) <= room:
            strips[document], room = hands.strip(pages), room - len(pages)
    return strips


def _thumbnails(pages: Sequence[StoredPage], progress: Progress) -> dict[str, str | None]:
    def thumbnail(page: StoredPage) -> str | None:
        with suppress(PageError):
            return pictures.address(pictures.jpeg(read_stored(page, colour=True), pictures.THUMBNAIL_SIDE))
        return None

    pages, thumbnails = pages[:MOST_THUMBNAILS], {}
    for page, picture in zip(pages, ordered_map(thumbnail, pages, 2), strict=True):
        thumbnails[page.name] = picture
        progress("Drawing the books", len(thumbnails), len(pages))
    return thumbnails


def _pinned(sections: Sequence[Section]) -> dict[int, str]:
    """Each section's page by its number, or for a query its nearest."""
    return {
        number: side.piece.name
        for number, section in enumerate(sections, start=1)
        for side in reversed([section.subject, *section.others[:1]])
        if isinstance(side.piece.identity, StoredPage)
    }
