"""SQLite as a collection uses it: its errors in the user's words, a lock, and reading after a crash without writing."""

import logging
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

logger = logging.getLogger(__name__)
_SECONDS_TO_WAIT = 600  # A commit waits for the readers, which may be rebuilding a cache.
_MAY_NOT_WRITE = sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN
_ADVICE = {
    sqlite3.SQLITE_FULL: "; what was stored is whole, and the same command continues once there is space",
    sqlite3.SQLITE_IOERR: "; is the disk full or the quota used up? What was stored is whole",
    **dict.fromkeys(_MAY_NOT_WRITE, "; is it read-only, or the disk full?"),
}


class CollectionBusyError(RuntimeError):
    """Another process or thread is changing the collection. Nothing was changed."""


class Database:
    """Each transaction has a connection of its own, so that threads and forked processes share nothing."""

    def __init__(self, file: Path) -> None:
        self.file, self.journal = file, file.with_name(f"{file.name}-journal")
        self._copies: dict[int, tempfile.TemporaryDirectory[str]] = {}
        self._copying = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with explained(self.file), ExitStack() as stack:
            try:
                connection = stack.enter_context(_transaction(self.file, "BEGIN"))
            except sqlite3.OperationalError as error:
                refused = _kind(error) in _MAY_NOT_WRITE or error.sqlite_errorcode == sqlite3.SQLITE_IOERR_DELETE
                if not (refused and self.journal.exists()):
                    raise
                connection = stack.enter_context(_transaction(self._writable_copy(), "BEGIN"))
            yield connection

    @contextmanager
    def changing(self) -> Iterator[sqlite3.Connection]:
        with explained(self.file), _transaction(self.file, "BEGIN IMMEDIATE") as connection:
            yield connection
            connection.execute("COMMIT")

    def _writable_copy(self) -> Path:
        """SQLite must undo a killed commit before it reads, which it cannot do on read-only media."""
        crash = self.journal.stat().st_mtime_ns
        with self._copying:
            if crash not in self._copies:
                logger.warning(
                    "%s is read-only and holds an unfinished change, so a temporary copy is read. "
                    "Opening it once where it can be written ends this",
                    self.file.parent,
                )
                copy = tempfile.TemporaryDirectory(prefix="writerid-fast-")
                for file in self.file, self.journal:
                    shutil.copyfile(file, Path(copy.name, file.name))
                self._copies[crash] = copy
        return Path(self._copies[crash].name, self.file.name)


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Refuse a second holder. The lock is SQLite's, which is portable and ends with the process."""
    with ExitStack() as stack:
        with explained(file):
            lock = stack.enter_context(closing(sqlite3.connect(file, 0, isolation_level=None)))
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if _kind(error) != sqlite3.SQLITE_BUSY:
                    raise
                raise CollectionBusyError(
                    f"another process is changing {file.parent}; try again when it ends"
                ) from error
        yield


@contextmanager
def explained(file: Path) -> Iterator[None]:
    """A fault of the system becomes an OSError, and one of the file's contents a ValueError."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        # SQLite's general error stands for a missing table or column.
        if isinstance(error, sqlite3.OperationalError) and _kind(error) != sqlite3.SQLITE_ERROR:
            raise OSError(f"{file.parent}: {error}{_ADVICE.get(_kind(error), '')}") from error
        raise ValueError(f"{file} is damaged: {error}") from error


@contextmanager
def _transaction(file: Path, begin: str) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(file, _SECONDS_TO_WAIT, isolation_level=None)) as connection:
        # The last statement reads, which takes the lock and undoes a killed commit.
        connection.executescript(f"PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; {begin}; PRAGMA user_version")
        yield connection


def _kind(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
