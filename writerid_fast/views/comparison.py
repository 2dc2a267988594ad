"""One section's HTML: its page beside its matches, and each pair with its places."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

from ..collection import Match
from .figures import Figure, Marks, Subject
from .markup import Child, plain, tag
from .places import PLACES
from .sections import Section


class Gallery:
    """Holds each page's picture once, however often it is shown."""

    def __init__(self, figures: Mapping[Subject, Figure]) -> None:
        self._figures = figures
        self._ids = {subject: f"picture-{number}" for number, subject in enumerate(figures)}

    def definitions(self) -> Element:
        images = [
            _image(figure.picture, *figure.size, id=self._ids[subject])
            for subject, figure in self._figures.items()
            if figure.picture
        ]
        return tag("svg", tag("defs", *images), class_="definitions", aria_hidden="true")

    def view(self, subject: Subject | None, partner: Subject | None = None) -> list[Child]:
        """A page, with its marks for the match with `partner`."""
        figure = Figure(problem="Only its vector is known.") if subject is None else self._figures[subject]
        if subject is None or figure.picture is None:
            return [tag("p", plain(figure.problem), class_="missing")]
        marks = None if partner is None else figure.marks.get(partner)
        drawing = tag(
            "svg",
            tag("use", href=f"#{self._ids[subject]}"),
            marks and _overlay(marks, figure.size),
            viewBox="0 0 {} {}".format(*figure.size),
            class_="page",
            role="img",
            aria_label=plain(_name(subject)),
        )
        return [drawing, marks and _close_ups(marks), tag("p", plain(figure.problem)) if figure.problem else None]


def comparison(number: int, section: Section, pictured: int | None, gallery: Gallery) -> Element:
    """The first `pictured` matches get pictures. With None, the section's own page gets none either."""
    subject, matches = section.subject, section.matches
    own_caption = tag("b", section.role), " ", tag("bdi", plain(_name(subject) if subject else section.title))
    strip = None
    if pictured is not None and pictured != 1:
        cards = [
            tag("figure", *gallery.view(match.page), tag("figcaption", tag("b", f"{rank}. "), *_label(match)))
            for rank, match in enumerate(matches[:pictured], start=1)
        ]
        own = tag("figure", *gallery.view(subject), tag("figcaption", tag("b", section.role)), class_="own")
        strip = tag("div", own, *cards, class_="strip")

    rows = []
    for rank, match in enumerate(matches, start=1):
        remark = section.remarks[rank - 1] if section.remarks else ""
        cells = _cells(str(rank), f"{match.score:.3f}", match.page, match.writer, match.document, remark)
        if rank > (pictured or 0):
            rows.append(tag("div", *cells, class_="row"))
            continue
        pair = tag(
            "div",
            tag("figure", tag("figcaption", *own_caption), *gallery.view(subject, match.page)),
            tag("figure", tag("figcaption", *_label(match)), *gallery.view(match.page, subject)),
            class_="pair",
        )
        rows.append(tag("details", tag("summary", *cells, class_="row"), pair, open="" if rank == 1 else None))
    return tag(
        "section",
        tag("h2", tag("span", str(number), class_="number"), tag("bdi", plain(section.title))),
        tag("p", plain(section.verdict), class_="verdict"),
        strip,
        tag("div", *_cells("", "Score", "Page", "Writer", "Document", ""), class_="row head") if rows else None,
        *rows,
        tag("p", f"And {section.unlisted:,} more.", class_="note") if section.unlisted else None,
        id=f"section-{number}",
        class_="text-only" if pictured is None else None,
    )


def _name(subject: Subject) -> str:
    return subject if isinstance(subject, str) else subject.name


def _label(match: Match) -> list[Child]:
    return [tag("bdi", plain(match.page)), " ", tag("span", f"{match.score:.3f}", class_="note")]


def _cells(*texts: str | None) -> list[Element]:
    return [tag("bdi", plain(text)) for text in texts]


def _image(address: str, width: int, height: int, **attributes: object) -> Element:
    return tag("image", href=address, width=width, height=height, preserveAspectRatio="none", **attributes)


def _overlay(marks: Marks, size: tuple[int, int]) -> Element:
    letter = max(size[0], 1.2 * size[1]) / 42  # About the same on the screen for every page.
    shapes = []
    for name, (x, y, side, _) in zip("ABCDEFGH", marks.places, strict=False):
        above = y - letter / 4 if y > letter else y + letter
        shapes.append(tag("rect", x=x, y=y, width=side, height=side))
        shapes.append(tag("text", name, x=x, y=f"{above:.0f}", font_size=f"{letter:.0f}"))
    return tag("g", _image(marks.glow, *marks.extent), *shapes, class_="marks")


def _close_ups(marks: Marks) -> Element:
    picture = tag("img", src=marks.close_ups, alt="Close-ups of the marked places")
    captions = [
        tag("span", tag("b", name), f" {place.share:+.4f}")
        for name, place in zip("ABCDEFGH", marks.places, strict=False)
    ]
    grid = tag("div", picture, *captions, class_="close-ups", style=f"--count:{len(captions)};--most:{PLACES}")
    return tag("div", grid, tag("p", f"The whole page adds up to a cosine of {marks.cosine:.3f}.", class_="note sum"))
