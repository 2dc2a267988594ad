"""The option `--html`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .terminal import notices, progress_bars

if TYPE_CHECKING:
    from ..collection import Collection
    from ..views.sections import Result


def _check_path(path: Path | None) -> Path | None:
    # Where the name is forgotten, the option takes the next argument, and a scan would be overwritten.
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"needs the name of a file to write that ends in .html, not {str(path)!r}")
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}")
    return path


Html = Annotated[
    Path | None,
    typer.Option(dir_okay=False, callback=_check_path, help="Also write a report with pictures, as one offline file."),
]


def write_html(path: Path | None, collection: "Collection", results: Iterable["Result"]) -> None:
    if path is None:
        return
    from ..views import write_report

    with progress_bars() as progress:
        write_report(path, collection, results, progress=progress)
    announce(path)


def announce(path: Path) -> None:
    notices.print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
