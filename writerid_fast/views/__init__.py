"""A collection's answers as one HTML file that needs no network and runs no script. See docs/report.md."""

import logging
import os
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from xml.etree.ElementTree import Element

from ..collection import Collection, Group
from ..collection.search.state import State
from ..progress import Progress, silent
from ..storage.atomic import replacing
from .collection_map import collection_map
from .comparison import Gallery, comparison
from .figures import draw_figures, pictured_matches
from .markup import plain, serialised, tag
from .sections import Result, Section, counted, section_of

__all__ = ["write_report"]

logger = logging.getLogger(__name__)
MOST_BYTES = 15_000_000  # Mail's encoding makes that 20.5 MB, and many servers take 25.
MOST_SECTIONS, MOST_ROWS = 500, 5000  # A browser is slow to open many more.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_GUIDE = (
    "A higher score, at most 1, means more alike writing. It is the cosine of the two pages' vectors, which a "
    "search adjusts by the neighbours that they share. Open a row to see both pages. The orange glow shows where a "
    "page adds most to the cosine, and the boxes A to D are its strongest places, enlarged below with what each adds. "
    "The two pages' places are found separately, so A need not resemble A. Even a poor match has strongest places: "
    "they show what the score rests on, and do not prove a shared hand."
)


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
    title = title or collection.path.name
    with replacing(path) as unfinished:
        results, state = list(results), collection.state(searchable=True)
        listed = MOST_ROWS // min(max(1, len(results)), MOST_SECTIONS)
        sections = [section_of(result, state, listed) for result in results[:MOST_SECTIONS]]
        figures = draw_figures(sections, collection, state, progress)
        pictured, gallery = pictured_matches(sections), Gallery(figures)
        groups = {
            page: f"Group {number}"
            for number, result in enumerate(results, start=1)
            if isinstance(result, Group)
            for page in result.pages
        }
        plot = collection_map(sections[: len(pictured)], figures, state, groups)
        bodies = [
            comparison(number, section, count, gallery)
            for number, (section, count) in enumerate(zip_longest(sections, pictured), start=1)
        ]
        has_marks = any(figure.marks for figure in figures.values())
        while True:
            header = _header(title, state, sections[: len(bodies)], pictured, len(results), has_marks)
            document = _document(
                title, gallery.definitions(), header, *bodies[: len(pictured)], plot, *bodies[len(pictured) :]
            )
            if len(document) <= MOST_BYTES or not bodies:
                break
            del bodies[len(bodies) * 3 // 4 :]
        if len(bodies) < len(results):
            logger.warning("The report holds the first %d of %d results", len(bodies), len(results))
        unfinished.write_bytes(document)


def _header(
    title: str, state: State, sections: list[Section], pictured: list[int], total: int, has_marks: bool
) -> Element:
    facts = f"{counted(len(state.rows), 'page')} in {counted(len(state.documents.numbers), 'document')}"
    limits = []
    if len(sections) < total:
        limits.append(f"only the first {len(sections):,} of {total:,} results are here")
    if len(pictured) < len(sections):
        limits.append(f"only the first {len(pictured)} results have pictures")
    if any(count < len(section.matches) for count, section in zip(pictured, sections, strict=False)):
        limits.append(f"only the first {max(pictured)} matches of a result are pictured")
    entries = [
        tag("li", tag("a", plain(section.title), href=f"#section-{number}"), " ", tag("bdi", plain(section.verdict)))
        for number, section in enumerate(sections, start=1)
    ]
    return tag(
        "header",
        tag("h1", plain(title)),
        tag("p", f"{facts} · writerid-fast, model {state.header.model[:12]} · ", tag("a", "Map", href="#map")),
        tag("p", _GUIDE, class_="note") if has_marks else None,
        tag("p", f"To keep this file small, {'; '.join(limits)}.", class_="note limits") if limits else None,
        tag("ol", *entries) if len(entries) > 1 else None,
        tag("label", tag("input", type="checkbox", id="marks", checked=""), " Show marks") if has_marks else None,
    )


def _document(title: str, *body: Element) -> bytes:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", plain(title)),
        tag("style", Path(__file__).with_name("style.css").read_text(encoding="utf-8")),
    )
    return b"<!DOCTYPE html>\n" + serialised(tag("html", head, tag("body", *body), lang="en"))
