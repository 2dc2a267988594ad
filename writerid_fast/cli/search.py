"""`writerid-fast search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .collection_options import CollectionFolder, OtherDocuments, Queries, RegionText, parse_region
from .html_report import Html, write_html
from .options import Device, Json, Layout, NoLayout, Threads, layout_of
from .rows import Cell, Csv, check_one_format, print_csv, print_json, print_table
from .terminal import EXIT_SOME_UNREADABLE, progress_bars

if TYPE_CHECKING:
    from ..collection import SearchResult


def search(
    collection: CollectionFolder,
    queries: Queries,
    top: Annotated[int, typer.Option(min=1, help="Matches for each query.")] = 10,
    region: RegionText = None,
    other_documents: OtherDocuments = False,
    layout: Layout = None,
    no_layout: NoLayout = False,
    as_json: Json = False,
    as_csv: Csv = False,
    html: Html = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Find the pages whose hand is most like each query's."""
    check_one_format(as_json, as_csv)
    rectangle, layouts = parse_region(region), layout_of(layout, no_layout)
    from ..collection import Collection
    from ..ranking.wording import percent

    opened = Collection.open(collection, device, threads)
    with progress_bars() as progress:
        found = opened.search(
            queries, top, region=rectangle, other_documents=other_documents, layout=layouts, progress=progress
        )
    if as_json:
        print_json(found)
    elif as_csv:
        header = "query", "rank", "score", "page", "writer", "document", "duplicate", "problem", "probability"
        rows = [row for result in found for row in _csv_rows(result)]
        print_csv(header, rows)
    else:
        for number, result in enumerate(found):
            print(end="\n" * (number > 0))
            rows = [
                [rank, percent(m.probability), m.page, m.writer, m.document, "duplicate" if m.duplicate else None]
                for rank, m in enumerate(result.matches, start=1)
            ]
            title = result.query if rows else f"{result.query}: {result.problem or 'no other page'}"
            print_table(("", "Same hand", "Page", "Writer", "Document", ""), rows, title)
    write_html(html, opened, found)
    if any(result.unreadable for result in found):
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _csv_rows(result: "SearchResult") -> list[list[Cell]]:
    return [
        [result.query, rank, m.score, m.page, m.writer, m.document, m.duplicate, None, m.probability]
        for rank, m in enumerate(result.matches, start=1)
    ] or [[result.query, *[None] * 6, result.problem, None]]
