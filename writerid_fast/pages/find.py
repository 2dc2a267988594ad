"""List and name the pages in files, folders, archives, IIIF manifests and arrays, without decoding them."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath

import numpy as np

from ..kernels.runtime.arrays import to_host
from ..storage.archives import exists
from ..storage.identity import is_address
from . import pairing
from .errors import PageError, UnreadablePageError
from .iiif.presentation import list_canvases
from .layout import Line, read_lines
from .named import UNPLACED, NamedFile, Place, naming_path
from .opening import open_source
from .pairing import Layout
from .read import SUFFIXES, page_frames, read_frame
from .selection import cut, fitted, main_text
from .walking import is_folder, walk

logger = logging.getLogger(__name__)

PAGE_SUFFIXES = (".pdf", *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes))
OWN_PICTURE = ".inspect.png"  # How the files end that `inspect` writes, which are no pages.
_UNSUPPORTED_SUFFIXES = (".jxl", ".djvu", ".djv", ".dng", ".cr2", ".cr3", ".nef", ".arw")
_PAGE_NUMBER = re.compile(r"(.*)#(\d+)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Page:
    """A named page. `read()` gives its grey uint8 pixels, or raises a PageError.

    `read(colour=True)` gives the same as RGB, where there are colours. A page that is only computed need not offer that.

    A page that was found in a `file` is its `frame`, and is `in_book` if the file has further pages. Its
    `own_name` is its name before any folders were added to tell it from others. The file may lie in an archive, and for
    a canvas it is the address of its image.

    Only a part of it counts if it has a `mask`, or else if its `layout`, an ALTO or PAGE file, has lines.
    """

    name: str
    read: Callable[..., np.ndarray]
    file: Path | str | None = None
    frame: int = 0
    in_book: bool = False
    own_name: str | None = None
    place: Place = UNPLACED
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

    def cut(self, box: Sequence[int]) -> "Page":
        """The rectangle (x, y, width, height), in which what was selected still is."""
        shape = self.read().shape if self.layout or self.mask is not None else ()
        mask = None if (selection := self.selection(shape)) is None else cut(fitted(selection, shape), box)
        name = "{}@{},{},{},{}".format(self.name, *box)
        return Page(name, lambda **options: cut(self.read(**options), box), place=self.place, mask=mask)


PageInput = str | os.PathLike[str] | np.ndarray | Page
PageInputs = PageInput | Iterable[PageInput]


def find_pages(inputs: PageInputs, layout: Layout = True) -> Iterator[Page]:
    """Every page of the given files, folders and ZIP archives (searched recursively), IIIF manifests and arrays.

    The arrays come first. ALTO and PAGE files beside the images are used, after those in the folder `layout`, unless
    that is False.

    A page's name is its path relative to the folder given, with `#2` for a file's second page. Files that would
    share a name get as many parent folders as tell them apart, and a file that is given twice is listed once.
    """
    paths = []
    for position, source in enumerate(each_input(inputs)):
        if isinstance(source, str | os.PathLike):
            paths.append(source)
        else:
            yield single_page(source, position)
    for file in name_files(paths, layout):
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
        path = os.fspath(source)
        return Page(
            path, partial(_read_only_page, path), layout=None if is_address(path) else pairing.layout_beside(path)
        )
    name = f"pages[{position}]"
    pixels = to_host(source, name)
    if pixels.ndim != 2 or pixels.dtype != np.uint8:
        raise ValueError(
            f"{name} must be a path or a grey uint8 array (height, width), not {pixels.dtype} of shape {pixels.shape}"
        )
    return Page(name, partial(_read_array, pixels))


def _read_array(pixels: np.ndarray, colour: bool = False) -> np.ndarray:
    return np.ascontiguousarray(pixels)


def _read_only_page(path: str, colour: bool = False) -> np.ndarray:
    if is_address(path) or is_folder(path):
        raise PageError("it is a folder, an archive or an address; encode_pages takes those", path)
    frames = page_frames(path)
    if len(frames) > 1:
        raise PageError(f"it holds several pages ({len(frames)}); encode_pages takes such files", path)
    return read_frame(path, frames[0], colour)


def name_files(paths: Iterable[str | os.PathLike[str]], layout: Layout = True) -> list[NamedFile]:
    """Every file under the paths, and every canvas of the manifests among them. No image is opened."""
    files: dict[str, NamedFile] = {}
    unsupported: Counter[str] = Counter()
    repeats = 0
    for path in paths:
        for file in _files_in(os.fspath(path), unsupported):
            earlier = files.setdefault(file.path, file)
            repeats += earlier is not file and not (earlier.layout or file.layout)
            if file.layout:
                files[file.path] = earlier._replace(layout=file.layout)
    if repeats:
        logger.warning("%d files were given more than once; each is used once", repeats)
    if unsupported:
        counts = ", ".join(f"{count} {suffix}" for suffix, count in unsupported.items())
        logger.warning("Passing over images in formats that are not read (%s); convert them to TIFF or PNG", counts)
    while shared := {name for name, uses in Counter(file.name for file in files.values()).items() if uses > 1}:
        for key, file in files.items():
            if file.name in shared:
                files[key] = file._replace(name=_with_another_folder(file))
    return pairing.with_layouts(list(files.values()), layout) if files else []


def _with_another_folder(file: NamedFile) -> str:
    parts = PurePath(naming_path(file.path, file.own_name, file.place.container)).parts
    longer = PurePath(*parts[-file.name.count("/") - 2 :]).as_posix()
    return file.path if longer == file.name else longer  # A manifest that is listed twice may have changed between.


def page_name(file_name: str, number: int) -> str:
    """Pages are numbered from 1."""
    return file_name if number == 1 else f"{file_name}#{number}"


def split_page_name(name: str) -> tuple[str, int | None]:
    """The name of the page's file, which is also that of its first page, and the page's number if it has one."""
    found = _PAGE_NUMBER.fullmatch(name) if "#" in name else None
    return (found[1], int(found[2])) if found else (name, None)


def _files_in(path: str, unsupported: Counter[str]) -> Iterator[NamedFile]:
    if is_address(path):
        yield from list_canvases(path)
        return
    if not exists(root := os.path.abspath(path)):
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not is_folder(root):
        name = os.path.basename(root)
        if name.lower().endswith(pairing.SUFFIX):
            yield pairing.image_of(root)
        else:
            yield from list_canvases(root) if _is_manifest(root) else [NamedFile(root, name, name)]
        return
    for file in walk(root):
        if file.problem or (file.name.lower().endswith(PAGE_SUFFIXES) and not file.name.endswith(OWN_PICTURE)):
            yield file
        elif file.name.lower().endswith(_UNSUPPORTED_SUFFIXES):
            unsupported[os.path.splitext(file.name)[1].lower()] += 1


def _is_manifest(path: str) -> bool:
    """A browser may save one without an extension."""
    if not path.lower().endswith((*PAGE_SUFFIXES, ".json")):
        with suppress(UnreadablePageError), open_source(path) as (_, start):
            return start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    return path.lower().endswith(".json")


def _pages_of(found: NamedFile) -> Iterator[Page]:
    (path, name, own_name, place, layout, problem), file = found, as_file(found.path)
    try:
        frames = [] if problem else page_frames(path)
    except UnreadablePageError as error:
        frames, problem = [], error.cause
    if problem:
        yield Page(name, partial(_fail, problem, name), None if is_address(path) else file, own_name=own_name)
    for number, frame in enumerate(frames, start=1):
        read, in_book = partial(read_frame, path, frame), len(frames) > 1
        yield Page(page_name(name, number), read, file, frame, in_book, page_name(own_name, number), place, layout)


def as_file(source: str) -> Path | str:
    """An address stays text, since a Path would lose one of its slashes."""
    return source if is_address(source) else Path(source)


def _fail(cause: str, name: str, colour: bool = False) -> np.ndarray:
    raise UnreadablePageError(cause, name)
