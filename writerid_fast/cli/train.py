"""`writerid-fast train`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ..storage.atomic import sweep
from .label_options import Encoding, LabelColumn, PageColumn, labels_option
from .options import Device, Pages, Seed, Threads, list_pages, prepare_output
from .recipe_options import RecipeName, Settings, chosen_recipe
from .terminal import EXIT_SOME_UNREADABLE, logger, plain, progress_bars


def train(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The model file to write.")],
    recipe: RecipeName = "default",
    settings: Settings = None,
    labels: Annotated[str | None, labels_option("Writers, as targets or to validate exemplar SVMs")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Learn a model from pages, which need no labels. If it is interrupted, the same command continues."""
    chosen = chosen_recipe(recipe, settings)
    if labels is None and chosen.targets == "writers":
        raise typer.BadParameter("is needed where the targets are writers", param_hint="--labels")
    from ..pages.labels import LabelSource
    from ..storage.checkpoint import checkpoint_beside, delete_checkpoint
    from ..training.pipeline import train as train_model

    prepare_output(output)
    found = list_pages(pages)
    writers = None if labels is None else LabelSource(labels, page_column, label_column, encoding=encoding)
    checkpoint = checkpoint_beside(output)
    with progress_bars() as progress, _unreadable_pages() as unreadable:
        model = train_model(found, chosen, seed, device, threads, checkpoint, progress, labels=writers)
    sweep(output)
    model.save(output)
    delete_checkpoint(checkpoint)
    changes = f" with {', '.join(settings)}" if settings else ""
    print(plain(f"Wrote {output}: recipe {recipe}{changes}, vectors of {model.dimensions} dimensions"))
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
