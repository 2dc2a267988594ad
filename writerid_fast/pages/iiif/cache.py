"""Downloaded images, in one folder for all runs. Those that were used longest ago make room."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from ...storage.atomic import replacing
from ...storage.identity import file_digest
from ..errors import UnreadablePageError
from .image import download_image

MAX_BYTES = 2 * 10**9
_SLACK = 0.1  # The share that is cleared at a time, so that the folder is seldom listed.
_SECONDS_TO_ARRIVE = 3600  # An unfinished file that is older was left by a killed run.
_room: dict[Path, float] = {}  # The bytes that this process may add to a folder before it looks again.
_trimming = threading.Lock()


def cached(address: str, stop: threading.Event | None = None) -> Path:
    """The image's file, which is downloaded unless it is there. A killed download leaves nothing under its name."""
    file = _file_for(address)
    with suppress(OSError):
        os.utime(file)
    if file.exists():
        return file
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as unfinished:
            with unfinished.open("wb") as opened:
                download_image(address, opened, stop)
            _make_room(unfinished)
    except OSError as error:
        raise UnreadablePageError(f"it cannot be saved in {file.parent} ({error.strerror})") from error
    return file


def forget(address: str) -> None:
    """For a download that is no image, such as a page that asks to log in."""
    with suppress(OSError):
        _file_for(address).unlink()


def _file_for(address: str) -> Path:
    folder = os.environ.get("WRITERID_FAST_CACHE") or user_cache_path("writerid-fast", appauthor=False)
    return Path(folder, "iiif", file_digest(address))


def _make_room(new: Path) -> None:
    with _trimming:
        _room[new.parent] = _room.get(new.parent, 0) - new.stat().st_size
        if _room[new.parent] >= 0:
            return
        files = []
        for file in new.parent.iterdir():
            with suppress(OSError):  # Another process may be trimming too.
                files.append(((status := file.stat()).st_mtime, status.st_size, file))
        total = sum(size for _, size, _ in files)
        for used, size, file in sorted(files):
            is_arriving = file.suffix and used > time.time() - _SECONDS_TO_ARRIVE  # Finished files have no suffix.
            if total > (1 - _SLACK) * MAX_BYTES and not is_arriving:
                with suppress(OSError):
                    file.unlink()
                    total -= size
        _room[new.parent] = _SLACK * MAX_BYTES
