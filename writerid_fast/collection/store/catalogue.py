"""A collection's truth: one SQLite file with a row and a vector for each page. docs/formats.md gives the schema."""

import hashlib
import os
import secrets
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...pages.find import as_file
from ...storage.atomic import replacing
from ...storage.identity import Stamp
from . import schema
from .database import Database, explained, locked
from .labels import FIELDS, REMARKS, LabelChange, note_drawn, set_labels, undo_labels
from .measure import SKETCH_SIDE, Measures

CATALOGUE = "catalogue.sqlite"
LOCK = "writer.lock"
MODEL = "model.safetensors"
NO_MODEL = "none"  # The fingerprint of a collection whose vectors come from the user's own model.
REMOVED = "removed: it was taken out of the collection, and returns if it is named itself"
"""The problem of a row that only keeps a removed page's file from being added again."""
_THE_USERS = FIELDS + REMARKS
_HALF = np.dtype("<f2")


class PageRow(NamedTuple):
    """A row of the table `pages`."""

    name: str
    source: bytes | None = None
    frame: int = 0
    container: str = ""
    size: int | None = None
    modified: int | None = None
    content_hash: str = ""
    strokes: float | None = None
    problem: str | None = None
    vector_hash: str | None = None
    writer: str | None = None
    document: str | None = None
    inode: int | None = None
    own_name: str | None = None
    note: str | None = None
    decision: str | None = None
    position: int | None = None
    link: str | None = None
    layout: bytes | None = None
    layout_version: str | None = None
    part_of: str | None = None
    box: str | None = None

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified, self.inode)

    @property
    def file(self) -> Path | str | None:
        return None if self.source is None else as_file(os.fsdecode(self.source))

    @property
    def is_rectangle(self) -> bool:
        """A region that a user drew."""
        return self.part_of is not None and self.own_name is None

    @property
    def is_decided(self) -> bool:
        """Whether it holds any of a user's work."""
        return self.is_rectangle or any(getattr(self, field) for field in _THE_USERS)


_COLUMNS = ", ".join(PageRow._fields)
_COLUMNS_OF = {
    version: ", ".join("NULL" if column in later else column for column in PageRow._fields)
    for version, later in schema.LATER_COLUMNS.items()
}
_KEEP_LABELS = ", ".join(f"{column} = excluded.{column}" for column in PageRow._fields if column not in _THE_USERS)
_PLACES = ", ".join("?" * len(PageRow._fields))
_PUT = f"INSERT INTO pages ({_COLUMNS}) VALUES ({_PLACES}) ON CONFLICT (name) DO UPDATE SET {_KEEP_LABELS}"


class Header(NamedTuple):
    """The model's fingerprint, the vectors' length, and a token that every change replaces."""

    model: str
    dimensions: int
    revision: str


