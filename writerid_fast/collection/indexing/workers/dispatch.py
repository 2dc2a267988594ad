"""Hand batches of pages to a Dask cluster's workers, and see each page through whatever befalls them.

Every batch is pinned to one worker. Left to itself, Dask would let a fatal page kill four workers and then give up
on all pages that were with it; here those pages go out again one at a time, which finds the one to blame.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ...store.catalogue import PageRow
from ...store.sources import file_hash
from .batch import Seen, encode_batch, get_ready
from .encoding import Encoded, ModelSetup, fatal_to_worker

if TYPE_CHECKING:
    from distributed import Client, Future

    from .cluster import Cluster

logger = logging.getLogger(__name__)
BATCHES_A_WORKER = 2  # One runs while the other travels.
PAGES_A_THREAD = 8
_FAILURES_TO_BLAME_A_PAGE = 2  # Once may be the end of the worker's job.
_MOST_LOST_STARTS = 5
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_TO_FETCH = 30


class _Task(NamedTuple):
    """Without rows, it gets the worker ready. A `trial` is one suspect page, alone on its worker."""

    future: "Future"
    worker: str
    rows: list[PageRow]
    trial: bool = False


def encode_on(cluster: "Cluster", setup: ModelSetup, rows: Sequence[PageRow]) -> Generator[Encoded, None, None]:
    """Yield every row's outcome, in the order of finishing."""
    with (
        cluster.sharing(setup.file.read_bytes(), f"model-{setup.fingerprint}") as model,
        closing(_Dispatch(cluster.client, setup, model, rows)) as dispatch,
    ):
        while dispatch.unanswered:
            running, alive = cluster.survey()
            yield from dispatch.collect(alive)
            for worker, threads in running.items():
                dispatch.feed(worker, threads)
            time.sleep(_SECONDS_BETWEEN_LOOKS)


class _Dispatch:
    def __init__(self, client: "Client", setup: ModelSetup, model: "Future", rows: Sequence[PageRow]) -> None:
        self._client, self._setup, self._model = client, setup, model
        self._waiting, self.unanswered = iter(rows), len(rows)
        self._suspects: deque[PageRow] = deque()
        self._failures: Counter[str] = Counter()
        self._tasks: dict[str, list[_Task]] = {}
        self._gpu_of_ready: dict[str, str | None] = {}
        self._lost_starts = 0

    def feed(self, worker: str, threads: int) -> None:
        tasks = self._tasks.setdefault(worker, [])

        def submit(function: Any, *arguments: Any) -> Any:
            return self._client.submit(function, self._setup, self._model, *arguments, workers=[worker], pure=False)

        if worker not in self._gpu_of_ready:
            if not tasks:
                tasks.append(_Task(submit(get_ready), worker, []))
        elif self._suspects:
            if not tasks:
                rows = [self._suspects.popleft()]
                tasks.append(_Task(submit(encode_batch, rows, threads), worker, rows, trial=True))
        elif not any(task.trial for task in tasks):
            while len(tasks) < BATCHES_A_WORKER and (rows := list(islice(self._waiting, PAGES_A_THREAD * threads))):
                tasks.append(_Task(submit(encode_batch, rows, -(-threads // BATCHES_A_WORKER)), worker, rows))

    def collect(self, alive: set[str]) -> Iterator[Encoded]:
        for worker, tasks in list(self._tasks.items()):
            for task in tasks[:]:
                if worker in alive and not task.future.done():
                    continue
                tasks.remove(task)
                try:
                    outcomes = self._outcomes(task) if worker in alive else self._lost(task)
                finally:
                    task.future.release()
                self.unanswered -= len(outcomes)
                yield from outcomes
            if worker not in alive:
                del self._tasks[worker]
                self._gpu_of_ready.pop(worker, None)

    def close(self) -> None:
        for tasks in self._tasks.values():
            for task in tasks:
                task.future.release()

    def _outcomes(self, task: _Task) -> list[Encoded]:
        try:
            result = task.future.result(_SECONDS_TO_FETCH)
        except Exception as error:  # Whatever a worker raised.
            if task.future.status != "error":  # It died with the result, or the scheduler did.
                return self._lost(task)
            if not task.rows:
                raise RuntimeError(f"the Dask worker {task.worker} cannot encode: {error!r}") from error
            return self._failed(task, repr(error))
        if task.rows:
            return [_if_same_file(seen, task.worker) for seen in result]
        if result is not None and result in self._gpu_of_ready.values():
            logger.warning("Dask workers share the GPU %s; give each its own with CUDA_VISIBLE_DEVICES", result)
        self._gpu_of_ready[task.worker], self._lost_starts = result, 0
        return []

    def _lost(self, task: _Task) -> list[Encoded]:
        self._lost_starts += not task.rows
        if self._lost_starts >= _MOST_LOST_STARTS and not self._gpu_of_ready:
            raise RuntimeError(
                "Dask's workers keep dying as they load the model; their logs and --memory-limit tell why"
            )
        return self._failed(task, "it died or ran out of memory")

    def _failed(self, task: _Task, how: str) -> list[Encoded]:
        self._gpu_of_ready.pop(task.worker, None)
        if task.trial:
            [row] = task.rows
            self._failures[row.name] += 1
            if self._failures[row.name] >= _FAILURES_TO_BLAME_A_PAGE:
                return [Encoded(row._replace(problem=fatal_to_worker(how).problem))]
        elif task.rows:
            logger.warning("The Dask worker %s failed (%s); sending %d pages again", task.worker, how, len(task.rows))
        self._suspects.extend(task.rows)
        return []


def _if_same_file(seen: Seen, worker: str) -> Encoded:
    """What a worker says of a file that it lacks, or has another version of, says nothing about the page."""
    row = seen.encoded.row
    if (seen.stamp != row.stamp or not row.content_hash) and file_hash(row.source) != row.content_hash:
        fault = f"sees other contents in {row.file}" if row.content_hash else f"cannot read {row.file}"
        raise OSError(f"the Dask worker {worker} {fault}; workers need the same files under the same paths")
    return seen.encoded
