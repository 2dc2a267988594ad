"""Arguments that several commands share, and the checks that make a wrong one fail before any work."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..pages import Page


def _check_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise typer.BadParameter(f"must be auto, cpu or cuda[:n], not {device!r}")
    return device


Pages = Annotated[list[Path], typer.Argument(exists=True, readable=False, help="Image files, or folders of them.")]
ModelFile = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A model that `train` wrote.", show_default="bundled")
]
Device = Annotated[str, typer.Option(callback=_check_device, help="auto, cpu, cuda or cuda:N.")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads.", show_default="all")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed of every random choice.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def prepare_output(file: Path) -> None:
    """Make the file's folder, so that an hour's work does not end in a failure to save it."""
    from ..pages.find import PAGE_SUFFIXES

    if file.suffix.lower() in PAGE_SUFFIXES:  # As in `-o scans/*.jpg`, where the output's name was forgotten.
        raise typer.BadParameter(
            f"needs the name of a file to write, but {file} is that of a page", param_hint="--output"
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(file.parent, os.W_OK):
        raise PermissionError(f"cannot write {file}: its folder is read-only")


def list_pages(paths: list[Path]) -> list["Page"]:
    from ..pages import find_pages

    pages = list(find_pages(paths))
    if not pages:
        raise ValueError(f"there are no images in {', '.join(map(str, paths))}")
    return pages
