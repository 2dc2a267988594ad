"""List and name the pages in files, folders and arrays, without decoding them."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..kernels.runtime.arrays import to_host
from .errors import PageError, UnreadablePageError
from .read import SUFFIXES, page_frames, read_frame

logger = logging.getLogger(__name__)

# PDFs are listed so that they are reported as unreadable and not passed over in silence.
PAGE_SUFFIXES = (".pdf", *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes))


@dataclass(frozen=True)
class Page:
    """A named page. `read()` gives its grey uint8 pixels, or raises a PageError.

    A page that was found in a `file` is its `frame`, and is `in_book` if the file has further pages.
    """

    name: str
    read: Callable[[], np.ndarray]
    file: Path | None = None
    frame: int = 0
    in_book: bool = False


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
    for file, name in _name_files(paths).items():
        yield from _pages_of(file, name)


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


def _name_files(paths: list[Path]) -> dict[Path, str]:
    """Every file under the paths, with a name of its own."""
    name_parts: dict[Path, int] = {}
    repeats = 0
    for path in paths:
        root = Path(os.path.abspath(path))
        if not root.exists():
            raise FileNotFoundError(f"{path}: no such file or folder")
        files, base = (_walk(root), root) if root.is_dir() else (iter([root]), root.parent)
        for file in files:
            repeats += file in name_parts
            name_parts.setdefault(file, len(file.parts) - len(base.parts))
    if repeats:
        logger.warning("%d files were given more than once; each is used once", repeats)
    while True:
        names = {file: Path(*file.parts[-count:]).as_posix() for file, count in name_parts.items()}
        uses = Counter(names.values())
        if len(uses) == len(names):
            return names
        for file, name in names.items():
            name_parts[file] += uses[name] > 1


def _walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # A link back up the tree.
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # Reading it fails in turn, which reports it like any unreadable file.
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(Path(entry.path), (*ancestors, real))
        elif entry.name.lower().endswith(PAGE_SUFFIXES):
            yield Path(entry.path)


def _pages_of(file: Path, name: str) -> Iterator[Page]:
    try:
        frames = page_frames(file)
    except UnreadablePageError as error:
        yield Page(name, partial(_fail, error.cause, name), file)
        return
    for number, frame in enumerate(frames, start=1):
        numbered = name if number == 1 else f"{name}#{number}"
        yield Page(numbered, partial(read_frame, file, frame), file, frame, in_book=len(frames) > 1)


def _fail(cause: str, name: str) -> np.ndarray:
    raise UnreadablePageError(cause, name)
