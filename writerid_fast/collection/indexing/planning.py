"""Compare the given pages with the stored ones: which are unchanged, moved, gone or to be encoded, and their names."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath

from ...kernels.runtime import threads
from ...pages import Page, PageInputs, UnreadablePageError, single_page
from ...pages.find import each_input, name_files, page_name
from ...pages.labels.names import file_of
from ...progress import Progress
from ...streaming import ordered_map
from ..results import Added
from ..store.catalogue import PageRow, Transaction
from ..store.sources import content_hash, file_hash, locate, locate_frame, printable, stamp

ListFrames = Callable[[Sequence[str]], Generator[list[int] | UnreadablePageError, None, None]]
_SECONDS_BEFORE_PROGRESS = 1


@dataclass
class Plan:
    """What adding some pages takes."""

    added: Added = field(default_factory=Added)
    """The pages whose outcome is known already."""
    given_names: dict[str, str] = field(default_factory=dict)
    """For the name that each page has in the collection, the one that it came with."""
    to_encode: list[PageRow] = field(default_factory=list)
    in_memory: dict[str, Page] = field(default_factory=dict)
    """The pages to encode that only this process can read."""
    moved: list[PageRow] = field(default_factory=list)
    cut_out: list[PageRow] = field(default_factory=list)
    """Stored pages that their changed files no longer hold."""
    unreadable: list[PageRow] = field(default_factory=list)


def make_plan(pages: PageInputs, stored: Transaction, list_frames: ListFrames, progress: Progress) -> Plan:
    """A file whose size and time are the stored ones is not opened, and a new one is not read beyond its header."""
    planner = _Planner(stored, progress)
    paths, ready = [], []
    for position, source in enumerate(each_input(pages)):
        if isinstance(source, str | os.PathLike):
            paths.append(Path(source))
        else:
            ready.append(single_page(source, position))
    for page in ready:
        planner.consider_page(page)
    files, names = planner.without_unchanged(name_files(paths) if paths else [])
    with closing(list_frames(files)) as frames:
        planner.consider_files(files, names, frames)
    return planner.finish()


class _Planner:
    def __init__(self, stored: Transaction, progress: Progress) -> None:
        self._stored, self._progress, self._started = stored, progress, time.monotonic()
        self._plan = Plan()
        self._unnamed: list[PageRow] = []
        self._pages: dict[int, Page] = {}  # by their place among the unnamed
        self._outdated: dict[str, PageRow] = {}

    def without_unchanged(self, named: Iterable[tuple[str, str]]) -> tuple[list[str], list[str]]:
        files, names = [], []
        for done, (file, name) in enumerate(named, start=1):
            source = os.fsencode(file)
            old = self._stored.rows_from(source)
            is_book = any(row.container == printable(Path(file).as_posix()) for row in old)  # It may be half stored.
            if len(old) == 1 and not is_book and _is_current(old[0], stamp(source)):
                self._plan.given_names[old[0].name] = printable(name)
                self._keep(old[0])
            else:
                files.append(file)
                names.append(name)
            self._report("Finding changes", done, None)
        return files, names

    def consider_page(self, page: Page) -> None:
        row = locate(page)
        old = self._stored.rows_from(row.source) if row.source else []
        self._consider([row._replace(content_hash=_known_hash(row, old) or content_hash(page, row))], old, page)

    def consider_files(
        self, files: list[str], names: list[str], frames: Iterator[list[int] | UnreadablePageError]
    ) -> None:
        def located() -> Iterator[tuple[list[PageRow], list[PageRow], bool]]:
            for file, name, found in zip(files, names, frames, strict=True):
                rows = _rows_of(Path(file), name, found)
                old = self._stored.rows_from(os.fsencode(file))
                yield rows, old, bool(old or self._stored.row(rows[0].name))

        def hashed(item: tuple[list[PageRow], list[PageRow], bool]) -> tuple[list[PageRow], list[PageRow]]:
            rows, old, may_be_stored = item
            if not may_be_stored:
                return rows, old
            digest = _known_hash(rows[0], old) or file_hash(rows[0].source)
            return [row._replace(content_hash=digest) for row in rows], old

        with closing(ordered_map(hashed, located(), threads.count())) as results:
            for done, (rows, old) in enumerate(results, start=1):
                self._consider(rows, old)
                self._report("Checking files", done, len(files))

    def finish(self) -> Plan:
        """Only now are the names known that stored files keep. Any other page takes the first that is free."""
        for place, row in enumerate(self._unnamed):
            for name in _possible_names(row):
                if name in self._plan.given_names:
                    continue
                old = self._stored.row(name)
                if old and not row.content_hash:
                    row = row._replace(content_hash=file_hash(row.source))
                if old is None or _same_page(old, row):
                    self._settle(row, name, old, self._pages.get(place))
                    break
        self._plan.cut_out = [old for name, old in self._outdated.items() if name not in self._plan.given_names]
        return self._plan

    def _consider(self, rows: list[PageRow], old_rows: list[PageRow], page: Page | None = None) -> None:
        """Some pages of one file, and those that are stored from it."""
        by_frame = {old.frame: old for old in old_rows}
        self._outdated |= {old.name: old for old in old_rows if old.content_hash != rows[0].content_hash}
        for row in rows:
            if old := by_frame.get(row.frame):
                self._settle(row, old.name, old, page)
                continue
            if page:
                self._pages[len(self._unnamed)] = page
            self._unnamed.append(row)

    def _settle(self, row: PageRow, name: str, old: PageRow | None, page: Page | None) -> None:
        self._plan.given_names[name] = row.name
        if name != row.name:
            row = row._replace(name=name)
        if row.problem:
            self._plan.unreadable.append(row)
        elif old is None or not _same_page(old, row):
            self._plan.to_encode.append(row)
            if page:
                self._plan.in_memory[name] = page
        else:
            moved = old._replace(source=row.source, container=row.container, size=row.size, modified=row.modified)
            if moved != old:
                self._plan.moved.append(moved)
            self._keep(old)

    def _keep(self, old: PageRow) -> None:
        if old.problem:
            self._plan.added.left_out[old.name] = old.problem
        else:
            self._plan.added.unchanged.append(old.name)

    def _report(self, stage: str, done: int, total: int | None) -> None:
        if time.monotonic() > self._started + _SECONDS_BEFORE_PROGRESS:
            self._progress(stage, done, total)


def _rows_of(file: Path, name: str, frames: list[int] | UnreadablePageError) -> list[PageRow]:
    if isinstance(frames, UnreadablePageError):
        return [locate_frame(name, file, 0, False)._replace(problem=frames.problem)]
    return [
        locate_frame(page_name(name, number), file, frame, len(frames) > 1)
        for number, frame in enumerate(frames, start=1)
    ]


def _is_current(old: PageRow, now: tuple[int | None, int | None]) -> bool:
    return bool(old.content_hash) and old.size is not None and (old.size, old.modified) == now


def _known_hash(row: PageRow, old_rows: list[PageRow]) -> str | None:
    return next((old.content_hash for old in old_rows if _is_current(old, (row.size, row.modified))), None)


def _same_page(old: PageRow, row: PageRow) -> bool:
    return bool(row.content_hash) and (old.content_hash, old.frame) == (row.content_hash, row.frame)


def _possible_names(row: PageRow) -> Iterator[str]:
    """The page's own name, then with more and more of its folders, then with a number."""
    yield row.name
    if row.file:
        for folder in row.file.parents[len(PurePosixPath(file_of(row.name)).parts) :]:
            number = row.name.removeprefix(file_of(row.name))
            yield printable(row.file.relative_to(folder).as_posix()) + number
    yield from (f"{row.name} ({number})" for number in count(2))
