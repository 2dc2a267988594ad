"""Encode pages into an .npz file, with few vectors in memory and none computed twice.

New vectors go into a checkpoint as they come. The output is then written from it and from the earlier output.
"""

import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...pages import Page, is_unreadable
from ...progress import Progress, silent
from ...storage.atomic import replacing, sweep
from ...storage.checkpoint import Checkpoint, checkpoint_beside, delete_checkpoint
from ..page_vectors import write_vectors
from .finished import Finished
from .origins import ORIGIN_BYTES, origins_of

if TYPE_CHECKING:
    from ..model import Model

logger = logging.getLogger(__name__)
_STAGE = "Encoding pages"


class Encoded(NamedTuple):
    """`n_unchanged` of the `n_pages` with a vector had it from an earlier run."""

    n_pages: int
    n_unchanged: int
    left_out: dict[str, str]

    @property
    def any_unreadable(self) -> bool:
        return any(map(is_unreadable, self.left_out.values()))


def encode_to_file(
    model: "Model", pages: Sequence[Page], output: str | os.PathLike[str], progress: Progress = silent
) -> Encoded:
    """Write what `PageVectors.load` reads. An earlier file stays whole until the new one is."""
    output = Path(output)
    with closing(Checkpoint(checkpoint_beside(output))) as checkpoint:
        sweep(output)  # Only now, since the checkpoint's lock shows that nobody else is writing it.
        finished = Finished(checkpoint, output, model.fingerprint, model.dimensions)
        origins, encoded = _encode_the_rest(model, pages, finished, progress)
        if encoded.n_pages:
            _write(output, model, pages, origins, encoded.left_out, finished, progress)
    delete_checkpoint(checkpoint.path)
    if not encoded.n_pages:
        raise ValueError(f"none of the {len(pages)} pages could be encoded")
    return encoded


def _encode_the_rest(
    model: "Model", pages: Sequence[Page], finished: Finished, progress: Progress
) -> tuple[list[bytes], Encoded]:
    origins: list[bytes] = []
    waiting: deque[bytes] = deque()
    left_out: dict[str, str] = {}
    n_unchanged = 0

    def settle(name: str, problem: str | None) -> None:
        if problem:
            left_out[name] = problem
            logger.warning("Skipped %s: %s", name, problem)
        progress(_STAGE, len(origins) - len(waiting), len(pages))

    def unfinished(found: Iterator[bytes]) -> Iterator[Page]:
        nonlocal n_unchanged
        for page, origin in zip(pages, found, strict=True):
            origins.append(origin)
            if origin in finished:
                problem = finished.problem(origin)
                n_unchanged += problem is None
                settle(page.name, problem)
            else:
                waiting.append(origin)
                yield page

    progress(_STAGE, 0, len(pages))
    with (
        closing(origins_of(pages, model.fingerprint, finished.by_stamp, model.threads)) as found,
        closing(model.encode_pages(unfinished(found))) as results,
    ):
        for result in results:
            origin = waiting.popleft()
            if not result.unreadable:  # That may pass, so it is tried again.
                finished.add(origin, result.vector, result.problem)
            settle(result.name, result.problem)
    in_order = {page.name: left_out[page.name] for page in pages if page.name in left_out}
    return origins, Encoded(len(pages) - len(in_order), n_unchanged, in_order)


def _write(
    output: Path,
    model: "Model",
    pages: Sequence[Page],
    origins: list[bytes],
    left_out: dict[str, str],
    finished: Finished,
    progress: Progress,
) -> None:
    names = [page.name for page in pages if page.name not in left_out]
    kept, skipped = (
        [origin for page, origin in zip(pages, origins, strict=True) if (page.name in left_out) == is_left_out]
        for is_left_out in (False, True)
    )
    table = np.frombuffer(b"".join(kept + skipped), np.uint8).reshape(-1, ORIGIN_BYTES)

    def rows() -> Iterator[np.ndarray]:
        for done, vector in enumerate(finished.vectors(kept), start=1):
            yield vector
            progress("Writing vectors", done, len(kept))

    with replacing(output) as unfinished:
        write_vectors(
            unfinished, rows(), model.dimensions, names, left_out, model.fingerprint, model.recipe.protocol, table
        )
