"""Pairs the training pages with their writers."""

import logging
import os
from collections.abc import Hashable, Iterable, Mapping

from ..pages import Page, PageInputs, find_pages, single_page
from ..pages.find import each_input
from ..pages.labels import LabelSource
from ..ranking.metrics import plain_labels
from ..recipes import Recipe

logger = logging.getLogger(__name__)

Labels = LabelSource | str | os.PathLike[str] | Mapping[str, Hashable] | Iterable[Hashable]
Writers = Mapping[str, str | None]
"""By page name. A page that is missing, or has None, is unlabelled."""


def labelled_pages(pages: PageInputs, labels: Labels | None, recipe: Recipe) -> tuple[list[Page], Writers | None]:
    """The pages and their writers. Labels that cannot serve the recipe are refused here, before any work."""
    if labels is None:
        if recipe.targets == "writers":
            raise ValueError("targets 'writers' need labels: a table of pages and writers, 'folders' or 'names'")
        return list(find_pages(pages)), None
    found, given = _pair(pages, labels)
    pairs = zip(found, plain_labels(given), strict=True)
    writers = {page.name: None if label is None else str(label) for page, label in pairs}
    if recipe.targets == "writers" and (count := len(set(writers.values()) - {None})) < 2:
        raise ValueError(f"targets 'writers' need at least 2 writers, but the labels give these pages {count}")
    if recipe.targets != "writers" and not (recipe.exemplar_svm and recipe.svm_c is None):
        logger.warning("The labels are not used: they serve only as targets, or to choose the exemplar SVMs' C")
    return found, writers


def _pair(pages: PageInputs, labels: Labels) -> tuple[list[Page], Iterable[Hashable]]:
    if isinstance(labels, LabelSource | str | os.PathLike):
        found = list(find_pages(pages))
        return found, LabelSource.of(labels, kind="writer").labels(found).labels
    if isinstance(labels, Mapping):
        found = list(find_pages(pages))
        if absent := sorted(map(str, set(labels) - {page.name for page in found})):
            logger.warning("Labels for pages that are not there (%d), such as %s", len(absent), absent[0])
        return found, [labels.get(page.name) for page in found]
    # Searching folders and books would reorder the pages, so here each input is one page.
    found, given = [single_page(source, row) for row, source in enumerate(each_input(pages))], list(labels)
    if len(given) != len(found):
        raise ValueError(
            f"a list of labels needs one for each file or array, but there are {len(given)} for {len(found)}; "
            "for folders, give a table or a dict by page name"
        )
    return found, given
