"""The review's views. None changes the collection."""

import io
from dataclasses import replace
from importlib.resources import files

import flask
from flask import request

from ...collection import StoredPage
from ...collection.hands.rivals import nearest_rival
from ...collection.store.sources import read_stored
from ...pages import Page, PageError
from ...ranking.wording import in_words
from ...storage.spreadsheet import write_csv
from .. import pictures
from ..gallery import Gallery, Piece, Side, explanation
from ..hands import Hand
from ..inspection import ink_overlay
from ..rendering import render
from ..sections import RIVAL, sections_of, verdict_of
from .session import asked_box, current, current_hands, page_named

looking = flask.Blueprint("looking", __name__)
BOOKS_A_VIEW, PAGES_A_VIEW, MOST_THUMBNAILS = 30, 600, 150
MATCHES_SHOWN, MATCHES_SEARCHED = 8, 100
_VIEWER_SIDE = 5000


def _view(template: str, **values: object) -> bytes:
    session = current()
    return render(
        f"review/{template}.html",
        collection=session.collection,
        hands=current_hands(),
        is_regrouping=session.is_regrouping,
        start=_start(),
        **values,
    )


def _start() -> int:
    """How many of a long list to pass over."""
    return max(0, request.args.get("start", 0, int))


def _asked_page() -> StoredPage:
    return page_named(request.args["name"])


@looking.get("/")
def books() -> bytes:
    sought = request.args.get("find", "")
    found = [book for book in current_hands().books.items() if sought.casefold() in book[0].casefold()]
    shown = found[_start() :][:BOOKS_A_VIEW]
    has_pictures = sum(len(pages) for _, pages in shown) <= MOST_THUMBNAILS
    return _view("books", books=shown, total=len(found), step=BOOKS_A_VIEW, sought=sought, has_pictures=has_pictures)


@looking.get("/book")
def book() -> bytes:
    document = _asked_page().document
    return _view("book", document=document, pages=current_hands().books.get(document, []), step=PAGES_A_VIEW)


@looking.get("/page")
def page() -> bytes:
    """A region is shown on its page."""
    subject = _asked_page()
    stored = page_named(subject.part_of or subject.name)
    size, segments, problem = None, [], None
    try:
        pixels = read_stored(stored)
        size = pixels.shape[::-1]
        if not stored.no_writing:
            segments = current().collection.model.hands(replace(_image_of(stored), read=lambda: pixels))
    except PageError as error:
        problem = explanation(error)
    return _view("page", page=stored, subject=subject, box=asked_box(), size=size, segments=segments, problem=problem)


@looking.get("/matches")
def matches() -> bytes:
    """The part of a page's view that answers for the page, or for a rectangle on it."""
    stored, box, collection = _asked_page(), asked_box(), current().collection
    [found] = collection.search(stored, MATCHES_SHOWN, region=box)
    verdict, nearest = None, current_hands().of(match.page for match in found.matches)
    if nearest and not nearest[0].writer:  # `identify` knows only the pages that have a writer.
        verdict = f"Most like {nearest[0].title}, which has no name yet. {in_words(found.matches[0].probability)}"
    elif nearest:
        [answer] = collection.identify(stored, region=box)
        verdict = verdict_of(answer)
    return _view("matches", page=stored, box=box, found=found, verdict=verdict)


@looking.get("/compare")
def compare() -> bytes:
    stored, box, other = _asked_page(), asked_box(), page_named(request.args["with"])
    session = current()
    [found] = session.collection.search(stored, MATCHES_SEARCHED, region=box)
    [section] = sections_of(found, session.collection, current_hands(), MATCHES_SEARCHED)
    match = next((side for side in section.others if side.piece.name == other.name), _side("Match", other))
    return _with_evidence("compare", section.sides(match, session.collection, current_hands()), page=stored, box=box)


