"""Keeps what a recipe cuts from each page, so that many networks can share one decoding and one detection."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any

from ...descriptors.describer import inputs_of
from ...kernels.runtime.arrays import Array
from ...kernels.runtime.devices import Device
from ...pages import Page
from ...progress import Progress
from ...recipes import Recipe
from ...streaming import Outcome
from ...streaming.resuming import report_skipped
from ...writing import Writing, map_writing


class Cuts:
    """The pages' `inputs_of`, on the device. Once `room` bytes are kept, further pages are cut anew each time."""

    def __init__(self, recipe: Recipe, device: Device, room: int) -> None:
        self._recipe, self._device, self._room = recipe, device, room
        self._kept: dict[Page, Outcome] = {}

    def map_writing(self, function: Callable[[Writing], Any], pages: list[Page]) -> Generator[Outcome, None, None]:
        """The outcome of `function` for each page's writing. The inputs are kept on the way."""

        def cut(writing: Writing) -> tuple[Array, Any]:
            return inputs_of(writing, self._recipe), function(writing)

        with closing(map_writing(cut, pages, self._recipe, self._device)) as outcomes:
            for page, outcome in zip(pages, outcomes, strict=True):
                inputs, value = outcome.value or (None, None)
                self._keep(page, outcome._replace(value=inputs))
                yield outcome._replace(value=value)

    def inputs(self, pages: list[Page]) -> Generator[Outcome, None, None]:
        """Each page's inputs, which must outlive the work that is queued on them."""
        cut, new = partial(inputs_of, recipe=self._recipe), [page for page in pages if page not in self._kept]
        with closing(map_writing(cut, new, self._recipe, self._device)) as fresh:
            for page in pages:
                outcome = self._kept.get(page)
                if outcome is None:
                    self._keep(page, outcome := next(fresh))
                    if outcome.error is not None:
                        report_skipped(outcome.error)
                yield outcome

    def fill(self, pages: list[Page], progress: Progress) -> None:
        """Cut ahead while there is room, so that a bad page is named before the training and not after it."""
        new = [page for page in pages if page not in self._kept and self._room > 0]
        with closing(self.inputs(new)) as outcomes:
            for done, _ in enumerate(outcomes, start=1):
                progress("Cutting the test pages", done, len(new))
                if self._room <= 0:
                    return

    def _keep(self, page: Page, outcome: Outcome) -> None:
        if page not in self._kept and (outcome.error is not None or self._room > 0):
            self._kept[page] = outcome
            self._room -= 0 if outcome.error else outcome.value.nbytes
