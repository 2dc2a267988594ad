"""`writerid-fast search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .collection_options import CollectionFolder, OtherDocuments, Queries, RegionText, parse_region
from .html_report import Html, write_html
from .options import Device, Json, Threads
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
    as_json: Json = False,
    as_csv: Csv = False,
    html: Html = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Find the pages whose hand is most like each query's."""
    check_one_format(as_json, as_csv)
    rectangle = parse_region(region)
    from ..collection import Collection

    opened = Collection.open(collection, device, threads)
    with progress_bars() as progress:
        found = opened.search(queries, top, region=rectangle, other_documents=other_documents, progress=progress)
    if as_json:
        print_json(found)
    elif as_csv:
        header = "query", "rank", "score", "page", "writer", "document", "duplicate", "problem"
        rows = [[result.query, *row, result.problem] for result in found for row in _rows(result) or [[None] * 6]]
        print_csv(header, rows)
    else:
        for number, result in enumerate(found):
            print(end="\n" * (number > 0))
            rows = [[*row, "duplicate" if duplicate else None] for *row, duplicate in _rows(result)]
            title = result.query if rows else f"{result.query}: {result.problem or 'no other page'}"
            print_table(("", "Score", "Page", "Writer", "Document", ""), rows, title)
    write_html(html, opened, found)
    if any(result.unreadable for result in found):
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _rows(result: "SearchResult") -> list[list[Cell]]:
    return [
        [rank, match.score, match.page, match.writer, match.document, match.duplicate]
        for rank, match in enumerate(result.matches, start=1)
    ]
