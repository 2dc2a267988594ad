"""`writerid-fast inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Json, Layout, ModelFile, NoLayout, Pages, Threads, layout_of, list_pages
from .rows import print_json, print_table
from .terminal import EXIT_SOME_UNREADABLE, progress_bars


def inspect(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The folder for the pictures.")],
    layout: Layout = None,
    no_layout: NoLayout = False,
    model: ModelFile = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Draw what the model sees of each page: the ink that counts, the ink left out, and how the page is turned."""
    from ..model import load_model
    from ..pages import is_unreadable
    from ..views.inspection import write_inspections

    loaded, found = load_model(model, "cpu", threads), list_pages(pages, layout_of(layout, no_layout))
    with progress_bars() as progress:
        drawn = write_inspections(loaded, found, output, progress)
    if as_json:
        print_json(drawn)
    else:
        rows = [(page.page, page.turn, page.skew and f"{page.skew:+.1f}", page.picture, page.problem) for page in drawn]
        print_table(("Page", "Turned clockwise", "Skew", "Picture", "Problem"), rows)
    if any(is_unreadable(page.problem) for page in drawn):
        raise typer.Exit(EXIT_SOME_UNREADABLE)
