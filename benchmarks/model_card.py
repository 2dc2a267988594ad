"""Prints the accuracy tables of docs/model-card.md. With --rebuild, it first trains the bundled model anew.

Run as `python -m benchmarks.model_card`. Labels reach only the metric.
"""

import argparse
import logging
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import writerid_fast as wf
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model.page_vectors import PageVectors
from writerid_fast.pages import Page, find_pages
from writerid_fast.recipes import RECIPES

from . import whole_pages

LEAST_MAP = {"test": 96.5, "test-rescanned": 94.9}


def writer(name: str) -> str:
    return name.split("-")[0]


def training_files(data: Path, folder: str) -> list[Path]:
    """The Copiste volunteers agreed only to non-commercial use, so no model that ships may learn from them."""
    excluded = set((data / "pages/copiste-writers.txt").read_text().split())
    return [file for file in sorted((data / folder).iterdir()) if writer(file.name) not in excluded]


def rebuilt(data: Path, device: str) -> wf.Model:
    """The finder first, and then the default recipe on what it finds."""
    from writerid_fast.cli.terminal import progress_bars
    from writerid_fast.training.finder.fit import fit_finder
    from writerid_fast.training.pipeline import learn
    from writerid_fast.training.run import Run

    binarised, whole = training_files(data, "pages/train"), training_files(data, "layout/train")
    annotated = [(file, data / "layout/train-alto" / f"{file.stem}.xml") for file in whole]
    with progress_bars() as progress:
        run = Run(RECIPES["default"], 0, device, progress, finder_weights=fit_finder(annotated, binarised, 0, progress))
        with run.device.current():
            return learn(run, list(find_pages([*binarised, *whole])))


def photographed(page: Page, seed: int) -> np.ndarray:
    """What training never simulates: a tilted camera, uneven light and harsh JPEG, at about half the resolution."""
    random, grey = np.random.default_rng(seed), page.read()
    scale = random.uniform(0.5, 0.7)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = grey.shape
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    moved = corners + random.uniform(-0.03, 0.03, (4, 2)) * [width, height]
    tilt = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))
    grey = cv2.warpPerspective(grey, tilt, (width, height), borderMode=cv2.BORDER_REPLICATE)
    lit = (grey * np.linspace(random.uniform(0.5, 1), random.uniform(0.5, 1), width)).astype(np.uint8)
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", lit, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], cv2.IMREAD_GRAYSCALE))


def page_sets(pages: Path) -> dict[str, list[Page]]:
    sets = {folder: list(find_pages(pages / folder)) for folder in (*LEAST_MAP, "test-whole")}
    photos = [Page(page.name, partial(photographed, page, seed)) for seed, page in enumerate(sets["test"])]
    return sets | {"test, photographed": photos}


def rows(name: str, encoded: PageVectors, tuning_writers: set[str]) -> Iterator[str]:
    """Every page is searched in every column; a half only limits whose pages are the queries."""
    writers = {writer(page) for page in (*encoded.pages, *encoded.left_out)}
    for protocol in "collection", "train-only":
        cells = []
        for asking in (writers, writers & tuning_writers, writers - tuning_writers):
            labels, missing = (
                [writer(page) if writer(page) in asking else None for page in pages]
                for pages in (encoded.pages, encoded.left_out)
            )
            cells.append(
                "{map:.1f} / {top1:.1f}".format(**wf.evaluate(encoded.vectors, labels, missing, protocol=protocol))
            )
        target = LEAST_MAP.get(name, "") if protocol == "collection" else ""
        yield f"| `{name}` | {protocol} | {' | '.join(cells)} | {target} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.model_card", description=__doc__)
    parser.add_argument("--rebuild", action="store_true", help="train, and replace the model file")
    parser.add_argument("--model", type=Path, default=BUNDLED_MODEL)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    data = Path(os.environ.get("WRITERID_FAST_DATA", ""))
    needed = [f"pages/{folder}" for folder in ("train", "test-whole", *LEAST_MAP)]
    if missing := [
        folder for folder in (*needed, "layout/train", *whole_pages.FOLDERS) if not (data / folder).is_dir()
    ]:
        parser.error(f"WRITERID_FAST_DATA has no {missing[0]}")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("writerid_fast").setLevel(logging.DEBUG)

    if options.rebuild:
        rebuilt(data, options.device).save(options.model)
    model, sets = wf.load_model(options.model, options.device), page_sets(data / "pages")
    tuning_writers = set(sorted({writer(page.name) for page in sets["test"]})[::2])
    print(f"Model {model.fingerprint[:16]} on {model.device}, mAP / top-1\n")
    print("| Pages | Protocol | All writers | Tuning half | Other half | Target mAP |\n" + "|---" * 6 + "|")
    for name, some in sets.items():
        print(*rows(name, PageVectors.encode(model, some), tuning_writers), sep="\n", flush=True)
    print("\n| In percent | Measured | Target |\n|---|---|---|")
    for what, value, least in whole_pages.figures(model, data):
        print(f"| {what} | {value:.1f} | {least or ''} |", flush=True)


if __name__ == "__main__":
    main()
