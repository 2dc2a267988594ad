"""Fits the constants of `ranking.same_hand` and `ranking.open_set` on the bundled model's training pages, and prints them.

A whitening hides the hands that it was fitted on, so it is fitted again without each third of the writers in turn.
The thirds are drawn at random, and also by kind of script, which stands for the scripts that the model has never seen
and for the similar hands of one book. Simulated rescans of a few lines stand for fragments and for other documents.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import writerid_fast as wf
from writerid_fast.estimators.soft_whitening import fit_soft_whitening
from writerid_fast.model.batching import describe_pages
from writerid_fast.model.calibrating import calibrate
from writerid_fast.pages import Page, find_pages
from writerid_fast.ranking import open_set, same_hand
from writerid_fast.writing.amount import strokes_in
from writerid_fast.writing.rescan import rescanned

from ..model_card import training_files
from .trials import writer_of

FOLDS = 3
DRAWS = {"random": 16, "script": 4}  # for each piece of writing
RESCAN_WEIGHT = 0.2
UNKNOWN_SHARE = 1 / 3
WRONG_LABELS = 0.05  # A will's back is a clerk's, and a book counts as one hand.
WRITERS_KNOWN, PAGES_KNOWN = (2, 4, 8, 16, 32, 50), (1, 2, 4)


class Pieces(NamedTuple):
    """`vectors` are not whitened. A rescan has the number of its page."""

    vectors: np.ndarray
    strokes: np.ndarray
    writers: np.ndarray
    pages: np.ndarray
    is_rescan: np.ndarray


class Fold(NamedTuple):
    pieces: Pieces
    likeness: np.ndarray
    draws: int


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.collection.calibrate", description=__doc__)
    parser.add_argument(
        "--vectors", type=Path, help="an .npz file for the encoded pages, which is made if it is missing"
    )
    saved, data = parser.parse_args().vectors, Path(os.environ["WRITERID_FAST_DATA"])
    model, random = wf.load_model(), np.random.default_rng(0)
    pages = list(find_pages([*training_files(data, "pages/train"), *training_files(data, "layout/train")]))
    noise = calibrate(model, pages).noise
    print(f"The model's noise: {noise:.4f}", flush=True)
    pieces = Pieces(**np.load(saved)) if saved and saved.exists() else encoded(model, pages)
    if saved:
        np.savez(saved, **pieces._asdict())
    folds = list(held_out(pieces, model, noise))
    constants = fit_pairs(folds, random)
    print("SLOPE, NEUTRAL_LIKENESS, HALF_TRUST_STROKES =", ", ".join(f"{value:.3g}" for value in constants))
    print("WEIGHTS =", fit_open_set(folds, constants, random))


def encoded(model: wf.Model, pages: list[Page]) -> Pieces:
    rescans = [rescanned(page, (1, number)) for number, page in enumerate(pages)]
    outcomes = describe_pages(pages + rescans, model.describer, model.pool, also=strokes_in)
    rows, values = zip(*((row, outcome.value) for row, outcome in enumerate(outcomes) if outcome.error is None))
    is_rescan, numbers = np.divmod(rows, len(pages))
    writers = np.array([writer_of(pages[number].name) for number in numbers])
    return Pieces(*map(np.array, zip(*values)), writers, numbers, is_rescan > 0)  # type: ignore[call-arg]


def held_out(pieces: Pieces, model: wf.Model, noise: float) -> Iterator[Fold]:
    names, writers = np.unique(pieces.writers, return_inverse=True)
    means = np.array([(pieces.vectors[writers == writer] - model.mean).mean(axis=0) for writer in range(len(names))])
    scripts = wf.MiniBatchKMeans(FOLDS, random_state=0).fit_predict(means / np.linalg.norm(means, axis=1)[:, None])
    originals = dict(zip(pieces.pages[~pieces.is_rescan], pieces.vectors[~pieces.is_rescan], strict=True))
    recipe = model.recipe
    for kind, thirds in ("random", np.arange(len(names)) % FOLDS), ("script", scripts):
        for third in range(FOLDS):
            is_held = thirds[writers] == third
            rescans = np.flatnonzero(~is_held & pieces.is_rescan & np.isin(pieces.pages, list(originals)))
            changes = np.array([pieces.vectors[row] - originals[pieces.pages[row]] for row in rescans])
            fitted = pieces.vectors[~is_held & ~pieces.is_rescan]
            whitening = fit_soft_whitening(
                fitted, recipe.epsilon, recipe.n_components, changes=changes * recipe.damping**0.5
            )
            held = Pieces(*(part[is_held] for part in pieces))
            calibration, vectors = (
                same_hand.Calibration(noise, 0, whitening, recipe.n_codebooks),
                whitening.transform(held.vectors),
            )
            profiles = calibration.profiles(vectors, held.strokes)
            yield Fold(held, calibration.likeness(vectors @ vectors.T, profiles, profiles), DRAWS[kind])


def fit_pairs(folds: list[Fold], random: np.random.Generator) -> np.ndarray:
    """By maximum likelihood, on as many pairs of each kind as `same_hand.PRIOR` says."""
    drawn: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for pieces, likeness, draws in folds:
        weights = np.where(pieces.is_rescan, RESCAN_WEIGHT, 1)
        for is_same, found in drawn.items():
            fits = ((pieces.writers[:, None] == pieces.writers) == is_same) & (pieces.pages[:, None] != pieces.pages)
            chances = fits * weights * weights[:, None] / np.maximum((fits * weights).sum(axis=1, keepdims=True), 1)
            first, second = np.divmod(
                random.choice(chances.size, draws * len(fits), p=chances.ravel() / chances.sum()), len(fits)
            )
            found.append(np.stack([likeness[first, second], pieces.strokes[first], pieces.strokes[second]]))
    same, other = np.hstack(drawn[True]), np.hstack(drawn[False])

    def surprise(logs: np.ndarray) -> float:
        within, between = (_evidence(np.exp(logs), *pairs) + same_hand.PRIOR for pairs in (same, other))
        return np.logaddexp(0, -within).mean() + np.exp(-same_hand.PRIOR) * np.logaddexp(0, between).mean()

    return np.exp(minimize(surprise, np.log([10, 0.25, 10]), method="Nelder-Mead").x)


def fit_open_set(folds: list[Fold], constants: np.ndarray, random: np.random.Generator) -> open_set.Weights:
    """By maximum likelihood, on random collections."""
    trials = [trial for fold in folds for _ in range(6 * fold.draws) for trial in _trials(fold, constants, random)]
    evidence, n_writers, strokes, answers, weights = map(np.array, zip(*trials, strict=True))
    is_unknown = answers < 0
    for kind, share in (is_unknown, UNKNOWN_SHARE), (~is_unknown, 1 - UNKNOWN_SHARE):
        weights[kind] *= share / weights[kind].sum()

    def surprise(values: np.ndarray) -> float:
        known, unknown = open_set.writer_probabilities(evidence, n_writers, strokes, open_set.Weights(*values))
        further = (1 - unknown - (known * (evidence > -50)).sum(axis=1)) / np.maximum(
            n_writers - open_set.CANDIDATES, 1
        )
        right = np.column_stack([known, further, unknown])[np.arange(len(answers)), answers]
        by_mistake = np.where(is_unknown, 1 - unknown, unknown / n_writers)
        return -weights @ np.log(((1 - WRONG_LABELS) * right + WRONG_LABELS * by_mistake).clip(1e-9))

    return open_set.Weights(*minimize(surprise, open_set.WEIGHTS, method="L-BFGS-B").x.round(2).tolist())


def _trials(fold: Fold, constants: np.ndarray, random: np.random.Generator) -> Iterator[tuple]:
    """For one collection, each query's best evidence, and the place of its writer among them, or -1."""
    pieces, most_pages = fold.pieces, random.choice(PAGES_KNOWN)
    known = random.permutation(np.unique(pieces.writers[~pieces.is_rescan]))[: random.choice(WRITERS_KNOWN)]
    stored = [random.permutation(np.flatnonzero((pieces.writers == w) & ~pieces.is_rescan))[:most_pages] for w in known]
    is_free, is_known = ~np.isin(pieces.pages, pieces.pages[np.concatenate(stored)]), np.isin(pieces.writers, known)
    asked = np.concatenate([random.permutation(np.flatnonzero(is_free & kind))[:25] for kind in (is_known, ~is_known)])
    evidence = _evidence(constants, fold.likeness[asked], pieces.strokes[asked, None], pieces.strokes)
    for query, best in zip(
        asked, np.stack([open_set.of_a_writer(evidence[:, pages]) for pages in stored], axis=1), strict=True
    ):
        order = np.argsort(-best)
        answer = min(known[order].tolist().index(pieces.writers[query]), open_set.CANDIDATES) if is_known[query] else -1
        row = np.append(best[order], [-99] * open_set.CANDIDATES)[: open_set.CANDIDATES]
        yield row, len(known), pieces.strokes[query], answer, RESCAN_WEIGHT if pieces.is_rescan[query] else 1.0


def _evidence(constants: np.ndarray, likeness: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    slope, neutral, half_trust = constants
    return slope * (likeness - neutral) / np.sqrt((1 + half_trust / first) * (1 + half_trust / second))


if __name__ == "__main__":
    main()
