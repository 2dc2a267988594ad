"""List and encode pages on this machine, in a child process where a crash would cost much or has happened."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ....kernels.runtime import threads
from ....model import Model
from ....pages import UnreadablePageError
from ....pages.read import page_frames
from ....streaming import ordered_map
from ...store.catalogue import PageRow
from .child import map_in_child
from .encoding import Encoded, ModelSetup, encode_rows, fatal_to_worker, rehearse

UNFINISHED = "unfinished-run"
MANY_PAGES = 1000  # Enough for a child's start not to count.
Frames = list[int] | UnreadablePageError


class LocalWorker:
    """The model is loaded only if a page needs it."""

    def __init__(self, setup: ModelSetup, model: Callable[[], Model]) -> None:
        self._setup, self.model = setup, model
        self._isolating = self._met_fatal_page = False
        self._read_ahead = 6 * threads.count() + 32

    @contextmanager
    def running(self, folder: Path) -> Iterator[None]:
        """A file tells the next run that this one died or met a fatal page, so that no page can stop them all."""
        marker = folder / UNFINISHED
        self._isolating = marker.exists()
        marker.touch()
        try:
            yield
        except (KeyboardInterrupt, OSError):  # No page is to blame for these.
            if not self._isolating:
                marker.unlink()
            raise
        if not self._met_fatal_page:
            marker.unlink()

    def list_frames(self, files: Sequence[str]) -> Generator[Frames, None, None]:
        """The frames that are pages in each file, or why that cannot be told."""
        if not (self._isolating or len(files) >= MANY_PAGES):
            return _list_frames(threads.count(), files)
        start = partial(partial, _list_frames, threads.count())
        return map_in_child(start, files, lambda _, how: self._fatal(how), self._read_ahead)

    def encode(self, rows: Sequence[PageRow]) -> Generator[Encoded, None, None]:
        if not (self._isolating or len(rows) >= MANY_PAGES):
            return encode_rows(self.model(), rows)

        def failed(row: PageRow, how: str) -> Encoded:
            return Encoded(row._replace(problem=self._fatal(how).problem))

        start = partial(_start_encoding, self._setup._replace(threads=self._setup.threads or threads.count()))
        return map_in_child(start, rows, failed, self._read_ahead)

    def _fatal(self, how: str) -> UnreadablePageError:
        self._met_fatal_page = True
        return fatal_to_worker(how)


def _list_frames(workers: int, files: Sequence[str]) -> Generator[Frames, None, None]:
    def frames(file: str) -> Frames:
        try:
            return page_frames(file)
        except UnreadablePageError as error:
            return UnreadablePageError(error.cause)

    return ordered_map(frames, files, workers)


def _start_encoding(setup: ModelSetup) -> Callable[[Sequence[PageRow]], Iterator[Encoded]]:
    model = setup.load()
    rehearse(model)
    return partial(encode_rows, model)
