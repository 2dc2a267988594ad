"""Add pages: plan the work, have the new and changed ones encoded, and commit them as they come."""

import logging
import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

from ...model import Model
from ...pages import PageInputs
from ...pages.labels import Labels, LabelSource, warn_about
from ...pages.pairing import Layout
from ...progress import Progress
from ...storage.identity import is_address
from ..results import Added
from ..store.catalogue import Catalogue, PageRow, Transaction
from ..store.labels import LabelChange
from ..store.sources import listed
from .placing import Placer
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
    layout: Layout,
    labels: LabelSource | None,
    progress: Progress,
    scheduler: Any,
    patience: float,
) -> Added:
    """The caller is the sole writer. The model is loaded only if a page needs it in this process."""
    local, change = LocalWorker(setup, model), LabelChange()
    with ExitStack() as stack:
        encode: Encode = local.encode
        if scheduler is not None:
            from .workers.cluster import connected
            from .workers.dispatch import encode_on

            encode = partial(encode_on, stack.enter_context(connected(scheduler, patience)), setup)
        stack.enter_context(local.running(catalogue.folder))
        with catalogue.changing():  # Planning needs the present format.
            pass
        with catalogue.reading() as transaction:
            plan = make_plan(pages, layout, transaction, local.list_frames, progress)
            given = _labels(labels, plan, transaction)  # Now, so that a bad table costs no encoding.
            placer = Placer(plan, transaction)

        def label(transaction: Transaction, names: list[str]) -> None:
            writers, documents = ({name: kind[name] for name in names if kind.get(name)} for kind in given)
            transaction.label(writers, documents, change)

        def store(transaction: Transaction, finished: list[Encoded]) -> None:
            for page in finished:
                placer.store(transaction, page)
            label(transaction, [page.row.name for page in finished])

        with catalogue.changing() as transaction:
            placer.move(transaction)
            # A name that is about to be encoded still belongs to the page that had it, which may be another.
            pending = {row.name for row in (*plan.to_encode, *plan.unreadable)}
            label(transaction, [name for name in plan.given if name not in pending] if labels else [])
        with closing(_outcomes(plan, encode, local)) as outcomes:
            store_outcomes(catalogue, plan, outcomes, store, progress)
    warn_about(
        "Pages whose files now hold other pages, or scans too unlike them to be sure. They stay, with their labels",
        placer.set_aside,
    )
    return replace(plan.added, set_aside=placer.set_aside, labels_changed=change.count)


def _outcomes(plan: Plan, encode: Encode, local: LocalWorker) -> Generator[Encoded, None, None]:
    yield from map(Encoded, plan.unreadable)
    if plan.in_memory:
        yield from encode_rows(
            local.model(), [row for row in plan.to_encode if row.name in plan.in_memory], plan.in_memory
        )
    rest = [row for row in plan.to_encode if row.name not in plan.in_memory]
    # One process downloads, so that a cluster does not multiply the connections to a library.
    for are_remote, work in (False, encode), (True, local.encode):
        if rows := [row for row in rest if is_address(os.fsdecode(row.source or "")) == are_remote]:
            yield from work(rows)


def store_outcomes(
    catalogue: Catalogue,
    plan: Plan,
    outcomes: Generator[Encoded, None, None],
    store: Callable[[Transaction, list[Encoded]], None],
    progress: Progress,
) -> None:
    """Commits them now and then, and at the end whatever befalls."""
    finished: list[Encoded] = []

    def commit() -> float:
        batch, finished[:] = finished[:], []  # A batch that has failed is not tried again.
        with catalogue.changing() as transaction:
            store(transaction, batch)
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
            if not outcome.unreadable:  # That may pass, so it must not cost a vector.
                finished.append(outcome)
            if time.monotonic() >= due:
                due = commit()
            progress("Encoding pages", done, total)
    finally:
        if finished:
            commit()


def _labels(labels: LabelSource | None, plan: Plan, stored: Transaction) -> list[Labels]:
    """The writers and the documents of this run's pages, by their names in the collection."""
    if labels is None:
        return [{}, {}]
    elsewhere = (row for row in stored.pages() if row.name not in plan.given and row.name not in plan.moved)
    kinds = labels.read(list(plan.given.values()), others=list(map(listed, elsewhere)) if labels.is_table else [])
    return [dict(zip(plan.given, kind, strict=False)) for kind in kinds]
