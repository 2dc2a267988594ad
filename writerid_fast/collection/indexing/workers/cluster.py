"""Reach a Dask cluster, and tell which of its workers can take pages. Only this module imports Dask."""

import logging
import math
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager

try:
    from distributed import Client, Future
except ImportError as error:
    raise RuntimeError("a scheduler needs Dask: pip install 'writerid-fast[dask]'") from error

logger = logging.getLogger(__name__)
SECONDS_TO_CONNECT = 10
_MUST_MATCH = "writerid-fast", "distributed", "python"


@contextmanager
def connected(scheduler: str | Client, patience: float) -> Iterator["Cluster"]:
    """A client that is passed in stays open."""
    if isinstance(scheduler, Client):
        yield Cluster(scheduler, patience)
        return
    if not (isinstance(scheduler, str) and scheduler):  # Dask would start a cluster of its own.
        raise ValueError(f"scheduler must be an address such as tcp://127.0.0.1:8786 or a Client, not {scheduler!r}")
    # Made in two steps, because a client that failed to connect and stays open holds up the interpreter's exit.
    with closing(Client.__new__(Client)) as client:
        try:
            client.__init__(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except OSError as error:
            raise ConnectionError(f"no Dask scheduler answers at {scheduler}; `dask scheduler` starts one") from error
        except (TypeError, ValueError) as error:  # Such as for tls:// without certificates.
            raise ValueError(f"cannot connect to {scheduler}: {error}") from error
        yield Cluster(client, patience)


class Cluster:
    """`patience` is how many seconds to wait when there is no worker, or for one that has paused."""

    def __init__(self, client: Client, patience: float) -> None:
        self.client, self._patience = client, patience
        self._address = client.scheduler.address
        self._last_running: dict[str, float] = {}
        self._empty_since: float | None = None
        self._shared: list[Future] = []
        self._check_versions()

    @contextmanager
    def sharing(self, data: bytes, key: str) -> Iterator[Future]:
        """The data as a task's result which, unlike scattered data, outlives the workers that hold it."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Dask would advise scattering.
            future = self.client.submit(bytes, data, key=key)
        self._shared.append(future)
        try:
            yield future
        finally:
            self._shared.remove(future)
            future.release()

    def survey(self) -> tuple[dict[str, int], set[str]]:
        """The threads of each worker that can take pages, and all workers whose answers may still come."""
        listed, now = self.client.scheduler_info(n_workers=-1).get("workers", {}), time.monotonic()
        if self.client.status != "running" or any(future.cancelled() for future in self._shared):  # as by a restart
            raise ConnectionError(f"lost the Dask scheduler at {self._address}; the same command continues")
        running = {address: worker["nthreads"] for address, worker in listed.items() if worker["status"] == "running"}
        if running.keys() - self._last_running.keys():
            checked = self._check_versions() | self._last_running.keys()
            running = {address: threads for address, threads in running.items() if address in checked}
        self._last_running = {address: since for address, since in self._last_running.items() if address in listed}
        self._last_running |= dict.fromkeys(running, now)
        self._mind_the_wait(bool(running), now)
        return running, {address for address, since in self._last_running.items() if now - since <= self._patience}

    def _mind_the_wait(self, any_running: bool, now: float) -> None:
        if any_running:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            logger.info(
                "Waiting for a Dask worker%s", f", {self._patience:g} s at most" * math.isfinite(self._patience)
            )
        elif now - self._empty_since > self._patience:
            raise TimeoutError(
                f"the Dask scheduler at {self._address} has had no running worker for {self._patience:g} s; "
                f"`dask worker {self._address}` starts one, and --wait-for-workers waits longer"
            )

    def _check_versions(self) -> set[str]:
        """Returns the workers that answered."""
        versions = self.client.get_versions(packages=["writerid-fast"])
        others = {f"worker {address}": found for address, found in versions["workers"].items()}
        for who, found in {"scheduler": versions["scheduler"], **others}.items():
            for package in _MUST_MATCH:
                theirs, ours = (
                    _release(package, side["packages"].get(package)) for side in (found, versions["client"])
                )
                if theirs != ours:
                    has = f"{package} {theirs}" if theirs else f"no {package}"
                    raise RuntimeError(f"the Dask {who} has {has}, but this process has {ours}; install the same there")
        return set(versions["workers"])


def _release(package: str, version: str | None) -> str | None:
    return ".".join(version.split(".")[:2]) if version and package == "python" else version
