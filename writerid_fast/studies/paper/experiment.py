"""Takes the trials that share their local descriptors through the stages of `train`, and scores each."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ...descriptors.describer import Describer
from ...encoding.encoders import ENCODERS
from ...kernels.runtime.arrays import Array, to_host
from ...kernels.runtime.devices import Device
from ...model.batching import Pooling, in_batches
from ...model.page_space import PageSpace
from ...model.page_vectors import PageVectors
from ...progress import Progress
from ...recipes import Recipe
from ...recipes.stages import settings_of
from ...storage.checkpoint import Arrays, Stage, delete_checkpoint, saving_to
from ...surrogates import Sample
from ...training import stages
from ...training.gpu_start import rehearsing
from ...training.page_space import fit_space
from ...training.run import Run
from ..classify import ScriptClassifier
from .cuts import Cuts
from .page_sets import PageSet, Split
from .trials import Result, Trial

_PAGES_AT_ONCE = 512
_CLASSES = "classes told apart"  # stored among the weights


class Pooled(NamedTuple):
    """Each pool's unwhitened vectors, by its name, and the problem of each page that has rows of zeros."""

    vectors: dict[str, np.ndarray]
    problems: dict[str, str]


def cutting(trial: Trial) -> tuple[Any, ...]:
    """What decides the inputs that are cut from the pages."""
    return trial.row.pages, settings_of(trial.recipe, "sample"), trial.recipe.descriptor == "rootsift"


