"""The accuracy of a collection's answers, asked through its public methods."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.metrics import adjusted_rand_score

from writerid_fast import Collection, read_pages
from writerid_fast.collection import Group, SearchResult
from writerid_fast.pages import Page

from .trials import PageSet, closed_set, open_set, store, writer_of

DRAWS_BY_SIZE = {10: 100, 100: 15, 500: 4}
DRAWS = 5
DUPLICATES_WRITER_STEP = 10
SURE = 0.9
STROKE_BANDS = 0, 30, 100, 300, np.inf


class Figure(NamedTuple):
    what: str
    percent: float
    cases: int
    least: float | None = None


def share(what: str, hits: np.ndarray | list[bool], least: float | None = None) -> Figure:
    return Figure(what, 100 * float(np.mean(hits)) if len(hits) else np.nan, len(hits), least)


def search_figures(collection: Collection, sets: dict[str, PageSet], random: np.random.Generator) -> Iterator[Figure]:
    whole = sets["test-whole"]
    store(collection, whole)
    yield share(
        "search, test-whole, stored queries: top-1",
        _hits(collection.search(whole.encoded.names.tolist(), 1), whole),
        95,
    )
    for name, size, draws in [
        ("test-whole", 36, DRAWS),
        *(("test-rescanned", *item) for item in DRAWS_BY_SIZE.items()),
    ]:
        hits = []
        for _ in range(draws):
            stored, asked = closed_set(sets[name], size, random)
            store(collection, stored)
            hits += _hits(collection.search(asked.encoded.queries, 1), asked)
        yield share(
            f"search, {name}, new queries, {size} pages stored: top-1", hits, 95 if size in DRAWS_BY_SIZE else None
        )


def identify_figures(collection: Collection, sets: dict[str, PageSet], random: np.random.Generator) -> Iterator[Figure]:
    for name in ("test", "test-rescanned"):
        answers, parts = [], []
        for _ in range(DRAWS):
            stored, asked = open_set(sets[name], random)
            store(collection, stored)
            answers.append(open_set_answers(collection, stored, asked))
            if name == "test":
                parts.append(open_set_answers(collection, stored, sets["test-parts"].like(asked).encoded))
        is_known, is_right, confidence, _ = np.concatenate(answers, axis=1)
        yield share(f"identify, {name}: unknown hands not named", is_right[is_known == 0], 90)
        yield share(f"identify, {name}: known hands named rightly", is_right[is_known == 1], 85)
        yield share(f"identify, {name}: known hands with 90% confidence or more", confidence[is_known == 1] >= SURE, 50)
        yield share(f"identify, {name}: right among all answers of that confidence", is_right[confidence >= SURE], 90)
        yield share(f"identify, {name}: mean confidence of the other answers", confidence[confidence < SURE])
        yield share(f"identify, {name}: right among those", is_right[confidence < SURE])
        if parts:
            _, is_right, confidence, strokes = np.concatenate(parts, axis=1)
            for least, most in pairwise(STROKE_BANDS):
                band = (least <= strokes) & (strokes < most)
                yield share(f"identify, parts of pages, {least} to {most} strokes: mean confidence", confidence[band])
                yield share(f"identify, parts of pages, {least} to {most} strokes: right", is_right[band])


def duplicate_figures(collection: Collection, sets: dict[str, PageSet], pages: Path) -> Iterator[Figure]:
    """Copies are known by their pixels too, so this part encodes pages: all those of a few writers."""
    chosen = sets["test"].encoded
    chosen = chosen[np.isin(chosen.writers, np.unique(chosen.writers)[::DUPLICATES_WRITER_STEP])]
    originals = [pages / "test" / name for name in chosen.names]
    store(collection, chosen[np.arange(0)])
    collection.add(originals)
    rescans = [pages / "test-rescanned" / name for name in sets["test-rescanned"].like(chosen).names]
    mistaken = []
    for kind, queries in ("smaller JPEG", list(map(_smaller_jpeg, originals))), ("skewed rescan", rescans):
        found = collection.search(queries)
        copies = [[Path(m.page).stem == Path(r.query).stem for m in r.matches if m.duplicate] for r in found]
        yield share(f"duplicates, {kind}: the original is marked", list(map(any, copies)))
        mistaken += [not all(marked) for marked in copies]
    yield share("duplicates: another page is marked", mistaken)


def _smaller_jpeg(file: Path) -> Page:
    page = cv2.resize(next(read_pages(file)), None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    encoded = cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return Page(file.name, lambda: np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)))


def group_figures(collection: Collection, sets: dict[str, PageSet]) -> Iterator[Figure]:
    for name in ("test", "test-rescanned"):
        pages = sets[name].encoded
        store(collection, pages, labelled=False)
        yield Figure(f"group, {name}: adjusted Rand index", 100 * rand_index(collection.group()), len(pages))

        # All pages are one document, in which each writer has one run.
        writers = [writer_of(page.name) for page in collection.pages]
        changes = [writer_of(change.before) != writer_of(change.after) for change in collection.hand_changes()]
        total = sum(one != other for one, other in pairwise(writers))
        yield Figure(f"changes of hand, {name}: found", 100 * sum(changes) / total, total)
        yield share(f"changes of hand, {name}: real among those reported", changes)

        # Each writer's pages make two documents.
        collection.set_labels(
            documents={page: f"{writer_of(page)}-{i % 2}" for i, page in enumerate(pages.names.tolist())}
        )
        pairs = collection.document_pairs(len(set(writers)))
        shared = [writer_of(pair.first) == writer_of(pair.second) for pair in pairs]
        yield share(f"pairs of documents, {name}: real among the first, as many as there are", shared)


def rand_index(groups: list[Group]) -> float:
    members = [(number, writer_of(page)) for number, group in enumerate(groups) for page in group.pages]
    return adjusted_rand_score(*zip(*members, strict=True))


def _hits(results: list[SearchResult], asked: PageSet) -> list[bool]:
    hits = [result.matches[0].writer == writer_of(result.query) for result in results]
    return hits + [False] * (len(asked) - len(hits))


def open_set_answers(collection: Collection, stored: PageSet, asked: PageSet) -> np.ndarray:
    """Four rows: whether each query's writer is stored, whether the answer is right, its confidence, the strokes."""
    answers = {answer.query: answer for answer in collection.identify(asked.encoded.queries)}
    columns = []
    for name, is_known, strokes in zip(asked.names, np.isin(asked.writers, stored.writers), asked.strokes, strict=True):
        answer = answers.get(name)
        is_right = answer is not None and answer.writer == (writer_of(name) if is_known else None)
        columns.append((is_known, is_right, answer.confidence if answer else 0, strokes))
    return np.array(columns, float).T
