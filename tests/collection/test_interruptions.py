"""Kills, Ctrl-C, full disks and fatal pages: what was stored stays whole, and the same command finishes the work."""

import itertools
import os
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import writerid_fast as wf
from tests.collection.mishaps import (
    FAULTS,
    command,
    contents,
    contents_of_copy,
    forked,
    small_page,
    write_archive,
    write_book,
)
from tests.test_pages import saved
from writerid_fast.collection.indexing import adding as indexing
from writerid_fast.collection.indexing.workers import local
from writerid_fast.collection.store import catalogue

KILLS = 20


def on_each_step(folder, act):
    """Call `act(number)` before each file operation in the folder and each SQL statement that writes."""
    numbers, connect = itertools.count(), sqlite3.connect

    def audit(event, arguments):
        if event in ("open", "os.mkdir", "os.rename", "os.remove") and str(folder) in str(arguments[0]):
            act(next(numbers))

    def trace(statement):
        if statement.lstrip().startswith(("CREATE TABLE", "INSERT", "UPDATE", "DELETE", "COMMIT")):
            act(next(numbers))

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect, indexing.SECONDS_BETWEEN_COMMITS = traced, 0
    sys.addaudithook(audit)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, tiny_model):
    """Two undisturbed runs of `index`: one creates a collection, and one brings an outdated one up to date."""
    root = tmp_path_factory.mktemp("runs")
    tiny_model.save(root / "model")
    scans = write_archive(root / "scans")

    def index(folder):
        return command(
            "index", scans, "-o", folder, "--model", root / "model", "--labels", "folders", "--device", "cpu"
        )

    assert index(root / "outdated") == 0
    write_book(scans / "a/book.tif", [2000, 2001])
    for number in range(4, 12):
        saved(scans / f"b/{number}.png", small_page(100 + number))
    saved(scans / "a/0.png", np.full((80, 120), 255, np.uint8))
    os.utime(scans / "a/1.png", (0, 0))

    def undisturbed(name, start):
        def count_steps():
            steps = []
            on_each_step(root / name, steps.append)
            index(root / name)
            (root / "steps").write_text(str(len(steps)))

        start(root / name)
        assert forked(count_steps) == 0
        steps, answers = int((root / "steps").read_text()), wf.Collection.open(root / name).search("a/2.png")
        return SimpleNamespace(
            start=start, index=index, scans=scans, steps=steps, contents=contents(root / name), answers=answers
        )

    return (
        undisturbed("created", lambda folder: None),
        undisturbed("updated", lambda folder: shutil.copytree(root / "outdated", folder)),
    )


def pages_in(rows):
    """Each vector with its content and its writer. Names and places may be on their way."""
    pages = ((catalogue.PageRow(*row[:-2]), row[-1]) for row in rows.values())
    return {(page.content_hash, page.frame, page.writer, vector) for page, vector in pages if vector}


def assert_resumes(run, folder, capsys, before=None):
    """Returns how many pages were left to encode."""
    stored = contents_of_copy(folder)
    assert pages_in(before or {}) <= pages_in(stored) <= pages_in(run.contents) | pages_in(before or {})
    missing = {row[-1] for row in run.contents.values()} - {row[-1] for row in stored.values()} - {None}
    capsys.readouterr()
    assert run.index(folder) == 0
    summary = capsys.readouterr().out
    assert f"({len(missing)} encoded" in summary if missing else "encoded" not in summary
    assert contents(folder) == run.contents
    assert wf.Collection.open(folder).search("a/2.png") == run.answers
    assert not list(folder.rglob("*unfinished*"))
    return len(missing)


def killed(run, folder, step, delay=0.0, how=signal.SIGKILL):
    """With a delay, the signal falls anywhere in what follows the step, such as within SQLite's commit."""

    def act(number):
        if number == step:
            threading.Timer(delay, os.kill, [os.getpid(), how]).start() if delay else os.kill(os.getpid(), how)
        if number == step + 3 and delay:  # The work must not outrun the timer.
            time.sleep(60)

    def index():
        on_each_step(folder, act)
        sys.exit(run.index(folder))

    return forked(index)


