"""`writerid-fast review`."""

import webbrowser
from typing import Annotated

import typer

from .collection_options import CollectionFolder
from .options import Device, Threads
from .terminal import notices, progress_bars


def review(
    collection: CollectionFolder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1.", show_default="a free one")] = 0,
    browser: Annotated[bool, typer.Option("--open", help="Also open the page in your browser.")] = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Look through the collection's hands in a browser, and name and correct them."""
    from ..collection import Collection

    try:
        from ..views.review import ReviewServer
    except ModuleNotFoundError as error:
        raise RuntimeError("review needs an extra: pip install 'writerid-fast[review]'") from error

    with progress_bars() as progress:
        server = ReviewServer(Collection.open(collection, device, threads), port, progress)
    notices.print("Open this address in your browser. Each decision is saved at once, and Ctrl-C ends the review.")
    print(server.address, flush=True)
    if browser:
        webbrowser.open(server.address)
    server.run()
