"""Fitting the script classifier, with the validation of ten costs in five folds. It runs on the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf
from writerid_fast.studies.classify.svm import COSTS, FOLDS

from ..harness import Case, Contender, gaussian

# Pages, dimensions and classes: CLaMM16 after the paper's whitening, then the bundled model's vectors.
SHAPES = [(2_000, 1_999, 12), (500, 12_800, 12), (70, 12_800, 4)]
TEST_PAGES = 1_000
Inputs = tuple[np.ndarray, np.ndarray]


def make_inputs(pages: int, width: int, classes: int, device: str) -> Inputs:
    """The test pages come last. The noise keeps some of them wrong."""
    labels = np.arange(pages + TEST_PAGES) % classes
    noise = 0.5 * (width * pages / classes) ** 0.25
    vectors = gaussian((classes, width), "cpu", seed=1)[labels] + noise * gaussian((len(labels), width), "cpu")
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), labels


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(wf.ScriptClassifier().fit, *(array[:-TEST_PAGES] for array in inputs))


def grid_search(inputs: Inputs, device: str) -> Callable[[], Any]:
    from joblib import parallel_config  # type: ignore[import-untyped]
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import LinearSVC

    def run() -> Any:
        with parallel_config("threading", n_jobs=-1):  # liblinear releases the GIL.
            search = GridSearchCV(LinearSVC(tol=1e-3, fit_intercept=False), {"C": COSTS}, cv=FOLDS)
            return search.fit(*(array[:-TEST_PAGES] for array in inputs))

    return run


def agreement(inputs: Inputs, classifier: Any) -> str:
    return f"{100 * classifier.score(*(array[-TEST_PAGES:] for array in inputs)):.1f}% of new pages right"


def cases(device: str) -> Iterator[Case]:
    for pages, width, classes in SHAPES if device == "cpu" else []:
        yield Case(
            shape=f"{pages:,} x {width:,}, {classes} classes",
            inputs=partial(make_inputs, pages, width, classes, device),
            ours=ours,
            reference=Contender("scikit-learn's GridSearchCV", grid_search, target=2, warm_up=False),
            agreement=agreement,
        )
