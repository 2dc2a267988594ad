"""Read a label table, whatever its encoding, separator and header."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from .names import PageIndex, looks_like_page

Rows = list[list[str]]

_PAGE_HEADER = re.compile(r"(file|image|page)?[ _-]?(name|path|file)?", re.IGNORECASE)
_LABEL_HEADER = re.compile(r"(writer|scribe|hand|label|class|script)[ _-]?(id|name|type)?", re.IGNORECASE)
_INVISIBLE = re.compile("[\0\u200b\ufeff]")  # Padding, and what copying or joining files leaves.
_DOCUMENT_HEADER = re.compile(r"(document|manuscript|shelfmark|book)[ _-]?(id|name)?", re.IGNORECASE)


def read_table(
    path: Path, index: PageIndex, page_column: str | int | None, label_column: str | int | None
) -> list[tuple[str, str]]:
    """The table's (page name, label) pairs."""
    header, rows, names = _parse(path, index, page_column)
    labels = _label_column(path, header, rows, names) if label_column is None else _column(path, header, label_column)
    return [(row[names], row[labels]) for row in rows if row[names]]


def find_label_columns(
    path: Path,
    index: PageIndex,
    page_column: str | int | None,
    label_column: str | int | None,
    document_column: str | int | None,
) -> tuple[int | None, int | None]:
    """The numbers, from 1, of the columns of writers and of documents. A table may lack either, but not both."""
    header, rows, names = _parse(path, index, page_column)
    if document_column is None:
        documents = next((column for column, title in enumerate(header) if _DOCUMENT_HEADER.fullmatch(title)), None)
    else:
        documents = _column(path, header, document_column)
    if label_column is not None:
        writers = _column(path, header, label_column)
    elif documents is None or any(map(_LABEL_HEADER.fullmatch, header)):
        writers = _label_column(path, header, rows, names)
    else:
        return None, documents + 1
    return writers + 1, None if documents is None else documents + 1


def _parse(path: Path, index: PageIndex, page_column: str | int | None) -> tuple[list[str], Rows, int]:
    """The header, the rows and the column of pages. The separator and column that name the most pages are right."""
    text = _INVISIBLE.sub("", _text(path))
    if not text.strip():
        raise ValueError(f"{path} is empty")
    rows, best = _best_reading(text, index)
    if not best:
        start = " ".join(rows[0])[:80] if rows else ""
        count = f"it has {len(rows)} row{'s' * (len(rows) != 1)}"
        raise ValueError(f"{path}: no row has both the name of a given page and a label; {count}, and begins {start!r}")
    header, rows = _split_header(rows, best[0], index)
    _refuse_swallowed_rows(path, rows, index)

    if page_column is None:
        names = next((column for column in best if _PAGE_HEADER.fullmatch(header[column])), best[0])
    else:
        names = _column(path, header, page_column)
    return header, rows, names


def _text(path: Path) -> str:
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path} is a spreadsheet's own format; save it as CSV")
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")  # What Excel writes on Western systems.


def _best_reading(text: str, index: PageIndex) -> tuple[Rows, list[int]]:
    """The first reading in which a column names the most pages, and each of its columns that does."""
    readings = _readings(text)
    rows = next(readings)
    most, columns = _columns_of_pages(rows, index, 1)
    for other in readings:
        if (found := _columns_of_pages(other, index, most + 1))[1]:
            rows, (most, columns) = other, found
    return rows, columns


def _readings(text: str) -> Iterator[Rows]:
    for separator in filter(text.__contains__, "\t;,"):
        try:
            yield _tidy(list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)))
        except csv.Error:
            continue
    words = [line.split() for line in text.splitlines()]
    yield _tidy(words)
    if any(len(row) > 2 for row in words):  # For names with spaces.
        yield _tidy([line.rsplit(maxsplit=1) for line in text.splitlines()])


def _tidy(rows: Rows) -> Rows:
    """Stripped cells in rows of equal length, without the empty rows."""
    width = max(map(len, rows), default=0)
    return list(filter(any, ([*map(str.strip, row), *[""] * (width - len(row))] for row in rows)))


def _has_pair(row: list[str]) -> bool:
    return len(row) - row.count("") >= 2


def _columns_of_pages(rows: Rows, index: PageIndex, least: int) -> tuple[int, list[int]]:
    """The most distinct cells that name a page in one column, and the columns that have them. None under `least`."""
    most = 0
    columns: list[int] = []
    for column, cells in enumerate(zip(*filter(_has_pair, rows), strict=True)):
        count = _pages_named(set(cells) - {""}, index, max(most, least))
        if count >= max(most, least):
            most, columns = count, [*columns, column] if count == most else [column]
    return most, columns


def _pages_named(cells: set[str], index: PageIndex, least: int) -> int:
    """How many of the cells name a page. Searching is slow, so it stops once they are surely fewer than `least`."""
    possible = len(cells)
    for cell in cells:
        if possible < least:
            break
        possible -= not index.matches(cell)
    return possible


def _split_header(rows: Rows, names: int, index: PageIndex) -> tuple[list[str], Rows]:
    """The header, blank if there is none, and the rows of data. Titles above them are dropped."""
    first_page = next(number for number, row in enumerate(rows) if index.matches(row[names]))
    above = [number for number in range(first_page) if _has_pair(rows[number])]
    known = [number for number in above if any(map(_LABEL_HEADER.fullmatch, rows[number]))]
    headers = [number for number in known + above[::-1] if not looks_like_page(rows[number][names])]
    if headers:
        return rows[headers[0]], rows[headers[0] + 1 :]
    return [""] * len(rows[0]), rows[min(above, default=first_page) :]


def _refuse_swallowed_rows(path: Path, rows: Rows, index: PageIndex) -> None:
    """A quote that is never closed makes one cell of all that follows."""
    for cell in (cell for row in rows for cell in row if "\n" in cell):
        first, *later = cell.splitlines()
        if any(len(cells := re.split("[\t;,]", line)) > 1 and any(map(index.matches, cells)) for line in later):
            raise ValueError(f"{path}: the quote before {first!r} is not closed in its row")


def _label_column(path: Path, header: list[str], rows: Rows, names: int) -> int:
    filled = [column for column in range(len(header)) if column != names and any(row[column] for row in rows)]
    fitting = filled if len(filled) == 1 else [column for column in filled if _LABEL_HEADER.fullmatch(header[column])]
    if len(fitting) != 1:
        raise ValueError(f"{path}: say which column holds the labels; it has {_describe(header)}")
    [labels] = fitting
    ends_header = header[labels] and labels + 1 in filled and not any(header[labels + 1 :])
    if ends_header and (cut := [row for row in rows if row[labels + 1]]):
        raise ValueError(
            f"{path}: the row of {cut[0][names]!r} has more cells than the header, so its label may be cut at "
            f"{cut[0][labels]!r}; put such labels in quotes, or say which column holds the labels"
        )
    return labels


def _column(path: Path, header: list[str], wanted: str | int) -> int:
    wanted, titles = str(wanted).casefold(), [title.casefold() for title in header]
    if titles.count(wanted) == 1:
        return titles.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(header):
        return int(wanted) - 1
    raise ValueError(f"{path}: no single column is called {wanted!r}; it has {_describe(header)}")


def _describe(header: list[str]) -> str:
    return "the columns " + ", ".join(f"{number} {title}".strip() for number, title in enumerate(header, start=1))
