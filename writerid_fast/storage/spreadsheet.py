"""CSV that a spreadsheet shows as it is written."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def write_csv(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    csv.writer(file).writerows(
        (f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row) for row in rows
    )
