"""Grows one collection of made-up hands, and measures it at each size. Exits with 1 if a target is missed."""

import argparse
import logging
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf
from writerid_fast.collection import Query

from .exhaustive import exact_top
from .mixtures import Mixer, hand_of
from .scores import SURE, open_set_answers, rand_index
from .timing import shell_seconds
from .trials import PageSet, add, load_set, open_set, writer_of

THREADS, TOP = 2, 10
KNOWN_QUERIES, UNKNOWN_QUERIES = 120, 40
ADDED, ADDITIONS = 5, 9
MOST_GROWTH = 1.25  # of a page's cost, from the first size to the last
PARTS = "search", "identify", "group"
_UNKNOWN_HANDS = 10**9


class Figure(NamedTuple):
    what: str
    value: float
    least: float = -np.inf
    most: float = np.inf
    is_flat: bool = False


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.collection.scale", description=__doc__)
    parser.add_argument("--pages", nargs="+", type=int, default=[10_000, 100_000], help="rising sizes")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="all but search run at the last size")
    parser.add_argument("--vectors", type=Path, help="a folder that holds test.npz, which is made if it is missing")
    parser.add_argument("--keep", type=Path, help="a new folder for the collection, which is otherwise removed")
    options = parser.parse_args()
    if "WRITERID_FAST_DATA" not in os.environ:
        parser.error("WRITERID_FAST_DATA must name the data folder")
    data, missed, firsts = Path(os.environ["WRITERID_FAST_DATA"]), False, dict[str, float]()

    with TemporaryDirectory() as scratch:
        model, random = wf.load_model(device="cpu"), np.random.default_rng(0)
        real = load_set("test", data, model, options.vectors or Path(scratch)).encoded
        collection = wf.Collection.create(options.keep or Path(scratch) / "collection", model, threads=THREADS)
        mixer, scan = Mixer(real, random), min((data / "pages/scans").iterdir())
        for size in options.pages:
            print(f"\n{size:,} pages")
            parts = [_storing(collection, mixer, size)]
            if "search" in options.only:
                parts += [_searching(collection, mixer, real, scan, random), _adding(collection, mixer)]
            if size == options.pages[-1]:
                parts += [_identifying(collection, real, random)] * ("identify" in options.only)
                parts += [_grouping(collection)] * ("group" in options.only)
            for what, value, least, most, is_flat in (figure for part in parts for figure in part):
                if is_flat and what in firsts:
                    most = MOST_GROWTH * firsts[what]
                firsts.setdefault(what, value)
                target = f"at least {least:g}" if least > -np.inf else f"at most {most:.3g}" if most < np.inf else ""
                missed |= not least <= value <= most
                verdict = target and f"target {target}: {'met' if least <= value <= most else 'MISSED'}"
                print(f"{what:72}{value:9.2f}  {verdict}".rstrip(), flush=True)
    return int(missed)


def _storing(collection: wf.Collection, mixer: Mixer, size: int) -> Iterator[Figure]:
    seconds, count = 0.0, size - len(collection)
    for names, vectors in mixer.collection(count):
        seconds += _timed(partial(collection.add_vectors, names, vectors))[1]
        collection.set_labels({name: writer_of(name) for name in names})
    yield Figure("storing a new page, ms", 1000 * seconds / count, is_flat=True)
    for file in collection.path.glob("cache/*"):
        file.unlink()
    seconds, gigabytes = _apart(_prepare, collection.path)
    yield Figure("building the caches from nothing, for each page, ms", 1000 * seconds / size, is_flat=True)
    yield Figure("  its peak memory, GB", gigabytes, most=2)
    for what, pattern in ("catalogue", "catalogue.*"), ("caches", "cache/*"):
        kilobytes = sum(file.stat().st_size for file in collection.path.glob(pattern)) / 1000
        yield Figure(f"disk for each page, {what}, kB", kilobytes / size, is_flat=True)


def _searching(
    collection: wf.Collection, mixer: Mixer, real: PageSet, scan: Path, random: np.random.Generator
) -> Iterator[Figure]:
    hands = np.array([hand_of(page.name) for page in collection.pages])
    known = random.choice(hands, KNOWN_QUERIES)
    made_up = [mixer.pages(hand, 1) for hand in (*known, *_UNKNOWN_HANDS + np.arange(UNKNOWN_QUERIES))]
    queries = np.concatenate([*made_up, random.choice(real.vectors, UNKNOWN_QUERIES, replace=False)])
    (found, searches, identifications), gigabytes = _apart(_ask, collection.path, queries)
    yield Figure("search, median, ms", 1000 * np.median(searches))
    yield Figure("search, 95th percentile, ms", 1000 * np.percentile(searches, 95), most=50)
    yield Figure("identify, median, ms", 1000 * np.median(identifications))
    yield Figure("  their peak memory, GB", gigabytes, most=2)
    recalls = 100 / TOP * np.array(list(map(len, map(set.intersection, found, exact_top(collection, queries, TOP)))))
    of_known, of_unknown, of_real = np.split(recalls, [KNOWN_QUERIES, KNOWN_QUERIES + UNKNOWN_QUERIES])
    is_small = np.bincount(hands)[known] < TOP
    yield Figure("exact top 10 found, %", recalls.mean(), least=95)
    yield Figure("  new pages of hands with 10 stored pages or more", of_known[~is_small].mean())
    yield Figure("  new pages of hands with fewer", of_known[is_small].mean())
    yield Figure("  pages of unknown hands", of_unknown.mean())
    yield Figure("  real pages", of_real.mean())
    yield Figure("one search for a whole scan from the shell, median, s", np.median(shell_seconds(collection, scan, 3)))