def test_twenty_kills_at_seeded_moments(runs, tmp_path, capsys, rng):
    left_to_do = []
    for kill in range(KILLS):
        run, folder = runs[kill % 2], tmp_path / str(kill)
        run.start(folder)
        before = contents(folder)
        step = int((kill + rng.random()) / KILLS * (run.steps - 3))
        assert killed(run, folder, step, rng.uniform(0, 0.002)) == -signal.SIGKILL
        if kill % 5 > 1:  # The child processes that follow a kill are slow to start, so these resume without.
            (folder / local.UNFINISHED).unlink(missing_ok=True)
        left_to_do.append(assert_resumes(run, folder, capsys, before))
    assert sum(map(bool, left_to_do)) >= 15 and len(set(left_to_do)) >= 10  # The kills were spread over the work.


def test_a_kill_at_each_step_of_creating(runs, tmp_path, tiny_model):
    for step in itertools.count():
        folder = tmp_path / str(step)
        assert killed(runs[0], folder, step) == -signal.SIGKILL
        if (folder / "catalogue.sqlite").exists():
            break
        assert not wf.Collection.create(folder, tiny_model, exist_ok=True).pages
        assert wf.Collection.open(folder, "cpu").add(runs[0].scans / "a/1.png").encoded == ["1.png"]
        assert sorted(os.listdir(folder)) == ["catalogue.sqlite", "model.safetensors", "writer.lock"]
    assert step > 5


def test_ctrl_c(runs, tmp_path, capsys, monkeypatch):
    put = catalogue.Transaction.put

    def interrupted(transaction, row, measures):
        put(transaction, row, measures)
        if row.name == "b/0.png":
            monkeypatch.undo()
            signal.default_int_handler(signal.SIGINT, None)  # A background job ignores the signal itself.

    monkeypatch.setattr(catalogue.Transaction, "put", interrupted)
    monkeypatch.setattr(indexing, "SECONDS_BETWEEN_COMMITS", 0)
    assert runs[0].index(tmp_path / "c") == 130
    assert assert_resumes(runs[0], tmp_path / "c", capsys) == 12


@pytest.mark.parametrize(("created", "kilobytes"), [(False, 0), (False, 100), (True, 20), (True, 130)])
def test_a_full_disk(runs, tmp_path, capsys, tiny_model, created, kilobytes):
    """A limit on the size of files fails a write midway, as a full disk does."""
    folder, (reader, writer) = tmp_path / "c", os.pipe()
    if created:
        wf.Collection.create(folder, tiny_model)

    def index():
        sys.stderr, indexing.SECONDS_BETWEEN_COMMITS = os.fdopen(writer, "w", 1), 0
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes << 10, kilobytes << 10))
        sys.exit(runs[0].index(folder))

    assert forked(index) == 1
    os.close(writer)
    with os.fdopen(reader) as messages:
        assert ("disk full" if created else "too large") in messages.read()
    assert (assert_resumes(runs[0], folder, capsys) < 21) == (kilobytes == 130)


@contextmanager
def read_only_copy(folder):
    """Permissions do not bind root, who therefore acts as nobody meanwhile."""
    with tempfile.TemporaryDirectory() as media:
        copy, user = shutil.copytree(folder, Path(media, "copy")), os.geteuid()
        for path in Path(media), *Path(media).rglob("*"):
            path.chmod(0o555)
        os.seteuid(user or 65534)
        try:
            yield copy
        finally:
            os.seteuid(user)


