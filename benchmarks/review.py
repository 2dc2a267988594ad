"""Times `compare`, and the review page in Chromium on a large collection. Exits with 1 if a target is missed."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page, sync_playwright

import writerid_fast as wf

from .collection.mixtures import Mixer
from .collection.trials import load_set

PROGRAM = Path(sys.executable).with_name("writerid-fast")
ON_TWO_CORES = "--device", "cpu", "--threads", "2"
LEAVES = "f05r.webp", "f12v.webp", "f24r.webp", "f29r.webp", "f31v.webp"
Timing = tuple[str, list[float], float]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.review", description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000, help="books/vlo41, and the rest in made-up hands")
    parser.add_argument("--keep", type=Path, help="a folder for the collection, which a later run uses again")
    options = parser.parse_args()
    if "WRITERID_FAST_DATA" not in os.environ:
        parser.error("WRITERID_FAST_DATA must name the data folder")
    data, missed = Path(os.environ["WRITERID_FAST_DATA"]), False
    with TemporaryDirectory() as scratch:
        if not (folder := options.keep or Path(scratch) / "collection").exists():
            _build(folder, data, options.pages, Path(scratch))
        for what, seconds, most in (*_comparing(data), *_reviewing(folder)):
            missed |= (median := statistics.median(seconds)) > most
            verdict = "MISSED" if median > most else "met"
            print(f"{what:48}median {median:.2f} s, slowest {max(seconds):.2f} s, target {most:g}: {verdict}")
    return int(missed)


def _build(folder: Path, data: Path, pages: int, scratch: Path) -> None:
    collection = wf.Collection.create(folder, device="cpu")
    collection.add(data / "books" / "vlo41")
    mixer = Mixer(load_set("test", data, collection.model, scratch).encoded, np.random.default_rng(0))
    for names, vectors in mixer.collection(pages - len(collection)):
        collection.add_vectors(names, vectors)


def _comparing(data: Path) -> Iterator[Timing]:
    scans = sorted((data / "pages" / "scans").iterdir())
    pairs, model = list(zip(scans[::2], scans[1::2], strict=True)), wf.load_model(device="cpu", threads=2)
    wf.compare(*pairs[0], model)
    yield "compare, two whole scans, in Python", [_timed(wf.compare, *pair, model) for pair in pairs], 1
    shell = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    yield "  from the shell", [_timed(shell, [PROGRAM, "compare", *pair, *ON_TWO_CORES]) for pair in pairs], 1


def _reviewing(folder: Path) -> Iterator[Timing]:
    command: list[str | Path] = [PROGRAM, "review", folder, *ON_TWO_CORES]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().strip()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            yield from _views(browser.new_page(base_url=address, viewport={"width": 1366, "height": 768}))
        finally:
            server.kill()


def _views(page: Page) -> Iterator[Timing]:
    """A view is open once it is laid out with its letter forms, or its page's image. Thumbnails may follow."""

    def show(view: str) -> None:
        response = page.goto(view, wait_until="load" if view.startswith("page") else "domcontentloaded")
        assert response and response.ok, view

    def drag() -> None:
        page.mouse.move(300, 250)
        page.mouse.down()
        page.mouse.move(550, 400)
        page.mouse.up()
        page.locator("#answers:has-text('The rectangle') .verdict").wait_for()

    def decide(key: str) -> None:
        with page.expect_navigation():
            page.keyboard.press(key)

    for view in "./", "decisions", "doubtful", "book", "hand", "page", "compare":
        yield f"the view {view}", [_timed(show, f"{view}?name={leaf}&with=f10r.webp") for leaf in LEAVES], 1
    drags, decisions = [], []
    for leaf in LEAVES:
        page.goto(f"page?name={leaf}", wait_until="networkidle")
        decisions.append(_timed(decide, "a"))
        page.wait_for_load_state("networkidle")
        drags.append(_timed(drag))
        decide("u")
    yield "a decision, and the view after it", decisions, 1
    yield "a dragged query, just after a decision", drags, 0.5


def _timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


if __name__ == "__main__":
    raise SystemExit(main())
