"""What `evaluate` and `classify` take: pages, which they encode, or a file of vectors, and the labels of either."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import progress_bars

if TYPE_CHECKING:
    from ..model.page_vectors import PageVectors
    from ..pages.labels import LabelSource


class Split(StrEnum):
    TRAIN = "train"
    TEST = "test"


PagesOrVectors = Annotated[
    list[Path],
    typer.Argument(exists=True, readable=False, help="Images, folders, or one .npz or .npy file of vectors."),
]


def read_vectors(
    paths: list[Path],
    labels: "LabelSource | None",
    model: Path | None,
    device: str,
    threads: int | None,
    split: str | None = None,
    check_model: Callable[[str | None], None] = lambda fingerprint: None,
) -> tuple["PageVectors", dict[str, str | None]]:
    """The vectors, and each page's label by name. The labels and the model are checked before any page is encoded."""
    is_encoded = any(path.suffix.lower() in (".npz", ".npy") for path in paths)
    if is_encoded and len(paths) > 1:
        raise typer.BadParameter("give either pages or one file of vectors", param_hint="PAGES")
    if is_encoded and split:
        raise typer.BadParameter("chooses among CVL's images, not among vectors", param_hint="--split")
    from ..model import load_model
    from ..model.page_vectors import PageVectors
    from ..pages.datasets import open_dataset

    if is_encoded:
        encoded = PageVectors.load(paths[0])
        if model and load_model(model, "cpu").fingerprint != encoded.model:
            raise ValueError(f"{paths[0]} was not encoded by {model}")
        check_model(encoded.model)
        return encoded, _stored_labels(paths[0], encoded, labels) if labels else {}

    loaded, dataset, given = load_model(model, device, threads), open_dataset(paths, split), {}
    check_model(loaded.fingerprint)
    if labels:
        _require_source(labels, dataset.table)
        found = dataset.labels(labels)
        given = {page.name: label for page, label in zip(dataset.pages, found, strict=True)}
    with progress_bars() as progress:
        return PageVectors.encode(loaded, dataset.pages, progress), given


def _stored_labels(path: Path, encoded: "PageVectors", labels: "LabelSource") -> dict[str, str | None]:
    names = [*encoded.pages, *encoded.left_out]
    if path.suffix.lower() == ".npy":
        return dict(zip(names, _one_label_a_line(labels, len(names)), strict=True))
    _require_source(labels, None)
    return dict(zip(names, labels.labels(names).labels, strict=True))


def _one_label_a_line(labels: "LabelSource", rows: int) -> list[str | None]:
    from ..pages.labels import is_label
    from ..pages.labels.cells import read_text

    if not labels.is_table:
        raise typer.BadParameter(
            "a .npy file has no names: give a file with a line for each row", param_hint="--labels"
        )
    lines = read_text(source := Path(str(labels.source)), labels.encoding).splitlines()
    if len(lines) < rows or any(line.strip() for line in lines[rows:]):
        raise ValueError(f"{source} must have one label a line for the {rows} vectors, but has {len(lines)} lines")
    return [label if is_label(label) else None for label in map(str.strip, lines[:rows])]


def _require_source(labels: "LabelSource", table: Path | None) -> None:
    if not (labels.source or table or labels.kind != "class"):
        raise typer.BadParameter("give a table of pages and their classes, or 'folders'", param_hint="--labels")
