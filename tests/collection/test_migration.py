"""A catalogue of the first format becomes one of the present when it is first changed, wholly or not at all."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

import writerid_fast as wf
from tests.collection.mishaps import forked
from tests.test_frozen_formats import ARCHIVES, unpacked


def version(folder):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("PRAGMA user_version").fetchone()[0]


def facts(folder):
    collection = wf.Collection.open(folder, "cpu")
    return collection.pages, collection.vectors().tolist(), collection.search("a/0.png")


@pytest.fixture
def old(tmp_path):
    unpacked(ARCHIVES[0], tmp_path)
    return tmp_path / "collection"


def test_reading_writes_nothing_and_a_change_keeps_everything(old):
    stored, before = (old / "catalogue.sqlite").read_bytes(), facts(old)
    assert (old / "catalogue.sqlite").read_bytes() == stored
    assert wf.Collection.open(old).set_labels() == 0
    assert version(old) == 3 and facts(old) == before


def test_spellings_of_one_writer_are_joined(old, caplog):
    with closing(sqlite3.connect(old / "catalogue.sqlite")) as database, database:
        database.execute("UPDATE pages SET writer = 'BEDE' WHERE name = 'b/1.png'")
    collection = wf.Collection.open(old)
    collection.set_labels()
    assert collection["b/0.png"].writer == collection["b/1.png"].writer == "Bede" and "1 labels" in caplog.text


def test_a_kill_at_any_statement_loses_nothing(old, tmp_path):
    before, versions = facts(old), []

    def migrate(folder, step):
        connect, steps = sqlite3.connect, iter(range(10_000))

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.execute("PRAGMA cache_size = 1")  # So that the unfinished change reaches the file.
            connection.set_trace_callback(lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL))
            return connection

        sqlite3.connect = traced
        collection = wf.Collection.open(folder)
        collection.set_labels()
        len(collection)

    for step in range(0, 1000, 3):
        folder = shutil.copytree(old, tmp_path / str(step))
        if forked(migrate, folder, step) == 0:
            break
        assert facts(folder) == before
        versions.append(version(folder))
        wf.Collection.open(folder).set_labels()
        assert version(folder) == 3 and facts(folder) == before
    assert versions.count(1) > 10 and versions[-1] == 3