def test_a_collection_killed_within_a_commit_can_be_copied_moved_and_made_read_only(runs, tmp_path, capsys):
    run, folder = runs[0], tmp_path / "c"
    assert run.index(folder) == 0

    def die_writing():
        with catalogue.Catalogue(folder).changing() as transaction:
            transaction._run("UPDATE vectors SET vector = zeroblob(500000)")  # So much that it reaches the file.
            os.kill(os.getpid(), signal.SIGKILL)

    assert forked(die_writing) == -signal.SIGKILL and (folder / "catalogue.sqlite").stat().st_size > 1 << 20
    with read_only_copy(folder) as copy:
        collection = wf.Collection.open(copy, "cpu")
        assert collection.search("a/2.png") == run.answers
        with pytest.raises(OSError, match="read-only"):
            collection.remove("a/2.png")
        assert (copy / "catalogue.sqlite-journal").exists()
    assert assert_resumes(run, folder.rename(tmp_path / "moved"), capsys) == 0
    with read_only_copy(tmp_path / "moved") as copy:
        assert wf.Collection.open(copy, "cpu").search("a/2.png") == run.answers


def test_a_deleted_catalogues_journal_does_not_reach_the_next(runs, tmp_path, capsys):
    assert runs[0].index(tmp_path / "c") == 0

    def die_writing():
        with catalogue.Catalogue(tmp_path / "c").changing() as transaction:
            transaction._run("UPDATE vectors SET vector = zeroblob(500000)")
            os._exit(9)

    assert forked(die_writing) == 9
    (tmp_path / "c/catalogue.sqlite").unlink()
    assert assert_resumes(runs[0], tmp_path / "c", capsys) == 21


def test_readers_see_whole_states_while_another_process_writes(runs, tmp_path, tiny_model):
    collection, seen = wf.Collection.create(tmp_path / "c", tiny_model), set()
    hold, release = os.pipe()
    if not (writer := os.fork()):
        try:
            indexing.SECONDS_BETWEEN_COMMITS = 0
            collection.add(runs[0].scans, "folders", progress=lambda _, done, __: done == 12 and os.read(hold, 1))
        finally:
            os._exit(0)
    names = [name for name, row in runs[0].contents.items() if row[-1]]
    whole = np.array([np.frombuffer(runs[0].contents[name][-1], "<f2") for name in names])
    while not os.waitpid(writer, os.WNOHANG)[0]:
        vectors = {vector.tobytes() for vector in collection.vectors().astype("<f2")}
        assert vectors == {vector.tobytes() for vector in whole[: len(vectors)]}
        if len(vectors) == 11 and 11 not in seen:
            try:
                with pytest.raises(RuntimeError, match="another process"):
                    collection.add(runs[0].scans)
            finally:
                os.write(release, b"!")
        seen.add(len(vectors))
        time.sleep(0.002)
    assert 11 in seen and contents(collection.path) == runs[0].contents


def test_fatal_pages_are_left_out_and_tried_again(tmp_path, tiny_model, monkeypatch):
    scans, fatal = write_archive(tmp_path / "scans", 4), ["a/fatal-header.png", "a/fatal.png", "b/huge.png"]
    undisturbed = wf.Collection.create(tmp_path / "undisturbed", tiny_model)
    undisturbed.add(scans)
    for seed, name in enumerate(fatal):
        saved(scans / name, small_page(500 + seed))
    (tmp_path / "sitecustomize.py").write_text(FAULTS)
    monkeypatch.syspath_prepend(tmp_path)
    collection = wf.Collection.create(tmp_path / "c", tiny_model)

    def add():
        exec(FAULTS, {})  # noqa: S102
        collection.add(scans)

    assert forked(add) == -signal.SIGKILL
    added = collection.add(scans)
    assert added.unreadable and contents(collection.path) == contents(undisturbed.path)
    assert ["Killed" in added.left_out[name] for name in fatal] == [True, True, False]
    assert "MemoryError" in added.left_out["b/huge.png"]

    (tmp_path / "sitecustomize.py").unlink()
    assert collection.add(scans).encoded == fatal


def test_a_long_run_works_in_a_child_or_else_here(tmp_path, tiny_model, monkeypatch, caplog):
    monkeypatch.setattr(local, "MANY_PAGES", 3)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    collection = wf.Collection.create(tmp_path / "c", tiny_model)
    assert len(collection.add(write_archive(tmp_path / "scans", 2)).encoded) == 5
    assert caplog.text.count("child process could not start") == 2
