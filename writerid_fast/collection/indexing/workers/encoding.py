"""The one function that encodes a collection's pages, wherever it runs, and what goes to it and comes back."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ....kernels.runtime import threads
from ....kernels.runtime.devices import Device
from ....model import Model, load_model
from ....pages import Page, UnreadablePageError, is_unreadable, single_page
from ....pages.read import read_frame
from ....pages.selection import cut
from ...store.catalogue import NO_MODEL, PageRow
from ...store.measure import Measures, measure_pages
from ...store.regions import Box, glosses_among
from ...store.sources import file_hash, page_of

_Glosses = list[tuple[PageRow, Page]]
_PAGES_WAITING_A_THREAD = 2


class Encoded(NamedTuple):
    """Without measures, the row has a problem. `shape` is that of the pixels. The `glosses` have no names yet."""

    row: PageRow
    measures: Measures | None = None
    shape: tuple[int, ...] = ()
    glosses: Sequence[tuple[PageRow, Measures]] = ()

    @property
    def unreadable(self) -> bool:
        return is_unreadable(self.row.problem)


class ModelSetup(NamedTuple):
    """What another process needs to make a collection's vectors."""

    file: Path
    fingerprint: str
    device: str | Device
    threads: int | None

    def require_model(self) -> None:
        if self.fingerprint == NO_MODEL:
            raise ValueError(
                f"{self.file.parent} holds vectors from your own model, so it cannot encode images. Give it vectors: "
                "`add_vectors` stores them, and a `Query` asks about one"
            )

    def load(self) -> Model:
        self.require_model()
        model = load_model(self.file, self.device, self.threads)
        if model.fingerprint != self.fingerprint:
            raise ValueError(
                f"{self.file} does not give the stored vectors: it was replaced, or this release encodes "
                "differently. Index the pages into a new collection"
            )
        return model


def encode_rows(
    model: Model, rows: Sequence[PageRow], given: Mapping[str, Page] | None = None
) -> Generator[Encoded, None, None]:
    """Encode each row's page, in order: the one `given` under its name, or else the one in its file."""
    hashes: dict[str, str] = {}
    seen: dict[str, tuple[tuple[int, ...], _Glosses]] = {}

    def from_file(row: PageRow) -> np.ndarray:
        assert row.file is not None
        hashes[row.name] = file_hash(row.source)  # First, so that a change meanwhile shows in the next run.
        pixels = read_frame(row.file, row.frame)
        return cut(pixels, Box.of(row)) if row.box else pixels

    def with_glosses(page: Page) -> np.ndarray:
        pixels = page.read()
        seen[page.name] = pixels.shape, _glosses_on(pixels, page)
        return pixels

    def page(row: PageRow) -> Page:
        whole = replace(given[row.name], name=row.name) if given and row.name in given else None
        whole = whole or page_of(row, partial(from_file, row))
        return replace(whole, read=partial(with_glosses, whole))

    waiting: list[tuple[Encoded, _Glosses]] = []
    with closing(measure_pages(model, map(page, rows))) as outcomes:
        for done, (row, (_, measures, error)) in enumerate(zip(rows, outcomes, strict=True), start=1):
            digest, (shape, glosses) = hashes.pop(row.name, row.content_hash), seen.pop(row.name, ((), []))
            row = row._replace(content_hash=digest, problem=error.problem if error else None)
            waiting.append((Encoded(row, measures, shape), [] if error else glosses))
            # Glosses wait until there are enough for all threads.
            if not waiting[0][1] or len(waiting) >= _PAGES_WAITING_A_THREAD * threads.count() or done == len(rows):
                yield from _with_glosses(model, waiting)
                waiting = []


def _glosses_on(pixels: np.ndarray, page: Page) -> _Glosses:
    return [
        (PageRow(key, own_name=key, box=str(box)), replace(single_page(cut(pixels, box)), mask=selection))
        for key, (box, selection) in glosses_among(page.lines(pixels.shape), pixels.shape).items()
    ]


def _with_glosses(model: Model, pages: list[tuple[Encoded, _Glosses]]) -> list[Encoded]:
    """A gloss with too little writing is dropped."""
    images = [image for _, glosses in pages for _, image in glosses]
    outcomes = iter(list(measure_pages(model, images)) if images else [])
    return [
        page._replace(glosses=[(row, measures) for row, _ in glosses if (measures := next(outcomes).value)])
        for page, glosses in pages
    ]


def rehearse(model: Model) -> None:
    """Encode a drawn page. A process that can is not to blame if it then fails on a real one."""
    pixels = np.full((160, 240), 255, np.uint8)
    turn = np.arange(0, 100, 0.2)
    for line in range(1, 5):  # Loops, since a finder would stop at print.
        x, y = 20 + 2 * turn - 5 * np.sin(turn), 32 * line + (6 + 4 * np.sin(0.37 * turn + line)) * np.cos(turn)
        cv2.polylines(pixels, [np.column_stack([x, y]).astype(np.int32)], False, (0,), 2, cv2.LINE_AA)
    list(measure_pages(model, pixels))


def fatal_to_worker(how: str) -> UnreadablePageError:
    """Such a problem is never stored, so the next run tries the page again."""
    return UnreadablePageError(f"the process that worked on it failed ({how})")
