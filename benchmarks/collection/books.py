"""The verdicts on whole pages and books, none of which any constant was fitted on."""

import csv
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

import writerid_fast as wf
from writerid_fast.collection import Identification
from writerid_fast.collection.search.space import MOST_PAGES_EXACT
from writerid_fast.pages import find_pages

from .mixtures import Mixer
from .pasting import pasted
from .scores import SURE, Figure, share
from .trials import PageSet, add, open_set, store, writer_of

# The editor's changes of hand in vlo41, each with its page and line.
CHANGES = {"f22r.webp": 4, "f28v.webp": 1, "f30r.webp": 14}
LEAST_RUN, OTHERS, RUNS_AMONG_OTHERS = 4, 500, 25
PASTED_PAGES = 60


def hands_of_a_book(collection: wf.Collection, data: Path) -> Iterator[Figure]:
    with (data / "books/vlo41-hands.csv").open() as table:
        hands = {row["page"]: row["writer"] for row in csv.DictReader(table) if "+" not in row["writer"]}
    for kind, layout, least in ("", False, 85), (" with its ALTO", data / "books/vlo41-alto", 90):
        book = wf.Collection.create(collection.path.with_name(f"book{kind}"), collection.model)
        book.add(data / "books/vlo41", layout=layout)
        groups = [(n, hands[page]) for n, group in enumerate(book.group()) for page in group.pages if page in hands]
        yield Figure(f"vlo41{kind}: adjusted Rand index", 100 * adjusted_rand_score(*zip(*groups)), len(groups), least)
        changes = {change.after: change.box for change in book.hand_changes()}
        yield share(f"vlo41{kind}: the editor's changes found", [page in changes for page in CHANGES], 100)
        yield share(f"vlo41{kind}: real among those reported", [page in CHANGES for page in changes], 60)
        near = [
            page in changes and abs(_line_at(data, page, changes[page]) - line) <= 2 for page, line in CHANGES.items()
        ]
        yield share(f"vlo41{kind}: within two lines of the editor's", near, 100)


def _line_at(data: Path, name: str, box: tuple[int, ...] | None) -> int:
    """The first line of the main text, from 1, whose middle lies below the top of the box."""
    [page] = find_pages(data / "books/vlo41" / name, data / "books/vlo41-alto")
    middles = [line.polygon[:, 1].mean() for line in page.lines(page.read().shape) if line.kind == "main"]
    return 1 + sum(middle < (box[1] if box else 0) for middle in middles)


def books_in_one_hand(
    collection: wf.Collection, sets: dict[str, PageSet], random: np.random.Generator
) -> Iterator[Figure]:
    others = sets["test"].encoded
    for name in "fr412", "fr24428":
        book = sets[name]
        alike = (others.vectors @ book.vectors.mean(axis=0)).argmax()  # The first book is also a writer of `test`.
        crowd = others[random.permutation(np.flatnonzero(others.writers != others.writers[alike]))[:OTHERS]]
        runs = [np.arange(a, b + 1) for a, b in product(range(len(book)), repeat=2) if b - a + 1 >= LEAST_RUN]
        for where, some in ("alone", 150), (f"among {OTHERS} others", RUNS_AMONG_OTHERS):
            store(collection, crowd[np.arange(0 if where == "alone" else OTHERS)], labelled=False)
            whole = []
            for run in [np.arange(len(book)), *(runs[n] for n in random.permutation(len(runs))[:some])]:
                names = [f"{name}/{page}" for page in book.names[run]]
                collection.add_vectors(names, book.vectors[run], book.strokes[run].tolist())
                groups = sum(name in group.documents for group in collection.group())
                whole.append(groups == 1 and all(change.document != name for change in collection.hand_changes()))
                collection.remove(names)
            yield share(f"{name}, runs of {LEAST_RUN} pages or more, {where}: one group, no change", whole, 95)


def prolific_hand(collection: wf.Collection, sets: dict[str, PageSet], random: np.random.Generator) -> Iterator[Figure]:
    book, others = sets["fr412"], sets["layout"].encoded
    others = others[others.writers != others.writers[(others.vectors @ book.vectors.mean(axis=0)).argmax()]]
    book = PageSet(np.char.add("fr412-", book.names), book.vectors, book.strokes)
    orders = [random.permutation(len(book)) for _ in range(6)]
    store(collection, others)
    for count in 1, 2, 3, 6, 12, 24, 47:
        named = []
        for order in orders:
            add(collection, book[order[:count]])
            named += [answer.writer == "fr412" for answer in collection.identify(book[order[count:]].queries)]
            collection.remove(book.names[order[:count]].tolist())
        yield share(f"fr412 with {count} pages stored: named", named, 95 if count >= 3 else None)


