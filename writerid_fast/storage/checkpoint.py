"""What a long job has finished, in one SQLite file, under keys that hash everything each result depends on."""

import hashlib
import logging
import os
import sqlite3
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..kernels.runtime.arrays import Array, to_host

logger = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]

_APPLICATION_ID = int.from_bytes(b"WrCk")
_VERSION = 1
_PIECE_BYTES = 1 << 26  # SQLite refuses a value of a gigabyte.
_ADVICE = "delete it, or choose another path, to start afresh"


class Checkpoint:
    """Named groups of arrays. A thread writes them in the order of saving, so that a GPU need not wait for the disk.

    A kill or a full disk loses only the latest groups, and each of those entirely.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._explaining(), ExitStack() as on_failure:
            self._database = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
            on_failure.callback(self._database.close)
            self._claim()
            self.keys = {key for (key,) in self._database.execute("SELECT key FROM pieces WHERE number = 0")}
            on_failure.pop_all()
        self.earlier_stages = {key.partition("/")[0] for key in self.keys}
        self._unwritten: deque[tuple[str, bytes]] = deque()
        self._is_writing = False
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="writerid-checkpoint")
        self._writes: deque[Future[None]] = deque()

    def save(self, key: str, arrays: Mapping[str, Array]) -> None:
        """Replace the group of that name. Raises if an earlier one could not be written."""
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()
        content = safetensors.numpy.save({name: np.asarray(to_host(arrays[name]), order="C") for name in arrays})
        self._unwritten.append((key, content))
        self._writes.append(self._writer.submit(self._write))
        self.keys.add(key)

    def load(self, key: str) -> Arrays:
        with self._explaining():
            query = "SELECT crc, content FROM pieces WHERE key = ? ORDER BY number"
            pieces = self._writer.submit(lambda: self._database.execute(query, [key]).fetchall()).result()
        if not pieces or any(not isinstance(piece, bytes) or zlib.crc32(piece) != crc for crc, piece in pieces):
            raise ValueError(f"{self.path} is a damaged checkpoint: {_ADVICE}")
        return safetensors.numpy.load(b"".join(piece for _, piece in pieces))

    def close(self) -> None:
        """Finish writing. A file that holds nothing is removed."""
        self._writer.shutdown()
        self._database.close()
        if not self.keys:
            self.path.unlink(missing_ok=True)
        for write in self._writes:
            write.result()

    def _claim(self) -> None:
        """Lock the file until it is closed, and give an empty one its table."""
        run = self._database.execute
        run("PRAGMA page_size = 16384")
        run("PRAGMA secure_delete = OFF")
        run("PRAGMA locking_mode = EXCLUSIVE")
        run("BEGIN EXCLUSIVE")
        if self.path.stat().st_size <= 1:  # On exFAT under macOS, SQLite writes one byte to a new file.
            run(f"PRAGMA application_id = {_APPLICATION_ID}")
            run(f"PRAGMA user_version = {_VERSION}")
            run("CREATE TABLE pieces (key TEXT, number INTEGER, crc INTEGER, content BLOB, PRIMARY KEY (key, number))")
        if run("SELECT * FROM pragma_application_id, pragma_user_version").fetchone() != (_APPLICATION_ID, _VERSION):
            raise ValueError(f"{self.path} is not a checkpoint that this release can read: {_ADVICE}")
        run("COMMIT")

    def _write(self) -> None:
        """Everything that has queued up goes into one transaction, since each waits for the disk."""
        # After a failure nothing more is written, or a result could outlive those that it was made from.
        if self._is_writing or not self._unwritten:
            return
        self._is_writing = True
        with self._explaining(), self._database as database:
            database.execute("BEGIN")
            size = 0
            while self._unwritten and size < 4 * _PIECE_BYTES:
                key, content = self._unwritten.popleft()
                database.execute("DELETE FROM pieces WHERE key = ?", [key])
                for number, start in enumerate(range(0, len(content), _PIECE_BYTES)):
                    piece = memoryview(content)[start : start + _PIECE_BYTES]
                    database.execute("INSERT INTO pieces VALUES (?, ?, ?, ?)", [key, number, zlib.crc32(piece), piece])
                size += len(content)
        self._is_writing = False

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            cause = error.sqlite_errorname
            if cause.startswith("SQLITE_BUSY"):
                raise RuntimeError(f"{self.path} is in use by another run") from error
            if cause.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise OSError(
                    f"cannot write {self.path} ({error}). What it holds is safe: make room there and run this again"
                ) from error
            raise ValueError(
                f"{self.path} is not a checkpoint that this release can read ({error}): {_ADVICE}"
            ) from error


def checkpoint_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def delete_checkpoint(path: Path) -> None:
    for file in path, Path(f"{path}-journal"):  # A killed run leaves the second.
        file.unlink(missing_ok=True)


@dataclass(frozen=True)
class Stage:
    """The place of one result in a checkpoint. Without a checkpoint, nothing is saved and nothing is ever done."""

    checkpoint: Checkpoint | None = None
    key: str = ""

    def then(self, name: str, *settings: object) -> "Stage":
        """The stage that follows from this one and from the settings, whose `repr` must tell all that matters."""
        digest = hashlib.sha256(repr((self.key, settings)).encode(errors="backslashreplace")).hexdigest()
        key = f"{name}:{digest[:32]}"
        earlier = self.checkpoint.earlier_stages if self.checkpoint else set()
        if key in earlier:
            logger.info("Resuming the %s from the checkpoint", name)
        elif any(other.startswith(f"{name}:") for other in earlier):
            logger.info("Redoing the %s: the checkpoint has that of other pages or settings", name)
        return Stage(self.checkpoint, key)

    def part(self, name: object) -> "Stage":
        """The place of some of this stage's work, such as one page's."""
        return Stage(self.checkpoint, f"{self.key}/{name}")

    @property
    def is_done(self) -> bool:
        return self.checkpoint is not None and self.key in self.checkpoint.keys

    def save(self, arrays: Mapping[str, Array]) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.key, arrays)

    def load(self) -> Arrays:
        assert self.checkpoint
        return self.checkpoint.load(self.key)

    def once(self, compute: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        """The saved arrays, on the host, or else those that `compute` gives."""
        if self.is_done:
            return self.load()
        self.save(arrays := compute())
        return arrays


UNSAVED = Stage()


@contextmanager
def saving_to(path: str | os.PathLike[str] | None) -> Iterator[Stage]:
    """The stage from which all others of that checkpoint follow."""
    if path is None:
        yield UNSAVED
        return
    with closing(Checkpoint(path)) as checkpoint:
        yield Stage(checkpoint)