@looking.get("/hand")
def hand() -> bytes:
    shown = _hand_of(_asked_page())
    typical, *others = shown.pages
    sides = [_side("Most typical page", typical), *(_side("Least typical", page, typical) for page in others[-1:])]
    sides += _rival(typical)
    documents, hands = {page.document for page in shown.pages}, current_hands()
    beside = [name for name, page in hands.pages.items() if page.document in documents]
    nearest_first = hands.of([sides[-1].piece.name, *beside, *hands.pages])
    return _with_evidence(
        "hand",
        sides,
        hand=shown,
        pages=[hands.pages[name] for name in beside if hands.of_page.get(name) is shown],
        others=[other for other in nearest_first if other is not shown and not other.is_stray],
        doubtful=sum(hands.of_page[page.name] is shown for page in hands.doubtful),
        step=PAGES_A_VIEW,
    )


@looking.get("/doubtful")
def doubtful() -> bytes:
    cases = current_hands().doubtful
    if _start() >= len(cases):
        return _view("doubtful", page=None)
    fellows = current_hands().fellows(page := cases[_start()])
    [found] = current().collection.search(page, MATCHES_SEARCHED)
    nearest_first = [*(match.page for match in found.matches), *(other.name for other in _hand_of(page).pages)]
    own = [page_named(name) for name in nearest_first if name in fellows and name != page.name][:1]
    sides = [_side("Doubtful page", page), *(_side("Its present hand", other, page) for other in own)]
    return _with_evidence("doubtful", sides + _rival(page), page=page)


@looking.get("/decisions")
def decisions() -> bytes:
    return _view("decisions", decided=current().collection.decisions(), step=PAGES_A_VIEW)


@looking.get("/decisions.csv")
def table() -> flask.Response:
    header = "page", "writer", "document", "note", "no_writing", "region_of", "x", "y", "width", "height", "link"
    rows = [
        (
            page.name,
            page.writer,
            page.document,
            page.note,
            page.no_writing,
            page.part_of,
            *(page.box or [None] * 4),
            page.link,
        )
        for page in current().collection.decisions()
    ]
    write_csv(text := io.StringIO(), [header, *rows])
    file = io.BytesIO(text.getvalue().encode("utf-8-sig"))  # Without the mark, Excel takes it for a code page.
    return flask.send_file(file, "text/csv", as_attachment=True, download_name="decisions.csv")


@looking.get("/thumbnail")
def thumbnail() -> flask.Response:
    return flask.Response(current().thumbnails.of(_asked_page()), mimetype="image/jpeg")


@looking.get("/image")
def image() -> flask.Response:
    pixels = read_stored(_asked_page(), colour=True)
    return flask.Response(pictures.jpeg(pixels, _VIEWER_SIDE, 90), mimetype="image/jpeg")


@looking.get("/ink")
def ink() -> flask.Response:
    writing = current().collection.model.writing(_image_of(_asked_page()))
    return flask.Response(ink_overlay(writing, _VIEWER_SIDE), mimetype="image/png")


@looking.get("/review.js")
def script() -> flask.Response:
    return flask.Response(files(__package__).joinpath("review.js").read_bytes(), mimetype="text/javascript")


def _image_of(page: StoredPage) -> Page:
    state = current_hands().state
    return state.image(state.number(page.name))


def _hand_of(page: StoredPage) -> Hand:
    return current_hands().of_page.get(page.name) or flask.abort(404, f"{page.name} belongs to no hand.")


def _side(role: str, page: StoredPage, first: StoredPage | None = None) -> Side:
    probability = current().collection.same_hand(first.name, page.name) if first else None
    return Side(role, Piece.stored(current_hands().state, page.name), probability)


def _rival(page: StoredPage) -> list[Side]:
    rival = nearest_rival(current().collection, page, hand=current_hands().fellows(page))
    return [_side(RIVAL, page_named(rival.page), page)] if rival else []


def _with_evidence(template: str, sides: list[Side], **values: object) -> bytes:
    collection = current().collection
    gallery = Gallery(lambda: collection.model)
    for place, side in enumerate(sides[1:], start=1):
        if hand := current_hands().of_page.get(side.piece.name):
            sides[place] = side._replace(piece=replace(side.piece, writer=hand.title))
    return _view(template, figures=gallery.evidence(sides), gallery=gallery, **values)
