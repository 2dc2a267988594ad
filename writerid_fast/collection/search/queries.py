"""From what the user asks about (files, folders, arrays, stored pages, regions) to vectors."""

import logging
import os
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...model import Model
from ...model.hands import Segment, lines_of, pages_by_hand, segments_of
from ...pages import Page, PageInput, find_pages, single_page
from ...pages.find import Layout, each_input
from ...pages.walking import is_folder
from ...progress import Progress
from ...storage.archives import exists
from ...storage.identity import is_address
from ...writing import Writing
from ...writing.amount import strokes_in
from ..answers import Box
from ..results import StoredPage
from ..store.catalogue import NO_MODEL, forms_of
from ..store.measure import Measures, directions, measure_pages, sketch
from ..store.sources import content_hash, locate, printable
from .state import State

logger = logging.getLogger(__name__)
_NAMES_TRIED = 2500  # on each side of a misspelt one


class Region(NamedTuple):
    """A rectangle in the pixels of the upright page."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class Query:
    """A vector to ask about. Give one in place of a page that the collection's model has already encoded."""

    name: str
    vector: np.ndarray
    strokes: float | None = None
    """How much writing it rests on. None counts as plenty."""
    document: str | None = None


OneQuery = PageInput | Query | StoredPage
Queries = OneQuery | Iterable[OneQuery]


@dataclass(frozen=True, eq=False)
class ResolvedQuery:
    """A query as the collection sees it. Once resolved, it has the model's vector and a whitened one, or a problem."""

    name: str
    image: Page | None = None
    box: Box | None = None
    vector: np.ndarray | None = None
    whitened: np.ndarray | None = None
    strokes: float | None = None
    sketch: np.ndarray | None = None
    document: str | None = None
    container: str | None = None
    """The folder or file of a page that is not stored. It may belong to any document that has pages there."""
    own: int | None = None
    """The stored page that it is, or is a region of."""
    copies: tuple[int, ...] = ()
    """The stored pages whose files have the same content."""
    parts: tuple["ResolvedQuery", ...] = ()
    """One for each hand, if it was searched for them and has several."""
    problem: str | None = None


def each_query(queries: Queries) -> list[OneQuery]:
    return [queries] if isinstance(queries, Query | StoredPage) else list(each_input(queries))  # type: ignore[arg-type]


def resolve(
    queries: Queries,
    region: Region | None,
    state: State,
    model: Callable[[], Model],
    progress: Progress,
    layout: Layout = True,
    by_hand: bool = False,
) -> Iterator[ResolvedQuery]:
    """One for each page of the queries. The model is loaded only if one needs it.

    `by_hand` looks for several hands in every whole page whose image can be read.
    """
    if region is not None:
        region, by_hand = _checked_region(region), False
    found = [one for place, query in enumerate(each_query(queries)) for one in _pages_of(query, place, state, layout)]
    found = [_cut(query, region) if region else query for query in found]
    images = {
        place: query.image for place, query in enumerate(found) if query.image and (by_hand or query.vector is None)
    }
    if not images:
        yield from found
        return

    def measure(writing: Writing) -> tuple[float, np.ndarray, list[Segment]]:
        return strokes_in(writing), sketch(writing), segments_of(lines_of(loaded, writing)) if by_hand else []

    with closing((loaded := model()).outcomes(images.values(), also=measure)) as outcomes:
        for place, query in enumerate(found):
            _, value, error = next(outcomes) if place in images else (None, None, None)
            if value is not None:
                vector, (strokes, its_sketch, segments) = value
                query = _as_new(query, Measures(vector, strokes, its_sketch), state) if query.vector is None else query
                query = replace(query, parts=tuple(_parts(query, segments, state, loaded)))
            elif error is not None and query.vector is None:
                logger.warning("Skipped %s: %s", query.name, error.problem)
                query = replace(query, problem=error.problem)
            if len(images) > 1:
                progress("Encoding queries", place + 1, len(found))
            yield query


def _parts(query: ResolvedQuery, segments: list[Segment], state: State, model: Model) -> Iterator[ResolvedQuery]:
    """Each hand is encoded again, alone, since its writing has a size and a slant of its own."""
    if len(segments) < 2 or query.image is None:
        return
    hands = list(pages_by_hand(query.image, segments))
    for (page, box), (_, measures, error) in zip(hands, measure_pages(model, [page for page, _ in hands]), strict=True):
        if error is None:
            image = page.cut(box)
            yield _as_new(replace(query, name=image.name, image=image, box=box), measures, state)


