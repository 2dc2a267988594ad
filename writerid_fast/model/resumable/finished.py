"""The pages that need no encoding: those in the earlier output, and those in the checkpoint."""

import logging
import struct
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ...pages import NoWritingError
from ...storage.checkpoint import Checkpoint
from .origins import ORIGIN_BYTES, content_of, stamp_of

logger = logging.getLogger(__name__)
_LOCAL_HEADER = struct.Struct("<26xHH")  # Of a zip member; it ends with the lengths of the name and the extra field.


class Finished:
    """Looked up by a page's origin. Only where each vector lies is held in memory."""

    def __init__(self, checkpoint: Checkpoint, output: Path, model: str, width: int) -> None:
        self._checkpoint, self._output, self._row_bytes = checkpoint, output, 4 * width
        self.by_stamp: dict[bytes, bytes] = {}
        self._vectors: dict[bytes, int | str] = {}  # A position in the output, or a key of the checkpoint.
        self._problems: dict[bytes, str] = {}
        try:
            self._read_output(model, width)
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError, EOFError, OSError, zipfile.BadZipFile) as error:
            logger.warning("%s cannot be reused, and will be replaced (%s)", output, error)
        for key in checkpoint.keys:
            kind, _, origin = key.partition("/")
            if kind == "vector":
                self._note(bytes.fromhex(origin), key)
            elif kind == "problem":
                self._note(bytes.fromhex(origin), None, checkpoint.load(key)["problem"].tobytes().decode())
        if checkpoint.keys:
            logger.info("Resuming from %s", checkpoint.path)

    def __contains__(self, origin: bytes) -> bool:
        """Whether an earlier run has finished it."""
        return content_of(origin) in self._vectors or content_of(origin) in self._problems

    def problem(self, origin: bytes) -> str | None:
        return self._problems.get(content_of(origin))

    def add(self, origin: bytes, vector: np.ndarray | None, problem: str | None) -> None:
        if vector is None:
            text = np.frombuffer(str(problem).encode(), np.uint8)
            self._checkpoint.save(f"problem/{origin.hex()}", {"problem": text})
        else:
            self._checkpoint.save(_vector_key(origin), {"vector": vector})

    def vectors(self, origins: Iterable[bytes]) -> Iterator[np.ndarray]:
        with ExitStack() as stack:
            earlier = None
            for origin in origins:
                place = self._vectors.get(content_of(origin)) or _vector_key(origin)
                if isinstance(place, str):
                    yield self._checkpoint.load(place)["vector"]
                    continue
                earlier = earlier or stack.enter_context(self._output.open("rb"))
                earlier.seek(place)
                yield np.frombuffer(earlier.read(self._row_bytes), "<f4")

    def _note(self, origin: bytes, place: int | str | None, problem: str = "") -> None:
        self.by_stamp[stamp_of(origin)] = origin
        if place is None:
            self._problems[content_of(origin)] = problem
        else:
            self._vectors[content_of(origin)] = place

    def _read_output(self, model: str, width: int) -> None:
        with self._output.open("rb") as file, np.load(file) as stored:
            if "origins" not in stored or str(stored["model"]) != model:
                return
            origins, problems = stored["origins"], stored["problems"].tolist()
            n_rows, member = len(origins) - len(problems), stored.zip.getinfo("vectors.npy")
            with stored.zip.open(member) as vectors:
                np.lib.format.read_magic(vectors)
                header, start = np.lib.format.read_array_header_1_0(vectors), vectors.tell()
            is_plain = header == ((n_rows, width), False, np.dtype("<f4")) and not member.compress_type
            if not is_plain or origins.shape[1:] != (ORIGIN_BYTES,):
                raise ValueError("it has been edited")
            if stored.zip.testzip():
                raise ValueError("it is damaged")
            file.seek(member.header_offset)
            start += sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))) + file.tell()
        for row, origin in enumerate(origins[:n_rows]):
            self._note(origin.tobytes(), start + row * self._row_bytes)
        for origin, problem in zip(origins[n_rows:], problems, strict=True):
            if problem.startswith(NoWritingError.kind):
                self._note(origin.tobytes(), None, problem)


def _vector_key(origin: bytes) -> str:
    return f"vector/{origin.hex()}"
