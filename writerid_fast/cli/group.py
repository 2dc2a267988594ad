"""`writerid-fast group`."""

from collections.abc import Sequence
from dataclasses import astuple
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .collection_options import CollectionFolder
from .html_report import Html, write_html
from .options import Json, Threads, prepare_output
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
        float, typer.Option(min=0.001, max=0.999, help="The probability that counts as one hand.")
    ] = 0.5,
    top: Annotated[int, typer.Option(min=1, help="Pairs of documents to show.")] = 20,
    ignore_labels: Annotated[bool, typer.Option("--ignore-labels", help="Take no account of known writers.")] = False,
    graphml: Annotated[Path | None, typer.Option(dir_okay=False, help="Also write a graph for Gephi.")] = None,
    table: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write a CSV table of every page against every other.")
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
    html: Html = None,
    threads: Threads = None,
) -> None:
    """Find the pages, or the documents, that share a hand. It needs no labels."""
    check_one_format(as_json, as_csv)
    for file in filter(None, (graphml, table)):
        prepare_output(file)
    from ..collection import Collection
    from ..ranking.wording import percent
    from ..views import group_files
    from ..views.hands import Hands

    opened = Collection.open(collection, threads=threads)
    if table:
        group_files.write_table(table, opened)
    found: Sequence[Any]
    rows: list[Sequence[Cell]]
    with progress_bars() as progress:
        if by is By.PAGE or graphml:
            found = opened.group(threshold, use_labels=not ignore_labels, progress=progress)
            header, rows = list(group_files.COLUMNS), list(group_files.rows_of(opened, found))
        if graphml:
            group_files.write_graph(graphml, opened, found)
        if by is By.DOCUMENT:
            found = opened.document_pairs(top, progress=progress)
            header, rows = ["first", "second", "score", "first_page", "second_page"], list(map(astuple, found))
        elif by is By.CHANGE:
            found = opened.hand_changes(threshold, use_labels=not ignore_labels, progress=progress)
            header = ["document", "before", "after", "score", "box"]
            rows = [(*astuple(change)[:-1], change.box and ",".join(map(str, change.box))) for change in found]
    if not found:
        notices.print("The collection has only one document" if by is By.DOCUMENT else "No change of hand was found")
    if as_json:
        print_json(found)
    elif as_csv:
        print_csv(header, rows)
    else:
        if by is By.PAGE and (strays := Hands(opened.state(), found).strays):
            rows = [row for row in rows if row[1] not in strays]
            notices.print(f"Glosses and notes that match no other writing: {len(strays)}; --csv and --json list them")
        words = {"probability": "Sure", "score": "Other hand" if by is By.CHANGE else "Same hand", "box": "Begins at"}
        shown = [[percent(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
        print_table([words.get(title, title.replace("_", " ").capitalize()) for title in header], shown)
    write_html(html, opened, found)
