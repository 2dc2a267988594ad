"""`writerid-fast hands`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Device, Json, Layout, ModelFile, NoLayout, Pages, Threads, layout_of, list_pages
from .rows import Cell, Csv, check_one_format, print_csv, print_json, print_table
from .terminal import EXIT_SOME_UNREADABLE, progress_bars


def hands(
    pages: Pages,
    model: ModelFile = None,
    layout: Layout = None,
    no_layout: NoLayout = False,
    write_xml: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="A folder for copies of the ALTO or PAGE files, with each line's hand."),
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Cut each page's writing into segments by hand."""
    check_one_format(as_json, as_csv)
    from ..model import load_model
    from ..model.hands import hands_of_pages, write_tagged
    from ..pages import is_unreadable

    found = list_pages(pages, layout_of(layout, no_layout))
    if write_xml and not any(page.layout for page in found):
        raise typer.BadParameter("no page has an ALTO or PAGE file", param_hint="--write-xml")
    with progress_bars() as progress:
        results = hands_of_pages(load_model(model, device, threads), found, progress)
    if write_xml:
        write_tagged(found, results, write_xml)
    rows = [
        (result.page, *row, result.problem)
        for result in results
        for row in [list[Cell]((segment.hand, *segment.box)) for segment in result.segments] or [[None] * 5]
    ]
    header = "page", "hand", "x", "y", "width", "height", "problem"
    if as_json:
        print_json(results)
    elif as_csv:
        print_csv(header, rows)
    else:
        print_table([title.capitalize() for title in header], rows)
    if any(is_unreadable(result.problem) for result in results):
        raise typer.Exit(EXIT_SOME_UNREADABLE)
