"""Arguments that the commands on collections share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..collection import Region

CollectionFolder = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A folder that `index` wrote.")]
Queries = Annotated[
    list[str],
    typer.Argument(help="Image files, folders, ZIP files, IIIF manifests, or names of the collection's pages."),
]
RegionText = Annotated[
    str | None, typer.Option("--region", metavar="X,Y,W,H", help="Ask about this rectangle only, in pixels.")
]
OtherDocuments = Annotated[bool, typer.Option("--other-documents", help="Leave out the query's own document.")]


def parse_region(text: str | None) -> "Region | None":
    if text is None:
        return None
    if not re.fullmatch(r"\d+,\d+,[1-9]\d*,[1-9]\d*", text.replace(" ", "")):
        raise typer.BadParameter(f"must be x,y,width,height in pixels, not {text!r}", param_hint="--region")
    from ..collection import Region

    return Region(*map(int, text.split(",")))
