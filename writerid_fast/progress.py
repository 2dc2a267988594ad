"""How long jobs report progress. Notices go through `logging`, under the logger `writerid_fast`."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called as `progress(stage, done, total)` on the caller's thread; `total` is None where it is not known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """The callback that reports nothing."""
