"""Fits what follows the encoder, on the training pages' vectors: the whitening and the exemplar SVMs."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..encoding.exemplars import DEFAULT_C
from ..estimators.soft_whitening import fit_soft_whitening
from ..kernels.runtime.arrays import to_host
from ..kernels.runtime.devices import Device
from ..model.file import MOST_NEGATIVES
from ..model.page_space import PageSpace
from ..recipes import Recipe
from ..recipes.stages import settings_of
from ..storage.checkpoint import UNSAVED, Stage
from ..surrogates import random_rows

logger = logging.getLogger(__name__)
_PAGES_FOR_FULL_WHITENING = 1000


def fit_space(
    vectors: np.ndarray,
    recipe: Recipe,
    seed: int,
    device: Device,
    writers: Sequence[str | None] | None = None,
    stage: Stage = UNSAVED,
) -> PageSpace:
    """`vectors` are the pages' encoded vectors and then their rescans', (1 + rescans, pages, width), NaN where missing.

    `writers`, one a page, serve only to choose the exemplar SVMs' C.
    """
    missing = np.flatnonzero(np.isnan(vectors[..., 0])).tolist()
    stage = stage.then("whitening", settings_of(recipe, "whitening"), missing)
    fitted = stage.once(lambda: dict(zip(("mean", "components"), fit_whitening(vectors, recipe, device), strict=True)))
    whitening = PageSpace(recipe, fitted["mean"], fitted["components"], None, device)
    if not recipe.exemplar_svm:
        return whitening
    if recipe.svm_c is None:
        stage = stage.then("value of C", settings_of(recipe, "value of C"), writers)
        chosen = stage.once(lambda: {"c": np.float64(validated_c(vectors, recipe, seed, device, writers))})
        recipe = replace(recipe, svm_c=float(chosen["c"]))
    negatives = whitening.transform(device.put(random_rows(_encoded(vectors[0]), MOST_NEGATIVES, seed)))
    return PageSpace(recipe, whitening.mean, whitening.components, negatives, device)


def fit_whitening(vectors: np.ndarray, recipe: Recipe, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the components."""
    return _FITS[recipe.whitening](vectors, recipe, device)


def validated_c(
    vectors: np.ndarray, recipe: Recipe, seed: int, device: Device, writers: Sequence[str | None] | None
) -> float:
    """The C that ranks best in two folds of writers, or the default if the labels cannot tell."""
    from ..encoding.choose_c import choose_c

    if writers is None:
        return DEFAULT_C
    rows = np.flatnonzero(~np.isnan(vectors[0, :, 0]))
    encoded, writers = device.put(vectors[0, rows]), [writers[row] for row in rows.tolist()]

    def refit(fold: np.ndarray) -> PageSpace:
        return PageSpace(recipe, *fit_whitening(to_host(fold)[None], recipe, device), None, device)

    try:
        chosen = choose_c(encoded, writers, seed, refit)
    except ValueError as problem:  # Hours of training may lie behind this step.
        logger.warning("The exemplar SVMs take the default C of %g: %s", DEFAULT_C, problem)
        return DEFAULT_C
    logger.info("Validation chose a C of %g for the exemplar SVMs", chosen)
    return chosen


def _fit_projection(vectors: np.ndarray, recipe: Recipe, device: Device) -> tuple[np.ndarray, np.ndarray]:
    from ..encoding import Whitening

    whitening = Whitening(recipe.n_components, recipe.epsilon, device=str(device)).fit(_encoded(vectors[0]))
    return whitening.mean_, whitening.components_


def _fit_shrinking(vectors: np.ndarray, recipe: Recipe, device: Device) -> tuple[np.ndarray, np.ndarray]:
    changes = _encoded((vectors[1:] - vectors[0]).reshape(-1, vectors.shape[2])) * recipe.damping**0.5
    pages = _encoded(vectors[0])
    # Whitening on few pages would take out their very hands, and those are the ones that a user then asks about.
    epsilon = recipe.epsilon * max(1, _PAGES_FOR_FULL_WHITENING / max(1, len(pages))) ** 2.5
    whitening = fit_soft_whitening(pages, epsilon, recipe.n_components, changes=changes)
    return whitening.mean, whitening.components.astype(np.float16)  # which halves the file, and changes no ranking


def _fit_nothing(vectors: np.ndarray, recipe: Recipe, device: Device) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(vectors.shape[2], np.float32), np.empty((0, vectors.shape[2]), np.float32)


_FITS = {"project": _fit_projection, "shrink": _fit_shrinking, "none": _fit_nothing}


def _encoded(rows: np.ndarray) -> np.ndarray:
    return rows[~np.isnan(rows[:, 0])]
