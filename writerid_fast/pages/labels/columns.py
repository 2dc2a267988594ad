"""Which of a table's columns hold the labels and the documents. Where two could, the user is asked."""

from typing import Literal

from . import titles
from .table import Table

Column = str | int | None
Kind = Literal["writer", "class", "any"]


def label_column(table: Table, wanted: Column, kind: Kind) -> int:
    """A header that names the kind of label decides, even over an empty column."""
    if wanted is not None:
        return table.column(wanted)
    scripts, filled = table.titled(titles.SCRIPT), table.filled_columns()
    headed = scripts if kind == "class" else table.titled(titles.WRITER)
    of_clamm = [column for column in scripts if "icdar" in table.header[column].lower()] if kind == "any" else []
    unfit = table.titled(titles.DOCUMENT) + (scripts if kind == "writer" else [])
    only = filled if len(filled) == 1 and filled[0] not in unfit else []
    fitting = (
        [column for column in headed if column in filled] or headed or table.titled(titles.CLASS) or of_clamm or only
    )
    if len(fitting) != 1:
        raise table.refusal("say which column holds the labels")
    [labels] = fitting
    if table.header[labels] and labels + 1 in filled and not any(table.header[labels + 1 :]):
        row = next(row for row in table.rows if any(row[labels + 1 : labels + 2]))
        raise ValueError(
            f"{table.path}: the row of {row[table.pages]!r} has more cells than the header, so its label may be cut at "
            f"{row[labels]!r}; put such labels in quotes, or say which column holds the labels"
        )
    return labels


def document_column(table: Table, wanted_writers: Column, wanted: Column) -> tuple[int | None, int | None]:
    """The columns of writers and of documents. A table may lack either, but not both."""
    headed = [column for column in table.titled(titles.DOCUMENT) if column != table.pages]
    if wanted is None and len(headed) > 1:
        raise table.refusal("say which column holds the documents")
    documents = next(iter(headed), None) if wanted is None else table.column(wanted)
    has_writers = wanted_writers is not None or table.titled(titles.WRITER) or table.titled(titles.CLASS)
    if documents is not None and not has_writers and (wanted is not None or set(table.filled_columns()) <= {documents}):
        return None, documents
    return label_column(table, wanted_writers, "writer"), documents
