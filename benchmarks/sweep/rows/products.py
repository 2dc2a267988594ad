"""The kernels of plain arithmetic: `power_normalize`, `project` and `ica_update`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from writerid_fast import kernels
from writerid_fast.kernels.ica_update.plain import derivatives_of, plain_update
from writerid_fast.kernels.runtime.arrays import namespace

from ...cases import ica_update, nearest, power
from ...harness import Prepare, gaussian, tensor
from ..checks import close
from ..row import ARRAYS, Row, scale, with_variants

WIDTHS = (3, 17, 128, 768)


def normalized(vectors: Any, device: str, exponent: float) -> Callable[[], Any]:
    return partial(kernels.power_normalize, vectors, exponent)


def normalize_arrays(vectors: Any, device: str, exponent: float) -> Callable[[], Any]:
    xp = namespace(vectors)

    def call() -> Any:
        roots = xp.copysign(abs(vectors) ** exponent, vectors)
        roots /= xp.sqrt(xp.vecdot(roots, roots) if device == "cpu" else (roots * roots).sum(axis=1))[:, None]
        return roots

    return call


def normalize_tensors(vectors: Any, device: str, exponent: float) -> Callable[[], Any]:
    given = tensor(vectors, device)

    def call() -> Any:
        roots = given.abs().pow_(exponent).copysign_(given)
        return roots.div_(roots.norm(dim=1, keepdim=True).clamp_min_(1e-12))

    return call


def power_rows(device: str) -> Iterator[Row]:
    many = scale(device)
    shapes = {
        "tiny": (2, 100),
        "usual": (100 * many, 32_000),
        "tenfold": (1_000 * many, 32_000),
        **{f"D = {width}": (3_000_000 * many // width, width) for width in WIDTHS},
        "one huge row": (1, 3_000_000 * many),
        "power 0.3": (100 * many, 32_000),
    }

    def row(variant: str, shape: tuple[int, int]) -> Row:
        exponent = 0.3 if variant == "power 0.3" else 0.5
        peers: dict[str, Prepare] = {
            ARRAYS[device]: partial(normalize_arrays, exponent=exponent),
            "torch": partial(normalize_tensors, exponent=exponent),
        }
        ours = power.ours if exponent == 0.5 else partial(normalized, exponent=exponent)
        inputs = partial(gaussian, shape, device)
        return Row("kernels.power_normalize", variant, f"{shape[0]:,} x {shape[1]:,}", inputs, ours, peers)

    return with_variants({variant: row(variant, shape) for variant, shape in shapes.items()}, device)


def projected(inputs: tuple[Any, Any], device: str) -> Callable[[], Any]:
    return partial(kernels.project, *inputs)


def multiply_arrays(inputs: tuple[Any, Any], device: str) -> Callable[[], Any]:
    return lambda: inputs[0] @ inputs[1].T


def multiply_tensors(inputs: tuple[Any, Any], device: str) -> Callable[[], Any]:
    return multiply_arrays((tensor(inputs[0], device), tensor(inputs[1], device)), device)


def project_rows(device: str) -> Iterator[Row]:
    many = scale(device)
    shapes = {
        "tiny": (2, 10, 100),
        "one row": (1, 256, 12_800),
        "usual": (10 * many, 256, 12_800),
        "tenfold": (100 * many, 256, 12_800),
        **{f"D = {width}": (10_000 * many, min(width, 64), width) for width in WIDTHS},
    }
    peers = {ARRAYS[device]: multiply_arrays, "torch": multiply_tensors}

    def row(variant: str, count: int, components: int, width: int) -> Row:
        inputs = partial(nearest.make_inputs, count, components, width, device)
        return Row("kernels.project", variant, f"{count:,} x {width:,} onto {components}", inputs, projected, peers)

    return with_variants({variant: row(variant, *shape) for variant, shape in shapes.items()}, device)


def update_arrays(inputs: ica_update.Inputs, device: str) -> Callable[[], Any]:
    return partial(plain_update, *inputs, derivatives_of("logcosh", 1.0))


def ica_rows(device: str) -> Iterator[Row]:
    many = scale(device)
    shapes = {
        "tiny": (100, 4),
        "usual": (20_000 * many, 64),
        "tenfold": (200_000 * many, 64),
        **{f"D = {width}": (1_500_000 * many // width, width) for width in WIDTHS},
    }
    in_torch = partial(ica_update.in_torch, contrast="logcosh")
    peers: dict[str, Prepare] = {"torch": in_torch}
    peers |= {"NumPy": update_arrays} if device == "cpu" else {"torch, TF32": partial(in_torch, precision="high")}
    ours, check = partial(ica_update.ours, contrast="logcosh"), partial(close, tolerance=0.02)

    def row(variant: str, samples: int, width: int) -> Row:
        inputs = partial(ica_update.make_inputs, samples, width, device)
        return Row("kernels.ica_update", variant, f"{samples:,} x {width}, logcosh", inputs, ours, peers, check)

    return with_variants({variant: row(variant, *shape) for variant, shape in shapes.items()}, device)


def rows(device: str) -> Iterator[Row]:
    for interface in (power_rows, project_rows, ica_rows):
        yield from interface(device)
