"""Read a label table: find its separator or sheet, its header, and its column of pages."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from . import titles
from .cells import Rows, is_workbook, read_text, separations, sheets
from .names import PageIndex, has_extension, looks_like_page

_MOST_COLUMNS_LISTED = 40


@dataclass(frozen=True)
class Table:
    """The `header` is blank if there is none. `pages` is the column that names them."""

    path: Path
    header: list[str]
    rows: Rows
    pages: int

    def cells(self, column: int) -> list[str]:
        return [_cell(row, column) for row in self.rows]

    def filled_columns(self) -> list[int]:
        """Other than that of the pages."""
        return sorted({column for row in self.rows for column, cell in enumerate(row) if cell} - {self.pages})

    def titled(self, title: re.Pattern[str]) -> list[int]:
        return [column for column, text in enumerate(self.header) if title.fullmatch(text)]

    def column(self, wanted: str | int) -> int:
        """By its header, or by its number from 1."""
        wanted, header = str(wanted).casefold(), [title.casefold() for title in self.header]
        if header.count(wanted) == 1:
            return header.index(wanted)
        if wanted.isdecimal() and 1 <= int(wanted) <= len(header):
            return int(wanted) - 1
        raise self.refusal(f"no single column is called {wanted!r}")

    def refusal(self, cause: str) -> ValueError:
        shown = [
            f"{number} {title}".strip() for number, title in enumerate(self.header[:_MOST_COLUMNS_LISTED], start=1)
        ]
        return ValueError(f"{self.path}: {cause}; it has the columns {', '.join(shown)}")


def read_table(path: Path, index: PageIndex, page_column: str | int | None, encoding: str | None) -> Table:
    rows, counts = _best_sheet(path, index) if is_workbook(path) else _best_separation(path, index, encoding)
    if not counts:
        raise _names_no_page(path, rows)
    header, data = _split_header(rows, max(counts, key=counts.__getitem__), index)
    table = Table(path, [_cell(header, column) for column in range(max(map(len, rows)))], data, 0)
    _refuse_swallowed_rows(table, index)
    return replace(
        table, pages=_page_column(table, counts, index) if page_column is None else table.column(page_column)
    )


def _best_sheet(path: Path, index: PageIndex) -> tuple[Rows, dict[int, int]]:
    found = {title: (rows, _pages_named(rows, index)) for title, rows in sheets(path).items()}
    naming = [title for title, (_, counts) in found.items() if counts]
    if len(naming) > 1:
        raise ValueError(
            f"{path}: the sheets {', '.join(naming)} all name pages; save the one with the labels by itself"
        )
    return found[naming[0]] if naming else next(iter(found.values()), ([], {}))


def _best_separation(path: Path, index: PageIndex, encoding: str | None) -> tuple[Rows, dict[int, int]]:
    """The first in which a column names the most pages."""
    text = read_text(path, encoding)
    if not text.strip():
        raise ValueError(f"{path} is empty")
    best: tuple[Rows, dict[int, int]] | None = None
    for rows in separations(text):
        counts = _pages_named(rows, index)
        if best is None or max(counts.values(), default=0) > max(best[1].values(), default=0):
            best = rows, counts
        if counts and (max(counts.values()) >= len(rows) - 1 or any(map(titles.LABEL.fullmatch, rows[0]))):
            break
    assert best is not None
    return best


def _pages_named(rows: Rows, index: PageIndex) -> dict[int, int]:
    """By column, how many distinct cells name a page, where any does."""
    columns = defaultdict(set)
    for row in filter(_has_pair, rows):
        for column, cell in enumerate(row):
            columns[column].add(cell)
    counts = {column: sum(map(index.matches, cells - {""})) for column, cells in columns.items()}
    return {column: count for column, count in counts.items() if count}


def _split_header(rows: Rows, names: int, index: PageIndex) -> tuple[list[str], Rows]:
    """The header, empty if there is none, and the rows of data. Titles above them are dropped."""
    first_page = next(number for number, row in enumerate(rows) if _cell(row, names) and index.matches(row[names]))
    above = [number for number in range(first_page) if _has_pair(rows[number])]
    known = [number for number in above if any(map(titles.LABEL.fullmatch, rows[number]))]
    headers = [number for number in known + above[::-1] if not looks_like_page(_cell(rows[number], names))]
    if headers:
        return rows[headers[0]], rows[headers[0] + 1 :]
    return [], rows[min(above, default=first_page) :]


def _page_column(table: Table, counts: dict[int, int], index: PageIndex) -> int:
    """The header decides, and then the look of the cells. Row numbers and writers' numbers may also fit files' names."""
    of_files = {column for row in table.rows for column, cell in enumerate(row) if has_extension(cell)}
    others = {*table.titled(titles.LABEL), *table.titled(titles.DOCUMENT)}
    headed = set(table.titled(titles.FILE))
    likely = next(filter(None, (headed & of_files, headed, of_files, set(table.titled(titles.PAGE)))), set(counts))
    fitting = [column for column in sorted(likely & counts.keys()) if column not in others or column in of_files]
    if not fitting:
        raise _names_no_page(table.path, table.rows)
    best = max(fitting, key=counts.__getitem__)
    # Of two columns, one must hold the labels, and labels repeat.
    rivals = [
        column for column in fitting if column != best and (len(table.header) > 2 or counts[column] == counts[best])
    ]
    if rivals:
        meant = [list(map(index.fits(cells := table.cells(column)).__getitem__, cells)) for column in (best, *rivals)]
        if any(
            a.pages and b.pages and a.pages != b.pages
            for other in meant[1:]
            for a, b in zip(meant[0], other, strict=True)
        ):
            raise table.refusal("say which column names the pages")
    return best


def _refuse_swallowed_rows(table: Table, index: PageIndex) -> None:
    """A quote that is never closed makes one cell of all that follows."""
    for cell in (cell for row in table.rows for cell in row if "\n" in cell):
        first, *later = cell.splitlines()
        if any(
            len(cells := re.split("[\t;,]", line)) > 1 and any(map(index.matches, filter(None, cells)))
            for line in later
        ):
            raise ValueError(f"{table.path}: the quote before {first!r} is not closed in its row")


def _names_no_page(path: Path, rows: Rows) -> ValueError:
    start, count = " ".join(rows[0])[:80] if rows else "", f"it has {len(rows)} row{'s' * (len(rows) != 1)}"
    return ValueError(f"{path}: no row has both the name of a given page and a label; {count}, and begins {start!r}")


def _has_pair(row: list[str]) -> bool:
    return len(row) - row.count("") >= 2


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""
