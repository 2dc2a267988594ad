"""Add pages: plan the work, have the new and changed ones encoded, and commit them as they come."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from ...model import Model
from ...pages import PageInputs
from ...progress import Progress
from ..results import Added
from ..store.catalogue import Catalogue, PageRow, Transaction
from .labelling import Labels, LabelSource
from .planning import Plan, make_plan
from .workers.encoding import Encoded, ModelSetup, encode_rows
from .workers.local import LocalWorker

logger = logging.getLogger(__name__)
SECONDS_BETWEEN_COMMITS = 1.0
Encode = Callable[[Sequence[PageRow]], Generator[Encoded, None, None]]


def add_pages(
    catalogue: Catalogue,
    setup: ModelSetup,
    model: Callable[[], Model],
    pages: PageInputs,
    labels: LabelSource | None,
    progress: Progress,
    scheduler: Any,
    patience: float,
) -> Added:
    """The caller is the sole writer. The model is loaded only if a page needs it in this process."""
    local = LocalWorker(setup, model)
    with ExitStack() as stack:
        encode: Encode = local.encode
        if scheduler is not None:
            from .workers.cluster import connected
            from .workers.dispatch import encode_on

            encode = partial(encode_on, stack.enter_context(connected(scheduler, patience)), setup)
        stack.enter_context(local.running(catalogue.folder))
        with catalogue.reading() as transaction:
            plan = make_plan(pages, transaction, local.list_frames, progress)
            new_labels, stored_labels = _labels(labels, plan, transaction)  # Now, so a bad table costs no encoding.
        with catalogue.changing() as transaction:
            for row in plan.moved:
                transaction.put(row, None)
            transaction.label(*stored_labels)
        with closing(_outcomes(plan, encode, model)) as outcomes:
            unread = store_outcomes(catalogue, plan, outcomes, *new_labels, progress)
        if gone := [row.name for row in plan.cut_out if row.source not in unread]:
            logger.warning("Removing pages that their files no longer hold: %s", ", ".join(gone))
            with catalogue.changing() as transaction:
                transaction.remove(gone)
    return plan.added


def _outcomes(plan: Plan, encode: Encode, model: Callable[[], Model]) -> Generator[Encoded, None, None]:
    yield from map(Encoded, plan.unreadable)
    if plan.in_memory:
        yield from encode_rows(model(), [row for row in plan.to_encode if row.name in plan.in_memory], plan.in_memory)
    if in_files := [row for row in plan.to_encode if row.name not in plan.in_memory]:
        yield from encode(in_files)


def store_outcomes(
    catalogue: Catalogue,
    plan: Plan,
    outcomes: Generator[Encoded, None, None],
    writers: Labels,
    documents: Labels,
    progress: Progress,
) -> set[bytes | None]:
    """Returns the files that could not be read without fault."""
    finished: list[Encoded] = []
    unread = set()

    def commit() -> float:
        with catalogue.changing() as transaction:
            for row, measures in finished:
                transaction.put(row._replace(writer=writers.get(row.name), document=documents.get(row.name)), measures)
        finished.clear()
        return time.monotonic() + SECONDS_BETWEEN_COMMITS

    due = time.monotonic() + SECONDS_BETWEEN_COMMITS
    if total := len(plan.unreadable) + len(plan.to_encode):
        progress("Encoding pages", 0, total)
    try:
        for done, outcome in enumerate(outcomes, start=1):
            if problem := outcome.row.problem:
                logger.warning("Skipped %s: %s", outcome.row.name, problem)
                plan.added.left_out[outcome.row.name] = problem
            else:
                plan.added.encoded.append(outcome.row.name)
            if outcome.unreadable:  # That may pass, so it must not cost a vector.
                unread.add(outcome.row.source)
            else:
                finished.append(outcome)
            if time.monotonic() >= due:
                due = commit()
            progress("Encoding pages", done, total)
    finally:
        if finished:
            commit()
    return unread


def _labels(labels: LabelSource | None, plan: Plan, stored: Transaction) -> tuple[tuple[Labels, Labels], list[Labels]]:
    """The writers and documents of all pages, and those that are given for the stored ones."""
    if labels is None:
        return ({}, {}), [{}, {}]
    names = stored.names()
    if labels.is_table:
        given = labels.read(sorted({*names, *plan.given_names}))
    else:
        writers, _ = labels.read(list(plan.given_names.values()))  # The folders that a name gained are no writers.
        given = {name: writers[own] for name, own in plan.given_names.items()}, {}
    return given, [{name: kind[name] for name in names if kind.get(name)} for kind in given]
