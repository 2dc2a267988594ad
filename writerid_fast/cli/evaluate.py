"""`writerid-fast evaluate`."""

import json
from enum import StrEnum
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from .label_options import Encoding, LabelColumn, PageColumn, labels_option
from .options import Device, Json, ModelFile, Threads
from .terminal import EXIT_SOME_UNREADABLE, results
from .vector_input import PagesOrVectors, Split, read_vectors


class Protocol(StrEnum):
    TRAIN_ONLY = "train-only"
    COLLECTION = "collection"


def evaluate(
    pages: PagesOrVectors,
    labels: Annotated[str | None, labels_option("The writers", "a benchmark's own, or names")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    split: Annotated[Split | None, typer.Option(help="The part of CVL to take.", show_default="both")] = None,
    model: ModelFile = None,
    protocol: Annotated[
        Protocol | None,
        typer.Option(
            help="Fit nothing on the searched pages, or rank them as `search` does.",
            show_default="the recipe's",
        ),
    ] = None,
    as_json: Json = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Let every page search for its writer's other pages, and score the rankings."""
    from ..pages.labels import LabelSource

    encoded, writers = read_vectors(
        pages, LabelSource(labels, page_column, label_column, encoding=encoding), model, device, threads, split
    )
    used = protocol or encoded.protocol
    scores = encoded.evaluate(writers, used)
    if as_json:
        print(json.dumps({**scores, "protocol": used, "model": encoded.model, "left_out": encoded.problems}, indent=2))
    else:
        results.print(_score_table(scores))
        print(f"{scores['queries']} queries, {len(encoded.left_out)} pages left out, protocol {used}")
    if encoded.any_unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _score_table(scores: dict[str, float]) -> Table:
    percentages = {"mAP" if name == "map" else name: value for name, value in scores.items() if name != "queries"}
    table = Table(*percentages, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    table.add_row(*(f"{value:.1f}" for value in percentages.values()))
    return table
