"""A collection's truth: one SQLite file with a row and a vector for each page. docs/formats.md gives the schema."""

import hashlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...storage.atomic import replacing
from .database import Database, explained, locked
from .measure import SKETCH_SIDE, Measures

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"WrID")
CATALOGUE = "catalogue.sqlite"
LOCK = "writer.lock"
MODEL = "model.safetensors"
_HALF = np.dtype("<f2")
_TABLES = {"collection", "pages", "vectors"}

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE collection (model TEXT NOT NULL, dimensions INTEGER NOT NULL, revision TEXT NOT NULL);
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    source BLOB,
    frame INTEGER NOT NULL,
    container TEXT NOT NULL,
    size INTEGER,
    modified INTEGER,
    content_hash TEXT NOT NULL,
    strokes REAL,
    problem TEXT,
    vector_hash TEXT,
    writer TEXT,
    document TEXT
);
CREATE INDEX pages_by_source ON pages (source, frame);
CREATE INDEX pages_by_content ON pages (content_hash);
CREATE TABLE vectors (
    page INTEGER PRIMARY KEY REFERENCES pages ON DELETE CASCADE,
    sketch BLOB NOT NULL,
    vector BLOB NOT NULL
);
"""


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

    @property
    def file(self) -> Path | None:
        return None if self.source is None else Path(os.fsdecode(self.source))


_COLUMNS = ", ".join(PageRow._fields)
_KEEP_LABELS = ", ".join(
    f"{column} = coalesce(excluded.{column}, {column})"
    if column in ("writer", "document")
    else f"{column} = excluded.{column}"
    for column in PageRow._fields
)
_PLACES = ", ".join("?" * len(PageRow._fields))
_PUT = f"INSERT INTO pages ({_COLUMNS}) VALUES ({_PLACES}) ON CONFLICT (name) DO UPDATE SET {_KEEP_LABELS}"


class Header(NamedTuple):
    """The model's fingerprint, the vectors' length, and a token that every change replaces."""

    model: str
    dimensions: int
    revision: str


class Transaction:
    """One whole state of the catalogue. Changes last only if the transaction ends well."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        headers = self._run("SELECT model, dimensions, revision FROM collection").fetchall()
        if [tuple(map(type, header)) for header in headers] != [(str, int, str)] or headers[0][1] < 1:
            raise sqlite3.DatabaseError("its table `collection` does not name one model")
        self.header = Header(*headers[0])

    def rows(self) -> list[PageRow]:
        return list(map(PageRow._make, self._run(f"SELECT {_COLUMNS} FROM pages ORDER BY name")))

    def row(self, name: str) -> PageRow | None:
        found = self._run(f"SELECT {_COLUMNS} FROM pages WHERE name = ?", [name]).fetchone()
        return found and PageRow._make(found)

    def rows_from(self, source: bytes) -> list[PageRow]:
        """The stored pages of one file."""
        found = self._run(f"SELECT {_COLUMNS} FROM pages WHERE source = ? ORDER BY frame", [source])
        return list(map(PageRow._make, found))

    def names(self) -> list[str]:
        return [name for [name] in self._run("SELECT name FROM pages ORDER BY name")]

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

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._change_one("DELETE FROM pages WHERE name = ?", name)

    def label(self, writers: Mapping[str, str | None], documents: Mapping[str, str | None]) -> None:
        for column, labels in (("writer", writers), ("document", documents)):
            for name, label in labels.items():
                if self._run(f"SELECT {column} FROM pages WHERE name = ?", [name]).fetchone() != (label,):
                    self._change_one(f"UPDATE pages SET {column} = ?2 WHERE name = ?1", name, label)

    def _arrays(self, column: str, names: list[str], width: int, dtype: np.dtype) -> np.ndarray:
        arrays = np.empty((len(names), width), dtype)
        for array, name in zip(arrays, names, strict=True):
            found = self._run(f"SELECT {column} FROM vectors JOIN pages ON page = id WHERE name = ?", [name]).fetchone()
            if found is None or not isinstance(found[0], bytes) or len(found[0]) != array.nbytes:
                raise _damaged_page(column, name)
            array[:] = np.frombuffer(found[0], dtype)
        return arrays

    def _change_one(self, statement: str, name: str, *values: str | None) -> None:
        if not self._run(statement, [name, *values]).rowcount:
            raise ValueError(f"the collection has no page {name!r}")


class Catalogue:
    """A folder's catalogue. It holds nothing open."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / CATALOGUE
        self._database = Database(self.file)

    def create(self, model: str, dimensions: int) -> None:
        self._database.journal.unlink(missing_ok=True)  # That of a deleted catalogue would be applied to this one.
        with replacing(self.file) as unfinished, explained(self.file), closing(sqlite3.connect(unfinished)) as new:
            new.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + _SCHEMA)
            new.execute("INSERT INTO collection VALUES (?, ?, ?)", [model, dimensions, secrets.token_hex(8)])
            new.commit()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        self._require_file()
        with self._database.reading() as connection:
            yield self._checked(connection)

    @contextmanager
    def changing(self) -> Iterator[Transaction]:
        self._require_file()
        with self._database.changing() as connection:
            yield self._checked(connection)
            if connection.total_changes:
                connection.execute("UPDATE collection SET revision = ?", [secrets.token_hex(8)])

    def sole_writer(self) -> AbstractContextManager[None]:
        return locked(self.folder / LOCK)

    def _require_file(self) -> None:
        if not self.file.is_file():
            raise FileNotFoundError(f"{self.folder} is not a collection; `writerid-fast index` makes one")

    def _checked(self, connection: sqlite3.Connection) -> Transaction:
        [identity], [version] = (
            connection.execute(f"PRAGMA {key}").fetchone() for key in ("application_id", "user_version")
        )
        if identity != APPLICATION_ID:
            raise ValueError(f"{self.file} is not the catalogue of a writerid-fast collection")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.folder} has format version {version} and this release reads up to {FORMAT_VERSION}; "
                "upgrade writerid-fast"
            )
        # A view in a table's place, or a trigger, would be a program from the file.
        stored = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        if missing := _TABLES - {name for [name] in stored}:
            raise sqlite3.DatabaseError(f"it has no table `{min(missing)}`")
        if connection.execute("SELECT 1 FROM sqlite_master WHERE type = 'trigger'").fetchone():
            raise sqlite3.DatabaseError("it holds a trigger, which writerid-fast neither writes nor runs")
        return Transaction(connection)


def _vector_hash(vector: bytes, sketch: bytes) -> str:
    return hashlib.sha256(vector + sketch).hexdigest()[:32]


def _damaged_page(column: str, name: str) -> sqlite3.DatabaseError:
    return sqlite3.DatabaseError(
        f"the {column} of {name!r} is not as it was stored; remove that page and index it again"
    )
