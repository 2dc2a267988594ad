"""Scores, re-ranking, classifying and labels, all of which run on the CPU."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import writerid_fast as wf

from ...cases import evaluate
from .. import pages
from ..checks import Verdict, close, no_worse, same_values
from ..row import Row, from_case, with_variants

PAGES_A_WRITER = 5
SHAPES = {"tiny": (20, 64), "usual": (400, 1_182), "tenfold": (4_000, 1_182)}
WIDTHS = {f"D = {width}": (2_000, width) for width in (3, 17, 128, 768)}


def same_scores(inputs: Any, ours: dict[str, float], theirs: dict[str, float]) -> Verdict:
    return Verdict(bool(abs(ours["map"] - theirs["map"]) < 0.05), f"mAP {ours['map']:.2f}, peer's {theirs['map']:.2f}")


def reranked(inputs: evaluate.Inputs, device: str, method: str) -> Callable[[], Any]:
    return partial(wf.rerank, inputs[0], method)


def rerank_in_numpy(inputs: evaluate.Inputs, device: str, method: str) -> Callable[[], Any]:
    x = inputs[0]
    each = np.arange(len(x))

    def call() -> np.ndarray:
        cosines = x @ x.T
        rows = x if method == "reciprocal" else np.exp((1 - cosines) ** 2 / -0.4)
        np.fill_diagonal(cosines, 0)
        nearest, merged = np.argpartition(cosines, -2, axis=1)[:, -2:], rows.copy()
        for other in nearest.T:
            weights = (nearest[other] == each[:, None]).any(axis=1) if method == "reciprocal" else cosines[each, other]
            merged += weights[:, None] * rows[other]
        return merged / np.linalg.norm(merged, axis=1, keepdims=True)

    return call


def error_rate(inputs: evaluate.Inputs, classifier: Any) -> float:
    """On new pages, with a point added so that none need be exactly 0."""
    from ...cases.classify import TEST_PAGES

    return 1.01 - classifier.score(*(array[-TEST_PAGES:] for array in inputs))


def listed(folder: Path, device: str) -> Callable[[], Any]:
    return lambda: [page.name for page in wf.open_dataset(folder).pages]


def listed_by_pathlib(folder: Path, device: str) -> Callable[[], Any]:
    return lambda: sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.jpg"))


def label_table(count: int) -> tuple[Path, list[str]]:
    names = [f"book{number // 100}/{number}.jpg" for number in range(count)]
    path = pages.new_folder() / "writers.csv"
    path.write_text("page,writer\n" + "".join(f"{name},scribe {number // 5}\n" for number, name in enumerate(names)))
    return path, names


def read_labels(inputs: tuple[Path, list[str]], device: str) -> Callable[[], Any]:
    return lambda: wf.read_labels(*inputs).labels


def read_in_csv(inputs: tuple[Path, list[str]], device: str) -> Callable[[], Any]:
    def call() -> list[str | None]:
        with inputs[0].open(newline="") as file:
            writers = {line["page"]: line["writer"] for line in csv.DictReader(file)}
        return [writers.get(name) for name in inputs[1]]

    return call


def rows(device: str) -> Iterator[Row]:
    if device != "cpu":
        return

    def sized(interface: str, shapes: dict[str, tuple[int, int]], *rest: Any) -> dict[str, Row]:
        return {
            variant: Row(
                interface,
                variant,
                f"{count:,} x {width:,}",
                partial(evaluate.make_inputs, count, width, PAGES_A_WRITER, device),
                *rest,
            )
            for variant, (count, width) in shapes.items()
        }

    yield from with_variants(
        sized("evaluate", SHAPES | WIDTHS, evaluate.ours, {"NumPy": evaluate.in_numpy}, same_scores), device
    )
    adapted = {"scikit-learn + NumPy": evaluate.adapted_in_numpy}
    whitened = {variant: SHAPES[variant] for variant in ("usual", "tenfold")}
    yield from sized("ranking.adapt, then evaluate", whitened, evaluate.ours_adapted, adapted, same_scores).values()
    for method in ("reciprocal", "sgr"):
        peers = {"NumPy": partial(rerank_in_numpy, method=method)}
        yield from sized(f"rerank, {method}", SHAPES, partial(reranked, method=method), peers, close).values()
    for variant, (count, width) in {"tiny": (20, 16), "usual": (60, 1_182), "tenfold": (600, 1_182)}.items():
        inputs, check = (
            partial(from_case, "classify.make_inputs", count, width, 4, device),
            partial(no_worse, loss=error_rate, slack=0.25),
        )
        searched = {"GridSearchCV over LinearSVC": partial(from_case, "classify.grid_search")}
        yield Row(
            "ScriptClassifier.fit",
            variant,
            f"{count} x {width:,}, 4 classes",
            inputs,
            partial(from_case, "classify.ours"),
            searched,
            check,
        )
    yield Row(
        "open_dataset",
        "usual",
        "20 files",
        lambda: pages.files("tiny", 20)[0].parent,
        listed,
        {"pathlib": listed_by_pathlib},
        same_values,
    )
    for variant, count in {"tiny": 10, "usual": 2_000, "tenfold": 20_000}.items():
        table = partial(label_table, count)
        yield Row("read_labels", variant, f"{count:,} lines", table, read_labels, {"csv": read_in_csv}, same_values)
