"""The options that say where labels come from. Every command that takes labels takes these."""

from pathlib import Path
from typing import Annotated, Any

import typer

PageColumn = Annotated[str | None, typer.Option(help="The table's column of pages, by header or number.")]
LabelColumn = Annotated[str | None, typer.Option(help="The table's column of labels.")]
DocumentColumn = Annotated[str | None, typer.Option(help="The table's column of documents.")]
Encoding = Annotated[str | None, typer.Option(help="Of a table that is not UTF-8 or UTF-16, such as cp1252.")]
FORMS = "a table, 'folders', or 'names' for the file name up to - or _"


def labels_option(what: str, default: str | bool = False) -> Any:
    return typer.Option(callback=check_labels, help=f"{what}: {FORMS}.", show_default=default)


def check_labels(labels: str | None) -> str | None:
    if labels not in (None, "folders", "names") and not Path(str(labels)).is_file():
        raise typer.BadParameter(f"{labels!r} is neither a file nor 'folders' nor 'names'")
    return labels
