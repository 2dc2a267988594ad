"""Puts pages in their places without losing one that was there: a new scan replaces it, and any other sets it aside."""

import secrets

import numpy as np

from ..store.catalogue import Transaction
from ..store.measure import COPY_SCORE, COPY_SKETCH_COSINE, Measures, sketch_cosines
from ..store.regions import replace_glosses, rescale_rectangles
from .naming import earlier_names
from .planning import Plan
from .workers.encoding import Encoded


def put_encoded(transaction: Transaction, page: Encoded) -> None:
    transaction.put(page.row, page.measures)
    replace_glosses(transaction, page.row.name, page.glosses)


class Placer:
    """Carries out one plan, over several transactions."""

    def __init__(self, plan: Plan, stored: Transaction) -> None:
        self._plan = plan
        self._fileless = [old for old in plan.fileless if not old.problem]
        self._sketches = stored.sketches([old.name for old in self._fileless])
        self._numbers = {old.name: number for number, old in enumerate(self._fileless)}
        self._set_aside: set[str] = set()

    @property
    def set_aside(self) -> list[str]:
        """The pages whose files hold others now, by their new names."""
        return sorted(self._set_aside)

    def move(self, transaction: Transaction) -> None:
        """All that needs no encoding. Names may go round in a circle, so each page first lets go of its own."""
        transaction.delete(self._plan.recalled)
        for container in self._plan.taken_over:  # Else the next book in a folder would be one document with the last.
            free = next(name for name in earlier_names(container) if not transaction.rows_in(name))
            transaction.rename_container(container, free)
        for name in self._plan.cut_out:
            self._make_way(transaction, name)
        passing = {name: secrets.token_hex() for name, row in self._plan.moved.items() if name != row.name}
        for name, temporary in passing.items():
            transaction.rename(name, temporary)
        for name, row in self._plan.moved.items():
            if name in passing:
                self._make_way(transaction, row.name)
                transaction.rename(passing[name], row.name)
            transaction.put(row, None)

    def store(self, transaction: Transaction, page: Encoded) -> None:
        if page.row.name not in self._plan.with_new_layout:
            self._take_place(transaction, page)
        put_encoded(transaction, page)

    def _take_place(self, transaction: Transaction, page: Encoded) -> None:
        row, measures, shape, _ = page
        earlier = self._scanned_again(transaction, measures)
        if earlier != row.name:
            self._make_way(transaction, row.name)
        if earlier:
            transaction.rename(earlier, row.name)
            self._sketches[self._numbers.pop(earlier)] = 0
            self._set_aside.discard(earlier)
            self._plan.added.rescanned.append(row.name)
            rescale_rectangles(transaction, row.name, shape)

    def _scanned_again(self, transaction: Transaction, measures: Measures | None) -> str | None:
        """The one fileless page that has its ink in the same places, in a like hand."""
        if measures is None or measures.sketch is None or not self._numbers:
            return None
        alike = np.flatnonzero(sketch_cosines(self._sketches, measures.sketch) > COPY_SKETCH_COSINE)
        if len(alike) != 1:
            return None
        name = self._fileless[alike[0]].name
        return name if transaction.halves([name])[0].astype(np.float32) @ measures.vector > COPY_SCORE else None

    def _make_way(self, transaction: Transaction, name: str) -> None:
        holder = transaction.row(name)
        if holder is None:
            return
        if holder.problem and not any(row.is_decided for row in (holder, *transaction.regions_of(name))):
            # A blank page is nothing to lose.
            transaction.delete([name])
            return
        aside = next(each for each in earlier_names(name) if each not in self._plan.given and not transaction.row(each))
        transaction.rename(name, aside)
        transaction.put(holder._replace(name=aside, source=None, modified=None, inode=None), None)
        if not holder.problem:
            self._set_aside.add(aside)
        if name in self._numbers:
            self._numbers[aside] = number = self._numbers.pop(name)
            self._fileless[number] = holder._replace(name=aside, source=None)
