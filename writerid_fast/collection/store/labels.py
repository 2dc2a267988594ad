"""What users say of pages: one spelling for each writer and document, and a record of every change to undo it by."""

import sqlite3
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...pages.labels import spelling_key

FIELDS = "writer", "document"
REMARKS = "note", "decision"  # These are kept as they are typed.
NO_WRITING = "no writing"  # The one decision.
_DRAWN = "drawn"  # The field in the record of a new rectangle.


@dataclass
class LabelChange:
    """All that one command does to the labels, in however many transactions. `count` is how many it has changed."""

    can_be_undone: bool = True
    count: int = 0
    id: int | None = None


def set_labels(database: sqlite3.Connection, field: str, labels: Mapping[str, str | None], change: LabelChange) -> None:
    """By page name. The pages must exist."""
    select = f"SELECT id, {field} FROM pages WHERE name = ?"
    pages: list[Any]
    pages = [(*database.execute(select, [name]).fetchone(), label) for name, label in labels.items()]
    spellings = _spellings(database, field, Counter((old, label) for _, old, label in pages)) if field in FIELDS else {}
    for page, old, label in pages:
        if (new := spellings.get(label) if field in FIELDS else label or None) != old:
            database.execute(f"UPDATE pages SET {field} = ? WHERE id = ?", [new, page])
            _record(database, change, page, field, old)


def note_drawn(database: sqlite3.Connection, name: str, change: LabelChange) -> None:
    """So that undoing the change takes the rectangle away."""
    [page] = database.execute("SELECT id FROM pages WHERE name = ?", [name]).fetchone()
    _record(database, change, page, _DRAWN, None)


def undo_labels(database: sqlite3.Connection) -> int:
    """Takes back the last change, and returns how many labels that restored."""
    [last] = database.execute("SELECT max(change) FROM earlier_values").fetchone()
    if last is None:
        raise ValueError("there is no change of labels to undo")
    undoing = LabelChange(can_be_undone=False)
    select = """SELECT name, value FROM earlier_values JOIN pages ON page = id
        WHERE change = ? AND field = ? ORDER BY earlier_values.rowid DESC"""
    for name, _ in database.execute(select, [last, _DRAWN]).fetchall():
        undoing.count += database.execute("DELETE FROM pages WHERE name = ?", [name]).rowcount
    for field in FIELDS + REMARKS:
        set_labels(database, field, dict(database.execute(select, [last, field])), undoing)
    database.execute("DELETE FROM changes WHERE id >= ?", [last])
    return undoing.count


def _spellings(
    database: sqlite3.Connection, field: str, pairs: Counter[tuple[str | None, str | None]]
) -> dict[str | None, str]:
    """For each label of the (old, new) pairs. A stored spelling stays, unless all its pages are given the new one."""
    chosen: dict[str, str] = {}
    keys = {label: spelling_key(str(label)) for _, label in pairs if label is not None}
    for label, key in keys.items():
        if key in chosen:
            continue
        [stored] = database.execute(f"SELECT (SELECT name FROM {field}s WHERE key = ?)", [key]).fetchone()
        if stored is None:
            database.execute(f"INSERT INTO {field}s (key, name) VALUES (?, ?)", [key, stored := str(label)])
        elif stored != label:
            [uses] = database.execute(f"SELECT count(*) FROM pages WHERE {field} = ?", [stored]).fetchone()
            if uses == pairs[stored, label]:
                database.execute(f"UPDATE {field}s SET name = ? WHERE key = ?", [stored := str(label), key])
        chosen[key] = stored
    return {label: chosen[key] for label, key in keys.items()}


def _record(database: sqlite3.Connection, change: LabelChange, page: int, field: str, old: str | None) -> None:
    change.count += 1
    if not change.can_be_undone:
        return
    if change.id is None:
        [change.id] = database.execute("SELECT coalesce(max(id), 0) + 1 FROM changes").fetchone()
    database.execute("INSERT OR IGNORE INTO changes VALUES (?, ?)", [change.id, int(time.time())])
    database.execute("INSERT INTO earlier_values VALUES (?, ?, ?, ?)", [change.id, page, field, old])
