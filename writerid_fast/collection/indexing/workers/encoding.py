"""The one function that encodes a collection's pages, wherever it runs, and what goes to it and comes back."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ....kernels.runtime.devices import Device
from ....model import Model, load_model
from ....pages import Page, UnreadablePageError, is_unreadable
from ....pages.read import read_frame
from ...store.catalogue import PageRow
from ...store.measure import Measures, measure_pages
from ...store.sources import file_hash


class Encoded(NamedTuple):
    """Without measures, the row has a problem."""

    row: PageRow
    measures: Measures | None = None

    @property
    def unreadable(self) -> bool:
        return is_unreadable(self.row.problem)


class ModelSetup(NamedTuple):
    """What another process needs to make a collection's vectors."""

    file: Path
    fingerprint: str
    device: str | Device
    threads: int | None

    def load(self) -> Model:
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

    def page(row: PageRow) -> Page:
        def read() -> np.ndarray:
            assert row.file is not None
            hashes[row.name] = file_hash(row.source)  # First, so that a change meanwhile shows in the next run.
            return read_frame(row.file, row.frame)

        return given[row.name] if given and row.name in given else Page(row.name, read)

    with closing(measure_pages(model, map(page, rows))) as outcomes:
        for row, (_, measures, error) in zip(rows, outcomes, strict=True):
            digest = hashes.pop(row.name, row.content_hash)
            yield Encoded(row._replace(content_hash=digest, problem=error.problem if error else None), measures)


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