class Transaction:
    """One whole state of the catalogue. Changes last only if the transaction ends well."""

    def __init__(self, connection: sqlite3.Connection, version: int) -> None:
        self._connection, self._run = connection, connection.execute
        self._select = f"SELECT {_COLUMNS_OF[version]} FROM pages"
        headers = self._run("SELECT model, dimensions, revision FROM collection").fetchall()
        if [tuple(map(type, header)) for header in headers] != [(str, int, str)] or headers[0][1] < 1:
            raise sqlite3.DatabaseError("its table `collection` does not name one model")
        self.header = Header(*headers[0])

    def rows(self) -> list[PageRow]:
        return self._rows("ORDER BY name")

    def pages(self) -> list[PageRow]:
        """The rows but for those of removed pages and of regions."""
        return [row for row in self.rows() if row.problem != REMOVED and not row.part_of]

    def regions_of(self, page: str) -> list[PageRow]:
        return self._rows("WHERE part_of = ? ORDER BY name", page)

    def row(self, name: str) -> PageRow | None:
        return next(iter(self._rows("WHERE name = ?", name)), None)

    def page_called(self, name: str) -> PageRow:
        row = next(filter(None, map(self.row, forms_of(name))), None)
        if row is None or row.problem == REMOVED:
            raise ValueError(f"the collection has no page {name!r}")
        return row

    def rows_from(self, source: bytes) -> list[PageRow]:
        """The stored pages of one file."""
        return self._rows("WHERE source = ? ORDER BY frame", source)

    def page_at(self, source: bytes | None, frame: int) -> PageRow | None:
        return next(
            iter(self._rows("WHERE source = ? AND frame = ? AND problem IS NOT ?", source, frame, REMOVED)), None
        )

    def rows_with(self, content_hash: str, frame: int) -> list[PageRow]:
        return self._rows("WHERE content_hash = ? AND frame = ? ORDER BY name", content_hash, frame)

    def rows_in(self, container: str, suffix: str | None = None) -> list[PageRow]:
        """With a `suffix`, also those of the containers whose names go on with that."""
        rows, start = self._rows("WHERE container = ?", container), f"{container}{suffix}"
        return rows + self._rows("WHERE container BETWEEN ? AND ?", start, f"{start}\U0010ffff") if suffix else rows

    def renamed_page_in(self, container: str) -> PageRow | None:
        """One whose name has gained folders."""
        condition = "container = ? AND substr(name, -1 - length(own_name)) = '/' || own_name"
        return next(iter(self._rows(f"WHERE {condition} LIMIT 1", container)), None)

    def has_file_of_size(self, size: int | None) -> bool:
        return bool(self._run("SELECT 1 FROM pages WHERE size = ? LIMIT 1", [size]).fetchone())

    def vector_hashes(self, names: list[str]) -> list[str | None]:
        """None for a page that is gone."""
        select = "SELECT (SELECT vector_hash FROM pages WHERE name = ?)"
        return [self._run(select, [name]).fetchone()[0] for name in names]

    def vectors(self, names: list[str]) -> np.ndarray:
        """As float32, each checked against its hash."""
        vectors = np.empty((len(names), self.header.dimensions), np.float32)
        for row, name in enumerate(names):
            [half], [sketch] = self.halves([name]), self.sketches([name])
            if [_vector_hash(half.tobytes(), sketch.tobytes())] != self.vector_hashes([name]):
                raise _damaged_page("vector", name)
            vectors[row] = half
        return vectors

    def halves(self, names: list[str]) -> np.ndarray:
        """The vectors as they are stored, unchecked."""
        return self._arrays("vector", names, self.header.dimensions, _HALF)

    def sketches(self, names: list[str]) -> np.ndarray:
        return self._arrays("sketch", names, SKETCH_SIDE**2, np.dtype(np.int8))

    def put(self, row: PageRow, measures: Measures | None) -> None:
        """Store a page. It keeps its labels, and without new measures its old ones, unless it has a problem."""
        if measures is None:
            self._run(_PUT, row)
            if row.problem:
                self._run("DELETE FROM vectors WHERE page = (SELECT id FROM pages WHERE name = ?)", [row.name])
            return
        vector = measures.vector.astype(_HALF).tobytes()
        sketch = bytes(SKETCH_SIDE**2) if measures.sketch is None else measures.sketch.tobytes()
        self._run(_PUT, row._replace(strokes=measures.strokes, vector_hash=_vector_hash(vector, sketch)))
        self._run(
            "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM pages WHERE name = ?", [sketch, vector, row.name]
        )

    def set_model(self, model: str, dimensions: int) -> None:
        """The same transaction must replace every vector."""
        self._run("UPDATE collection SET model = ?, dimensions = ?", [model, dimensions])

    def rename(self, name: str, new: str) -> None:
        self._run("UPDATE pages SET name = ? WHERE name = ?", [new, name])
        follow = "UPDATE pages SET part_of = :new, name = :new || substr(name, length(:old) + 1) WHERE part_of = :old"
        self._run(follow, {"new": new, "old": name})

    def rename_container(self, container: str, new: str) -> None:
        self._run("UPDATE pages SET container = ? WHERE container = ?", [new, container])

    def delete(self, names: Iterable[str]) -> None:
        """With their regions."""
        self._connection.executemany("DELETE FROM pages WHERE name = ? OR part_of = ?", ([name] * 2 for name in names))

    def remove(self, names: Iterable[str]) -> None:
        """Of a page from a file, enough stays to know it again."""
        for row in {row.name: row for row in map(self.page_called, names)}.values():
            self.delete([row.name])
            if row.size is not None:
                cleared: dict[str, Any] = dict.fromkeys(("strokes", "vector_hash", *_THE_USERS))
                self.put(row._replace(name=f"/removed/{secrets.token_hex(8)}", problem=REMOVED, **cleared), None)

    def label(
        self, writers: Mapping[str, str | None], documents: Mapping[str, str | None], change: LabelChange
    ) -> None:
        for field, labels in zip(FIELDS, (writers, documents), strict=True):
            self.set_field(field, labels, change)

    def set_field(self, field: str, values: Mapping[str, str | None], change: LabelChange) -> None:
        """A region's document is always its page's."""
        rows = ((self.page_called(name), value) for name, value in values.items())
        by_stored_name = {row.name: value for row, value in rows if not (row.part_of and field == "document")}
        set_labels(self._connection, field, by_stored_name, change)

    def put_rectangle(self, row: PageRow, measures: Measures, change: LabelChange) -> None:
        is_new = self.row(row.name) is None
        self.put(row, measures)
        if is_new:
            note_drawn(self._connection, row.name, change)

    def undo_labels(self) -> int:
        return undo_labels(self._connection)

    def _rows(self, clause: str, *values: object) -> list[PageRow]:
        return list(map(PageRow._make, self._run(f"{self._select} {clause}", values)))

    def _arrays(self, column: str, names: list[str], width: int, dtype: np.dtype) -> np.ndarray:
        arrays = np.empty((len(names), width), dtype)
        for array, name in zip(arrays, names, strict=True):
            found = self._run(f"SELECT {column} FROM vectors JOIN pages ON page = id WHERE name = ?", [name]).fetchone()
            if found is None or not isinstance(found[0], bytes) or len(found[0]) != array.nbytes:
                raise _damaged_page(column, name)
            array[:] = np.frombuffer(found[0], dtype)
        return arrays


