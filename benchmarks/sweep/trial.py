"""Checks and times one row. Contenders share a process, so each waits until the others' thread pools have gone idle."""

import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from writerid_fast.kernels.runtime import threads

from ..harness import Unavailable, finished, repeat
from .results import Result, Timing
from .row import Row

SECONDS_OF_REPEATS = {"cpu": 0.1, "cuda": 0.015}
SHORT_SECONDS = 0.3
"""Only shorter calls are repeated."""
LONG_SECONDS = 1.5
"""A peer's first call counts if it takes longer: nothing that it does once could matter."""
IDLE_SECONDS, IDLE_TRIES = 0.005, 100


@contextmanager
def one_thread() -> Iterator[None]:
    with ExitStack() as restore:
        restore.enter_context(threads.limit(1))
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        if cv2 := sys.modules.get("cv2"):
            restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        restore.enter_context(threadpool_limits(1))
        yield


def wait_until_idle() -> None:
    for _ in range(IDLE_TRIES):
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - before < IDLE_SECONDS / 5:
            return


def _release_gpu_memory(device: str) -> None:
    """All workers share the card."""
    if device == "cuda":
        import_module("cupy").get_default_memory_pool().free_all_blocks()
        import_module("torch").cuda.empty_cache()


class Trial:
    """Making one calls each contender once, which compiles it and gives the results to compare. `time` does the rest.

    `crowded` says that other processes are at work meanwhile: first calls then take one thread and never count.
    """

    def __init__(self, row: Row, device: str, crowded: bool = False) -> None:
        self.row, self.device, self.crowded = row, device, crowded
        self.result = Result(row.interface, row.variant, row.shape)
        self._untimed: list[tuple[Timing, Callable[[], Any]]] = []
        with warnings.catch_warnings(action="ignore"), one_thread() if crowded else nullcontext():
            with self._noting_failure(self.result.ours):
                inputs = row.inputs()
                ours = self._first_call(self.result.ours, row.ours(inputs, device))
            for name, prepare in row.peers.items() if not self.result.ours.problem else ():
                self.result.peers.append(timing := Timing(name))
                with self._noting_failure(timing):
                    theirs = self._first_call(timing, prepare(inputs, device))
                    timing.agrees, timing.agreement = row.check(inputs, ours, theirs)
        ours = theirs = None
        _release_gpu_memory(device)

    def time(self) -> Result:
        with warnings.catch_warnings(action="ignore"), one_thread() if self.row.one_thread else nullcontext():
            for timing, call in self._untimed:
                if self.device == "cpu":
                    wait_until_idle()
                with self._noting_failure(timing):
                    [first], _ = repeat(call, 0)  # On a GPU it fills the memory pools again.
                    seconds = max(SECONDS_OF_REPEATS[self.device], min(3 * first, SECONDS_OF_REPEATS["cpu"]))
                    further = repeat(call, seconds)[0] if first < SHORT_SECONDS else []
                    timing.seconds = min([first, *further])
        self._untimed.clear()
        _release_gpu_memory(self.device)
        return self.result

    def _first_call(self, timing: Timing, call: Callable[[], Any]) -> Any:
        call = finished(call, self.device)
        may_count = (self.row.once or timing is not self.result.ours) and self.device == "cpu" and not self.crowded
        if may_count:
            wait_until_idle()
        with one_thread() if self.row.one_thread else nullcontext():
            [seconds], result = repeat(call, 0)
        if may_count and seconds > LONG_SECONDS:
            timing.seconds = seconds
        else:
            self._untimed.append((timing, call))
        return result

    @contextmanager
    def _noting_failure(self, timing: Timing) -> Iterator[None]:
        try:
            yield
        except (ModuleNotFoundError, Unavailable) as error:
            timing.problem = f"not run: {error}"
        except Exception as error:  # noqa: BLE001 - one contender's failure must not cost the rest of the table
            print(f"{self.row.name}: {timing.name}\n{traceback.format_exc()[-1_500:]}", file=sys.stderr)
            timing.problem = f"failed: {type(error).__name__}"
