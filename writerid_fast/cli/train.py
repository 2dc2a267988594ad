"""`writerid-fast train`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..storage.atomic import sweep
from .label_options import Encoding, LabelColumn, PageColumn, labels_option
from .options import Device, Layout, NoLayout, Pages, Seed, Threads, layout_of, list_pages, prepare_output
from .recipe_options import RecipeName, Settings, chosen_recipe
from .terminal import EXIT_SOME_UNREADABLE, plain, progress_bars

if TYPE_CHECKING:
    import numpy as np

    from ..pages import Page

NewModel = Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The model file to write.")]


def train(
    pages: Pages,
    output: NewModel,
    recipe: RecipeName = None,
    start: Annotated[
        Path | None, typer.Option("--from", exists=True, dir_okay=False, help="A model whose network to go on from.")
    ] = None,
    settings: Settings = None,
    labels: Annotated[str | None, labels_option("Writers, as targets or to validate exemplar SVMs")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    layout: Layout = None,
    no_layout: NoLayout = False,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Learn a model from pages, which need no labels. If it is interrupted, the same command continues."""
    first = None
    if start:
        from ..model import load_model

        first = load_model(start, "cpu")
    chosen = chosen_recipe(recipe or (first.recipe if first else None), settings)
    if labels is None and chosen.targets == "writers":
        raise typer.BadParameter("is needed where the targets are writers", param_hint="--labels")
    from ..pages.labels import LabelSource
    from ..storage.checkpoint import checkpoint_beside, delete_checkpoint
    from ..training.pipeline import train as train_model

    prepare_output(output)
    found, unreadable = watched(list_pages(pages, layout_of(layout, no_layout)))
    writers = None if labels is None else LabelSource(labels, page_column, label_column, encoding=encoding)
    checkpoint = checkpoint_beside(output)
    with progress_bars() as progress:
        model = train_model(found, chosen, seed, device, threads, checkpoint, progress, labels=writers, start=first)
    sweep(output)
    model.save(output)
    delete_checkpoint(checkpoint)
    changes = f" with {', '.join(settings)}" if settings else ""
    print(plain(f"Wrote {output}: recipe {chosen.name}{changes}, vectors of {model.dimensions} dimensions"))
    if unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def watched(pages: list["Page"]) -> tuple[list["Page"], set[str]]:
    """The same pages, and a set that gains the name of each one whose file turns out to be unreadable."""
    from ..pages import UnreadablePageError

    unreadable = set()

    def read(page: "Page") -> "np.ndarray":
        try:
            page.lines((pixels := page.read()).shape)
        except UnreadablePageError:
            unreadable.add(page.name)
            raise
        return pixels

    return [replace(page, read=partial(read, page)) for page in pages], unreadable
