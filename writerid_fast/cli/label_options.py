"""The options that say where labels come from."""

from pathlib import Path
from typing import Annotated

import typer

PageColumn = Annotated[str | None, typer.Option(help="The table's column of pages, by header or number.")]
LabelColumn = Annotated[str | None, typer.Option(help="The table's column of labels.")]
DocumentColumn = Annotated[str | None, typer.Option(help="The table's column of documents.")]


def table_or_folders(labels: str | None) -> str | None:
    return _table_or(labels, "folders")


def table_folders_or_names(labels: str | None) -> str | None:
    return _table_or(labels, "folders", "names")


def _table_or(labels: str | None, *words: str) -> str | None:
    if labels is not None and labels not in words and not Path(labels).is_file():
        raise typer.BadParameter(f"{labels!r} is neither a file nor {' nor '.join(map(repr, words))}")
    return labels
