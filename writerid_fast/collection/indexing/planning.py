"""Compares the given files with the stored pages. A page is its content: its file's name and place may change.

A file is the *same page* if its bytes are those of a page that was there, or whose own file no longer holds it. Any
other file is encoded, and `placing` then tells by its look whether it is a *new scan* of such a page or *another page*.
"""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from ...kernels.runtime import threads
from ...pages import Page, PageInputs, UnreadablePageError, single_page
from ...pages.find import each_input, name_files, split_page_name
from ...pages.labels import ListedPage
from ...pages.named import MANIFEST, UNPLACED, NamedFile
from ...pages.pairing import Layout
from ...progress import Progress
from ...storage.archives import exists
from ...storage.identity import Stamp, is_address, is_untouched, stamp_of
from ...streaming import ordered_map
from ..results import Added
from ..store.catalogue import REMOVED, PageRow, Transaction
from ..store.sources import content_hash, file_hash, layout_version, listed, locate, locate_frame, printable
from .naming import EARLIER, free_names, is_named_alike

ListFrames = Callable[[Sequence[str]], Generator[list[int] | UnreadablePageError, None, None]]
_SECONDS_BEFORE_PROGRESS = 1
_WHEREABOUTS = *Stamp._fields, "source", "container", "own_name", "position", "link"


@dataclass
class Plan:
    """What adding some pages takes. Rows have the names that they are to be stored under."""

    added: Added = field(default_factory=Added)
    """The pages whose outcome is known already."""
    given: dict[str, ListedPage] = field(default_factory=dict)
    """By its name in the collection, each page as this run names it."""
    to_encode: list[PageRow] = field(default_factory=list)
    with_new_layout: set[str] = field(default_factory=set)
    """Those of them that are stored, and stay the same pages, but whose XML is new, changed or gone."""
    in_memory: dict[str, Page] = field(default_factory=dict)
    """The pages to encode that only this process can read."""
    moved: dict[str, PageRow] = field(default_factory=dict)
    """Stored pages, by their old names, as they are now."""
    recalled: list[str] = field(default_factory=list)
    """The records of removed pages that are wanted again."""
    fileless: list[PageRow] = field(default_factory=list)
    """Stored pages nearby that their files no longer hold. A page to encode may be a new scan of one."""
    cut_out: list[str] = field(default_factory=list)
    """Those of them that lay beyond the end of a book that has become shorter."""
    taken_over: list[str] = field(default_factory=list)
    """Folders and books that hold new pages and none of their old ones."""
    unreadable: list[PageRow] = field(default_factory=list)


def make_plan(
    pages: PageInputs, layout: Layout, stored: Transaction, list_frames: ListFrames, progress: Progress
) -> Plan:
    """A file with a stored stamp is not opened, and one of a size that no page has is not read beyond its header."""
    planner, paths = _Planner(stored, progress, remembers_layouts=layout is not False), []
    for position, source in enumerate(each_input(pages)):
        if isinstance(source, str | os.PathLike):
            paths.append(planner.note_asked(os.fspath(source)))
        else:
            planner.consider_page(single_page(source, position))
    files = planner.without_unchanged(name_files(paths, layout))
    with closing(list_frames([file.path for file in files if not file.problem])) as frames:
        planner.consider_files(files, frames)
    return planner.finish()


