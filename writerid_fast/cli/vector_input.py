"""What `evaluate` and `classify` take: pages, which they encode, or a file of vectors, and the labels of either."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import progress_bars

if TYPE_CHECKING:
    from ..model.page_vectors import PageVectors


class Split(StrEnum):
    TRAIN = "train"
    TEST = "test"


PagesOrVectors = Annotated[
    list[Path],
    typer.Argument(exists=True, readable=False, help="Images, folders, or one .npz or .npy file of vectors."),
]


@dataclass(frozen=True)
class LabelOptions:
    """Without a `source`, the labels are a benchmark's own or, if `from_names`, in the file names."""

    source: str | None
    page_column: str | None
    label_column: str | None
    from_names: bool = True


def read_vectors(
    paths: list[Path],
    labels: LabelOptions | None,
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
        found = dataset.labels(labels.source, page_column=labels.page_column, label_column=labels.label_column)
        given = {page.name: label for page, label in zip(dataset.pages, found, strict=True)}
    with progress_bars() as progress:
        return PageVectors.encode(loaded, dataset.pages, progress), given


def _stored_labels(path: Path, encoded: "PageVectors", labels: LabelOptions) -> dict[str, str | None]:
    from ..pages.labels import read_labels

    names = [*encoded.pages, *encoded.left_out]
    if path.suffix.lower() == ".npy":
        return dict(zip(names, _one_label_a_line(labels.source, len(names)), strict=True))
    _require_source(labels, None)
    found = read_labels(labels.source, names, page_column=labels.page_column, label_column=labels.label_column)
    return dict(zip(names, found.labels, strict=True))


def _one_label_a_line(source: str | None, rows: int) -> list[str | None]:
    if source in (None, "folders"):
        raise typer.BadParameter(
            "a .npy file has no names: give a file with a line for each row", param_hint="--labels"
        )
    lines = Path(str(source)).read_text("utf-8-sig").splitlines()
    if len(lines) < rows or any(line.strip() for line in lines[rows:]):
        raise ValueError(f"{source} must have one label a line for the {rows} vectors, but has {len(lines)} lines")
    return [line.strip() or None for line in lines[:rows]]


def _require_source(labels: LabelOptions, table: Path | None) -> None:
    if not (labels.source or table or labels.from_names):
        raise typer.BadParameter("give a table of pages and their classes, or 'folders'", param_hint="--labels")