def _adding(collection: wf.Collection, mixer: Mixer) -> Iterator[Figure]:
    names, seconds = [f"added/{page}" for page in range(ADDED * ADDITIONS)], []
    for first in range(0, len(names), ADDED):
        collection.add_vectors(names[first : first + ADDED], mixer.pages(_UNKNOWN_HANDS - 1, ADDED))
        seconds.append(_timed(partial(collection.search, names[0]))[1])
    collection.remove(names)
    yield Figure(f"first search after adding {ADDED} pages, median, s", np.median(seconds))
    yield Figure(f"  the slowest of {ADDITIONS}", max(seconds))


def _identifying(collection: wf.Collection, real: PageSet, random: np.random.Generator) -> Iterator[Figure]:
    """Real writers that the calibration has not seen, hidden among the made-up ones."""
    stored, asked = open_set(real, random)
    add(collection, stored)
    is_known, is_right, confidence, _ = 100 * open_set_answers(collection, stored, asked)
    collection.remove(stored.names.tolist())
    is_sure = confidence >= 100 * SURE
    yield Figure(f"identify, {len(is_right)} real pages: unknown hands not named", is_right[is_known == 0].mean())
    yield Figure("  known hands named rightly", is_right[is_known > 0].mean())
    yield Figure("  answers with 90% confidence or more", 100 * is_sure.mean())
    yield Figure("  right among those", is_right[is_sure].mean(), least=90)
    yield Figure("  the other answers: mean confidence", confidence[~is_sure].mean())
    yield Figure("  right among those", is_right[~is_sure].mean())


def _grouping(collection: wf.Collection) -> Iterator[Figure]:
    figures, gigabytes = _apart(_group, collection.path)
    yield from figures
    yield Figure("  their peak memory, GB", gigabytes, most=2)


def _prepare(collection: wf.Collection) -> float:
    return _timed(collection.prepare)[1]


def _ask(collection: wf.Collection, vectors: np.ndarray) -> tuple[list[set[str]], list[float], list[float]]:
    """One query a call, after one that loads the caches."""
    queries = [Query("query", vector) for vector in vectors]
    collection.identify(queries[0])
    answers, seconds = zip(*(_timed(partial(collection.search, query, TOP)) for query in queries), strict=True)
    found = [{match.page for match in answer.matches} for [answer] in answers]
    return found, list(seconds), [_timed(partial(collection.identify, query))[1] for query in queries[::5]]


def _group(collection: wf.Collection) -> list[Figure]:
    collection.prepare()
    (groups, first), (_, again) = (_timed(partial(collection.group, use_labels=False)) for _ in range(2))
    pairs, pairing = _timed(partial(collection.document_pairs, 100))
    with TemporaryDirectory() as scratch:
        reporting = _timed(partial(wf.write_report, Path(scratch) / "groups.html", collection, groups))[1]
    return [
        Figure("groups of pages, s", first),
        Figure("  again, from the cached neighbours", again),
        Figure("  adjusted Rand index, %", 100 * rand_index(groups)),
        Figure("  their HTML report, s", reporting),
        Figure("the 100 best pairs of documents, s", pairing),
        Figure("  in one hand, %", 100 * np.mean([hand_of(pair.first) == hand_of(pair.second) for pair in pairs])),
        Figure("changes of hand, s", _timed(partial(collection.hand_changes, use_labels=False))[1]),
    ]


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _apart(work: Callable[..., Any], path: Path, *arguments: Any) -> tuple[Any, float]:
    """What `work(collection, *arguments)` returns in a fresh process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, path, *arguments).result()


def _with_peak(work: Callable[..., Any], path: Path, *arguments: Any) -> tuple[Any, float]:
    logging.getLogger("writerid_fast.views").setLevel(logging.ERROR)  # Made-up pages have no pictures.
    result = work(wf.Collection.open(path, "cpu", THREADS), *arguments)
    # getrusage would count the parent's peak too.
    return result, int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


if __name__ == "__main__":
    raise SystemExit(main())
