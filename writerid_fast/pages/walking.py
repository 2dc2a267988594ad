"""The files in a folder or ZIP archive, and in those within it."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..storage import archives
from .errors import UnreadablePageError
from .layout import parse
from .named import UNPLACED, NamedFile, Place
from .opening import cause_of

logger = logging.getLogger(__name__)
# Where file servers and systems keep thumbnails, deleted files and snapshots.
_SYSTEM_FOLDERS = re.compile(
    r"@eaDir|@Recycle|@Recently-Snapshot|#recycle|[#~]snapshot|\$RECYCLE\.BIN|RECYCLER|System Volume Information"
    r"|__MACOSX|lost\+found",
    re.IGNORECASE,
)


def is_folder(path: str) -> bool:
    """Or an archive, or a folder in one."""
    try:
        return os.path.isdir(path) or ((found := archives.archived(path)) is not None and found[1] in found[0].folders)
    except OSError:  # Walking it tells why.
        return True


def names_in(folder: str) -> Iterable[str]:
    """Empty if it cannot be listed."""
    try:
        return _in_archive(*archive) if (archive := archives.archived(folder)) else os.listdir(folder)
    except OSError:
        return ()


def walk(folder: str, prefix: str = "", ancestors: tuple[str, ...] = ()) -> Iterator[NamedFile]:
    """In sorted order, each under its path below the folder. A folder that cannot be listed has a problem."""
    if (real := os.path.realpath(folder)) in ancestors:  # A link back up the tree.
        return
    try:
        archive = archives.archived(folder)
        entries = _on_disk(folder) if archive is None else _in_archive(*archive)
    except OSError as error:
        name = prefix.removesuffix("/") or os.path.basename(folder)
        yield NamedFile(folder, name, name, problem=cause_of(error))
        return
    inside, positions = os.path.join(folder, ""), _export_order(folder, entries) if archive else {}
    for name, holds_files in sorted(entries.items()):
        if name.startswith(".") or _SYSTEM_FOLDERS.fullmatch(name):
            continue
        place = Place(position=positions[name]) if name in positions else UNPLACED
        found = NamedFile(inside + name, own_name := prefix + name, own_name, place)
        is_archive = not holds_files and name.lower().endswith(archives.SUFFIX)
        if is_archive and archive:
            yield found._replace(problem="an archive within an archive is not read; unpack the outer one")
        elif is_archive and entries.get(unpacked := name[: -len(archives.SUFFIX)]):
            logger.warning("Passing over %s, since the folder %s lies beside it", found.name, unpacked)
        elif holds_files or is_archive:
            yield from walk(found.path, f"{found.name}/", (*ancestors, real))
        else:
            yield found


def _on_disk(folder: str) -> dict[str, bool]:
    """Whether each entry is a folder."""
    with os.scandir(folder) as listing:
        return {entry.name: _is_folder(entry) for entry in listing}


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself, or into a folder that may not be read.
        return False


def _in_archive(archive: archives.Archive, folder: str) -> dict[str, bool]:
    return {name: f"{folder}/{name}".lstrip("/") in archive.folders for name in archive.folders.get(folder, ())}


def _export_order(folder: str, entries: dict[str, bool]) -> dict[str, int]:
    """eScriptorium and Transkribus list an export's images in its METS file, in the order of the pages."""
    for name in entries:
        if name.lower() == "mets.xml":
            with suppress(UnreadablePageError):  # The files' names then give the order.
                files = parse(os.path.join(folder, name)).xpath("//*[local-name()='FLocat']/@*[local-name()='href']")
                return {file.rpartition("/")[2]: position for position, file in enumerate(files)}
    return {}
