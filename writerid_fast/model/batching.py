"""Takes pages through cutting, describing and pooling, in the batches that suit the device."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ..descriptors.describer import Describer, inputs_of
from ..kernels.runtime.arrays import Array, to_host
from ..kernels.runtime.memory import in_batches_that_fit
from ..pages import PageInputs
from ..streaming import Outcome
from ..writing import Writing, find_writing, map_for

# Launching a page's kernels takes longer than a GPU needs to run them, so pages share those after the cutting.
PAGES_IN_A_GPU_BATCH = 8

Pool = Callable[[Array, np.ndarray], Array]
"""From the descriptors of some pages, and the offsets between them, to a row for each page."""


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

    def whole_page(page: Array, selection: np.ndarray | None) -> Any:
        writing = find_writing(page, recipe, describer.finder, selection)
        return finish(describer.of_writing(writing), [_Cut(writing, len(writing.points), also and also(writing))])[0]

    def cut_page(page: Array, selection: np.ndarray | None) -> _Cut:
        writing = find_writing(page, recipe, describer.finder, selection)
        inputs = writing if recipe.finder else inputs_of(writing, recipe)
        return _Cut(inputs, len(writing.points), also and also(writing))

    def finish_batch(cuts: list[_Cut]) -> list[Any]:
        with device.current():
            if recipe.finder:
                return finish(device.xp.concatenate([describer.of_writing(cut.inputs) for cut in cuts]), cuts)
            return finish(describer(device.xp.concatenate([cut.inputs for cut in cuts])), cuts)

    if not device.is_cuda:
        return map_for(recipe, whole_page, pages, device, threads)
    return _in_batches(finish_batch, map_for(recipe, cut_page, pages, device, threads))


def _in_batches(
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
