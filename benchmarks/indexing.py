"""What `index` itself costs as an archive grows: python -m benchmarks.indexing [PAGES ...]

The files are real but tiny. Their encoding is replaced by a random vector of the bundled model's width, so that the
figures are those of finding, checking, hashing and storing alone. `benchmarks.collection` measures the caches.
"""

import io
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image

from writerid_fast.collection import Collection
from writerid_fast.collection.indexing.workers.encoding import Encoded
from writerid_fast.collection.indexing.workers.local import LocalWorker
from writerid_fast.collection.store.catalogue import PageRow
from writerid_fast.collection.store.measure import Measures
from writerid_fast.collection.store.sources import file_hash

PAGES_A_FOLDER = 250


def write_files(folder: Path, count: int) -> None:
    Image.new("L", (8, 8)).save(image := io.BytesIO(), "PNG")
    for number in range(count):
        file = folder / f"manuscript-{number // PAGES_A_FOLDER:04}" / f"page-{number:06}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(image.getvalue() + str(number).encode())


def add(folder: Path) -> tuple[int, float, float, float]:
    """The pages encoded, the seconds of wall clock and of CPU, and by how many MB the peak memory rose."""
    collection = Collection.open(folder / "collection", "cpu")
    vector = np.random.default_rng(0).normal(0, collection.dimensions**-0.5, collection.dimensions).astype(np.float16)

    def encode(_: LocalWorker, rows: Sequence[PageRow]) -> Generator[Encoded, None, None]:
        for row in rows:
            yield Encoded(row._replace(content_hash=file_hash(row.source)), Measures(vector))

    def usage() -> np.ndarray:
        own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return np.array([time.perf_counter(), sum(own[:2] + children[:2]), own.ru_maxrss / 1e3])

    before = usage()
    with mock.patch.object(LocalWorker, "encode", encode):
        added = collection.add(folder / "scans")
    wall, cpu, memory = usage() - before
    return len(added.encoded), wall, cpu, memory


def create(folder: Path) -> None:
    Collection.create(folder / "collection", device="cpu")


def in_new_process(function: Callable[[Path], Any], folder: str) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, Path(folder)).result()


def main(counts: Iterable[int]) -> None:
    print("| Files | Run | Encoded | Seconds | CPU time a file, µs | Added memory, MB |\n|---|---|---|---|---|---|")
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder, "scans"), count)
            in_new_process(create, folder)
            for run in "first", "again", "moved":
                if run == "moved":
                    for book in list(Path(folder, "scans").iterdir()):
                        book.rename(book.with_name(f"moved-{book.name}"))
                encoded, wall, cpu, memory = in_new_process(add, folder)
                print(f"| {count:,} | {run} | {encoded:,} | {wall:.1f} | {cpu / count * 1e6:.0f} | {memory:.0f} |")


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [10_000, 100_000])
