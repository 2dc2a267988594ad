"""Takes the trials that share their local descriptors through the stages of `train`, and scores each."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from ...descriptors.describer import Describer
from ...encoding.encoders import ENCODERS
from ...kernels.runtime.arrays import Array, to_host
from ...kernels.runtime.devices import Device
from ...model.page_space import PageSpace
from ...model.page_vectors import PageVectors
from ...progress import Progress
from ...recipes import Recipe
from ...storage.checkpoint import Arrays, Stage, delete_checkpoint, saving_to
from ...surrogates import Sample
from ...training import stages
from ...training.gpu_start import rehearsing
from ...training.page_space import fit_space
from ..classify import ScriptClassifier
from .cuts import Cuts
from .page_sets import PageSet, Split
from .pooling import Pool, Pooled, pool_pages
from .trials import Result, Trial

_PAGES_AT_ONCE = 512
_CLASSES = "classes told apart"  # stored among the weights


def cutting(trial: Trial) -> tuple[Any, ...]:
    """What decides the inputs that are cut from the pages."""
    return trial.row.pages, trial.recipe.settings(*stages.CUTTING_FIELDS), trial.recipe.descriptor == "rootsift"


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
            stage = stage.then("weights")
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
                    train.pages, recipe, self._seed, self._device, self._progress, map_writing=self._cuts.map_writing
                )
                self._cuts.fill(test.pages, self._progress)
        return self._samples[size]

    def _learn(self, recipe: Recipe, stage: Stage) -> Arrays:
        sample, train = self._sample(recipe), self._split.train
        recipe = stages.scaled_to(sample, recipe)
        writers = train.labels and {page.name: label for page, label in zip(train.pages, train.labels, strict=True)}
        stage = stage.then("targets", sample.counts)
        [targets] = stage.once(
            lambda: {"targets": stages.make_targets(sample, recipe, self._seed, self._device, writers or None)}
        ).values()
        weights = stages.learn_descriptor(
            sample, targets, recipe, self._seed, self._device, self._progress, stage.part("unfinished")
        )
        classes = int(targets.max()) + 1 if recipe.targets == "writers" else recipe.n_classes * recipe.has_network
        return weights | {_CLASSES: np.array(classes)}

    def _fit_pools(self, trials: list[Trial], describer: Describer, stage: Stage) -> dict[str, Pool]:
        descriptors: Callable[[], Array] = cache(
            lambda: stages.describe_sample(describer, self._sample(describer.recipe), self._seed, self._progress)
        )

        def pool(recipe: Recipe) -> Pool:
            def fit() -> Arrays:
                # Two classes always fit, so the notice of too few is not given again.
                scaled = stages.scaled_to(self._sample(recipe), replace(recipe, n_classes=2))
                return {"codebooks": stages.fit_codebooks(descriptors(), scaled, self._seed, self._device)}

            kind = ENCODERS[recipe.encoder].estimator  # The variants of VLAD share their codebooks.
            fitted = stage.then(f"codebooks of {kind}", recipe.n_codebooks, recipe.n_clusters).once(fit)
            return Pool(recipe.encoder, fitted["codebooks"], recipe.power)

        return {name: pool(trial.recipe) for name, trial in {_pool_name(trial): trial for trial in trials}.items()}

    def _pool(self, pages: PageSet, describer: Describer, pools: dict[str, Pool], stage: Stage) -> Pooled:
        return pool_pages(pages.pages if pools else [], self._cuts, describer, pools, stage, self._progress)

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
        left_out, skipped = (
            {pages.pages[row].name: problem for row, problem in done.problems.items()}
            for pages, done in ((self._split.test, test), (self._split.train, train))
        )
        dimensions = space.dimensions // (trial.recipe.n_codebooks if trial.row.per_codebook else 1)
        return Result(scores, dimensions, classes, c, left_out, skipped, str(self._device), confusion)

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
    return repr(trial.recipe.settings(*stages.CODEBOOK_FIELDS, "power"))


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
