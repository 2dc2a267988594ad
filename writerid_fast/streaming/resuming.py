"""Ties a checkpoint to its pages, and resumes a pass over them at the first that is unfinished."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing

from ..kernels.runtime import threads
from ..pages import Page, PageError
from ..pages.digests import pixel_digest, selection_digest
from ..storage.checkpoint import Stage
from ..storage.identity import file_digest
from . import Outcome, ordered_map

logger = logging.getLogger(__name__)


def of_pages(stage: Stage, pages: list[Page]) -> Stage:
    """The stage that follows from the pages' contents and order, so that they may be moved but not changed."""
    return stage if stage.checkpoint is None else stage.then("pages", page_digests(pages))


def page_digests(pages: list[Page]) -> list[tuple[str | None, int]]:
    """The hash of each page's file, or else of its pixels, and its frame."""
    firsts = {page.file or row: page for row, page in enumerate(pages)}  # A book is read once.
    digests = dict(zip(firsts, ordered_map(_digest, firsts.values(), threads.count()), strict=True))
    return [(_with_selection(digests[page.file or row], page), page.frame) for row, page in enumerate(pages)]


def resumed(
    work: Callable[[list[Page]], Generator[Outcome, None, None]], pages: list[Page], stage: Stage
) -> Generator[Outcome, None, None]:
    """`work(pages)`, whose values are named arrays, leaving out the pages that the stage has. Failures are retried."""
    parts = [stage.part(row) for row in range(len(pages))]
    with closing(work([page for page, part in zip(pages, parts, strict=True) if not part.is_done])) as fresh:
        for page, part in zip(pages, parts, strict=True):
            if part.is_done:
                yield Outcome(page.name, part.load(), None)
                continue
            outcome = next(fresh)
            if outcome.error is None:
                part.save(outcome.value)
            yield outcome


def report_skipped(error: PageError) -> None:
    logger.warning("Skipped %s", error)


def _with_selection(digest: str | None, page: Page) -> str | None:
    return digest and digest + selection_digest(page)


def _digest(page: Page) -> str | None:
    try:
        return pixel_digest(page.read()) if page.file is None else file_digest(page.file)
    except (OSError, PageError):  # Sampling names the page and the cause.
        return None
