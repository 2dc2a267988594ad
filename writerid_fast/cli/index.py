"""`writerid-fast index`, `label` and `remove`: the commands that change a collection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .collection_options import LABELS_HELP, CollectionFolder, DocumentColumn, LabelColumn, PageColumn, check_labels
from .options import Device, ModelFile, Pages, Threads, list_pages
from .terminal import EXIT_SOME_UNREADABLE, progress_bars

if TYPE_CHECKING:
    from ..collection import Collection


def index(
    pages: Pages,
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The collection's folder.")],
    labels: Annotated[str | None, typer.Option(callback=check_labels, help=LABELS_HELP)] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    document_column: DocumentColumn = None,
    model: ModelFile = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Build or extend a collection. Only new and changed pages are encoded, so the same command also resumes."""
    from ..collection import Collection

    found = list_pages(pages)
    collection = Collection.create(output, model, device, threads, exist_ok=True)
    with progress_bars() as progress:
        added = collection.add(
            found,
            labels,
            page_column=page_column,
            label_column=label_column,
            document_column=document_column,
            progress=progress,
        )
    if not len(collection):
        raise ValueError(f"none of the {len(found)} pages could be encoded")
    collection.prepare()
    counts = {"encoded": added.encoded, "unchanged": added.unchanged, "left out": added.left_out}
    done = ", ".join(f"{len(names)} {what}" for what, names in counts.items() if names)
    print(f"{output}: {_contents(collection)} ({done})")
    if added.unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def label(
    collection: CollectionFolder,
    labels: Annotated[str, typer.Argument(callback=check_labels, help=LABELS_HELP)],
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


def _contents(collection: "Collection") -> str:
    pages = collection.pages
    counts = {
        "page": len(pages),
        "document": len({page.document for page in pages}),
        "writer": len({page.writer for page in pages} - {None}),
    }
    return ", ".join(f"{n} {what}{'s' * (n != 1)}" for what, n in counts.items() if n or what == "page")
