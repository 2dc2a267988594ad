"""Scores a model on whole pages and books, with nothing fitted on them. `benchmarks.model_card` prints the table."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime import threads
from writerid_fast.streaming import ordered_map
from writerid_fast.training.finder.sources import annotated_page
from writerid_fast.writing.inspection import inspect_page

FOLDERS = "books/vlo41", "layout/test", "across", "ink"
_NEAR = np.ones((5, 5), np.uint8)


class Figure(NamedTuple):
    what: str
    value: float
    least: float | None = None


def figures(model: wf.Model, data: Path) -> Iterator[Figure]:
    for part in one_book, annotated_lines, other_documents, true_ink, saved_again, turned:
        yield from part(model, data)


def one_book(model: wf.Model, data: Path) -> Iterator[Figure]:
    with (data / "books/vlo41-hands.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if "+" not in row["writer"]]  # Two pages have two hands.
    vectors = _vectors(model, [data / "books/vlo41" / row["page"] for row in rows])
    hands, sides = np.array([(row["writer"], Path(row["page"]).stem[-1]) for row in rows]).T
    cosines, one_hand = vectors @ vectors.T, (hands[:, None] == hands) & ~np.eye(len(rows), dtype=bool)
    across, along = (cosines[one_hand & pairs].mean() for pairs in (sides[:, None] != sides, sides[:, None] == sides))
    yield Figure("`books/vlo41`: mAP", wf.evaluate(vectors, hands.tolist())["map"], 95)
    yield Figure(
        "`books/vlo41`: a hand's cosine across recto and verso, over that on one side", 100 * across / along, 95
    )


def annotated_lines(model: wf.Model, data: Path) -> Iterator[Figure]:
    def shares(file: Path) -> tuple[float, float]:
        page = annotated_page(file, data / "layout/test-alto" / f"{file.stem}.xml")
        if page is None or page.lines is None:
            return np.nan, np.nan
        kept = cv2.erode(model.writing(file), _NEAR)[page.ink > 0] == 0
        if not kept.any():
            return 0, 0
        x, y = np.minimum(model.describe(file)[0].round().astype(int), np.array(page.lines.shape[::-1]) - 1).T
        return np.mean(page.lines[y, x] > 0), kept.mean()

    points, ink = _mean_of(shares, _files(data / "layout/test"))
    yield Figure("`layout/test`: points that lie in annotated lines", points, 95)
    yield Figure("`layout/test`: those lines' ink that is kept", ink, 95)


def other_documents(model: wf.Model, data: Path) -> Iterator[Figure]:
    """The files are named WRITER-DOCUMENT-*. Each page looks for its writer's other documents."""
    asked, others = _files(data / "across"), _files(data / "layout/test")
    vectors = _vectors(model, asked + others)
    writers, documents = np.array([file.name.split("-")[:2] for file in asked] + [["", ""]] * len(others)).T
    precisions = []
    for row, cosines in enumerate(vectors[: len(asked)] @ vectors.T):
        order = np.argsort(-cosines)
        order = order[(writers[order] != writers[row]) | (documents[order] != documents[row])]
        if len(ranks := np.flatnonzero(writers[order] == writers[row]) + 1):
            precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    yield Figure("`across`, among `layout/test`, own document left out: mAP", 100 * float(np.mean(precisions)), 86.5)


def true_ink(model: wf.Model, data: Path) -> Iterator[Figure]:
    def f_measure(file: Path) -> float:
        found, truth = model.writing(file) == 0, next(wf.read_pages(file.with_suffix(".truth.png"))) < 128
        return 2 * (found & truth).sum() / (found.sum() + truth.sum())

    files = [file for file in _files(data / "ink") if ".truth" not in file.name]
    yield Figure("`ink`: F-measure of `model.writing`", float(_mean_of(f_measure, files)), 88)
    yield Figure(
        "The same on every second image, which no setting was chosen on", float(_mean_of(f_measure, files[1::2]))
    )


def saved_again(model: wf.Model, data: Path) -> Iterator[Figure]:
    def cosine(file: Path) -> float:
        saved = cv2.imencode(".jpg", next(wf.read_pages(file)), [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
        first, second = _vectors(model, [file, cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)])
        return first @ second

    mean = float(_mean_of(cosine, _files(data / "layout/test")[::3]))
    yield Figure("A page of `layout/test` against itself saved as JPEG of quality 75: cosine", mean, 80)


def turned(model: wf.Model, data: Path) -> Iterator[Figure]:
    def is_put_upright(file: Path) -> list[bool]:
        page, finder = next(wf.read_pages(file)), model.describer.finder
        return [inspect_page(np.rot90(page, k).copy(), model.recipe, finder).turn == 90 * k for k in range(4)]

    upright, left, upside_down, right = _mean_of(is_put_upright, _files(data / "layout/test")[::3])
    yield Figure("Those pages, upright: left as they are", upright)
    yield Figure("Those pages, sideways: turned upright", (left + right) / 2)
    yield Figure("Those pages, upside down: turned upright", upside_down)


def _files(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())


def _vectors(model: wf.Model, pages: list) -> np.ndarray:
    """A page without writing gets zeros, which match nothing."""
    missed = np.zeros(model.dimensions, np.float32)
    return np.array([missed if page.vector is None else page.vector for page in model.encode_pages(pages)])


def _mean_of(function: Callable[[Path], object], files: list[Path]) -> np.ndarray:
    """In percent, over the files for which it is a number."""
    return 100 * np.nanmean(np.array(list(ordered_map(function, files, threads.count())), float), axis=0)
