"""Results go to stdout; progress, notices and failures go to stderr."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
import typer
from rich.console import Console

from ..progress import Progress

EXIT_FAILED = 1
EXIT_SOME_UNREADABLE = 3
SECONDS_BETWEEN_LOG_LINES = 30

# Without markup, so that a file named "[draft].png" is printed as it is.
results = Console(markup=False, highlight=False, emoji=False)
notices = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
logger = logging.getLogger("writerid_fast")


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


@contextmanager
def reporting(verbose: bool) -> Iterator[None]:
    """Show the package's notices, and turn a failure that has a message for the user into one line."""
    handler, level = _NoticeHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    try:
        yield
    except (typer.Exit, typer.Abort, BrokenPipeError):  # Typer ends these quietly.
        raise
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        if verbose:
            raise
        notices.print(f"Error: {str(error) or type(error).__name__}", style="red")
        raise typer.Exit(EXIT_FAILED) from error
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal; in a log file, a line now and then."""
    if not notices.is_terminal:
        yield _log_lines()
        return
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(*columns, console=notices, refresh_per_second=4) as bars:

        def advance(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield advance


def _log_lines() -> Progress:
    last_shown: dict[str, float] = {}

    def log(stage: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if done == total or stage not in last_shown or now - last_shown[stage] > SECONDS_BETWEEN_LOG_LINES:
            last_shown[stage] = now
            notices.print(f"{stage}: {done}" + ("" if total is None else f"/{total}"))

    return log
