"""What the review keeps between requests: the latest grouping, and thumbnails. No decision lives here."""

import logging
import threading
import time
from contextlib import suppress

import flask

from ...collection import Collection, Group, Region, StoredPage
from ...collection.search.state import State
from ...kernels.runtime import threads as kernel_threads
from ...progress import Progress
from ..hands import Hands
from .thumbnails import Thumbnails

logger = logging.getLogger(__name__)
_PATIENCE = 0.4  # Seconds to wait for a new grouping. After that a view shows the last one, with the new labels.


class Session:
    def __init__(self, collection: Collection, progress: Progress) -> None:
        self.collection = collection
        self._grouped = collection.state()
        self._groups = collection.group(progress=progress)
        self._patience = _PATIENCE
        self._regrouping, self._deadline = threading.Thread(), 0.0
        self._shown: tuple[State, list[Group], Hands] | None = None
        self._lock = threading.Lock()
        self.thumbnails = Thumbnails()
        with suppress(ValueError):  # Loads the kernels, so that the first view need not.
            collection.model.hands(self._grouped.image(0))

    @property
    def is_regrouping(self) -> bool:
        return self._regrouping.is_alive()

    def hands(self) -> Hands:
        with self._lock:
            state = self.collection.state()
            if state is not self._grouped and not self.is_regrouping:
                self._grouped, self._deadline = state, time.monotonic() + self._patience
                self._regrouping = threading.Thread(target=self._regroup, daemon=True)
                self._regrouping.start()
            if self.is_regrouping:
                self._regrouping.join(self._deadline - time.monotonic())
            groups = self._groups
            if not (self._shown and self._shown[0] is state and self._shown[1] is groups):
                self._shown = state, groups, Hands(state, _in_order(groups, state))
            return self._shown[2]

    def _regroup(self) -> None:
        started = time.monotonic()
        try:
            with kernel_threads.limit(1):  # The other cores stay free for the views.
                self._groups = self.collection.group()
            self._patience = _PATIENCE * (time.monotonic() - started < _PATIENCE)
        except (ValueError, OSError, RuntimeError) as error:
            logger.warning("The pages could not be grouped again: %s", error)


def _in_order(groups: list[Group], state: State) -> list[Group]:
    """By their first page, so that hands keep their numbers as they grow. Those of regions alone come last."""
    regions = {row.name for row in state.rows if row.part_of}

    def rank(group: Group) -> tuple[bool, bool, str]:
        is_marginal = regions.issuperset(group.pages)
        return is_marginal, is_marginal and len(group.pages) == 1, min(group.pages)

    return sorted(groups, key=rank)


def current() -> Session:
    return flask.g.session


def current_hands() -> Hands:
    """The same throughout a request."""
    if "hands" not in flask.g:
        flask.g.hands = current().hands()
    return flask.g.hands


def page_named(name: str) -> StoredPage:
    """A request reaches a file only through this."""
    return current_hands().pages.get(name) or flask.abort(404, f"The collection has no page {name}.")


def asked_box() -> Region | None:
    if not (text := flask.request.values.get("box")):
        return None
    try:
        return Region(*map(int, text.split(",")))
    except (TypeError, ValueError):
        flask.abort(400, "A rectangle must be x,y,width,height in pixels.")
