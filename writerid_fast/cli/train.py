"""`writerid-fast train`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ..recipes import RECIPES
from .options import Device, Pages, Seed, Threads, list_pages, prepare_output
from .terminal import EXIT_SOME_UNREADABLE, logger, progress_bars


def train(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The model file to write.")],
    recipe: Annotated[str, typer.Option(help=f"One of {', '.join(RECIPES)}.")] = "default",
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Learn a model from unlabelled pages. If it is interrupted, the same command continues."""
    if recipe not in RECIPES:
        raise typer.BadParameter(f"must be one of {', '.join(RECIPES)}, not {recipe!r}", param_hint="--recipe")
    from ..train import train as train_model

    prepare_output(output)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    with progress_bars() as progress, _unreadable_pages() as unreadable:
        model = train_model(list_pages(pages), recipe, seed, device, threads, checkpoint, progress)
    model.save(output)
    checkpoint.unlink(missing_ok=True)
    print(f"Wrote {output}: recipe {recipe}, vectors of {model.dimensions} dimensions")
    if unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


@contextmanager
def _unreadable_pages() -> Iterator[list[logging.LogRecord]]:
    """Training tells of the pages that it skips only through its notices."""
    from ..pages import UnreadablePageError

    records = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if isinstance(getattr(record, "page_error", None), UnreadablePageError):
                records.append(record)

    logger.addHandler(collector := Collector())
    try:
        yield records
    finally:
        logger.removeHandler(collector)
