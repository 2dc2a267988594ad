"""`writerid-fast group`."""

from collections.abc import Sequence
from dataclasses import astuple
from enum import StrEnum
from typing import Annotated, Any

import typer

from .collection_options import CollectionFolder
from .html_report import Html, write_html
from .options import Json, Threads
from .rows import Cell, Csv, check_one_format, print_csv, print_json, print_table
from .terminal import notices, progress_bars


class By(StrEnum):
    PAGE = "page"
    DOCUMENT = "document"
    CHANGE = "change"


def group(
    collection: CollectionFolder,
    by: Annotated[
        By, typer.Option(help="Groups of pages, pairs of documents, or changes of hand within each document.")
    ] = By.PAGE,
    threshold: Annotated[
        float, typer.Option(min=0.001, max=0.999, help="Higher gives smaller groups and more changes.")
    ] = 0.5,
    top: Annotated[int, typer.Option(min=1, help="Pairs of documents to show.")] = 20,
    as_json: Json = False,
    as_csv: Csv = False,
    html: Html = None,
    threads: Threads = None,
) -> None:
    """Find the pages, or the documents, that share a hand. It needs no labels."""
    check_one_format(as_json, as_csv)
    from ..collection import Collection

    opened = Collection.open(collection, threads=threads)
    found: Sequence[Any]
    rows: list[Sequence[Cell]]
    with progress_bars() as progress:
        if by is By.PAGE:
            found, header = opened.group(threshold, progress=progress), ["group", "page", "writer", "document"]
            pages = {page.name: page for page in opened.pages}
            rows = [
                (number, name, pages[name].writer, pages[name].document)
                for number, hand in enumerate(found, start=1)
                for name in hand.pages
            ]
        elif by is By.DOCUMENT:
            found = opened.document_pairs(top, progress=progress)
            header, rows = ["first", "second", "score", "first_page", "second_page"], list(map(astuple, found))
        else:
            found = opened.hand_changes(threshold, progress=progress)
            header, rows = ["document", "before", "after", "score"], list(map(astuple, found))
    if not found:
        notices.print("The collection has only one document" if by is By.DOCUMENT else "No change of hand was found")
    if as_json:
        print_json(found)
    elif as_csv:
        print_csv(header, rows)
    else:
        print_table([title.replace("_", " ").capitalize() for title in header], rows)
    write_html(html, opened, found)
