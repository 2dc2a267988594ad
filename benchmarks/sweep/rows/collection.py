"""`Collection` and its report, on vectors of the bundled model's width. The peers keep a bare array."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf

from ...harness import gaussian
from .. import pages, stock
from ..checks import Verdict, close, same_values
from ..row import Row

COUNTS = {"tiny": 12, "usual": 300, "tenfold": 3_000}
PAGES_A_WRITER = 3


class Stored(NamedTuple):
    folder: Path
    array_file: Path
    query: np.ndarray


def names(count: int) -> list[str]:
    return [f"{number // PAGES_A_WRITER}-{number}" for number in range(count)]


def hands(count: int) -> np.ndarray:
    """Unit rows, whose cosine is a half within a hand."""
    width = len(stock.bundled_parts().mean)
    rows = gaussian((count, width), "cpu", seed=1)[np.arange(count) // PAGES_A_WRITER] + gaussian((count, width), "cpu")
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def collect(vectors: np.ndarray) -> Any:
    collection = wf.Collection.create(pages.new_folder(), device="cpu")
    collection.add_vectors(names(len(vectors)), vectors)
    return collection


def store(vectors: np.ndarray, query: np.ndarray) -> Stored:
    collection, array_file = collect(vectors), pages.new_folder() / "vectors.npy"
    collection.set_labels({name: name.partition("-")[0] for name in names(len(vectors))})
    collection.prepare()
    np.save(array_file, vectors)
    return Stored(collection.path, array_file, query)


@cache
def stored(count: int) -> Stored:
    """The query is a further page in the last hand."""
    vectors = hands(count)
    query = (
        vectors[-PAGES_A_WRITER:].sum(axis=0) + 3 * gaussian(vectors.shape[1:], "cpu", seed=2) / vectors.shape[1] ** 0.5
    )
    return store(vectors, query / np.linalg.norm(query))


def add(vectors: np.ndarray, device: str) -> Callable[[], Any]:
    return lambda: collect(vectors).vectors()


def add_in_sqlite(vectors: np.ndarray, device: str) -> Callable[[], Any]:
    import sqlite3
    from contextlib import closing

    def call() -> np.ndarray:
        with closing(sqlite3.connect(pages.new_folder() / "pages.sqlite")) as database:
            with database:
                database.execute("CREATE TABLE pages (name TEXT PRIMARY KEY, vector BLOB)")
                rows = zip(names(len(vectors)), vectors.astype(np.float16), strict=True)
                database.executemany("INSERT INTO pages VALUES (?, ?)", rows)
            blobs = database.execute("SELECT vector FROM pages ORDER BY name")
            return np.array([np.frombuffer(blob, np.float16) for (blob,) in blobs], np.float32)

    return call


def asking(inputs: Stored, question: str) -> Callable[[], Any]:
    from writerid_fast.collection import Query

    return partial(getattr(wf.Collection.open(inputs.folder, "cpu"), question), Query("query", inputs.query))


def search(inputs: Stored, device: str) -> Callable[[], Any]:
    ask = asking(inputs, "search")
    return lambda: {match.page for match in ask()[0].matches[:PAGES_A_WRITER]}


def open_and_search(inputs: Stored, device: str, prepare: Any) -> Callable[[], Any]:
    return lambda: prepare(inputs, device)()


def search_in_numpy(inputs: Stored, device: str) -> Callable[[], Any]:
    vectors = np.load(inputs.array_file, mmap_mode="r")
    known = names(len(vectors))
    return lambda: {known[row] for row in np.argsort(vectors @ inputs.query)[-PAGES_A_WRITER:]}


def identify(inputs: Stored, device: str) -> Callable[[], Any]:
    ask = asking(inputs, "identify")
    return lambda: ask()[0].candidates[0].writer


def identify_in_numpy(inputs: Stored, device: str) -> Callable[[], Any]:
    vectors = np.load(inputs.array_file, mmap_mode="r")
    return lambda: str((vectors @ inputs.query).argmax() // PAGES_A_WRITER)


def group(inputs: Stored, device: str) -> Callable[[], Any]:
    collection = wf.Collection.open(inputs.folder, "cpu")
    return lambda: {frozenset(found.pages) for found in collection.group()}


def group_in_scipy(inputs: Stored, device: str) -> Callable[[], Any]:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    vectors = np.load(inputs.array_file)
    known = np.array(names(len(vectors)))

    def call() -> set[frozenset[str]]:
        tree = hierarchy.linkage(squareform(1 - vectors @ vectors.T, checks=False), "average")
        labels = hierarchy.fcluster(tree, 0.75, "distance")
        return {frozenset(known[labels == label].tolist()) for label in set(labels)}

    return call


def same_groups(inputs: Any, ours: set[Any], theirs: set[Any]) -> Verdict:
    share = len(ours & theirs) / len(theirs)
    return Verdict(share >= 0.95, f"{share:.0%} of its groups")


def plain_call(inputs: Stored, device: str, name: str) -> Callable[[], Any]:
    return getattr(wf.Collection.open(inputs.folder, "cpu"), name)


def report(inputs: Stored, device: str) -> Callable[[], Any]:
    collection = wf.Collection.open(inputs.folder, "cpu")
    return partial(wf.write_report, pages.new_folder() / "report.html", collection, collection.search(names(1)))


def rows(device: str) -> Iterator[Row]:
    if device != "cpu":
        return
    reopened = [partial(open_and_search, prepare=prepare) for prepare in (search, search_in_numpy)]
    interfaces: dict[str, tuple[Any, ...]] = {
        "Collection.create, add_vectors, vectors": (hands, add, {"sqlite3": add_in_sqlite}, close),
        "Collection.search": (stored, search, {"NumPy, raw cosines": search_in_numpy}, same_values),
        "Collection.open, then search": (stored, reopened[0], {"NumPy, raw cosines": reopened[1]}, same_values),
        "Collection.identify": (stored, identify, {"NumPy, the nearest page": identify_in_numpy}, same_values),
        "Collection.group": (stored, group, {"SciPy, raw cosines": group_in_scipy}, same_groups),
        "Collection.document_pairs": (stored, partial(plain_call, name="document_pairs")),
        "Collection.hand_changes": (stored, partial(plain_call, name="hand_changes")),
        "write_report": (stored, report),
    }
    for interface, (inputs, ours, *peers_and_check) in interfaces.items():
        for variant, count in COUNTS.items():
            if peers_and_check or variant != "tenfold":
                yield Row(interface, variant, f"{count:,} pages", partial(inputs, count), ours, *peers_and_check)
