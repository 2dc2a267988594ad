"""`FastICA` and `Whitening`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ...cases import fastica, ica_update
from ...harness import Prepare, gaussian, put, tensor
from ..checks import no_worse, same_cosines
from ..row import ARRAYS, Row, cold, on_one_thread, scale, with_variants

MOST_SOURCES = 32
TOL, MOST_ROUNDS = 1e-4, 200  # scikit-learn's defaults


def mixture(samples: int, width: int, dtype: str) -> fastica.Problem:
    """Wide data mix fewer sources than they have columns."""
    if width <= 128:
        return fastica.mixture(samples, width, dtype)
    problem = fastica.mixture(samples, MOST_SOURCES, dtype)
    spread = gaussian((width, MOST_SOURCES), "cpu")
    x = problem.x @ spread.T + gaussian((samples, width), "cpu", seed=1)
    return fastica.Problem(x, MOST_SOURCES, spread @ problem.mixing)


def amari_distance(problem: Any, fit: fastica.Fit) -> float:
    return fastica.amari_distance(fit.unmixing, problem.mixing)


def fastica_in_torch(problem: fastica.Problem, device: str) -> Callable[[], fastica.Fit]:
    import torch

    x, count = tensor(problem.x, device).float(), problem.components
    start = tensor(gaussian((count, count), "cpu"), device)

    def orthogonal(w: Any) -> Any:
        w = w.double()
        values, vectors = torch.linalg.eigh(w @ w.T)
        return (vectors * values.rsqrt() @ vectors.T @ w).float()

    def fit() -> fastica.Fit:
        centred = x - x.mean(dim=0)
        values, vectors = (part[..., -count:] for part in torch.linalg.eigh(centred.T.double() @ centred.double()))
        whitening = (vectors * (len(x) / values).sqrt()).T.float()
        white, w, rounds, change = centred @ whitening.T, orthogonal(start), 0, 1.0
        while change > TOL and rounds < MOST_ROUNDS:
            before, w = w, orthogonal(ica_update.in_torch((white, w), device, "logcosh")())
            rounds, change = rounds + 1, float(((w * before).sum(dim=1).abs() - 1).abs().max())
        return fastica.Fit(to_host(w @ whitening), rounds)

    return fit


def sources(problem: fastica.Problem, device: str, whose: str) -> Callable[[], Any]:
    model, x = (
        wf.FastICA(problem.components, random_state=0, device=device).fit(problem.x[:20_000]),
        put(problem.x, device),
    )
    mean, unmixing = put(model.mean_, device), put(model.components_, device)
    return partial(model.transform, x) if whose == "ours" else lambda: (x - mean) @ unmixing.T


def fastica_rows(device: str) -> Iterator[Row]:
    many = scale(device)
    shapes = {
        "tiny": (500, 4),
        "usual": (20_000 * many, 32),
        "tenfold": (200_000 * many, 32),
        **{f"D = {width}": (20_000 * many, width) for width in (3, 17, 128)},
        "D = 768": (4_000 * many, 768),
        "float64": (20_000 * many, 32),
    }
    peers: dict[str, Prepare] = {"torch": fastica_in_torch}
    if device == "cpu":
        peers["scikit-learn, eigh"] = partial(fastica.scikit_learn, whiten_solver="eigh")
    check, fits = partial(no_worse, loss=amari_distance, slack=0.1), {}
    for variant, (samples, width) in shapes.items():
        inputs = partial(mixture, samples, width, "float64" if variant == "float64" else "float32")
        fits[variant] = Row("FastICA.fit", variant, f"{samples:,} x {width}", inputs, fastica.ours, peers, check)
    yield from fits.values()
    if device == "cpu":
        yield from (on_one_thread(fits["usual"]), cold(fits["tiny"]))
    for fit in (fits[variant] for variant in ("tiny", "usual", "tenfold")):
        product: dict[str, Prepare] = {ARRAYS[device]: partial(sources, whose="peer")}
        yield Row("FastICA.transform", fit.variant, fit.shape, fit.inputs, partial(sources, whose="ours"), product)


def whitened(x: Any, device: str, count: int | None = None) -> Callable[[], Any]:
    return partial(wf.Whitening(count, device=device).fit_transform, x)


def whiten_in_scikit_learn(x: Any, device: str, count: int | None = None) -> Callable[[], Any]:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    return lambda: normalize(PCA(count or min(len(x) - 1, x.shape[1]), whiten=True).fit_transform(x))


def whiten_in_torch(x: Any, device: str) -> Callable[[], Any]:
    """By the smaller of the covariance and the Gram matrix, in float64 as ours."""
    import torch

    given = tensor(x, device)

    def call() -> Any:
        centred = given - given.mean(dim=0)
        wide = centred.double()
        if len(x) >= x.shape[1]:
            values, vectors = torch.linalg.eigh(wide.T @ wide / len(x))
            components = (vectors / (values + 1e-3).sqrt()).T
        else:
            values, vectors = (part[..., 1:] for part in torch.linalg.eigh(wide @ wide.T / len(x)))
            components = (vectors / (len(x) * values * (values + 1e-3)).sqrt()).T @ wide
        return torch.nn.functional.normalize(centred @ components.float().T)

    return call


def whitening_rows(device: str) -> Iterator[Row]:
    many = scale(device)
    shapes = {
        "tiny": (10, 100),
        "usual": (50 * many, 12_800),
        "tenfold": (500 * (1 if device == "cpu" else 4), 12_800),
        **{f"D = {width}": (50_000 * many, width) for width in (3, 17, 128)},
        "D = 768": (4_000 * many, 768),
    }
    peers: dict[str, Prepare] = {"torch": whiten_in_torch} | (
        {"scikit-learn": whiten_in_scikit_learn} if device == "cpu" else {}
    )
    fits = {
        variant: Row(
            "Whitening.fit_transform",
            variant,
            "{:,} x {:,}".format(*shape),
            partial(gaussian, shape, device),
            whitened,
            peers,
            same_cosines,
        )
        for variant, shape in shapes.items()
    }
    if device == "cpu":
        fits["few components"] = Row(
            "Whitening.fit_transform",
            "few components",
            f"4,000 x 1,500 onto {MOST_SOURCES}",
            lambda: mixture(4_000, 1_500, "float32").x,
            partial(whitened, count=MOST_SOURCES),
            {"scikit-learn, randomised": partial(whiten_in_scikit_learn, count=MOST_SOURCES)},
            same_cosines,
        )
    return with_variants(fits, device)


def rows(device: str) -> Iterator[Row]:
    yield from fastica_rows(device)
    yield from whitening_rows(device)