class Experiment:
    """The trials of one `cutting`, which share the pages' patches and the sample."""

    def __init__(self, first: Trial, device: Device, room: int, progress: Progress) -> None:
        self._split, self._seed, self._device, self._progress = first.split, first.seed, device, progress
        self._cuts = Cuts(first.recipe, device, room)
        self._samples: dict[int, Sample] = {}

    def run(self, trials: list[Trial]) -> None:
        """Record the results of trials with the same `descriptors`."""
        checkpoint, recipe = trials[0].descriptors, trials[0].recipe
        with saving_to(checkpoint) as stage:
            stage = stage.then("descriptor")
            weights = stage.once(lambda: self._learn(recipe, stage))
            classes = int(weights.pop(_CLASSES)) or None
            describer = Describer(recipe, weights, self._device)
            pools = self._fit_pools(trials, describer, stage)
        unfinished = checkpoint.with_suffix(".vectors")
        with saving_to(unfinished) as stage:
            for_training = {name: pools[name] for name in map(_pool_name, filter(_fits_on_pages, trials))}
            train = self._pool(self._split.train, describer, for_training, stage.then("training pages", *for_training))
            test = self._pool(
                self._split.test, describer, pools, stage.then("test pages", self._split.test.digests, *pools)
            )
        for trial in trials:
            trial.record(self._score(trial, train, test, classes))
        delete_checkpoint(unfinished)

    def _sample(self, recipe: Recipe) -> Sample:
        size, (train, test) = stages.sample_size(recipe), self._split
        if size not in self._samples:
            with rehearsing(recipe, self._device):
                self._samples[size] = stages.draw_sample(
                    train.pages, recipe, self._seed, self._device, self._progress, on_writing=self._cuts.map_writing
                )
                self._cuts.fill(test.pages, self._progress)
        return self._samples[size]

    def _learn(self, recipe: Recipe, stage: Stage) -> Arrays:
        sample, train = self._sample(recipe), self._split.train
        writers = train.labels and {page.name: label for page, label in zip(train.pages, train.labels, strict=True)}
        run = Run(recipe, self._seed, self._device, self._progress, writers or None, stage)
        weights = run.learn_descriptor(sample, run.make_targets(sample))
        return weights | {_CLASSES: np.array(run.recipe.n_classes * recipe.has_network)}

    def _fit_pools(self, trials: list[Trial], describer: Describer, stage: Stage) -> dict[str, Pooling]:
        descriptors: Callable[[], Array] = cache(
            lambda: stages.describe_sample(describer, self._sample(describer.recipe), self._seed, self._progress)
        )

        def pool(recipe: Recipe) -> Pooling:
            def fit() -> Arrays:
                # Two classes always fit, so the notice of too few is not given again.
                scaled = stages.scaled_to(self._sample(recipe), replace(recipe, n_classes=2))
                return {"codebooks": stages.fit_codebooks(descriptors(), scaled, self._seed, self._device)}

            kind = ENCODERS[recipe.encoder].estimator  # The variants of VLAD share their codebooks.
            fitted = stage.then(f"codebooks of {kind}", recipe.n_codebooks, recipe.n_clusters).once(fit)
            return Pooling(recipe, fitted["codebooks"], self._device)

        return {name: pool(trial.recipe) for name, trial in {_pool_name(trial): trial for trial in trials}.items()}

    def _pool(self, pages: PageSet, describer: Describer, pools: dict[str, Pooling], stage: Stage) -> Pooled:
        """Describes the pages once, and pools the descriptors with every encoder that shares them."""

        def side_by_side(inputs: list[Array]) -> list[np.ndarray]:
            descriptors, offsets = describer(self._device.xp.concatenate(inputs)), np.cumsum([0, *map(len, inputs)])
            return list(np.hstack([to_host(pool(descriptors, offsets)) for pool in pools.values()]))

        bounds = np.cumsum([0, *(pool.width for pool in pools.values())])
        vectors, errors = stages.collect_vectors(
            lambda some: in_batches(side_by_side, self._cuts.inputs(some)),
            pages.pages if pools else [],
            bounds[-1],
            stage,
            partial(self._progress, "Encoding pages"),
        )
        by_name = {name: vectors[:, start:stop] for name, (start, stop) in zip(pools, pairwise(bounds), strict=True)}
        return Pooled(by_name, {pages.pages[row].name: error.problem for row, error in errors.items()})

    def _score(self, trial: Trial, train: Pooled, test: Pooled, classes: int | None) -> Result:
        pooled = test.vectors[_pool_name(trial)]
        fitting = train.vectors.get(_pool_name(trial), pooled[:0])
        space = self._fit_space(trial, fitting)
        c, confusion = space.recipe.svm_c, None
        if trial.row.pages == "scripts":
            known, unknown = (self._transformed(space, vectors) for vectors in (fitting, pooled))
            scores, c, confusion = _classification(known, unknown, self._split, self._seed)
        else:
            parts = np.hsplit(pooled, trial.recipe.n_codebooks) if trial.row.per_codebook else None
            each = [self._retrieval(trial, part) for part in parts or [self._transformed(space, pooled)]]
            scores = {name: fmean(part[name] for part in each) for name in each[0]}
        dimensions = space.dimensions // (trial.recipe.n_codebooks if trial.row.per_codebook else 1)
        return Result(scores, dimensions, classes, c, test.problems, train.problems, str(self._device), confusion)

    def _fit_space(self, trial: Trial, vectors: np.ndarray) -> PageSpace:
        rows = stages.whitening_pages(np.flatnonzero(vectors.any(axis=1)).tolist(), trial.recipe, self._seed)
        labels = self._split.train.labels
        writers = [labels[row] for row in rows] if labels else None
        return fit_space(vectors[None, rows], trial.recipe, self._seed, self._device, writers)

    def _transformed(self, space: PageSpace, pooled: np.ndarray) -> np.ndarray:
        blocks = (pooled[first : first + _PAGES_AT_ONCE] for first in range(0, len(pooled), _PAGES_AT_ONCE))
        vectors = np.concatenate([to_host(space.transform(self._device.put(block))) for block in blocks])
        return vectors * pooled.any(axis=1, keepdims=True)

    def _retrieval(self, trial: Trial, vectors: np.ndarray) -> dict[str, float]:
        """Rows of zeros count as misses."""
        names = [page.name for page in self._split.test.pages]
        writers = dict(zip(names, self._split.test.labels or [], strict=True))
        return PageVectors(vectors, names, {}, None, trial.recipe.protocol).evaluate(writers)


def _pool_name(trial: Trial) -> str:
    return repr(settings_of(trial.recipe, "codebooks", "page vectors"))


def _fits_on_pages(trial: Trial) -> bool:
    return trial.recipe.whitening != "none" or trial.recipe.exemplar_svm or trial.row.pages == "scripts"


def _classification(
    train: np.ndarray, test: np.ndarray, split: Split, seed: int
) -> tuple[dict[str, float], float, dict[str, dict[str, int]]]:
    classifier = ScriptClassifier(seed=seed).fit(train, split.train.labels or [])
    confusion = classifier.confusion(test, split.test.labels or [])
    counts = {
        truth: dict(zip(confusion.classes, answers, strict=True))
        for truth, answers in zip(confusion.classes, confusion.counts.tolist(), strict=True)
    }
    return {"top1": confusion.top1, "soft5": confusion.soft5, "queries": confusion.pages}, classifier.C_, counts
