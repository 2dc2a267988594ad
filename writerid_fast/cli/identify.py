"""`writerid-fast identify`."""

from typing import TYPE_CHECKING

import typer

from .collection_options import CollectionFolder, OtherDocuments, Queries, RegionText, parse_region
from .html_report import Html, write_html
from .options import Device, Json, Layout, NoLayout, Threads, layout_of
from .rows import Cell, Csv, check_one_format, print_csv, print_json, print_table
from .terminal import EXIT_SOME_UNREADABLE, progress_bars

if TYPE_CHECKING:
    from ..collection import Identification


def identify(
    collection: CollectionFolder,
    queries: Queries,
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
    """Name each query's writer among the collection's labelled pages, or answer "none of these" or "cannot tell"."""
    check_one_format(as_json, as_csv)
    rectangle, layouts = parse_region(region), layout_of(layout, no_layout)
    from ..collection import Collection

    opened = Collection.open(collection, device, threads)
    with progress_bars() as progress:
        answers = opened.identify(
            queries, region=rectangle, other_documents=other_documents, layout=layouts, progress=progress
        )
    each_hand = [part for answer in answers for part in answer.parts or [answer]]
    if as_json:
        print_json(answers)
    elif as_csv:
        header = [
            "query",
            "writer",
            "confidence",
            "calibrated",
            "nearest_page",
            "nearest_writer",
            "duplicates",
            "problem",
            "verdict",
        ]
        rows = ([a.query, a.writer, a.confidence, a.calibrated, *_details(a), a.verdict] for a in each_hand)
        print_csv(header, rows)
    else:
        confidence = "Confidence" if opened.calibrated else "Confidence (not calibrated)"
        header = ["Query", "Writer", confidence, "Nearest page", "By", "Duplicates", "Problem"]
        print_table(header, [[answer.query, *_verdict(answer), *_details(answer)] for answer in each_hand])
    write_html(html, opened, answers)
    if any(answer.unreadable for answer in answers):
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _verdict(answer: "Identification") -> list[Cell]:
    from ..ranking.wording import percent

    if answer.problem:
        return [None, None]
    return [
        answer.writer or f"({answer.verdict})",
        None if answer.verdict == "cannot tell" else percent(answer.confidence),
    ]


def _details(answer: "Identification") -> list[Cell]:
    nearest = answer.candidates[0].match if answer.candidates else None
    return [
        *((nearest.page, nearest.writer) if nearest else (None, None)),
        "; ".join(answer.duplicates),
        answer.problem,
    ]
