"""The catalogue's tables. A new one is made as in the first format and migrated, so there is one path to the present."""

import logging
import sqlite3

from .labels import FIELDS, LabelChange, set_labels

logger = logging.getLogger(__name__)
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"WrID")
TABLES = {1: {"collection", "pages", "vectors"}}
TABLES[2] = TABLES[1] | {"writers", "documents", "regions", "changes", "earlier_values"}
LATER_COLUMNS = "inode", "own_name"
"""Of `pages`. They read as null in a catalogue of the first format."""

FIRST_FORMAT = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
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

_TO_SECOND_FORMAT = """
ALTER TABLE pages ADD COLUMN inode INTEGER;
ALTER TABLE pages ADD COLUMN own_name TEXT;
ALTER TABLE pages ADD COLUMN note TEXT;
ALTER TABLE pages ADD COLUMN decision TEXT;
CREATE INDEX pages_by_size ON pages (size);
CREATE INDEX pages_by_container ON pages (container);
CREATE TABLE writers (key TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, note TEXT);
CREATE TABLE documents (key TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, note TEXT);
CREATE TABLE regions (
    id INTEGER PRIMARY KEY,
    page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
    kind TEXT NOT NULL,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    outline BLOB,
    strokes REAL,
    vector BLOB,
    writer TEXT,
    note TEXT,
    decision TEXT
);
CREATE INDEX regions_by_page ON regions (page);
CREATE TABLE changes (id INTEGER PRIMARY KEY, time INTEGER NOT NULL);
CREATE TABLE earlier_values (
    change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
    region INTEGER REFERENCES regions ON DELETE CASCADE,
    field TEXT NOT NULL,
    value TEXT
);
CREATE INDEX earlier_values_by_change ON earlier_values (change);
CREATE INDEX earlier_values_by_page ON earlier_values (page);
PRAGMA user_version = 2
"""


def migrate(connection: sqlite3.Connection) -> None:
    """From the first format, within the caller's transaction, so that it happens wholly or not at all."""
    for statement in _TO_SECOND_FORMAT.split(";"):  # `executescript` would commit.
        connection.execute(statement)
    merging = LabelChange(can_be_undone=False)
    for field in FIELDS:
        labels = dict(connection.execute(f"SELECT name, {field} FROM pages WHERE {field} NOT NULL ORDER BY id"))
        set_labels(connection, field, labels, merging)
    if merging.count:
        logger.warning(
            "%d labels differed from others only in case, spacing or form, and now match them", merging.count
        )
