"""The catalogue's tables. A new one is made as in the first format and migrated, so there is one path to the present."""

import logging
import sqlite3

from .labels import FIELDS, LabelChange, set_labels

logger = logging.getLogger(__name__)
FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"WrID")
TABLES = {1: {"collection", "pages", "vectors"}}
TABLES[2] = TABLES[1] | {"writers", "documents", "regions", "changes", "earlier_values"}
TABLES[3] = TABLES[2] - {"regions"}
LATER_COLUMNS = {3: set[str](), 2: {"position", "link", "layout", "layout_version", "part_of", "box"}}
"""Those of `pages` that a format lacks. They read as null."""
LATER_COLUMNS[1] = LATER_COLUMNS[2] | {"inode", "own_name", "note", "decision"}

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

_TO_THIRD_FORMAT = """
ALTER TABLE pages ADD COLUMN position INTEGER;
ALTER TABLE pages ADD COLUMN link TEXT;
ALTER TABLE pages ADD COLUMN layout BLOB;
ALTER TABLE pages ADD COLUMN layout_version TEXT;
ALTER TABLE pages ADD COLUMN part_of TEXT;
ALTER TABLE pages ADD COLUMN box TEXT;
CREATE INDEX regions_of_pages ON pages (part_of) WHERE part_of NOT NULL;
ALTER TABLE earlier_values RENAME TO with_regions;
CREATE TABLE earlier_values (
    change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
    field TEXT NOT NULL,
    value TEXT
);
INSERT INTO earlier_values SELECT change, page, field, value FROM with_regions ORDER BY rowid;
DROP TABLE with_regions;
DROP TABLE regions;
CREATE INDEX earlier_values_by_change ON earlier_values (change);
CREATE INDEX earlier_values_by_page ON earlier_values (page);
PRAGMA user_version = 3
"""


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """To the present format, within the caller's transaction, so that it happens wholly or not at all."""
    for script in (_TO_SECOND_FORMAT, _TO_THIRD_FORMAT)[version - 1 :]:
        for statement in script.split(";"):  # `executescript` would commit.
            connection.execute(statement)
    if version == 1:
        _merge_spellings(connection)


def _merge_spellings(connection: sqlite3.Connection) -> None:
    merging = LabelChange(can_be_undone=False)
    for field in FIELDS:
        labels = dict(connection.execute(f"SELECT name, {field} FROM pages WHERE {field} NOT NULL ORDER BY id"))
        set_labels(connection, field, labels, merging)
    if merging.count:
        logger.warning(
            "%d labels differed from others only in case, spacing or form, and now match them", merging.count
        )
