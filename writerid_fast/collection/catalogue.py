"""A collection's truth: one SQLite file with a row and a vector for each page. docs/formats.md gives the schema."""

import hashlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..atomic import replacing
from .measure import SKETCH_SIDE, Measures

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"WrID")
CATALOGUE = "catalogue.sqlite"
LOCK = "writer.lock"
_HALF = np.dtype("<f2")
_IDENTITY = "application_id", "user_version"
_SECONDS_TO_WAIT = 600  # A commit waits for the readers, which may be rebuilding a cache.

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


class Row(NamedTuple):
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


_COLUMNS = ", ".join(Row._fields)
_KEEP_LABELS = ", ".join(
    f"{column} = coalesce(excluded.{column}, {column})"
    if column in ("writer", "document")
    else f"{column} = excluded.{column}"
    for column in Row._fields
)
_PLACES = ", ".join("?" * len(Row._fields))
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
        self.header = Header(*self._run("SELECT model, dimensions, revision FROM collection").fetchone())

    def rows(self) -> list[Row]:
        return list(map(Row._make, self._run(f"SELECT {_COLUMNS} FROM pages ORDER BY name")))

    def vectors(self, names: list[str]) -> np.ndarray:
        return self._arrays("vector", names, self.header.dimensions, _HALF).astype(np.float32)

    def sketches(self, names: list[str]) -> np.ndarray:
        return self._arrays("sketch", names, SKETCH_SIDE**2, np.dtype(np.int8))

    def put(self, row: Row, measures: Measures | None) -> None:
        """Store a page. It keeps its labels, and without new measures its old ones, unless it has a problem."""
        if measures is None:
            self._run(_PUT, row)
            if row.problem:
                self._run("DELETE FROM vectors WHERE page = (SELECT id FROM pages WHERE name = ?)", [row.name])
            return
        vector = measures.vector.astype(_HALF).tobytes()
        sketch = bytes(SKETCH_SIDE**2) if measures.sketch is None else measures.sketch.tobytes()
        digest = hashlib.sha256(vector + sketch).hexdigest()[:32]
        self._run(_PUT, row._replace(strokes=measures.strokes, vector_hash=digest))
        self._run(
            "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM pages WHERE name = ?", [sketch, vector, row.name]
        )

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._change_one("DELETE FROM pages WHERE name = ?", name)

    def label(self, writers: Mapping[str, str | None], documents: Mapping[str, str | None]) -> None:
        for column, labels in (("writer", writers), ("document", documents)):
            for name, label in labels.items():
                self._change_one(f"UPDATE pages SET {column} = ?2 WHERE name = ?1", name, label)

    def _arrays(self, column: str, names: list[str], width: int, dtype: np.dtype) -> np.ndarray:
        arrays = np.empty((len(names), width), dtype)
        for array, name in zip(arrays, names, strict=True):
            found = self._run(f"SELECT {column} FROM vectors JOIN pages ON page = id WHERE name = ?", [name]).fetchone()
            if found is None or len(found[0]) != array.nbytes:
                raise sqlite3.DatabaseError(f"the {column} of {name!r} is missing or cut")
            array[:] = np.frombuffer(found[0], dtype)
        return arrays

    def _change_one(self, statement: str, name: str, *values: str | None) -> None:
        if not self._run(statement, [name, *values]).rowcount:
            raise ValueError(f"the collection has no page {name!r}")


class Catalogue:
    """Each transaction has a connection of its own, so that threads and forked processes share nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / CATALOGUE

    def create(self, model: str, dimensions: int) -> None:
        with replacing(self.file) as unfinished, self._explained(), closing(sqlite3.connect(unfinished)) as connection:
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + _SCHEMA)
            connection.execute("INSERT INTO collection VALUES (?, ?, ?)", [model, dimensions, secrets.token_hex(8)])
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._transaction("BEGIN") as connection:
            yield Transaction(connection)

    @contextmanager
    def changing(self) -> Iterator[Transaction]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield Transaction(connection)
            connection.execute("UPDATE collection SET revision = ?", [secrets.token_hex(8)])
            connection.execute("COMMIT")

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        """Refuse a second writer. The lock is SQLite's, which is portable and ends with the process."""
        with self._explained(), closing(sqlite3.connect(self.folder / LOCK, 0, isolation_level=None)) as lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise RuntimeError(f"another process is changing {self.folder}; try again when it ends") from error
            yield

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        if not self.file.is_file():
            raise FileNotFoundError(f"{self.folder} is not a collection; `writerid-fast index` makes one")
        with self._explained(), closing(sqlite3.connect(self.file, _SECONDS_TO_WAIT, isolation_level=None)) as database:
            database.executescript(f"PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; {begin}")
            [identity], [version] = (database.execute(f"PRAGMA {key}").fetchone() for key in _IDENTITY)
            if identity != APPLICATION_ID:
                raise ValueError(f"{self.file} is not the catalogue of a writerid-fast collection")
            if version > FORMAT_VERSION:
                raise ValueError(
                    f"{self.folder} has format version {version} and this release reads up to {FORMAT_VERSION}; "
                    "upgrade writerid-fast"
                )
            yield database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.folder}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.file} is damaged: {error}") from error
