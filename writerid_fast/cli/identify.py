"""`writerid-fast identify`."""

from typing import TYPE_CHECKING

import typer

from .collection_options import CollectionFolder, OtherDocuments, Queries, RegionText, parse_region
from .html_report import Html, write_html
from .options import Device, Json, Threads
from .rows import Cell, Csv, check_one_format, print_csv, print_json, print_table
from .terminal import EXIT_SOME_UNREADABLE, progress_bars

if TYPE_CHECKING:
    from ..collection import Identification


def identify(
    collection: CollectionFolder,
    queries: Queries,
    region: RegionText = None,
    other_documents: OtherDocuments = False,
    as_json: Json = False,
    as_csv: Csv = False,
    html: Html = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Name each query's writer among the collection's labelled pages, or answer "none of these"."""
    check_one_format(as_json, as_csv)
    rectangle = parse_region(region)
    from ..collection import Collection

    opened = Collection.open(collection, device, threads)
    with progress_bars() as progress:
        answers = opened.identify(queries, region=rectangle, other_documents=other_documents, progress=progress)
    if as_json:
        print_json(answers)
    elif as_csv:
        header = (
            "query",
            "writer",
            "confidence",
            "calibrated",
            "nearest_page",
            "nearest_writer",
            "duplicates",
            "problem",
        )
        print_csv(header, ([a.query, a.writer, a.confidence, a.calibrated, *_details(a)] for a in answers))
    else:
        confidence = "Confidence" if opened.calibration.model == opened.fingerprint else "Confidence (not calibrated)"
        rows = [[answer.query, *_verdict(answer), *_details(answer)] for answer in answers]
        print_table(("Query", "Writer", confidence, "Nearest page", "By", "Duplicates", "Problem"), rows)
    write_html(html, opened, answers)
    if any(answer.unreadable for answer in answers):
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _verdict(answer: "Identification") -> list[Cell]:
    if answer.problem:
        return [None, None]
    return [answer.writer or "(none of these)", f"{min(answer.confidence, 0.99):.0%}"]  # Never a rounded certainty.


def _details(answer: "Identification") -> list[Cell]:
    nearest = answer.candidates[0].match if answer.candidates else None
    return [
        *((nearest.page, nearest.writer) if nearest else (None, None)),
        "; ".join(answer.duplicates),
        answer.problem,
    ]
