"""The map of the collection, as SVG."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from ..collection.search.state import State
from .figures import Figure, Subject
from .layout import lay_out, mapped_pages
from .markup import plain, tag
from .sections import Section, counted

WIDTH, HEIGHT, MARGIN = 1000, 560, 30
MOST_IN_LEGEND = 12
_LINES_FROM_A_QUERY = 5
_GOLDEN_ANGLE = 137.5
_GREY = "#aaa"


def collection_map(
    sections: Sequence[Section], figures: Mapping[Subject, Figure], state: State, groups: Mapping[str, str]
) -> Element:
    """A dot for each page, coloured by its group if there are `groups`, or else by its writer or its document."""
    shown = [subject for subject in figures if isinstance(subject, str)]
    numbers = mapped_pages(len(state.rows), map(state.number, shown))
    pages = list(map(state.page, numbers))
    queries = {key: figure.vector for key, figure in figures.items() if key not in shown and figure.vector is not None}
    points = lay_out(np.vstack([state.space.vectors(numbers), *queries.values()]))
    points = np.rint(MARGIN + points * (WIDTH - 2 * MARGIN, HEIGHT - 2 * MARGIN)).astype(int)
    positions: dict[Subject, np.ndarray] = dict(zip([*(page.name for page in pages), *queries], points, strict=True))

    kind = "group" if groups else "writer" if any(page.writer for page in pages) else "document"
    dots: dict[str | None, list[Element]] = defaultdict(list)
    for page in pages:
        x, y = positions[page.name]
        label = groups.get(page.name) if groups else getattr(page, kind)
        title = tag("title", plain(" · ".join(filter(None, (page.name, page.writer, page.document)))))
        dots[label].append(tag("circle", title, cx=x, cy=y, r=7 if len(pages) < 200 else 4))
    largest = Counter({label: len(members) for label, members in dots.items() if label}).most_common()
    colours = {label: _colour(rank) for rank, (label, _) in enumerate(largest)}

    drawing = tag(
        "svg",
        *(tag("g", *members, class_="hand", fill=colours.get(label or "", _GREY)) for label, members in dots.items()),
        *(_flag(n, section, positions) for n, section in enumerate(sections, 1) if section.subject in positions),
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        class_="map",
    )
    legend = [
        tag("li", tag("i", style=f"background:{colours[label]}"), tag("bdi", plain(label)))
        for label, _ in largest[:MOST_IN_LEGEND]
    ]
    if len(largest) > MOST_IN_LEGEND:
        legend.append(tag("li", f"and {len(largest) - MOST_IN_LEGEND:,} more, in colours that recur"))
    if None in dots:
        legend.append(tag("li", tag("i", style=f"background:{_GREY}"), f"no {kind}"))
    extent = f"A sample of {len(pages):,} of the {len(state.rows):,} pages"
    caption = (
        f"{extent if len(pages) < len(state.rows) else counted(len(pages), 'page')}, coloured by {kind}. "
        "Pages in like hands lie close together; longer distances and the axes mean nothing. "
        "Point at a dot for its name. A number leads to its section."
    )
    heading = tag("h2", "Map of the collection")
    return tag(
        "section", heading, tag("p", caption, class_="note"), drawing, tag("ul", *legend, class_="legend"), id="map"
    )


def _flag(number: int, section: Section, positions: Mapping[Subject, np.ndarray]) -> Element:
    """A numbered pin whose tip is at the section's page, with lines to the first matches."""
    assert section.subject is not None
    x, y = positions[section.subject]
    ends = [positions[match.page] for match in section.matches[:_LINES_FROM_A_QUERY] if match.page in positions]
    return tag(
        "a",
        tag("title", plain(section.title)),
        *(tag("line", x1=x, y1=y, x2=end[0], y2=end[1]) for end in ends),
        tag("path", d=f"M{x} {y}l-7-11a10 10 0 1 1 14 0z"),
        tag("text", str(number), x=x, y=y - 18),
        href=f"#section-{number}",
        class_="flag",
    )


def _colour(rank: int) -> str:
    return f"hsl({(210 + rank * _GOLDEN_ANGLE) % 360:.0f} 65% {(45, 62, 32)[rank % 3]}%)"