def other_documents(
    collection: wf.Collection, sets: dict[str, PageSet], random: np.random.Generator
) -> Iterator[Figure]:
    """The files of `across` are named WRITER-DOCUMENT-*. A third of those who have one page are left unknown."""
    pages = sets["across"].encoded
    documents, answers = np.array([name.split("-")[1] for name in pages.names]), []
    for _ in range(12):
        kept = [random.choice(np.unique(documents[pages.writers == writer])) for writer in np.unique(pages.writers)]
        is_single = (pages.writers[:, None] == pages.writers).sum(axis=1) == 1
        is_stored = np.isin(documents, kept) & ~(is_single & (random.random(len(pages)) < 1 / 3))
        store(collection, pages[is_stored])
        asked = zip(collection.identify(pages[~is_stored].queries), is_single[~is_stored], strict=True)
        answers += [(answer, None if is_unknown else writer_of(answer.query)) for answer, is_unknown in asked]
    yield share("across, known from another document: named", [a.writer == w for a, w in answers if w], 80)
    yield share("across, known from another document: said to be none of these", [_refused(a) for a, w in answers if w])
    yield share("across, unknown hands: not named", [a.writer is None for a, w in answers if w is None])
    yield share(
        "across: right among the answers of 90% confidence",
        [a.writer == w for a, w in answers if a.confidence >= SURE],
        90,
    )


def unknown_hands(collection: wf.Collection, sets: dict[str, PageSet], random: np.random.Generator) -> Iterator[Figure]:
    known, unknown = list[Identification](), list[Identification]()
    for _ in range(10):
        stored, asked = open_set(sets["layout"].encoded, random)
        store(collection, stored)
        for answer in collection.identify(asked.queries):
            (known if writer_of(answer.query) in stored.writers else unknown).append(answer)
    yield share("layout/test, unknown hands: not named", [answer.writer is None for answer in unknown], 90)
    yield share("layout/test, unknown hands: said to be none of these", list(map(_refused, unknown)))
    yield share("layout/test, known hands: named", [answer.writer == writer_of(answer.query) for answer in known])


def growing(collection: wf.Collection, sets: dict[str, PageSet], random: np.random.Generator) -> Iterator[Figure]:
    """One made-up page more takes the collection past a size at which its method changes, or once did."""
    pages, mixer = sets["layout"].encoded, Mixer(sets["test-rescanned"].encoded, random)
    names, vectors = map(np.concatenate, zip(*mixer.collection(MOST_PAGES_EXACT), strict=True))
    for size, n_writers in (20, 8), (250, None), (MOST_PAGES_EXACT, None):
        stored, asked = open_set(pages, random, n_writers)
        store(collection, stored)
        verdicts, groups, count = [], [], size - len(stored)
        for some in slice(count), slice(count, count + 1):
            collection.add_vectors([f"made up/{name}" for name in names[some]], vectors[some])
            verdicts.append(np.array([f"{a.verdict} {a.writer}" for a in collection.identify(asked.queries)]))
            homes = {page: n for n, group in enumerate(collection.group(use_labels=False)) for page in group.pages}
            groups.append([homes[name] for name in stored.names])
        yield share(f"from {size} to {size + 1} pages: the same answers of identify", np.equal(*verdicts), 98)
        yield Figure(
            f"from {size} to {size + 1} pages: adjusted Rand index of the groups",
            100 * adjusted_rand_score(*groups),
            len(stored),
            95,
        )


def mixed_pages(model: wf.Model, data: Path, sets: dict[str, PageSet], random: np.random.Generator) -> Iterator[Figure]:
    pages = sets["layout"].encoded
    pages = pages[pages.strokes > 500]
    files, split, whole, seconds = [data / "layout/test" / name for name in pages.names], [], [], np.zeros(2)
    for first in random.permutation(len(pages))[:PASTED_PAGES]:
        is_own = (pages.writers == pages.writers[first]) & (np.arange(len(pages)) != first)
        page = pasted(
            model, files[first], files[random.choice(np.flatnonzero(pages.writers != pages.writers[first]))], random
        )
        split.append(_is_cut_at(model.hands(page.pixels), page.seam, 2 * page.pitch))
        if is_own.any():
            whole.append(len(model.hands(pasted(model, files[first], files[is_own.argmax()], random).pixels)) == 1)
    yield share("two writers' lines in one page: split within two lines", split, 85)
    yield share("one writer's lines from two pages: left whole", whole, 90)
    as_scanned = []
    for file in files[::3]:
        times = [time.perf_counter()]
        model.encode(file)
        times.append(time.perf_counter())
        as_scanned.append(len(model.hands(file)) == 1)
        seconds += np.diff([*times, time.perf_counter()])
    yield share("pages of layout/test, some of which have notes by others: left whole", as_scanned)
    yield Figure(
        "the time of encoding them, over that of `hands`", 100 * seconds[0] / seconds[1], len(as_scanned), 100 / 3
    )


def _is_cut_at(segments: list, seam: int, tolerance: float) -> bool:
    """Two hands, one of which is all that lies above the seam and the other all below."""
    above = {segment.hand for segment in segments if segment.box[1] < seam - tolerance}
    below = {segment.hand for segment in segments if segment.box[1] + segment.box[3] > seam + tolerance}
    return len(above) == len(below) == 1 and above != below


def _refused(answer: Identification) -> bool:
    return answer.verdict == "none of these"
