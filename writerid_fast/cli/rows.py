"""Print a command's results as a table, JSON or CSV."""

import io
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from itertools import chain
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Column, Table
from rich.text import Text

from ..storage.spreadsheet import write_csv
from .terminal import plain, results

Csv = Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")]
Cell = str | int | float | bool | None

_UNLIMITED = 100_000
_MOST_ROWS_LAID_OUT = 2000  # Rich takes about a millisecond a row.


def check_one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise typer.BadParameter("give either --json or --csv")


def print_json(records: Any) -> None:
    print(json.dumps(_plain(records), indent=2))


def print_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write its code page, and double each line's end.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    write_csv(sys.stdout, (map(_plain, row) for row in chain([header], rows)))


def print_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], title: str | None = None) -> None:
    """Columns without any value are left out. Names are never cut, and only a terminal wraps them."""
    if title:
        results.print(_text(title), style="bold", soft_wrap=True)
    shown = [column for column in range(len(header)) if any(row[column] not in (None, "") for row in rows)]
    if not shown:
        return
    if len(rows) > _MOST_ROWS_LAID_OUT:
        _print_columns([[_plain_text(row[column]) for row in (header, *rows)] for column in shown])
        return
    table = Table(*(Column(header[column], overflow="fold") for column in shown), box=box.SIMPLE_HEAD, show_edge=False)
    for column, cell in zip(table.columns, (rows[0][column] for column in shown), strict=True):
        column.justify = "right" if isinstance(cell, int | float) else "left"
    for row in rows:
        table.add_row(*(_text(row[column]) for column in shown))
    options = results.options if results.is_terminal else results.options.update_width(_UNLIMITED)
    for line in results.render_lines(table, options, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        results.print(text, soft_wrap=True)


def _print_columns(columns: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print(" " + "   ".join(map(str.ljust, row, widths)).rstrip())


def _text(cell: Cell) -> Text:
    return Text(_plain_text(cell))


def _plain_text(cell: Cell) -> str:
    text = "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
    return plain(text)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value) if field.repr}
    if isinstance(value, list):
        return list(map(_plain, value))
    return round(value, 6) if isinstance(value, float) else value
