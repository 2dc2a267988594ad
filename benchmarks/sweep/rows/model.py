"""The bundled `Model`, `Embedder` and `train`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ...cases import embed, train, vlad
from ...harness import Prepare, put
from .. import pages, stock
from ..checks import Verdict, close
from ..row import Row, cold, on_one_thread, scale
from .images import binary

STOCK = "OpenCV + torch"


class Given(NamedTuple):
    """The model for the peer, and the arguments for both."""

    parts: stock.Parts
    arguments: tuple[Any, ...]


def given(make: Callable[..., tuple[Any, ...]], *sizes: Any) -> Given:
    return Given(stock.bundled_parts(), make(*sizes))


@cache
def _model(device: str) -> Any:
    return wf.load_model(device=device)


def method(inputs: Given, device: str, name: str) -> Callable[[], Any]:
    return partial(getattr(_model(device), name), *inputs.arguments)


def stock_part(inputs: Given, device: str, part: Callable[[stock.Parts, str], Any]) -> Callable[[], Any]:
    return partial(part(inputs.parts, device), *inputs.arguments)


def some_patches(count: int, device: str) -> tuple[Any]:
    return (put(np.resize(stock.cutter(stock.bundled_parts())(binary("usual")), (count, 32, 32)), device),)


def descriptors(count: int, page_count: int, device: str) -> tuple[Any, Any]:
    x, offsets, _ = vlad.make_inputs(vlad.Shape(count, 64, page_count, 1, 1), device)
    return abs(x), offsets


def loaded(inputs: Any, device: str) -> Callable[[], Any]:
    return lambda: wf.load_model(device=device).components


def loaded_in_torch(inputs: Given, device: str) -> Callable[[], Any]:
    from safetensors.torch import load_file

    def load() -> Any:
        stock.embedder(inputs.parts, device)
        return max(load_file(inputs.arguments[0], device=device).values(), key=lambda array: array.numel())

    return load


def bundled_file() -> tuple[Path]:
    return (Path(wf.__file__).with_name("model") / "default.safetensors",)


def training(count: int) -> train.Inputs:
    schedule = wf.Schedule(batch_size=256, max_patches=256 * count, validation_patches=64)
    recipe = wf.Recipe(n_samples=200 * count, n_classes=2 * count, n_clusters=2, depth=8, schedule=schedule)
    return train.Inputs(pages.files("tiny", count), recipe)


def same_dimensions(inputs: Any, ours: Any, theirs: Any) -> Verdict:
    agrees = ours.shape == theirs.shape and bool(np.isfinite(to_host(theirs)).all())
    return Verdict(agrees, f"{len(ours)} dimensions, peer's {len(theirs)}")


def method_rows(
    name: str, inputs: dict[str, tuple[str, Any]], peers: dict[str, Prepare] | None = None, check: Any = close
) -> dict[str, Row]:
    return {
        variant: Row(f"Model.{name}", variant, words, make, partial(method, name=name), peers or {}, check)
        for variant, (words, make) in inputs.items()
    }


def rows(device: str) -> Iterator[Row]:
    many, on_cpu = scale(device), device == "cpu"
    load = Row(
        "load_model", "usual", "the bundled one", partial(given, bundled_file), loaded, {"torch": loaded_in_torch}
    )
    yield from (load, cold(load)) if on_cpu else (load,)

    counts = {"tiny": ("tiny", 1), "usual": ("usual", many), "tenfold": ("usual", 10 * many)}
    counts["many small pages"] = ("tiny", 4 * many)
    files = {
        variant: (
            f"{count} x {pages.words(size)}, JPEG",
            partial(given, lambda *how: (pages.files(*how),), size, count),
        )
        for variant, (size, count) in counts.items()
    }
    encode = method_rows("encode", files)  # No library finds the handwriting, so these have no peer.
    yield from (replace(row, once=variant in ("tenfold", "many small pages")) for variant, row in encode.items())
    yield from (on_one_thread(encode["usual"]), cold(encode["tiny"])) if on_cpu else ()

    sizes = {size: (pages.words(size), partial(given, lambda size: (pages.page(size),), size)) for size in pages.SIZES}
    yield from method_rows("patches", sizes).values()

    amounts = {"tiny": 1, "usual": 1_024 * many**2, "tenfold": 10_240 * many**2}
    patches = {
        name: (f"{count:,} patches", partial(given, some_patches, count, device)) for name, count in amounts.items()
    }
    half = partial(close, tolerance=0.02)
    embeds = method_rows("embed", patches, {"torch": partial(stock_part, part=stock.embedder)}, half)
    yield from embeds.values()
    yield from (on_one_thread(embeds["usual"]),) if on_cpu else ()

    shapes = {"tiny": (100, 1), "usual": (40_000 * many, 10 * many), "tenfold": (400_000 * many, 100 * many)}
    shapes |= {"many small pages": (20_000, 1_000), "one huge page": (1_000_000, 1)}
    described = {
        variant: (f"{count:,} x 64, {page_count:,} pages", partial(given, descriptors, count, page_count, device))
        for variant, (count, page_count) in shapes.items()
    }
    alike = partial(close, tolerance=0.02)
    yield from method_rows(
        "aggregate", described, {"torch": partial(stock_part, part=stock.aggregator)}, alike
    ).values()

    network, torch = partial(embed.make_inputs, 20, 512 * many**2), partial(embed.in_torch, from_host=False, tuned=True)
    words = f"ResNet-20, {512 * many**2:,} patches"
    yield Row("Embedder", "usual", words, network, partial(embed.ours, from_host=False), {"torch": torch}, half)
    for variant, count in {"tiny": 2, "usual": 20}.items() if on_cpu else ():
        words = f"{count} x {pages.words('tiny')}, ResNet-8, {count} steps"
        peers = {"OpenCV + scikit-learn + torch": train.stock}
        yield Row("train", variant, words, partial(training, count), train.ours, peers, same_dimensions, once=count > 2)
