"""`writerid-fast index`, `label`, `remove` and `upgrade`: the commands that change a collection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .collection_options import CollectionFolder
from .label_options import FORMS, DocumentColumn, Encoding, LabelColumn, PageColumn, check_labels, labels_option
from .options import Device, Layout, ModelFile, NoLayout, Pages, Threads, layout_of
from .terminal import EXIT_SOME_UNREADABLE, plain, progress_bars

if TYPE_CHECKING:
    from ..collection import Collection


def index(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The collection's folder.")],
    labels: Annotated[str | None, labels_option("The writers")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    document_column: DocumentColumn = None,
    encoding: Encoding = None,
    layout: Layout = None,
    no_layout: NoLayout = False,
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

    layouts = layout_of(layout, no_layout)
    if scheduler is None and device != "auto":
        resolve(device)
    Collection.create(output, model, "cpu", exist_ok=True)  # The GPU may be for another process.
    collection = Collection.open(output, device, threads)
    with progress_bars() as progress:
        added = collection.add(
            pages,
            labels,
            layout=layouts,
            page_column=page_column,
            label_column=label_column,
            document_column=document_column,
            encoding=encoding,
            scheduler=scheduler,
            wait_for_workers=wait_for_workers,
            progress=progress,
        )
        if not (added.encoded or added.unchanged or added.left_out):
            raise ValueError(f"there are no images in {', '.join(pages)}")
        if not len(collection):
            raise ValueError(f"none of the {len(added.left_out)} pages could be encoded")
        collection.prepare(progress)
    counts = {"encoded": added.encoded, "unchanged": added.unchanged, "left out": added.left_out}
    counts |= {"scanned again": added.rescanned, "set aside": added.set_aside}
    done = ", ".join(f"{len(names)} {what}" for what, names in counts.items() if names)
    changed = f"; {_labels(added.labels_changed)} changed" if labels else ""
    print(plain(f"{output}: {_contents(collection)} ({done}){changed}"))
    if added.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def label(
    collection: CollectionFolder,
    labels: Annotated[str | None, typer.Argument(callback=check_labels, help=f"The writers: {FORMS}.")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    document_column: DocumentColumn = None,
    encoding: Encoding = None,
    replace: Annotated[bool, typer.Option("--replace", help="Clear the labels that it does not give.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last change of labels or decision.")] = False,
) -> None:
    """Give or correct a collection's writers and documents, without encoding again."""
    if undo == (labels is not None):
        raise typer.BadParameter("give either labels or --undo")
    from ..collection import Collection

    opened = Collection.open(collection)
    if labels is None:
        done = f"{opened.undo_labels()} restored"
    else:
        columns = {"page_column": page_column, "label_column": label_column, "document_column": document_column}
        done = f"{opened.label(labels, **columns, encoding=encoding, replace=replace)} changed"
    print(plain(f"{collection}: {_contents(opened)} ({done})"))


def remove(
    collection: CollectionFolder,
    pages: Annotated[list[str], typer.Argument(help="Names of the collection's pages.")],
) -> None:
    """Take pages out of a collection. Their files stay, and indexing their folder again passes over them."""
    from ..collection import Collection

    opened = Collection.open(collection)
    opened.remove(pages)
    print(plain(f"{collection}: {_contents(opened)} ({len(set(pages))} removed)"))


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
    print(plain(f"{collection}: {_contents(opened)} ({done})"))


def _labels(count: int) -> str:
    return f"{count} label{'s' * (count != 1)}"


def _contents(collection: "Collection") -> str:
    state = collection.state()
    counts = {"page": state.n_pages, "region": len(state.rows) - state.n_pages}
    counts |= {"document": len(state.documents.numbers), "writer": len(state.writers.numbers)}
    return ", ".join(f"{n} {what}{'s' * (n != 1)}" for what, n in counts.items() if n or what == "page")
