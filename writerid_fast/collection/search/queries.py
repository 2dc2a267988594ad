"""From what the user asks about (files, folders, arrays, stored pages, regions) to vectors."""

import logging
import os
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...model import Model
from ...pages import Page, PageInput, find_pages, single_page
from ...pages.find import each_input
from ...progress import Progress
from ..store.catalogue import forms_of
from ..store.measure import Measures, measure_pages
from ..store.sources import content_hash, locate, printable, read_stored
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


Queries = PageInput | Query | Iterable[PageInput | Query]


@dataclass(frozen=True, eq=False)
class ResolvedQuery:
    """A query as the collection sees it. Once resolved, it has a whitened vector or a problem."""

    name: str
    image: Page | None = None
    vector: np.ndarray | None = None
    strokes: float | None = None
    sketch: np.ndarray | None = None
    document: str | None = None
    container: str | None = None
    """The folder or file of a page that is not stored. It may belong to any document that has pages there."""
    own: int | None = None
    """The stored page that it is, or is a region of."""
    copies: tuple[int, ...] = ()
    """The stored pages whose files have the same content."""
    is_stored: bool = False
    """Whether the whitening was fitted on its vector, which puts its scores on another scale."""
    problem: str | None = None


def each_query(queries: Queries) -> list[PageInput | Query]:
    return [queries] if isinstance(queries, Query) else list(each_input(queries))  # type: ignore[arg-type]


def resolve(
    queries: Queries, region: Region | None, state: State, model: Callable[[], Model], progress: Progress
) -> Iterator[ResolvedQuery]:
    """One probe for each page of the queries. The model is loaded only if one needs it."""
    if region is not None:
        region = _checked_region(region)
    probes = [probe for position, query in enumerate(each_query(queries)) for probe in _probes(query, position, state)]
    probes = [_cut(probe, region) if region else probe for probe in probes]
    images = [probe.image for probe in probes if probe.vector is None and probe.image]
    if not images:
        yield from probes
        return
    with closing(measure_pages(model(), images)) as outcomes:
        for done, probe in enumerate(probes, start=1):
            if probe.vector is None:
                _, measured, error = next(outcomes)
                if error is None:
                    probe = _as_new(probe, measured, state)
                else:
                    logger.warning("Skipped %s: %s", probe.name, error.problem)
                    probe = replace(probe, problem=error.problem)
            if len(images) > 1:
                progress("Encoding queries", done, len(probes))
            yield probe


def _probes(query: PageInput | Query, position: int, state: State) -> Iterator[ResolvedQuery]:
    if isinstance(query, Query):
        yield _as_new(ResolvedQuery(query.name, document=query.document), Measures(query.vector, query.strokes), state)
    elif not isinstance(query, str | os.PathLike):
        page = single_page(query, position)
        yield _of_page(page, page.name, state)
    elif path := next(filter(os.path.exists, forms_of(os.fspath(query))), None):
        pages = list(find_pages(path))
        if not pages:
            raise ValueError(f"there are no images in {query}")
        folder = Path(path) if os.path.isdir(path) else Path(path).parent
        yield from (_of_page(page, printable((folder / page.name).as_posix()), state) for page in pages)
    elif (number := state.find(name := os.fspath(query))) is not None:
        stored = state.page(number)
        image = Page(name, partial(read_stored, stored))
        copies = state.by_content[stored.content_hash, stored.frame]
        yield _as_stored(ResolvedQuery(name, image, own=number, copies=tuple(copies)), number, state)
    else:
        place = bisect(state.rows, name, key=lambda row: row.name)
        around = [row.name for row in state.rows[max(0, place - _NAMES_TRIED) : place + _NAMES_TRIED]]
        hint = "".join(f"; did you mean {close!r}?" for close in get_close_matches(name, around, 1, 0.8))
        raise FileNotFoundError(f"{name} is neither a file nor a page of the collection{hint}")


def _of_page(page: Page, name: str, state: State) -> ResolvedQuery:
    row = locate(page)
    copies = state.by_content.get((content_hash(page, row), row.frame), [])
    own = state.by_place.get((row.source, row.frame))
    probe = ResolvedQuery(name, page, own=own, copies=tuple(copies))
    if copies:
        return _as_stored(probe, own if own in copies else copies[0], state)
    return replace(probe, container=row.container) if own is None else replace(probe, document=state.page(own).document)


def _as_stored(probe: ResolvedQuery, number: int, state: State) -> ResolvedQuery:
    page, [vector], [sketch] = state.page(number), state.space.vectors([number]), state.space.sketches([number])
    return replace(probe, vector=vector, strokes=page.strokes, sketch=sketch, document=page.document, is_stored=True)


def _as_new(probe: ResolvedQuery, measures: Measures, state: State) -> ResolvedQuery:
    rows = unit_rows(np.asarray(measures.vector)[None], state.header.dimensions, f"the vector of {probe.name}")
    [vector] = state.space.whitening.transform(rows)
    return replace(probe, vector=vector, strokes=measures.strokes, sketch=measures.sketch)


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


def _cut(probe: ResolvedQuery, region: Region) -> ResolvedQuery:
    whole, (x, y, width, height) = probe.image, region
    if whole is None:
        raise ValueError(f"{probe.name} is only a vector, so it has no regions")

    def read() -> np.ndarray:
        pixels = whole.read()
        if x >= pixels.shape[1] or y >= pixels.shape[0]:
            raise ValueError(f"the region lies outside {probe.name}, which is {pixels.shape[1]} x {pixels.shape[0]}")
        return np.ascontiguousarray(pixels[y : y + height, x : x + width])

    name = f"{probe.name}@{x},{y},{width},{height}"
    return replace(probe, name=name, image=Page(name, read), vector=None, is_stored=False)
