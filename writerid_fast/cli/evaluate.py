"""`writerid-fast evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from .options import Device, Json, ModelFile, Threads, list_pages
from .terminal import EXIT_SOME_UNREADABLE, progress_bars, results


class Protocol(StrEnum):
    TRAIN_ONLY = "train-only"
    COLLECTION = "collection"


def evaluate(
    pages: Annotated[
        list[Path], typer.Argument(exists=True, readable=False, help="Images, folders, or one .npz file from `encode`.")
    ],
    labels: Annotated[
        str | None,
        typer.Option(help="A table of pages and writers, or 'folders'.", show_default="the file name up to - or _"),
    ] = None,
    page_column: Annotated[str | None, typer.Option(help="The table's column of pages, by header or number.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The table's column of writers.")] = None,
    model: ModelFile = None,
    protocol: Annotated[
        Protocol | None,
        typer.Option(
            help="Fit nothing on the searched pages, or whiten and re-rank on them without their labels.",
            show_default="the recipe's",
        ),
    ] = None,
    as_json: Json = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Let every page search for its writer's other pages, and score the rankings."""
    is_encoded = any(path.suffix.lower() == ".npz" for path in pages)
    if is_encoded and len(pages) > 1:
        raise typer.BadParameter("give either pages or one .npz file", param_hint="PAGES")
    if labels not in (None, "folders") and not Path(str(labels)).is_file():
        raise typer.BadParameter(f"{labels!r} is neither a file nor 'folders'", param_hint="--labels")
    from ..labels import read_labels
    from ..model import load_model
    from ..page_vectors import PageVectors

    def writers_of(names: list[str]) -> dict[str, str | None]:
        given = read_labels(labels, names, page_column=page_column, label_column=label_column)
        return dict(zip(names, given.labels, strict=True))

    if is_encoded:
        encoded = PageVectors.load(pages[0])
        if model and load_model(model, "cpu").fingerprint != encoded.model:
            raise ValueError(f"{pages[0]} was not encoded by {model}")
        writers = writers_of([*encoded.pages, *encoded.left_out])
    else:
        loaded, found = load_model(model, device, threads), list_pages(pages)
        writers = writers_of([page.name for page in found])  # First, so that a bad table costs no encoding.
        with progress_bars() as progress:
            encoded = PageVectors.encode(loaded, found, progress)

    used = protocol or encoded.protocol
    scores = encoded.evaluate(writers, used)
    if as_json:
        left_out = [{"page": page, "problem": problem} for page, problem in encoded.left_out.items()]
        print(json.dumps({**scores, "protocol": used, "model": encoded.model, "left_out": left_out}, indent=2))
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
