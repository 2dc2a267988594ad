"""The ways in which a file can be cut into rows of cells: by each separator of a text, or a workbook's sheets."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

Rows = list[list[str]]
"""Stripped cells, without the empty rows. Rows may differ in length."""

MOST_BYTES = 500_000_000
_INVISIBLE = re.compile("[\0\u200b\ufeff]")  # Padding, and what copying or joining files leaves.


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def sheets(path: Path) -> dict[str, Rows]:
    """The visible ones, by their titles."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _require_size(path, sum(part.file_size for part in archive.infolist()))
        with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            found = {}
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Programs often state a wrong size.
                texts = (
                    ["" if value is None else _INVISIBLE.sub("", str(value)) for value in row] for row in sheet.values
                )
                found[sheet.title] = _tidy(texts)
            return found
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise ValueError(
            f"{path} is no intact .xlsx workbook; save it as one, without a password, or as CSV"
        ) from error


def read_text(path: Path, encoding: str | None) -> str:
    _require_size(path, path.stat().st_size)
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return _INVISIBLE.sub("", data.decode(encoding or ("utf-16" if is_utf16 else "utf-8")))
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}: line {line} is not {error.encoding} text. Save the table as UTF-8 or .xlsx, or give its "
            "--encoding, such as cp1252 for Excel's CSV in Western Europe and the Americas"
        ) from None


def separations(text: str) -> Iterator[Rows]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    for separator in filter(text.__contains__, "\t;,"):
        try:
            yield _tidy(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
    words = _tidy(line.split() for line in text.splitlines())
    yield words
    if any(len(row) > 2 for row in words):  # For names with spaces.
        yield _tidy(line.rsplit(maxsplit=1) for line in text.splitlines())


def _tidy(rows: Iterable[list[str]]) -> Rows:
    return list(filter(any, (list(map(str.strip, row)) for row in rows)))


def _require_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MOST_BYTES // 10**6} MB for a table")
