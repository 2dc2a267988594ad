"""The review's decisions. Each is one call to the collection, and so one step to undo. The answer says what was done."""

import itertools
from collections.abc import Iterator
from string import ascii_uppercase

import flask
from flask import request

from ...pages.labels import spelling_key
from ..hands import Hand, Hands
from ..rendering import counted
from .session import asked_box, current, current_hands, page_named

deciding = flask.Blueprint("deciding", __name__)


@deciding.after_request
def as_text(response: flask.Response) -> flask.Response:
    if response.status_code == 200:
        response.mimetype = "text/plain"
    return response


@deciding.post("/give")
def give() -> str:
    """Give pages, or a rectangle of one, to a `writer`, to the hand of the page `to` or `merge`, or else to a new hand."""
    hands, box, form = current_hands(), asked_box(), request.form
    names = [page_named(name).name for name in form.getlist("name")] or flask.abort(400, "No page was named.")
    spare, writers = _spare_names(hands), {}
    target = hands.of_page.get(page_named(other).name) if (other := form.get("to") or form.get("merge")) else None
    if (source := hands.of_page.get(names[0])) and source is not target:
        staying = _anchors(hands, source, set() if box else set(names))
        writers = dict.fromkeys(staying, source.writer or next(spare)) if staying else {}
    merged = source.writer if source and "merge" in form else None
    writer = (target and target.writer) or merged or form.get("writer", "").strip() or next(spare)
    if target and "merge" in form:
        names += [page.name for page in target.pages]
    elif target and not target.writer:
        writers[target.pages[0].name] = writer
    if box:
        current().collection.add_region(names[0], box, writer, writers)
        return f"The rectangle is now by {writer}."
    current().collection.set_labels(writers | dict.fromkeys(names, writer))
    return (
        f"{names[0]} is now by {writer}." if len(names) == 1 else f"{counted(len(names), 'page')} are now by {writer}."
    )


@deciding.post("/note")
def note() -> str:
    name = page_named(request.form["name"]).name
    current().collection.set_notes({name: request.form["note"].strip() or None})
    return f"The note on {name} is saved."


@deciding.post("/no-writing")
def no_writing() -> str:
    name, is_marked = page_named(request.form["name"]).name, request.form["marked"] == "yes"
    current().collection.set_no_writing([name], is_marked)
    return f"{name} {'is marked as having no writing' if is_marked else 'counts again'}."


@deciding.post("/undo")
def undo() -> str:
    current().collection.undo_labels()
    return "The last decision is undone."


def _anchors(hands: Hands, hand: Hand, leaving: set[str]) -> list[str]:
    """The pages that need a hand's name, so that it does not follow those that leave it.

    A writer holds for a page's whole run in its book. So beside one that leaves, the nearest sure pages are named too.
    """
    staying = [page for page in hand.pages if page.name not in leaving]
    anchors = [] if any(page.writer for page in staying) else staying[:1]
    doubtful = set(hands.doubtful)
    for name in leaving if staying else ():
        book = hands.books.get((page := hands.pages[name]).document, [])
        place = book.index(page) if page in book else None
        for side in () if place is None else (reversed(book[:place]), book[place + 1 :]):
            run = itertools.takewhile(lambda other: other.no_writing or hands.of_page.get(other.name) is hand, side)
            anchors += [other for other in run if not (other.no_writing or other in doubtful)][:1]
    return [page.name for page in anchors]


def _spare_names(hands: Hands) -> Iterator[str]:
    """Scribe A, Scribe B and so on, without those that are taken."""
    taken = {spelling_key(page.writer) for page in hands.pages.values() if page.writer}
    for length in itertools.count(1):
        for letters in itertools.product(ascii_uppercase, repeat=length):
            if spelling_key(name := f"Scribe {''.join(letters)}") not in taken:
                yield name
