"""List and name the pages in files, folders and arrays, without decoding them."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..kernels.runtime.arrays import to_host
from .errors import PageError, UnreadablePageError
from .layout import Line, read_lines
from .read import SUFFIXES, page_frames, read_frame
from .selection import main_text

logger = logging.getLogger(__name__)

PAGE_SUFFIXES = (".pdf", *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes))
OWN_PICTURE = ".inspect.png"  # How the files end that `inspect` writes, which are no pages.
_UNSUPPORTED_SUFFIXES = (".jxl", ".djvu", ".djv", ".dng", ".cr2", ".cr3", ".nef", ".arw")
# Where file servers and systems keep thumbnails, deleted files and snapshots.
_SYSTEM_FOLDERS = re.compile(
    r"@eaDir|@Recycle|@Recently-Snapshot|#recycle|[#~]snapshot|\$RECYCLE\.BIN|RECYCLER|System Volume Information"
    r"|__MACOSX|lost\+found",
    re.IGNORECASE,
)
_PAGE_NUMBER = re.compile(r"(.*)#(\d+)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Page:
    """A named page. `read()` gives its grey uint8 pixels, or raises a PageError.

    A page that was found in a `file` is its `frame`, and is `in_book` if the file has further pages. Its
    `own_name` is its name before any folders were added to tell it from others.

    Only a part of it counts if it has a `mask`, or else if its `layout`, an ALTO or PAGE file, has lines.
    """

    name: str
    read: Callable[[], np.ndarray]
    file: Path | None = None
    frame: int = 0
    in_book: bool = False
    own_name: str | None = None
    layout: str | None = None
    mask: np.ndarray | None = field(default=None, compare=False)
    """Not 0 where the page counts. It covers the whole page, at any resolution."""

    def lines(self, shape: tuple[int, ...]) -> list[Line]:
        """Those of its `layout`, for its pixels' shape."""
        return [] if self.layout is None else read_lines(self.layout, self.frame, shape)

    def selection(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """What counts, as 255 on 0 at any resolution, for its pixels' shape. None stands for all of it."""
        if self.mask is not None:
            return (self.mask != 0) * np.uint8(255)
        return main_text(self.lines(shape), shape)


class NamedFile(NamedTuple):
    """An absolute path, a name that no other file of the run has, and the path below the folder that was given."""

    path: str
    name: str
    own_name: str


PageInput = str | os.PathLike[str] | np.ndarray | Page
PageInputs = PageInput | Iterable[PageInput]


def find_pages(inputs: PageInputs) -> Iterator[Page]:
    """Every page of the given files, folders (searched recursively) and arrays: the arrays first, then the files.

    A page's name is its path relative to the folder given, with `#2` for a file's second page. Files that would
    share a name get as many parent folders as tell them apart, and a file that is given twice is listed once.
    """
    paths = []
    for position, source in enumerate(each_input(inputs)):
        if isinstance(source, str | os.PathLike):
            paths.append(Path(source))
        else:
            yield single_page(source, position)
    for file in name_files(paths):
        yield from _pages_of(file)


def each_input(inputs: PageInputs) -> Iterable[PageInput]:
    """Let one page stand for a list of one."""
    shape: tuple[int, ...] = getattr(inputs, "shape", ())
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)  # Colour is refused later, not read row by row.
    is_one = is_image or isinstance(inputs, str | os.PathLike | Page)
    return [inputs] if is_one else inputs  # type: ignore[list-item, return-value]


def single_page(source: PageInput, position: int = 0) -> Page:
    """The one page that an input must hold. An array is named after its position."""
    if isinstance(source, Page):
        return source
    if isinstance(source, str | os.PathLike):
        return Page(os.fspath(source), partial(_read_only_page, Path(source)))
    name = f"pages[{position}]"
    pixels = to_host(source, name)
    if pixels.ndim != 2 or pixels.dtype != np.uint8:
        raise ValueError(
            f"{name} must be a path or a grey uint8 array (height, width), not {pixels.dtype} of shape {pixels.shape}"
        )
    return Page(name, partial(np.ascontiguousarray, pixels))


def _read_only_page(path: Path) -> np.ndarray:
    if path.is_dir():
        raise PageError("it is a folder; encode_pages takes those", str(path))
    frames = page_frames(path)
    if len(frames) > 1:
        raise PageError(f"it holds several pages ({len(frames)}); encode_pages takes such files", str(path))
    return read_frame(path, frames[0])


def name_files(paths: Iterable[str | os.PathLike[str]]) -> Iterator[NamedFile]:
    """Every file under the paths. No file is opened."""
    names: dict[str, str] = {}
    unsupported: Counter[str] = Counter()
    repeats = 0
    for path in paths:
        root = os.path.abspath(path)
        if not os.path.exists(root):
            raise FileNotFoundError(f"{path}: no such file or folder")
        for file, name in _walk(root, "", unsupported) if os.path.isdir(root) else [(root, os.path.basename(root))]:
            repeats += file in names
            names.setdefault(file, name)
    if repeats:
        logger.warning("%d files were given more than once; each is used once", repeats)
    if unsupported:
        counts = ", ".join(f"{count} {suffix}" for suffix, count in unsupported.items())
        logger.warning("Passing over images in formats that are not read (%s); convert them to TIFF or PNG", counts)
    own_names = list(names.values())
    while shared := {name for name, uses in Counter(names.values()).items() if uses > 1}:
        for file, name in names.items():
            if name in shared:
                names[file] = Path(*Path(file).parts[-name.count("/") - 2 :]).as_posix()
    return map(NamedFile, names, names.values(), own_names)


def page_name(file_name: str, number: int) -> str:
    """Pages are numbered from 1."""
    return file_name if number == 1 else f"{file_name}#{number}"


def split_page_name(name: str) -> tuple[str, int | None]:
    """The name of the page's file, which is also that of its first page, and the page's number if it has one."""
    found = _PAGE_NUMBER.fullmatch(name) if "#" in name else None
    return (found[1], int(found[2])) if found else (name, None)


def _walk(
    folder: str, prefix: str, unsupported: Counter[str], ancestors: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(folder)
    if real in ancestors:  # A link back up the tree.
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, _is_folder(entry)) for entry in listing if not entry.name.startswith("."))
    except OSError:  # Reading it fails in turn, which reports it like any unreadable file.
        yield folder, prefix.removesuffix("/") or os.path.basename(folder)
        return
    inside = os.path.join(folder, "")
    for name, is_folder in entries:
        if is_folder:
            if not _SYSTEM_FOLDERS.fullmatch(name):
                yield from _walk(inside + name, f"{prefix}{name}/", unsupported, (*ancestors, real))
        elif name.lower().endswith(PAGE_SUFFIXES) and not name.endswith(OWN_PICTURE):
            yield inside + name, prefix + name
        elif name.lower().endswith(_UNSUPPORTED_SUFFIXES):
            unsupported[os.path.splitext(name)[1].lower()] += 1


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself, or into a folder that may not be read.
        return False


def _pages_of(found: NamedFile) -> Iterator[Page]:
    (path, name, own_name), file = found, Path(found.path)
    try:
        frames = page_frames(path)
    except UnreadablePageError as error:
        yield Page(name, partial(_fail, error.cause, name), file, own_name=own_name)
        return
    for number, frame in enumerate(frames, start=1):
        read = partial(read_frame, path, frame)
        yield Page(page_name(name, number), read, file, frame, len(frames) > 1, page_name(own_name, number))


def _fail(cause: str, name: str) -> np.ndarray:
    raise UnreadablePageError(cause, name)
