"""Results go to stdout; progress, notices and failures go to stderr."""

import errno
import io
import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import rich.progress
import typer
from rich.console import Console

from ..progress import Progress

EXIT_FAILED = 1
EXIT_SOME_UNREADABLE = 3
EXIT_INTERRUPTED = 130
SECONDS_BETWEEN_LOG_LINES = 30
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

# Without markup, so that a file named "[draft].png" is printed as it is.
results = Console(markup=False, highlight=False, emoji=False)
notices = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
logger = logging.getLogger("writerid_fast")


def plain(text: str) -> str:
    """With control characters spelt out, so that a name can neither steer the terminal nor pass for another line."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices.print(plain(record.getMessage()), style="yellow" if record.levelno >= logging.WARNING else None)


@contextmanager
def reporting(verbose: bool) -> Iterator[None]:
    """Show the package's notices, and turn a failure that has a message for the user into one line."""
    handler, level = _NoticeHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    try:
        with warnings.catch_warnings(), _results_written():
            if not verbose:  # A page that Pillow warns about is either read or named with the cause.
                warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    except (typer.Exit, typer.Abort, BrokenPipeError):  # Typer ends these quietly.
        raise
    except BaseException as error:
        if any(isinstance(cause, KeyboardInterrupt) for cause in _causes(error)):
            notices.print("Interrupted. What was saved is whole", style="yellow")
            raise typer.Exit(EXIT_INTERRUPTED) from error
        if verbose or not isinstance(error, ValueError | OSError | RuntimeError | MemoryError):
            raise
        notices.print("\n  ".join(map(plain, f"Error: {_explained(error)}".split("\n  "))), style="red")
        raise typer.Exit(EXIT_FAILED) from error
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def _results_written() -> Iterator[None]:
    """Left to Python's exit, a failure to write the results would be a traceback and the code 120."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not be valid Unicode.
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError:
            with suppress(OSError):
                sys.stdout.close()
            raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Ctrl-C within an import or a compiled function arrives wrapped in another error."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _explained(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"cannot write {error.filename or 'the output'}: {error.strerror}. Make room and run this again"
    return str(error) or type(error).__name__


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
