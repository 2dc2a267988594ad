"""Test pages as vectors, and the random collections that are drawn from them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from writerid_fast import Collection, Model, read_pages
from writerid_fast.collection import Query
from writerid_fast.collection.store.measure import Measures, measure_pages
from writerid_fast.pages import Page

SMALLEST_SHARE = 0.02
FOLDERS = {
    **{name: f"pages/{name}" for name in ("test", "test-rescanned", "test-whole")},
    **{name: f"books/{name}" for name in ("fr412", "fr24428")},
    "test-parts": "pages/test",
    "layout": "layout/test",
    "across": "across",
}


@dataclass(frozen=True)
class PageSet:
    """A page that could not be encoded has zeros, and counts as a miss."""

    names: np.ndarray
    vectors: np.ndarray
    strokes: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, chosen: np.ndarray) -> "PageSet":
        return PageSet(self.names[chosen], self.vectors[chosen], self.strokes[chosen])

    @property
    def writers(self) -> np.ndarray:
        return np.array([writer_of(name) for name in self.names], str)

    @property
    def encoded(self) -> "PageSet":
        return self[np.flatnonzero(self.vectors.any(axis=1))]

    @property
    def queries(self) -> list[Query]:
        return list(map(Query, self.names.tolist(), self.vectors, self.strokes.tolist()))

    def like(self, other: "PageSet") -> "PageSet":
        """This set's versions of the other's pages."""
        return self[np.isin([Path(name).stem for name in self.names], [Path(name).stem for name in other.names])]


def writer_of(name: str) -> str:
    return name.partition("-")[0]


def load_set(name: str, data: Path, model: Model, saved: Path) -> PageSet:
    """From `saved`/NAME.npz, which is first made if it is missing. "test-parts" is a piece of each page of "test"."""
    file = saved / f"{name}.npz"
    if not file.exists():
        files = sorted((data / FOLDERS[name]).iterdir())
        inputs = [_part(path) for path in files] if name.endswith("-parts") else files
        missed = Measures(np.zeros(model.dimensions, np.float32), 0)
        found = [outcome.value or missed for outcome in measure_pages(model, inputs)]
        vectors, strokes = np.array([page.vector for page in found]), np.array([page.strokes for page in found])
        np.savez(file, vectors=vectors, pages=[path.name for path in files], strokes=strokes, model=model.fingerprint)
    with np.load(file) as arrays:
        if arrays["model"] != model.fingerprint:
            raise ValueError(f"{file} was made by another model")
        return PageSet(arrays["pages"], arrays["vectors"], arrays["strokes"])


def store(collection: Collection, pages: PageSet, labelled: bool = True) -> None:
    """Make these the collection's only pages."""
    collection.remove([page.name for page in collection.pages])
    add(collection, pages.encoded, labelled)


def add(collection: Collection, pages: PageSet, labelled: bool = True) -> None:
    collection.add_vectors(pages.names.tolist(), pages.vectors, pages.strokes.tolist())
    if labelled:
        collection.set_labels(dict(zip(pages.names.tolist(), pages.writers.tolist(), strict=True)))


def closed_set(pages: PageSet, size: int, random: np.random.Generator) -> tuple[PageSet, PageSet]:
    """`size` pages to store, drawn writer by writer, and a further page of each of those writers to ask about."""
    stored: list[int] = []
    asked: list[int] = []
    writers = pages.writers
    for writer in random.permutation(np.unique(writers)):
        query, *others = random.permutation(np.flatnonzero(writers == writer))
        if others and len(stored) < size:
            asked.append(query)
            stored += others[: size - len(stored)]
    while len(stored) < size:  # Too few pages are left once every writer has given a query.
        stored.append(asked.pop())
    return pages[np.array(stored)], pages[np.array(asked)]


def open_set(
    pages: PageSet, random: np.random.Generator, n_writers: int | None = None, most_pages: int | None = None
) -> tuple[PageSet, PageSet]:
    """Pages to store and the rest to ask about: all by a third of the writers, and at least one by each other."""
    writers = pages.writers
    drawn = random.permutation(np.unique(writers))[:n_writers]
    stored = np.zeros(len(pages), bool)
    for writer in drawn[len(drawn) // 3 :]:
        stored[random.permutation(np.flatnonzero(writers == writer))[1:][:most_pages]] = True
    return pages[stored], pages[np.isin(writers, drawn) & ~stored]


def _part(file: Path) -> Page:
    """A window of a random share of the page's area, the same in every run."""

    def read() -> np.ndarray:
        random = np.random.default_rng(list(file.name.encode()))
        page = next(read_pages(file))
        size = np.ceil(np.array(page.shape) * SMALLEST_SHARE ** (random.random() / 2)).astype(int)
        top, left = random.integers(0, np.array(page.shape) - size + 1)
        return np.ascontiguousarray(page[top : top + size[0], left : left + size[1]])

    return Page(file.name, read)