class _Planner:
    def __init__(self, stored: Transaction, progress: Progress, remembers_layouts: bool) -> None:
        self._remembers_layouts = remembers_layouts
        self._stored, self._progress, self._started = stored, progress, time.monotonic()
        self._plan = Plan()
        self._unplaced: list[PageRow] = []
        self._pages: dict[int, Page] = {}  # by their place among the unplaced
        self._found: set[str] = set()  # the stored pages that this run has met
        self._hashes: dict[bytes | None, str] = {}  # of this run's files that may be stored
        self._asked: set[tuple[bytes | None, int | None]] = set()  # files, and pages of files, that were named

    def note_asked(self, path: str) -> str:
        """Returns the file or folder, for a path that may name one page of a file."""
        file, number = (path, None) if exists(path) else split_page_name(path)
        self._asked.add((os.fsencode(file if is_address(file) else os.path.abspath(file)), number))
        return file

    def without_unchanged(self, files: Iterable[NamedFile]) -> list[NamedFile]:
        others = []
        for done, file in enumerate(files, start=1):
            old = self._stored.rows_from(os.fsencode(file.path))
            # A book may be half stored, so its pages are always listed.
            is_one_page = len(old) == 1 and old[0].container != printable(file.path.replace(os.sep, "/"))
            is_known = is_one_page and old[0].content_hash and old[0].problem != REMOVED and not file.problem
            if not is_known or old[0].stamp != stamp_of(file.path):
                others.append(file)
            elif file.layout or old[0].layout or file.place != UNPLACED or old[0].position is not None:
                self._stay(old[0], locate_frame(file, 1, old[0].frame, False))
            else:  # Most files of a large archive, with nothing more to compare.
                self._keep(old[0], old[0].name, ListedPage(printable(file.name), printable(file.own_name), file.path))
            self._report("Finding changes", done, None)
        return others

    def consider_page(self, page: Page) -> None:
        row = locate(page)
        old = self._stored.rows_from(row.source) if row.source else []
        self._asked.add((row.source, split_page_name(page.name)[1] or 1))
        self._consider([row._replace(content_hash=_known_hash(row.stamp, old) or content_hash(page, row))], old, page)

    def consider_files(self, files: list[NamedFile], frames: Iterator[list[int] | UnreadablePageError]) -> None:
        def located() -> Iterator[tuple[list[PageRow], list[PageRow], bool]]:
            for file in files:
                rows = _rows_of(file, UnreadablePageError(file.problem) if file.problem else next(frames))
                old = self._stored.rows_from(os.fsencode(file.path))
                yield rows, old, bool(old) or self._stored.has_file_of_size(rows[0].size)

        def hashed(item: tuple[list[PageRow], list[PageRow], bool]) -> tuple[list[PageRow], list[PageRow]]:
            rows, old, may_be_stored = item
            if not may_be_stored:
                return rows, old
            digest = _known_hash(rows[0].stamp, old) or file_hash(rows[0].source)
            return [row._replace(content_hash=digest) for row in rows], old

        with closing(ordered_map(hashed, located(), threads.count())) as results:
            for done, (rows, old) in enumerate(results, start=1):
                self._consider(rows, old)
                self._report("Checking files", done, len(files))

    def finish(self) -> Plan:
        """Only now is it known which stored pages are still in place, and so which may have moved."""
        plan, rows = self._plan, self._unplaced
        origins = {place: old for place, row in enumerate(rows) if (old := self._origin(row))}
        origins = {place: old for place, old in origins.items() if not self._is_recalled(old, rows[place], [])}
        for place, name in enumerate(free_names(rows, origins, self._stored)):
            row = rows[place]
            if place in origins:
                self._move(origins[place], row, name, listed(row))
                continue
            plan.given[name] = listed(row)
            row = row._replace(name=name, layout_version=layout_version(row.layout))
            (plan.unreadable if row.problem else plan.to_encode).append(row)
            if place in self._pages:
                plan.in_memory[name] = self._pages[place]
        self._gather_fileless([row for row in rows if not row.problem], list(origins.values()))
        return plan

    def _consider(self, rows: list[PageRow], old_rows: list[PageRow], page: Page | None = None) -> None:
        """Some pages of one file, and those that are stored from it."""
        self._hashes[rows[0].source] = digest = rows[0].content_hash
        in_place = {old.frame: old for old in old_rows if digest and old.content_hash == digest}
        for row in rows:
            if (old := in_place.get(row.frame)) and not row.problem and not self._is_recalled(old, row, old_rows):
                self._stay(old, row)
                continue
            if page:
                self._pages[len(self._unplaced)] = page
            self._unplaced.append(row)

    def _origin(self, row: PageRow) -> PageRow | None:
        """The stored page that has moved here. A copy of one that stays counts too if it has the page's name."""
        if not row.content_hash or row.problem:
            return None
        alike = [old for old in self._stored.rows_with(row.content_hash, row.frame) if old.name not in self._found]
        for old in sorted(alike, key=lambda old: (old.problem == REMOVED, not is_named_alike(old, row))):
            if is_named_alike(old, row) or (row.source and self._has_left(old)):
                self._found.add(old.name)
                return old
        return None

    def _is_recalled(self, old: PageRow, row: PageRow, from_file: list[PageRow]) -> bool:
        """A removed page returns if it is named: by its number, or by its file if no other page of that is stored."""
        if old.problem != REMOVED:
            return False
        is_asked = (row.source, split_page_name(row.name)[1] or 1) in self._asked
        if row.position is not None:  # A canvas is named by its number in its manifest.
            manifest = row.container.removeprefix(MANIFEST).rpartition("/")[0]
            is_asked |= (os.fsencode(manifest), row.position + 1) in self._asked
        if is_asked or ((row.source, None) in self._asked and all(each.problem == REMOVED for each in from_file)):
            self._found.add(old.name)
            self._plan.recalled.append(old.name)
            return True
        return False

    def _has_left(self, old: PageRow) -> bool:
        """Whether it came from a file that no longer holds it."""
        if old.source is None:
            return old.size is not None
        if old.source in self._hashes:
            return self._hashes[old.source] != old.content_hash
        return not is_untouched(old.stamp, stamp_of(old.source)) and file_hash(old.source) != old.content_hash

    def _gather_fileless(self, rows: list[PageRow], origins: list[PageRow]) -> None:
        if not (
            new := [row for row in self._plan.to_encode if row.source and row.name not in self._plan.with_new_layout]
        ):
            return
        containers = {row.container for row in (*new, *origins)}
        nearby = [old for container in sorted(containers) for old in self._stored.rows_in(container, EARLIER)]
        nearby += [old for source in {row.source for row in new} for old in self._stored.rows_from(source or b"")]
        nearby += filter(None, (self._stored.row(row.name) for row in rows))
        pages = {old.name: old for old in nearby if old.problem != REMOVED}
        fileless = {name: old for name, old in pages.items() if name not in self._found and self._has_left(old)}
        in_use = {row.container for row in self._plan.moved.values()}
        in_use |= {
            old.container for name, old in pages.items() if name not in fileless and name not in self._plan.moved
        }
        self._plan.fileless = list(fileless.values())
        files, places = {row.source for row in new}, {(row.source, row.frame) for row in rows}
        self._plan.cut_out = [
            name for name, old in fileless.items() if old.source in files and (old.source, old.frame) not in places
        ]
        left = {old.container for old in fileless.values()}
        self._plan.taken_over = sorted(left & {row.container for row in new} - in_use)

    def _stay(self, old: PageRow, row: PageRow) -> None:
        self._move(old, row._replace(own_name=old.own_name), old.name, listed(row))

    def _move(self, old: PageRow, row: PageRow, name: str, given: ListedPage) -> None:
        plan, row = self._plan, self._with_layout(row, old)
        has_new_layout = _layout_hash(row) != _layout_hash(old)  # The old one stays on record until the vector is new.
        columns = _WHEREABOUTS if has_new_layout else (*_WHEREABOUTS, "layout", "layout_version")
        changed = {column: new for column in columns if (new := getattr(row, column)) != getattr(old, column)}
        if changed or name != old.name:
            plan.moved[old.name] = old._replace(name=name, **changed)
        if has_new_layout and old.problem != REMOVED:
            plan.to_encode.append(row._replace(name=name, content_hash=old.content_hash))
            plan.with_new_layout.add(name)
        self._keep(old, name, given)

    def _keep(self, old: PageRow, name: str, given: ListedPage) -> None:
        self._found.add(old.name)
        if old.problem == REMOVED:
            self._plan.added.left_out[given.name] = REMOVED
            return
        self._plan.given[name] = given
        if name in self._plan.with_new_layout:
            return
        if old.problem:
            self._plan.added.left_out[name] = old.problem
        else:
            self._plan.added.unchanged.append(name)

    def _with_layout(self, row: PageRow, old: PageRow) -> PageRow:
        """XML that an earlier run found in another folder goes on counting, as long as it is there."""
        if old.layout and not row.layout and self._remembers_layouts and exists(os.fsdecode(old.layout)):
            row = row._replace(layout=old.layout)
        return row._replace(layout_version=layout_version(row.layout, old.layout_version)) if row.layout else row

    def _report(self, stage: str, done: int, total: int | None) -> None:
        if time.monotonic() > self._started + _SECONDS_BEFORE_PROGRESS:
            self._progress(stage, done, total)


def _rows_of(file: NamedFile, frames: list[int] | UnreadablePageError) -> list[PageRow]:
    if isinstance(frames, UnreadablePageError):
        return [locate_frame(file, 1, 0, False)._replace(problem=frames.problem)]
    return [locate_frame(file, number, frame, len(frames) > 1) for number, frame in enumerate(frames, start=1)]


def _layout_hash(row: PageRow) -> str | None:
    return row.layout_version and row.layout_version.partition(" ")[0]


def _known_hash(now: Stamp, old_rows: list[PageRow]) -> str | None:
    return next((old.content_hash for old in old_rows if is_untouched(old.stamp, now)), None)
