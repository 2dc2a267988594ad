"""Training after Ctrl-C, a kill or a full disk."""

import logging
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest

import writerid_fast as wf
from tests.test_paper_recipes import PAGES, small
from writerid_fast.descriptors.describer import Describer
from writerid_fast.descriptors.gradient_steps import CpuSteps
from writerid_fast.storage import checkpoint
from writerid_fast.storage.checkpoint import saving_to
from writerid_fast.surrogates import sampling
from writerid_fast.training import run, stages

RECIPE = small("paper schedule.max_patches=256")


@pytest.fixture
def work(monkeypatch):
    """The calls of each stage's costly function."""
    calls = []

    def count(name, owner, attribute):
        function = getattr(owner, attribute)
        monkeypatch.setattr(owner, attribute, lambda *given: (calls.append(name), function(*given))[1])

    count("sample", sampling, "random_rows")
    count("cluster", run, "surrogate_classes")
    count("step", CpuSteps, "step")
    count("codebooks", stages, "fit_codebooks")
    count("page", Describer, "of_writing")
    monkeypatch.setattr("writerid_fast.descriptors.training.SECONDS_BETWEEN_CHECKPOINTS", -1)
    return calls


def train(pages=PAGES[:4], recipe=RECIPE, **options):
    return wf.train(pages, recipe, device="cpu", threads=1, **options)


def test_after_each_interruption_only_the_rest_is_done(tmp_path, work):
    expected = train().fingerprint
    stops = [("Sampling patches", 3), ("Training the network", 1), ("Fitting the whitening", 2), None, None]
    done = []
    for stop in stops:

        def interrupt(stage, count, total, stop=stop):
            if (stage, count) == stop:
                raise KeyboardInterrupt

        work.clear()
        with pytest.raises(KeyboardInterrupt) if stop else nullcontext():
            assert train(checkpoint=tmp_path / "run", progress=interrupt).fingerprint == expected
        done.append(list(work))
    assert done[1] == ["sample", "cluster", "step"]
    assert done[2][:5] == ["step"] * 3 + ["codebooks", "page"]
    assert done[3:] == [["page"] * (2 + 2 * 4), []]  # and both halves of each, to calibrate
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_changes_redo_just_what_depends_on_them(tmp_path, work, caplog):
    (folder := tmp_path / "pages").mkdir()
    for number, pixels in enumerate(PAGES[:3]):
        cv2.imwrite(str(folder / f"{number}.bmp"), pixels)

    def stages_run(folder, recipe=RECIPE, **options):
        work.clear()
        train(folder, recipe, checkpoint=tmp_path / "run", **options)
        return set(work)

    everything = stages_run(folder)
    folder = folder.rename(tmp_path / "moved")
    assert stages_run(folder) == set()
    assert stages_run(folder, replace(RECIPE, n_components=1)) == {"page"} and len(work) == 2 * 3  # halves alone
    assert stages_run(folder, replace(RECIPE, n_codebooks=1)) == {"codebooks", "page"}
    by_writers = replace(RECIPE, targets="writers")
    for labels in ({"0.bmp": 0, "1.bmp": 1}, {"0.bmp": 0, "2.bmp": 1}):
        assert stages_run(folder, by_writers, labels=labels) == {"step", "codebooks", "page"}
    cv2.imwrite(str(folder / "1.bmp"), PAGES[5])  # of the same size
    with caplog.at_level(logging.INFO):
        assert stages_run(folder) == everything
    assert "Redoing the sample" in caplog.text


SAVING = """
import resource, sys, numpy as np
from writerid_fast.storage.checkpoint import saving_to
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
with saving_to(sys.argv[1]) as stage:
    for number in range(400):
        stage.part(number).save({"values": np.full(20_000, number)})
        if number == 3:
            stage.part(number).load()
            print(flush=True)
    input()
"""


@pytest.mark.parametrize("mishap", ["kill", "full disk"])
def test_what_was_saved_before_a_mishap_is_whole(tmp_path, mishap):
    command = [sys.executable, "-c", SAVING, tmp_path / "run", str(2**30 if mishap == "kill" else 2**21)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        if mishap == "kill":
            with pytest.raises(RuntimeError, match="in use by another run"), saving_to(tmp_path / "run"):
                pass
            process.send_signal(signal.SIGKILL)
        else:
            assert b"make room there" in process.communicate(b"\n")[1]
    with saving_to(tmp_path / "run") as stage:
        count = len(stage.checkpoint.keys)
        assert count >= 4
        for number in range(count):
            np.testing.assert_array_equal(stage.part(number).load()["values"], np.full(20_000, number))


def test_a_large_group_is_stored_in_pieces_that_are_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_PIECE_BYTES", 1000)
    with saving_to(tmp_path / "run") as stage:
        for size in (2000, 999):
            stage.save({"values": np.arange(size)})
        np.testing.assert_array_equal(stage.load()["values"], np.arange(999))
    with closing(sqlite3.connect(tmp_path / "run")) as database, database:
        database.execute("UPDATE pieces SET content = zeroblob(1000) WHERE number = 3")
    with pytest.raises(ValueError, match="damaged checkpoint"), saving_to(tmp_path / "run") as stage:
        stage.load()


def test_a_file_that_is_no_checkpoint_is_refused_and_kept(tmp_path):
    (tmp_path / "text").write_bytes(b"some notes of the user's" * 20)
    with closing(sqlite3.connect(tmp_path / "database")) as database:
        database.execute("CREATE TABLE other (a)")
    for path in list(tmp_path.iterdir()):
        content = path.read_bytes()
        with pytest.raises(ValueError, match="not a checkpoint"):
            train(checkpoint=path)
        assert path.read_bytes() == content


def test_a_checkpoint_can_be_made_where_sqlite_first_writes_one_byte(tmp_path):
    """As it does on exFAT under macOS."""
    (tmp_path / "run").write_bytes(b"S")
    with saving_to(tmp_path / "run") as stage:
        stage.then("first").save({"x": np.ones(1)})
    with saving_to(tmp_path / "run") as stage:
        assert stage.then("first").is_done
