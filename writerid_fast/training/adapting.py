"""Fits a model to the user's pages without labels, and without training its network again."""

import logging
from contextlib import closing
from dataclasses import replace

import numpy as np

from ..estimators.soft_whitening import SoftWhitening
from ..estimators.symmetric import leading_eigenpairs
from ..model import Model, load_model
from ..model.calibrating import calibrate, measure_chance, with_chance
from ..pages import Page, PageInputs, find_pages
from ..progress import Progress, silent
from ..ranking import MOST_PAGES_FITTED, fit_on_collection
from ..ranking.same_hand import Calibration
from ..streaming.resuming import report_skipped
from ..writing.amount import strokes_in

logger = logging.getLogger(__name__)
_ONE_HAND = 0.8  # Pages of this likeness count as one hand.
_CAUTION = 3  # A hand weighs this many times less than in a search, since the verdicts rest on these vectors too.
_LEAST_TAKEN = 0.01


def adapt(pages: PageInputs, model: Model | None = None, *, progress: Progress = silent) -> Model:
    """A copy of `model`, or else of the bundled one, that discounts what many hands of these pages have in common.

    That may be their script, their paper or their scanner. Its probabilities are calibrated on the pages.
    Unreadable and blank pages are logged and skipped.
    """
    model = model or load_model()
    if model.recipe.whitening != "shrink" or model.negatives is not None:
        raise ValueError("only a model with the default recipe's whitening can be adapted; `train --from` takes any")
    found = list(find_pages(pages))
    if len(found) > MOST_PAGES_FITTED:
        logger.info("Adapting to %d of the %d pages", MOST_PAGES_FITTED, len(found))
        found = [found[row] for row in np.linspace(0, len(found) - 1, MOST_PAGES_FITTED).astype(int)]
    usable, vectors, strokes = _encoded(model, found, progress)
    calibration = model.calibration or calibrate(model, usable, progress=progress)
    profiles = calibration.profiles(vectors, strokes)
    fellows = calibration.likeness(vectors @ vectors.T, profiles, profiles) >= _ONE_HAND
    further = fit_on_collection(vectors, _CAUTION * (fellows.sum(axis=1) - fellows.diagonal() + 1) - 1)
    mean, components = _one_after_the_other(calibration, further, float(np.median(calibration.lengths(vectors))))
    contents = replace(model.contents, mean=mean, components=components, chance=None)
    adapted = Model.of(contents, model.device, model.threads)
    return with_chance(adapted, measure_chance(adapted, usable, calibration.baseline, progress))


def _encoded(model: Model, pages: list[Page], progress: Progress) -> tuple[list[Page], np.ndarray, np.ndarray]:
    usable, values = [], []
    with closing(model.outcomes(pages, also=strokes_in)) as outcomes:
        for done, (page, (_, value, error)) in enumerate(zip(pages, outcomes, strict=True), start=1):
            if error is None:
                usable.append(page)
                values.append(value)
            else:
                report_skipped(error)
            progress("Encoding pages", done, len(pages))
    if len(usable) < 2:
        raise ValueError(f"adapting needs at least 2 pages with writing, but {len(usable)} of {len(pages)} have any")
    vectors, strokes = map(np.array, zip(*values, strict=True))
    return usable, vectors, strokes


def _one_after_the_other(first: Calibration, second: SoftWhitening, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and components of one whitening with the cosines of both. Between them, vectors have that `length`."""
    assert first.whitening is not None
    basis, _ = np.linalg.qr(np.vstack([first.whitening.components, second.components]).T)
    one, other = (
        np.eye(basis.shape[1]) - (within := part.components @ basis).T @ within for part in (first.whitening, second)
    )
    squares, axes = leading_eigenpairs(one @ other @ other @ one, None)
    taken = 1 - np.sqrt(squares.clip(0, 1))
    components = (basis @ (axes * np.sqrt(taken))[:, taken > _LEAST_TAKEN].astype(np.float32)).T[::-1]
    along = second.mean @ basis
    shift = second.mean + basis @ (np.linalg.solve(one, along) - along)
    return (first.whitening.mean + length * shift).astype(np.float32), components.astype(np.float16).astype(np.float32)
