"""`index --scheduler` on a real scheduler and real workers, all bound to 127.0.0.1."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

import writerid_fast as wf
from tests.collection.mishaps import FAULTS, command, contents, small_page, write_archive
from tests.test_pages import saved

distributed = pytest.importorskip("distributed")

from writerid_fast.collection.indexing.workers import cluster, dispatch

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
# A worker notes each load of a model, and the first one to reach the page `30.png` is killed there.
WATCH = """
def watch(event, arguments):
    here, file = os.path.dirname(__file__), str(arguments[0]) if event == "open" else ""
    if file.endswith("model.safetensors") and "w" in str(arguments[1]):
        print(os.getpid(), file=open(here + "/loads", "a"), flush=True)
    if "/a/30.png" in file and not os.path.exists(here + "/killed"):
        os.mkdir(here + "/killed")
        os.kill(os.getpid(), 9)

sys.addaudithook(watch)
"""


@contextmanager
def dask(folder, *arguments):
    """`folder` comes first on the process's path."""
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK],
            env=os.environ | {"PYTHONPATH": str(folder), "DASK_TEMPORARY_DIRECTORY": str(folder)},
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def started_scheduler(folder):
    file = folder / "scheduler.json"
    with dask(folder, "scheduler", "--port", 0, "--scheduler-file", file) as process:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], process


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        started_scheduler(tmp_path_factory.mktemp("scheduler")) as (address, _),
        distributed.Client(address, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client):
    wait_until(lambda: not client.nthreads())
    return client.scheduler.address


@pytest.fixture(autouse=True)
def short_fetches(monkeypatch):
    """A worker that is killed just after a batch takes the result with it, and the whole wait is then spent."""
    monkeypatch.setattr(dispatch, "_SECONDS_TO_FETCH", 3)


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(FAULTS + WATCH)
    return tmp_path / "site"


def worker(site, address, *options):
    return dask(site, "worker", address, "--nthreads", 1, *(options or ["--no-nanny"]))


def undisturbed(tmp_path, tiny_model, scans):
    collection = wf.Collection.create(tmp_path / "undisturbed", tiny_model)
    collection.add(scans, "folders")
    return contents(collection.path)


def test_a_worker_killed_mid_run_costs_nothing(collection, client, address, site, tmp_path, tiny_model, caplog):
    scans, in_flight = write_archive(tmp_path / "scans", 80), []

    def count_tasks(stage, done, total):
        in_flight.append(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))

    with worker(site, address) as one, worker(site, address) as other:
        client.wait_for_workers(2)
        pids = one.pid, other.pid, client.run_on_scheduler(os.getpid)
        assert {held.laddr.ip for pid in pids for held in psutil.Process(pid).net_connections()} == {"127.0.0.1"}
        added = collection.add(scans, "folders", scheduler=address, progress=count_tasks)
        assert {one.poll(), other.poll()} == {-signal.SIGKILL, None} and "pages again" in caplog.text
    assert len(added.encoded) == len(set(added.encoded)) == 83 and not added.unreadable
    assert contents(collection.path) == undisturbed(tmp_path, tiny_model, scans)
    assert sorted(map(int, (site / "loads").read_text().split())) == sorted([one.pid, other.pid])
    assert max(in_flight) <= 2 * dispatch.BATCHES_A_WORKER + 3  # Also the model, and two being released.


def test_fatal_pages_are_left_out_and_not_stored(collection, client, address, site, tmp_path, tiny_model):
    scans = write_archive(tmp_path / "scans", 2)
    expected = undisturbed(tmp_path, tiny_model, scans)
    for seed, name in enumerate(["a/fatal.png", "b/huge.png"]):
        saved(scans / name, small_page(500 + seed))
    with worker(site, address, "--nanny"):
        added = collection.add(scans, "folders", scheduler=client)
    assert "died" in added.left_out["a/fatal.png"] and "MemoryError" in added.left_out["b/huge.png"]
    assert added.unreadable and contents(collection.path) == expected and client.status == "running"