class Catalogue:
    """A folder's catalogue. It holds nothing open."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / CATALOGUE
        self._database = Database(self.file)

    def create(self, model: str, dimensions: int) -> None:
        self._database.journal.unlink(missing_ok=True)  # That of a deleted catalogue would be applied to this one.
        with replacing(self.file) as unfinished, explained(self.file), closing(sqlite3.connect(unfinished)) as new:
            new.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + schema.FIRST_FORMAT)
            schema.migrate(new, 1)
            new.execute("INSERT INTO collection VALUES (?, ?, ?)", [model, dimensions, secrets.token_hex(8)])
            new.commit()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        self._require_file()
        with self._database.reading() as connection:
            yield Transaction(connection, self._checked_version(connection))

    @contextmanager
    def changing(self) -> Iterator[Transaction]:
        """Brings an earlier format up to date. Readers do not, so they need no leave to write."""
        self._require_file()
        with self._database.changing() as connection:
            schema.migrate(connection, self._checked_version(connection))
            yield Transaction(connection, schema.FORMAT_VERSION)
            if connection.total_changes:
                connection.execute("UPDATE collection SET revision = ?", [secrets.token_hex(8)])

    def sole_writer(self) -> AbstractContextManager[None]:
        return locked(self.folder / LOCK)

    def _require_file(self) -> None:
        if not self.file.is_file():
            raise FileNotFoundError(f"{self.folder} is not a collection; `writerid-fast index` makes one")

    def _checked_version(self, connection: sqlite3.Connection) -> int:
        [identity], [version] = (
            connection.execute(f"PRAGMA {key}").fetchone() for key in ("application_id", "user_version")
        )
        if identity != schema.APPLICATION_ID:
            raise ValueError(f"{self.file} is not the catalogue of a writerid-fast collection")
        if version > schema.FORMAT_VERSION:
            raise ValueError(
                f"{self.folder} has format version {version} and this release reads up to {schema.FORMAT_VERSION}; "
                "upgrade writerid-fast"
            )
        # A view in a table's place, or a trigger, would be a program from the file.
        stored = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        if missing := schema.TABLES[max(1, version)] - {name for [name] in stored}:
            raise sqlite3.DatabaseError(f"it has no table `{min(missing)}`")
        if connection.execute("SELECT 1 FROM sqlite_master WHERE type = 'trigger'").fetchone():
            raise sqlite3.DatabaseError("it holds a trigger, which writerid-fast neither writes nor runs")
        return max(1, version)


def forms_of(name: str) -> Iterator[str]:
    """A name as it was typed, and with its accents composed and apart, since macOS stores them apart."""
    yield name
    yield from (unicodedata.normalize(form, str(name)) for form in ("NFC", "NFD"))  # type: ignore[arg-type]


def _vector_hash(vector: bytes, sketch: bytes) -> str:
    return hashlib.sha256(vector + sketch).hexdigest()[:32]


def _damaged_page(column: str, name: str) -> sqlite3.DatabaseError:
    return sqlite3.DatabaseError(
        f"the {column} of {name!r} is not as it was stored; remove that page, and give its file to `index` again"
    )
