"""One search from the shell, start-up included."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from writerid_fast import Collection

from .trials import PageSet, store

PAGES = 1000
MOST_SECONDS = 3
RUNS = 5


def search_seconds(collection: Collection, sets: dict[str, PageSet], query: Path) -> list[float]:
    """The first run finds the cache out of date. The query is not among the stored pages, so it is encoded."""
    one, other = sets["test"].encoded, sets["test-rescanned"].encoded
    names = np.array([*one.names, *(f"{name}.rescanned" for name in other.names)])
    pages = PageSet(names, np.concatenate([one.vectors, other.vectors]), np.append(one.strokes, other.strokes))
    store(collection, pages[np.arange(PAGES)])
    return shell_seconds(collection, query, 1 + RUNS)


def shell_seconds(collection: Collection, query: Path, runs: int) -> list[float]:
    command: list[str | Path] = [Path(sys.executable).with_name("writerid-fast"), "search", collection.path, query]
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run([*command, "--device", "cpu", "--threads", "2"], check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - started)
    return seconds