def test_the_command_and_what_a_worker_cannot_do(client, address, site, tmp_path, tiny_model, capsys):
    scans = write_archive(tmp_path / "scans", 2)
    tiny_model.save(tmp_path / "model")

    def index(*options):
        arguments = scans, "-o", tmp_path / "c", "--model", tmp_path / "model", "--labels", "folders"
        return command("index", *arguments, "--scheduler", address, *options), capsys.readouterr().err

    with worker(site, address):
        code, message = index("--device", "cuda:99")
        assert code == 1 and "cannot encode" in message and "cuda:99" in message
        assert index("--device", "cpu")[0] == 0
        stored = contents(tmp_path / "c")
        assert stored == undisturbed(tmp_path, tiny_model, scans)

        (scans / "empty.png").touch()
        assert index("--device", "cpu")[0] == 3
        saved(scans / "hidden.png", small_page(500))
        code, message = index("--device", "cpu")
        assert code == 1 and f"cannot read {scans / 'hidden.png'}" in message and contents(tmp_path / "c") == stored


def test_a_workers_copy_of_a_file_must_have_the_same_contents(tmp_path):
    from writerid_fast.collection.indexing.workers.batch import Seen
    from writerid_fast.collection.indexing.workers.encoding import Encoded
    from writerid_fast.collection.store import sources
    from writerid_fast.pages import find_pages

    row = sources.locate(next(find_pages(saved(tmp_path / "0.png", small_page(0)))))
    same = Encoded(row._replace(content_hash=sources.file_hash(row.source)))
    assert dispatch._if_same_file(Seen(same, (row.size, 0)), "w") == same
    with pytest.raises(OSError, match="worker w sees other contents"):
        dispatch._if_same_file(Seen(Encoded(row._replace(content_hash="other")), (row.size, 0)), "w")


def test_a_paused_worker_gets_no_pages_and_is_given_up(monkeypatch):
    workers = {name: {"nthreads": 1, "status": "running"} for name in "ab"}
    same = {"packages": {}}
    fake = SimpleNamespace(
        status="running",
        scheduler=SimpleNamespace(address=""),
        scheduler_info=lambda n_workers: {"workers": workers},
        get_versions=lambda packages: {"client": same, "scheduler": same, "workers": dict.fromkeys(workers, same)},
    )
    monkeypatch.setattr(cluster, "time", SimpleNamespace(monotonic=iter([0, 30, 61]).__next__))
    watched = cluster.Cluster(fake, 60)
    assert watched.survey() == ({"a": 1, "b": 1}, {"a", "b"})
    workers["b"]["status"] = "paused"
    assert [watched.survey(), watched.survey()] == [({"a": 1}, {"a", "b"}), ({"a": 1}, {"a"})]


def test_a_worker_of_another_version_is_refused(collection, scans, address, site):
    (site / "writerid_fast-0.0.1.dist-info").mkdir()
    (site / "writerid_fast-0.0.1.dist-info/METADATA").write_text("Name: writerid-fast\nVersion: 0.0.1\n")
    with worker(site, address), pytest.raises(RuntimeError, match="worker .* has writerid-fast 0.0.1, but"):
        collection.add(scans, scheduler=address)
    assert not contents(collection.path)


def test_no_workers_and_then_no_scheduler(collection, scans, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 3)  # Also for how long Dask tries to connect again.
    with started_scheduler(tmp_path) as (address, scheduler):
        with pytest.raises(TimeoutError, match="no running worker"):
            collection.add(scans, scheduler=address, wait_for_workers=0.2)
        with pytest.raises(ConnectionError, match="lost the Dask scheduler"):
            collection.add(scans, scheduler=address, progress=lambda *_: (scheduler.kill(), scheduler.wait()))


def test_an_unreachable_scheduler(collection, scans, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as held:  # Bound but not listening, so that nothing else can answer there.
        held.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="no Dask scheduler answers"):
            collection.add(scans, scheduler=f"tcp://127.0.0.1:{held.getsockname()[1]}")
        for protocol in "tls", "unknown":
            with pytest.raises(ValueError, match=f"cannot connect to {protocol}://"):
                collection.add(scans, scheduler=f"{protocol}://127.0.0.1:{held.getsockname()[1]}")
    with pytest.raises(ValueError, match="must be an address"):
        collection.add(scans, scheduler="")


def test_without_a_scheduler_dask_is_not_imported(collection, scans):
    script = (
        "import sys; from writerid_fast.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert not {'dask', 'distributed', 'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "index", scans, "-o", collection.path, "--device", "cpu"], check=True)
    assert len(collection) == 6
