"""`writerid-fast adapt`."""

import typer

from .options import Device, Layout, ModelFile, NoLayout, Pages, Threads, layout_of, list_pages, prepare_output
from .terminal import EXIT_SOME_UNREADABLE, plain, progress_bars
from .train import NewModel, watched


def adapt(
    pages: Pages,
    output: NewModel,
    model: ModelFile = None,
    layout: Layout = None,
    no_layout: NoLayout = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Fit a model to your pages' script and scans. It needs no labels, and little more time than encoding them."""
    from ..model import load_model
    from ..training.adapting import adapt as adapt_model

    prepare_output(output)
    found, unreadable = watched(list_pages(pages, layout_of(layout, no_layout)))
    with progress_bars() as progress:
        adapt_model(found, load_model(model, device, threads), progress=progress).save(output)
    print(plain(f"Wrote {output}"))
    if unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
