"""Takes pages through cutting, describing and pooling, in the batches that suit the device."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..descriptors.describer import Describer, inputs_of
from ..descriptors.mapped import release
from ..encoding.encoders import ENCODERS
from ..kernels.runtime.arrays import Array, namespace, to_host
from ..kernels.runtime.devices import Device
from ..kernels.runtime.memory import in_batches_that_fit
from ..pages import PageInputs
from ..recipes import Recipe
from ..streaming import Outcome
from ..writing import Writing, map_writing

# Launching a page's kernels takes longer than a GPU needs to run them, so pages share those after the cutting.
PAGES_IN_A_GPU_BATCH = 8
_DESCRIPTORS_AT_ONCE = 1 << 19  # bounds the memory of `pool_into`, whatever the size of its input

Pool = Callable[[Array, np.ndarray], Array]
"""From the descriptors of some pages, and the offsets between them, to a row for each page."""


class Pooling:
    """The `Pool` of a recipe's encoder and its codebooks. Its rows stay on the device, and are not yet whitened."""

    def __init__(self, recipe: Recipe, codebooks: np.ndarray, device: Device) -> None:
        encoder = ENCODERS[recipe.encoder]
        self._encode, self._power, self._codebooks = encoder.encode, recipe.power, device.put(codebooks)
        self.width = encoder.width(codebooks.shape)

    def __call__(self, descriptors: Array, offsets: np.ndarray) -> Array:
        return self._encode(descriptors, offsets, self._codebooks, self._power)


class _Cut(NamedTuple):
    inputs: Any
    """The describer's inputs on the GPU, or writing that was found on the host."""
    n_points: int
    extra: Any


def describe_pages(
    pages: PageInputs,
    describer: Describer,
    pool: Pool | None = None,
    threads: int | None = None,
    also: Callable[[Writing], Any] | None = None,
) -> Generator[Outcome, None, None]:
    """Each page's outcome, in order. Its value is the page's descriptors on the host, or else its row of `pool`.

    With `also`, the value is a pair of that and of `also(writing)`.
    """
    recipe, device = describer.recipe, describer.device

    def finish(descriptors: Array, cuts: list[_Cut]) -> list[Any]:
        offsets = np.cumsum([0, *(cut.n_points for cut in cuts)])
        values = to_host(pool(descriptors, offsets)) if pool else np.split(to_host(descriptors), offsets[1:-1])
        return [(value, cut.extra) if also else value for value, cut in zip(values, cuts, strict=True)]

    def whole_page(writing: Writing) -> Any:
        return finish(describer.of_writing(writing), [_Cut(writing, len(writing.points), also and also(writing))])[0]

    def cut_page(writing: Writing) -> _Cut:
        inputs = writing if recipe.finder else inputs_of(writing, recipe)
        return _Cut(inputs, len(writing.points), also and also(writing))

    def finish_batch(cuts: list[_Cut]) -> list[Any]:
        with device.current():
            if recipe.finder:
                return finish(device.xp.concatenate([describer.of_writing(cut.inputs) for cut in cuts]), cuts)
            return finish(describer(device.xp.concatenate([cut.inputs for cut in cuts])), cuts)

    if not device.is_cuda:
        return map_writing(whole_page, pages, recipe, device, describer.finder, threads)
    return in_batches(finish_batch, map_writing(cut_page, pages, recipe, device, describer.finder, threads))


def pool_into(
    vectors: Array, pool: Pool, read: Callable[[slice], Array], offsets: np.ndarray, device: Device, most_pages: int
) -> None:
    """Fills a row for each page whose descriptors exist already, and which `read` gives for a range of pages.

    Page i has `offsets[i + 1] - offsets[i]` of them. One that has none gets zeros, which match nothing.
    """
    xp = namespace(vectors)

    def fill(pages: slice) -> None:
        rows, bounds = read(pages), offsets[pages.start : pages.stop + 1]
        with device.current():
            batch = pool(device.put(rows), bounds - bounds[0])
        vectors[pages] = xp.asarray(to_host(batch))
        release(rows)

    first = 0
    while first < len(vectors):
        fitting = int(np.searchsorted(offsets, offsets[first] + _DESCRIPTORS_AT_ONCE, side="right")) - 1
        last = min(max(fitting, first + 1), first + most_pages)
        in_batches_that_fit(fill, first, last, last - first)
        first = last
    vectors[xp.asarray(np.diff(offsets) == 0)] = 0


def in_batches(
    function: Callable[[list[Any]], list[Any]], outcomes: Generator[Outcome, None, None]
) -> Generator[Outcome, None, None]:
    """Takes the next step for several pages at once, passing over those that have failed."""
    with closing(outcomes):
        while batch := list(islice(outcomes, PAGES_IN_A_GPU_BATCH)):
            good = [page.value for page in batch if page.error is None]
            values = _for_as_many_as_fit(function, good)
            yield from (page if page.error else page._replace(value=next(values)) for page in batch)


def _for_as_many_as_fit(function: Callable[[list[Any]], list[Any]], pages: list[Any]) -> Iterator[Any]:
    return chain.from_iterable(in_batches_that_fit(lambda some: function(pages[some]), 0, len(pages), len(pages)))
