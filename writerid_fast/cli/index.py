"""`writerid-fast index`, `label`, `remove` and `upgrade`: the commands that change a collection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .collection_options import CollectionFolder
from .label_options import DocumentColumn, LabelColumn, PageColumn, table_folders_or_names
from .options import Device, ModelFile, Pages, Threads
from .terminal import EXIT_SOME_UNREADABLE, progress_bars

if TYPE_CHECKING:
    from ..collection import Collection

_LABELS_HELP = "A table of pages and writers, 'folders', or 'names' for the file name up to - or _."


def index(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The collection's folder.")],
    labels: Annotated[str | None, typer.Option(callback=table_folders_or_names, help=_LABELS_HELP)] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    document_column: DocumentColumn = None,
    model: ModelFile = None,
    device: Device = "auto",
    threads: Threads = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Encode on the workers of this Dask scheduler.")
    ] = None,
    wait_for_workers: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait while the scheduler has no worker.")
    ] = 60,
) -> None:
    """Build or extend a collection. Only new and changed pages are encoded, so the same command also resumes."""
    from ..collection import Collection
    from ..kernels.runtime.devices import resolve

    if scheduler is None and device != "auto":
        resolve(device)
    Collection.create(output, model, "cpu", exist_ok=True)  # The GPU may be for another process.
    collection = Collection.open(output, device, threads)
    with progress_bars() as progress:
        added = collection.add(
            pages,
            labels,
            page_column=page_column,
            label_column=label_column,
            document_column=document_column,
            scheduler=scheduler,
            wait_for_workers=wait_for_workers,
            progress=progress,
        )
        if not (added.encoded or added.unchanged or added.left_out):
            raise ValueError(f"there are no images in {', '.join(map(str, pages))}")
        if not len(collection):
            raise ValueError(f"none of the {len(added.left_out)} pages could be encoded")
        collection.prepare(progress)
    counts = {"encoded": added.encoded, "unchanged": added.unchanged, "left out": added.left_out}
    done = ", ".join(f"{len(names)} {what}" for what, names in counts.items() if names)
    print(f"{output}: {_contents(collection)} ({done})")
    if added.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def label(
    collection: CollectionFolder,
    labels: Annotated[str, typer.Argument(callback=table_folders_or_names, help=_LABELS_HELP)],
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    document_column: DocumentColumn = None,
    replace: Annotated[bool, typer.Option("--replace", help="Clear the labels that it does not give.")] = False,
) -> None:
    """Give or correct a collection's writers and documents, without encoding again."""
    from ..collection import Collection

    opened = Collection.open(collection)
    before = set(opened.pages)
    opened.label(
        labels, page_column=page_column, label_column=label_column, document_column=document_column, replace=replace
    )
    print(f"{collection}: {_contents(opened)} ({len(set(opened.pages) - before)} changed)")


def remove(
    collection: CollectionFolder,
    pages: Annotated[list[str], typer.Argument(help="Names of the collection's pages.")],
) -> None:
    """Take pages out of a collection. Their files stay."""
    from ..collection import Collection

    opened = Collection.open(collection)
    opened.remove(pages)
    print(f"{collection}: {_contents(opened)} ({len(set(pages))} removed)")


def upgrade(
    collection: CollectionFolder, model: ModelFile = None, device: Device = "auto", threads: Threads = None
) -> None:
    """Encode a collection's pages again with a newer model, keeping their labels. The same command also resumes."""
    from ..collection import Collection

    opened = Collection.open(collection, device, threads)
    before = opened.fingerprint
    with progress_bars() as progress:
        added = opened.upgrade(model, progress=progress)
        if added.encoded:
            opened.prepare(progress)
    left_out = f", {len(added.left_out)} left out" if added.left_out else ""
    done = "it has this model already" if opened.fingerprint == before else f"{len(added.encoded)} encoded{left_out}"
    print(f"{collection}: {_contents(opened)} ({done})")


def _contents(collection: "Collection") -> str:
    state = collection.state()
    counts = {"page": len(state.rows), "document": len(state.documents.numbers), "writer": len(state.writers.numbers)}
    return ", ".join(f"{n} {what}{'s' * (n != 1)}" for what, n in counts.items() if n or what == "page")
