"""Scores a collection's answers against their targets, and times a search. Exits with 1 if a target is missed."""

import argparse
import os
import statistics
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import writerid_fast as wf

from . import books, scores, timing
from .trials import FOLDERS, load_set

PARTS = (
    "search",
    "identify",
    "duplicates",
    "group",
    "vlo41",
    "runs",
    "prolific",
    "across",
    "unknown",
    "growing",
    "mixed",
    "time",
)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.collection", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--vectors", type=Path, help="a folder of SET.npz files; missing ones are encoded and saved")
    parser.add_argument("--model", type=Path, help="in place of the bundled one")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    if "WRITERID_FAST_DATA" not in os.environ:
        parser.error("WRITERID_FAST_DATA must name the data folder")
    data = Path(os.environ["WRITERID_FAST_DATA"])

    with TemporaryDirectory() as scratch:
        model, saved = wf.load_model(options.model, options.device), options.vectors or Path(scratch)
        saved.mkdir(parents=True, exist_ok=True)
        sets = {name: load_set(name, data, model, saved) for name in FOLDERS}
        collection = wf.Collection.create(Path(scratch) / "collection", model)
        figures = {
            "search": scores.search_figures(collection, sets, np.random.default_rng(1)),
            "identify": scores.identify_figures(collection, sets, np.random.default_rng(2)),
            "duplicates": scores.duplicate_figures(collection, sets, data / "pages"),
            "group": scores.group_figures(collection, sets),
            "vlo41": books.hands_of_a_book(collection, data),
            "runs": books.books_in_one_hand(collection, sets, np.random.default_rng(3)),
            "prolific": books.prolific_hand(collection, sets, np.random.default_rng(4)),
            "across": books.other_documents(collection, sets, np.random.default_rng(5)),
            "unknown": books.unknown_hands(collection, sets, np.random.default_rng(6)),
            "growing": books.growing(collection, sets, np.random.default_rng(8)),
            "mixed": books.mixed_pages(model, data, sets, np.random.default_rng(7)),
        }
        met = []
        for what, percent, count, least in chain.from_iterable(figures.get(part, ()) for part in options.only):
            met.append(least is None or percent >= least)
            target = "" if least is None else f"target {least:.0f}: {_verdict(met[-1])}"
            print(f"{what:78}{percent:6.1f}  of {count:<6}{target}".rstrip(), flush=True)
        if "time" in options.only:
            first, *later = timing.search_seconds(collection, sets, min((data / "pages/scans").iterdir()))
            met.append(statistics.median(later) < timing.MOST_SECONDS)
            print(
                f"One search of {timing.PAGES} pages for a whole scan: {statistics.median(later):.2f} s (median; "
                f"{first:.2f} s with a stale cache), target under {timing.MOST_SECONDS} s: {_verdict(met[-1])}"
            )
    return 0 if all(met) else 1


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


if __name__ == "__main__":
    raise SystemExit(main())
