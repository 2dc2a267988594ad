"""Work through a list in a child process, so that an item that crashes it or exhausts its memory costs only itself.

Unlike `multiprocessing`, this neither forks a process that has threads nor runs the caller's script again.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar

logger = logging.getLogger(__name__)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ITEMS_AT_ONCE = 4096
# Ctrl-C is the parent's to handle, and what libraries print must not reach the pipe.
_MAIN = f"""
import os, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
replies = os.dup(1)
os.dup2(2, 1)
from {__name__} import serve
serve(replies)
"""


class ChildFailed(RuntimeError):
    """The message says how."""


def map_in_child(
    start: Callable[[], Callable[[Sequence[_Item]], Iterable[_Result]]],
    items: Sequence[_Item],
    failed: Callable[[_Item, str], _Result],
    read_ahead: int,
) -> Generator[_Result, None, None]:
    """Yield `start()(items)`, where `start` can be pickled and the function that it returns gives a result an item.

    That function works on up to `read_ahead` items at once. So after a failure a new child takes that many one by
    one, and an item on which it fails too gets the result `failed(item, how)`.
    """
    done = suspects_end = 0
    while done < len(items):
        try:
            child = _Child(start)
        except (ChildFailed, OSError) as error:  # A GPU may admit one process only.
            logger.warning("A child process could not start (%s), so this one does the work", error)
            yield from start()(items[done:])
            return
        with closing(child):
            try:
                while done < len(items):
                    some = items[done : done + (1 if done < suspects_end else _ITEMS_AT_ONCE)]
                    child.send(some)
                    for _ in some:
                        yield child.receive()
                        done += 1
            except ChildFailed as failure:
                if done < suspects_end:
                    yield failed(items[done], str(failure))
                    done += 1
                else:
                    logger.warning("The working process failed (%s); trying its pages one by one", failure)
                    suspects_end = done + read_ahead


class _Child:
    def __init__(self, start: Callable[[], Any]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        try:
            self.send(start)
            self.receive()
        except BaseException:
            self.close()
            raise

    def send(self, request: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` tells why.
            pickle.dump(request, self._requests)
            self._requests.flush()

    def receive(self) -> Any:
        try:
            reply = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            raise ChildFailed(signal.strsignal(-code) if code < 0 else f"exit code {code}") from None
        if isinstance(reply, ChildFailed):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:  # Closes the pipes and waits.
            pass


def serve(descriptor: int) -> None:
    """The child's life, which ends with the parent's since the pipes then close."""
    with suppress(BrokenPipeError), open(descriptor, "wb") as replies:

        def reply(value: Any) -> None:
            pickle.dump(value, replies)
            replies.flush()

        try:
            work = pickle.load(sys.stdin.buffer)()
            reply(None)
            while True:
                for result in work(pickle.load(sys.stdin.buffer)):
                    reply(result)
        except Exception as error:  # noqa: BLE001  # The parent decides what is to blame.
            reply(ChildFailed(repr(error)))
    os._exit(1)  # Without waiting for the threads.