def _pages_of(query: OneQuery, position: int, state: State, layout: Layout) -> Iterator[ResolvedQuery]:
    if isinstance(query, Query):
        yield _as_new(ResolvedQuery(query.name, document=query.document), Measures(query.vector, query.strokes), state)
    elif isinstance(query, StoredPage):
        yield _by_name(query.name, state.number(query.name), state)
    elif not isinstance(query, str | os.PathLike):
        page = single_page(query, position)
        yield _of_page(page, page.name, state)
    elif path := os.fspath(query) if is_address(query) else next(filter(exists, forms_of(os.fspath(query))), None):
        pages = list(find_pages(path, layout))
        if not pages:
            raise ValueError(f"there are no images in {query}")
        folder = Path(path) if is_folder(path) else Path(path).parent
        for page in pages:
            name = page.name if page.place.container else printable((folder / page.name).as_posix())
            yield _of_page(replace(page, name=name), name, state)
    elif (number := state.find(name := os.fspath(query))) is not None:
        yield _by_name(name, number, state)
    else:
        place = bisect(state.rows, name, key=lambda row: row.name)
        around = [row.name for row in state.rows[max(0, place - _NAMES_TRIED) : place + _NAMES_TRIED]]
        hint = "".join(f"; did you mean {close!r}?" for close in get_close_matches(name, around, 1, 0.8))
        raise FileNotFoundError(f"{name} is neither a file nor a page of the collection{hint}")


def _by_name(name: str, number: int, state: State) -> ResolvedQuery:
    stored = state.page(number)
    image = replace(state.image(number), name=name) if stored.source else None
    copies = state.by_content.get((stored.content_hash, stored.frame), [])
    return _as_stored(ResolvedQuery(name, image, own=number, copies=tuple(copies)), number, state)


def _of_page(page: Page, name: str, state: State) -> ResolvedQuery:
    row = locate(page)
    copies = state.by_content.get((content_hash(page, row), row.frame), [])
    own = state.by_place.get((row.source, row.frame))
    query = ResolvedQuery(name, page, own=own, copies=tuple(copies))
    if copies:
        return _as_stored(query, own if own in copies else copies[0], state)
    return replace(query, container=row.container) if own is None else replace(query, document=state.page(own).document)


def _as_stored(query: ResolvedQuery, number: int, state: State) -> ResolvedQuery:
    page, [vector], [whitened] = state.page(number), state.stored.vectors([number]), state.space.vectors([number])
    [its_sketch] = state.space.sketches([number])
    return replace(
        query, vector=vector, whitened=whitened, strokes=page.strokes, sketch=its_sketch, document=page.document
    )


def _as_new(query: ResolvedQuery, measures: Measures, state: State) -> ResolvedQuery:
    rows = np.asarray(measures.vector)[None]
    rows = directions(rows) if state.header.model == NO_MODEL else rows
    rows = unit_rows(rows, state.header.dimensions, f"the vector of {query.name}")
    [whitened] = state.space.whitening.transform(rows)
    return replace(query, vector=rows[0], whitened=whitened, strokes=measures.strokes, sketch=measures.sketch)


def unit_rows(vectors: np.ndarray, dimensions: int, what: str) -> np.ndarray:
    """Refuse what the collection's model cannot have made."""
    if vectors.ndim != 2 or vectors.shape[1] != dimensions:
        raise ValueError(f"{what} must have the model's {dimensions} dimensions, not the shape {vectors.shape[1:]}")
    vectors = vectors.astype(np.float32)
    lengths = np.linalg.norm(vectors, axis=1)
    if not (abs(lengths - 1) < 0.01).all():
        raise ValueError(f"{what} must have unit length, not {lengths[np.argmax(abs(lengths - 1))]:g}")
    return vectors


def _checked_region(region: Region) -> Region:
    is_whole = len(region) == 4 and all(isinstance(value, int | np.integer) for value in region)
    if not is_whole or min(region[:2]) < 0 or min(region[2:]) < 1:
        raise ValueError(f"region must be (x, y, width, height) in whole pixels and not empty, not {tuple(region)}")
    return Region(*region)


def _cut(query: ResolvedQuery, region: Region) -> ResolvedQuery:
    if query.image is None:
        raise ValueError(f"{query.name} is only a vector, so it has no regions")
    whole, (x, y, width, height) = query.image, map(int, region)

    def read(**options: bool) -> np.ndarray:
        pixels = whole.read(**options)
        if x >= pixels.shape[1] or y >= pixels.shape[0]:
            raise ValueError(f"the region lies outside {query.name}, which is {pixels.shape[1]} x {pixels.shape[0]}")
        return pixels

    box = x, y, width, height
    image = Page(query.name, read, place=whole.place).cut(box)  # All of a region counts, whatever the page's XML says.
    return replace(query, name=image.name, image=image, box=box, vector=None)
