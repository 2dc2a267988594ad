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


def _check_pages(paths: list[str]) -> list[str]:
    from ..storage.archives import exists
    from ..storage.identity import is_address

    for path in paths:
        if not (is_address(path) or exists(path) or exists(re.sub(r"#\d+$", "", path))):
            raise typer.BadParameter(f"Path {path!r} does not exist.")
    return paths


Pages = Annotated[
    list[str],
    typer.Argument(
        callback=_check_pages, help="Image files, folders, ZIP files, or IIIF manifests by path or address."
    ),
]
Layout = Annotated[
    Path | None,
    typer.Option(exists=True, help="A folder or ZIP of ALTO or PAGE files.", show_default="beside the images"),
]
NoLayout = Annotated[bool, typer.Option("--no-layout", help="Ignore ALTO and PAGE files.")]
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


def layout_of(folder: Path | None, no_layout: bool) -> Path | bool:
    if folder and no_layout:
        raise typer.BadParameter("give either --layout or --no-layout")
    return folder or not no_layout


def list_pages(paths: list[str], layout: Path | bool = True) -> list["Page"]:
    from ..pages import find_pages

    pages = list(find_pages(paths, layout))
    if not pages:
        raise ValueError(f"there are no images in {', '.join(paths)}")
    return pages
