"""Composes the scenes, and trains each network on views that it draws from them as it goes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss

from ...descriptors.dense import Dense, Optimiser, reduced_precision
from ...kernels.dense import SIDE, Layer, named
from ...kernels.runtime import threads
from ...progress import Progress, silent
from ...recipes.schedule import Schedule
from ...streaming import ordered_map
from ...writing.contrast import BLOCK, REDUCTIONS
from ...writing.handwriting import DEGREES_A_UNIT, IS_PRINT, IS_TEXT, PIXELS, SKEW
from . import sources
from .examples import HandwritingExamples, HandwritingScene, SizeExamples, SizeScene, UprightExamples, UprightScene
from .lettering import Fonts
from .scenes import Stock, compose

SCENES = 12_000
_SHEETS = 400
_SCHEDULE = Schedule(learning_rate=5e-3, batch_size=2048, weight_decay=0.02)
_SCENES_A_ROUND, _VIEWS_A_SCENE = 1024, 200
_PRINT_WEIGHT = 4.0  # It is rarer than handwriting.
_Result = TypeVar("_Result")


class Task(NamedTuple):
    widths: tuple[int, ...]
    steps: int
    loss: Callable[[torch.Tensor, Any], torch.Tensor]


def _error(outputs: torch.Tensor, answers: torch.Tensor, beta: float) -> torch.Tensor:
    known = ~answers.isnan()
    return smooth_l1_loss(outputs[known], answers[known], reduction="sum", beta=beta) / known.sum().clamp(min=1)


def _size_loss(outputs: torch.Tensor, answers: SizeExamples) -> torch.Tensor:
    is_writing, octaves = map(torch.from_numpy, answers[1:])
    return binary_cross_entropy_with_logits(outputs[:, 0], is_writing) + 2 * _error(outputs[:, 1], octaves, 0.3)


def _handwriting_loss(outputs: torch.Tensor, answers: HandwritingExamples) -> torch.Tensor:
    is_text, is_print, skew, pixels = map(torch.from_numpy, answers[1:])
    known, weights = ~is_print.isnan(), pixels.abs().float()
    text = binary_cross_entropy_with_logits(outputs[:, IS_TEXT], is_text)
    printed = binary_cross_entropy_with_logits(
        outputs[:, IS_PRINT], is_print.nan_to_num(), known, reduction="sum", pos_weight=torch.tensor(_PRINT_WEIGHT)
    )
    marks = binary_cross_entropy_with_logits(outputs[:, PIXELS], (pixels > 0).float(), weights, reduction="sum")
    slant = _error(outputs[:, SKEW], skew / DEGREES_A_UNIT, 0.15)
    return text + printed / known.sum().clamp(min=1) + 1.5 * marks / weights.sum().clamp(min=1) + slant


def _upright_loss(outputs: torch.Tensor, answers: UprightExamples) -> torch.Tensor:
    return cross_entropy(outputs, torch.from_numpy(answers.turns))


_INPUTS = len(REDUCTIONS) * SIDE**2
TASKS = {
    "size": Task((_INPUTS, 128, 128, 64, 2), 3_500, _size_loss),
    "handwriting": Task((_INPUTS, 256, 192, 128, PIXELS.start + BLOCK**2), 10_000, _handwriting_loss),
    "upright": Task((SIDE**2, 256, 128, 4), 3_000, _upright_loss),
}


def fit_finder(
    annotated: Sequence[tuple[Path, Path]], binarised: Sequence[Path], seed: int = 0, progress: Progress = silent
) -> dict[str, np.ndarray]:
    """A `Finder`'s weights, from upright pages: whole ones, each with its ALTO file, and binarised ones of text alone."""
    scenes = compose_scenes(gather_stock(annotated, binarised, seed, progress), seed, progress)
    weights: dict[str, np.ndarray] = {}
    for name, task in TASKS.items():
        weights |= named(fit_network(task, scenes.pop(name), seed, partial(progress, f"Learning: {name}")), name)
    return weights


def gather_stock(
    annotated: Sequence[tuple[Path, Path]], binarised: Sequence[Path], seed: int, progress: Progress
) -> Stock:
    fonts = Fonts()

    def sheets(draw: Callable[[np.random.Generator], np.ndarray]) -> list[sources.Source]:
        randoms = np.random.default_rng(seed).spawn(_SHEETS)
        return _each(lambda random: sources.of_ink(draw(random), skew=0), randoms, partial(progress, "Setting type"))

    reading = partial(progress, "Reading pages")
    return Stock(
        _each(lambda files: sources.annotated_page(*files), annotated, reading),
        _each(sources.binarised_page, binarised, reading),
        sheets(fonts.written),
        sheets(fonts.printed),
    )


def compose_scenes(stock: Stock, seed: int, progress: Progress) -> dict[str, Sequence[Any]]:
    """What each task is shown."""

    def shown(random: np.random.Generator) -> tuple[SizeScene, HandwritingScene]:
        scene = compose(stock, random)
        return SizeScene(scene, random), HandwritingScene(scene, random)

    random, report = np.random.default_rng([seed, 1]), partial(progress, "Composing scenes")
    size, handwriting = zip(*_each(shown, random.spawn(SCENES), report), strict=True)
    inks = 2 * [*stock.annotated, *stock.binarised, *stock.drawn]
    upright = _each(lambda pair: UprightScene(*pair), list(zip(inks, random.spawn(len(inks)), strict=True)), report)
    return {"size": size, "handwriting": handwriting, "upright": upright}


def fit_network(task: Task, scenes: Sequence[Any], seed: int, report: Callable[[int, int], None]) -> list[Layer]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Dense(task.widths)
    optimiser = Optimiser(network, _SCHEDULE.weight_decay)
    batches = _batches(scenes, np.random.default_rng([seed, 2]))
    for step, batch in zip(range(task.steps), batches, strict=False):
        with reduced_precision(torch.device("cpu")):
            outputs = network(torch.from_numpy(batch.views))
        optimiser.step(task.loss(outputs.float(), batch), _SCHEDULE.rate(step, task.steps))
        report(step + 1, task.steps)
    return network.rounded(torch.from_numpy(np.concatenate([next(batches).views for _ in range(16)])))


def _batches(scenes: Sequence[Any], random: np.random.Generator) -> Iterator[Any]:
    while True:
        parts = [scenes[row].draw(_VIEWS_A_SCENE, random) for row in random.integers(len(scenes), size=_SCENES_A_ROUND)]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order, size = random.permutation(len(columns[0])), _SCHEDULE.batch_size
        for rows in order[: len(order) // size * size].reshape(-1, size):
            yield type(parts[0])(*(column[rows] for column in columns))


def _each(
    function: Callable[[Any], _Result | None], items: Sequence[Any], report: Callable[[int, int], None]
) -> list[_Result]:
    """The results other than None, from all cores."""

    def alone(item: Any) -> _Result | None:
        with threads.limit(1):
            return function(item)

    results = []
    for result in ordered_map(alone, items, threads.count()):
        results.append(result)
        report(len(results), len(items))
    return [result for result in results if result is not None]
