"""The training and test pages of an experiment, checked before any of the work."""

import logging
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ...pages import Page
from ...pages.datasets import Benchmark, Dataset, open_dataset
from ...pages.labels import LabelSource
from ...streaming.resuming import page_digests

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Source = LabelSource | PathLike | None


@dataclass(frozen=True)
class PageSet:
    """`digests` stand for the pages' contents. `labels` is None for training pages that do not name their writers."""

    folder: Path
    pages: list[Page]
    digests: list[tuple[str | None, int]]
    labels: list[str | None] | None
    benchmark: Benchmark | None


class Split(NamedTuple):
    train: PageSet
    test: PageSet


def writer_split(train: PathLike, test: PathLike, train_labels: Source, test_labels: Source) -> Split:
    training, testing = open_dataset(train, "train"), open_dataset(test, "test")
    writers = testing.labels(test_labels)
    if not _with_several_pages(writers):
        raise ValueError(f"no writer in {test} has two pages, so nothing can be retrieved; give its labels")
    return _apart(
        _page_set(train, training, _training_writers(training, train_labels)), _page_set(test, testing, writers)
    )


def script_split(train: PathLike, test: PathLike, train_labels: Source, test_labels: Source) -> Split:
    def labelled(folder: PathLike, part: str, source: Source) -> PageSet:
        dataset, beside = open_dataset(folder, part), Path(f"{os.path.abspath(folder)}.csv")
        chosen = LabelSource.of(source, kind="class")
        if not (chosen.source or dataset.table or beside.is_file()):
            raise ValueError(f"the script types of {folder} need a table: name one, or put it at {beside}")
        classes = dataset.labels(replace(chosen, source=chosen.source or dataset.table or beside))
        if len(set(classes) - {None}) < (2 if part == "train" else 1):
            raise ValueError(f"too few of the pages in {folder} have a script type")
        return _page_set(folder, dataset, classes)

    return _apart(labelled(train, "train", train_labels), labelled(test, "test", test_labels))


def _training_writers(dataset: Dataset, source: Source) -> list[str | None] | None:
    """Most rows learn without them."""
    if LabelSource.of(source).source is not None:
        return dataset.labels(source)
    try:
        writers = dataset.labels(source)
    except ValueError as reason:
        logger.warning("The training pages have no writers: %s", reason)
        return None
    return writers if _with_several_pages(writers) >= 2 else None


def _with_several_pages(writers: list[str | None]) -> int:
    return sum(count > 1 for writer, count in Counter(writers).items() if writer is not None)


def _page_set(folder: PathLike, dataset: Dataset, labels: list[str | None] | None) -> PageSet:
    return PageSet(Path(folder), dataset.pages, page_digests(dataset.pages), labels, dataset.benchmark)


def _apart(train: PageSet, test: PageSet) -> Split:
    """Without the training pages that are copies of test pages."""
    tested = {digest for digest in test.digests if digest[0] is not None}
    kept = [row for row, digest in enumerate(train.digests) if digest not in tested]
    if len(kept) < 2:
        raise ValueError(
            f"training needs at least 2 pages that are not in {test.folder}, but {train.folder} has {len(kept)}"
        )
    if copies := [page.name for page, digest in zip(train.pages, train.digests, strict=True) if digest in tested]:
        logger.warning(
            "Training pages that are also test pages, and are left out (%d), such as %s", len(copies), copies[0]
        )
    pages, digests = [train.pages[row] for row in kept], [train.digests[row] for row in kept]
    labels = train.labels and [train.labels[row] for row in kept]
    return Split(PageSet(train.folder, pages, digests, labels, train.benchmark), test)
