"""Write a file so that a crash or a full disk never leaves a half-written one under its name."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TOKEN_BYTES = 4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`. What the block writes there replaces `path` if the block succeeds."""
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    unfinished = path.with_name(f".{path.name}.{secrets.token_hex(_TOKEN_BYTES)}.unfinished")
    try:
        yield unfinished
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())
        unfinished.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        if error.errno and error.filename in (None, unfinished, str(unfinished)):  # A failed write names no file.
            error.filename = str(path)
        raise
    finally:
        unfinished.unlink(missing_ok=True)


def sweep(path: Path) -> None:
    """Remove what killed writers of `path` have left. The caller must know that no other is at work."""
    for unfinished in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 2 * _TOKEN_BYTES}.unfinished"):
        unfinished.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """So that a power cut cannot undo the renaming but keep what followed it, such as a checkpoint's removal."""
    with suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
