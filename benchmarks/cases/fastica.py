"""Whole FastICA fits beside scikit-learn, from the same start, and the time to a fine tolerance beside Picard."""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..harness import Case, Contender, Unavailable, judged, put

# FastICA's tolerance is half a squared angle, and Picard's a gradient. With these two, Picard is held to no finer a one.
FINE_TOL = 1e-10
PICARD_TOL = 5e-6
FINE_ROUNDS = 2_000


class Problem(NamedTuple):
    x: np.ndarray
    components: int
    mixing: np.ndarray | None = None


class Fit(NamedTuple):
    unmixing: np.ndarray
    rounds: int


def amari_distance(unmixing: np.ndarray, mixing: np.ndarray) -> float:
    """0 where the product is a scaled permutation, and at most 1 (Amari, Cichocki and Yang 1996)."""
    product = np.abs(unmixing @ mixing)
    excess = sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * len(product) * (len(product) - 1)))


def mixture(samples: int, sources: int, dtype: str) -> Problem:
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(sources, sources))
    return Problem((rng.laplace(size=(samples, sources)) @ mixing.T).astype(dtype), sources, mixing)


def characters(dtype: str) -> Problem:
    """880 handwritten characters of 32 x 32 pixels."""
    path = Path(os.environ.get("WRITERID_FAST_DATA", "")) / "devanagari.npz"
    if not path.is_file():
        raise Unavailable("WRITERID_FAST_DATA holds no devanagari.npz")
    with np.load(path) as arrays:
        chosen = np.random.default_rng(0).permutation(arrays["train_images"])[:880]
    # scikit-learn multiplies each direction by the sign of its first entry, and so loses directions when the first
    # pixel never varies. Starting at the middle pixel gives it a problem that it solves.
    pixels = np.roll(chosen.reshape(880, -1), -(16 * 32 + 16), axis=1)
    return Problem((pixels / 255).astype(dtype), 88)


def photograph_patches(count: int) -> Problem:
    """Data that no mixture of independent sources fits, which is what Picard was made for."""
    from sklearn.datasets import load_sample_image
    from sklearn.feature_extraction.image import extract_patches_2d

    patches = extract_patches_2d(load_sample_image("china.jpg").mean(axis=2), (8, 8), max_patches=count, random_state=0)
    return Problem(patches.reshape(len(patches), -1), 32)


def fit(estimator: Any, x: Any) -> Fit:
    with warnings.catch_warnings(action="ignore"):  # the count of rounds shows a fit that did not converge
        estimator.fit(x)
    return Fit(estimator.components_, estimator.n_iter_)


def ours(problem: Problem, device: str, **options: Any) -> Callable[[], Fit]:
    from writerid_fast.estimators.ica import FastICA

    return partial(fit, FastICA(problem.components, random_state=0, device=device, **options), put(problem.x, device))


def scikit_learn(problem: Problem, device: str, **options: Any) -> Callable[[], Fit]:
    from sklearn.decomposition import FastICA

    return partial(fit, FastICA(problem.components, random_state=0, **options), problem.x)


def picard_o(problem: Problem, device: str) -> Callable[[], Fit]:
    from picard import picard

    def call() -> Fit:
        whitening, rotation, _, rounds = picard(
            problem.x.T,
            n_components=problem.components,
            tol=PICARD_TOL,
            max_iter=FINE_ROUNDS,
            random_state=0,
            return_n_iter=True,
        )
        return Fit(rotation @ whitening, rounds)

    return call


def gradient_norm(problem: Problem, unmixing: np.ndarray) -> float:
    """What Picard-O stops on: the largest entry of the logcosh contrast's gradient among rotations."""
    sources = (problem.x - problem.x.mean(axis=0, dtype=np.float64)) @ unmixing.T
    sources /= sources.std(axis=0)
    g = np.tanh(sources)
    moments = g.T @ sources / len(sources)
    signed = moments * np.sign((1 - g**2).mean(axis=0) - moments.diagonal())[:, None]
    return float(np.abs(signed - signed.T).max() / 2)


def agreement(problem: Problem, result: Fit) -> str:
    words = f"{result.rounds} rounds, gradient {gradient_norm(problem, result.unmixing):.0e}"
    if problem.mixing is None:
        return words
    amari = amari_distance(result.unmixing, problem.mixing)
    return judged(f"{words}, Amari {amari:.5f}", amari <= 1.5 / len(problem.x) ** 0.5)  # Sampling leaves about 0.9.


def cases(device: str) -> Iterator[Case]:
    for shape, inputs, target in [
        ("150,000 x 48, float32", partial(mixture, 150_000, 48, "float32"), 5),
        ("200,000 x 64, float64", partial(mixture, 200_000, 64, "float64"), 5),
        ("880 x 1,024, 88 components, float32", partial(characters, "float32"), 2),
        ("880 x 1,024, 88 components, float64", partial(characters, "float64"), 2),
        ("1,000,000 x 8, float64", partial(mixture, 1_000_000, 8, "float64"), 2.5),
        ("30,003 x 100, float64", partial(mixture, 30_003, 100, "float64"), 2.5),
    ]:
        eigh = Contender("scikit-learn, eigh", partial(scikit_learn, whiten_solver="eigh"), target, warm_up=False)
        reference = Contender("scikit-learn", scikit_learn, target, warm_up=False)
        yield Case(shape, inputs, ours, agreement, reference, [eigh] if device == "cpu" else [])
    # On the characters, rounding decides how many rounds a fit takes, so equal rounds are timed too.
    equal: dict[str, Any] = {"tol": 0.0}
    reference = Contender("scikit-learn", partial(scikit_learn, **equal), 2, warm_up=False)
    shape = "880 x 1,024, 88 components, float32, 200 rounds each"
    yield Case(shape, partial(characters, "float32"), partial(ours, **equal), agreement, reference)
    if device != "cpu":
        return
    fine: dict[str, Any] = {"tol": FINE_TOL, "max_iter": FINE_ROUNDS}
    for shape, make in [
        ("200,000 x 64", partial(mixture, 200_000, 64, "float64")),
        ("20,000 photograph patches, 32 components", partial(photograph_patches, 20_000)),
    ]:
        reference = Contender("scikit-learn", partial(scikit_learn, **fine), warm_up=False)
        peer = Contender("python-picard", picard_o, warm_up=False)
        yield Case(f"{shape}, to a fine tolerance", make, partial(ours, **fine), agreement, reference, [peer])
