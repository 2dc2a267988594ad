"""`writerid-fast encode`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Device, Layout, ModelFile, NoLayout, Pages, Threads, layout_of, list_pages, prepare_output
from .terminal import EXIT_SOME_UNREADABLE, plain, progress_bars


def encode(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The .npz file to write.")],
    layout: Layout = None,
    no_layout: NoLayout = False,
    model: ModelFile = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Turn each page into a vector. The cosine of two vectors says how alike their hands are.

    Only new and changed pages are encoded, so the same command also resumes.
    """
    if output.suffix.lower() != ".npz":
        raise typer.BadParameter(f"must end in .npz, unlike {output.name}", param_hint="--output")
    from ..model import load_model
    from ..model.resumable import encode_to_file

    loaded, found = load_model(model, device, threads), list_pages(pages, layout_of(layout, no_layout))
    prepare_output(output)
    with progress_bars() as progress:
        encoded = encode_to_file(loaded, found, output, progress)
    unchanged = f" ({encoded.n_unchanged} unchanged)" if encoded.n_unchanged else ""
    print(plain(f"Wrote {output}: {encoded.n_pages} pages, {len(encoded.left_out)} left out{unchanged}"))
    if encoded.any_unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
