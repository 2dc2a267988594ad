"""`upgrade` gives every page a new vector and keeps all else, or changes nothing."""

import os
import shutil
import signal
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import writerid_fast as wf
from tests.collection.mishaps import command, contents, contents_of_copy, forked, small_page, write_archive
from tests.collection.test_interruptions import on_each_step
from tests.command_line import run
from tests.test_frozen_formats import ARCHIVES, unpacked
from tests.test_pages import saved
from writerid_fast.collection.indexing import upgrading
from writerid_fast.collection.indexing.workers import local


@pytest.fixture(scope="module")
def other_model(tiny_model):
    """Its vectors have the same length, so only the fingerprint tells them apart."""
    m = tiny_model
    return wf.Model(m.recipe, m.network_weights, m.codebooks[::-1], m.mean, m.components, "cpu")


@pytest.fixture
def archive(tmp_path, collection, other_model):
    scans = write_archive(tmp_path / "scans", 4)
    collection.add(scans, "folders")
    collection.set_labels(documents={"a/0.png": "MS 1"})
    other_model.save(tmp_path / "other")
    fresh = wf.Collection.create(tmp_path / "fresh", other_model)
    fresh.add(scans, "folders")
    fresh.set_labels(documents={"a/0.png": "MS 1"})
    return SimpleNamespace(scans=scans, model=tmp_path / "other", fresh=fresh, before=contents(collection.path))


def test_it_equals_indexing_anew(collection, archive, other_model):
    collection.search("a/0.png")
    added = collection.upgrade(archive.model)
    assert (len(added.encoded), list(added.left_out)) == (7, ["b/blank.png"])
    assert contents(collection.path) == contents(archive.fresh.path) != archive.before
    for opened in collection, wf.Collection.open(collection.path, "cpu"):
        assert opened.fingerprint == opened.model.fingerprint == other_model.fingerprint
        assert opened.search(archive.scans / "a/1.png") == archive.fresh.search(archive.scans / "a/1.png")
    assert not (collection.path / upgrading.STAGING).exists()
    assert "has this model already" in run("upgrade", collection.path, "--model", archive.model).stdout


def test_pages_that_cannot_be_encoded_again_are_named_and_nothing_changes(collection, archive):
    collection.add_vectors(["bare"], collection.vectors()[:1])
    (archive.scans / "a/0.png").unlink()
    saved(archive.scans / "b/1.png", small_page(77))
    os.utime(archive.scans / "a/1.png", (0, 0))
    before = contents(collection.path)
    result = run("upgrade", collection.path, "--model", archive.model)
    assert result.exit_code == 1 and "3 of its pages" in result.stderr
    assert all(
        cause in result.stderr for cause in ("a/0.png is missing", "b/1.png: its file has changed", "bare: no file")
    )
    assert contents(collection.path) == before and not (collection.path / upgrading.STAGING).exists()


def test_a_file_that_changes_meanwhile_stops_it(collection, archive):
    def spoil(stage, done, total):
        if not done:
            saved(archive.scans / "b/1.png", small_page(77))

    with pytest.raises(ValueError, match=r"b/1\.png: its file has changed"):
        collection.upgrade(archive.model, progress=spoil)
    assert contents(collection.path) == archive.before


def test_a_missing_blank_page_does_not_stop_it(collection, archive):
    (archive.scans / "b/blank.png").unlink()
    collection.upgrade(archive.model)
    assert contents(collection.path) == contents(archive.fresh.path)


def test_a_collection_that_was_open_follows_the_upgrade(collection, archive):
    stale, staler = (wf.Collection.open(collection.path, "cpu") for _ in range(2))
    old_vectors = stale.model.encode(small_page(50))
    collection.upgrade(archive.model)
    page = saved(archive.scans / "a/new.png", small_page(50))
    for opened in stale, archive.fresh:
        opened.add(page)
    np.testing.assert_array_equal(stale.vectors(), archive.fresh.vectors())
    with pytest.raises(ValueError, match="upgraded to another model"):
        staler.add_vectors(["old"], old_vectors)


def test_a_kill_at_any_step_leaves_the_old_or_the_new_collection_and_the_same_command_finishes(
    collection, archive, tmp_path
):
    after, query, states, redone = contents(archive.fresh.path), archive.scans / "a/1.png", [], set()
    answers = collection.search(query), archive.fresh.search(query)

    def upgrade(folder, step):
        on_each_step(folder, lambda number: number == step and os.kill(os.getpid(), signal.SIGKILL))
        sys.exit(command("upgrade", folder, "--model", archive.model, "--device", "cpu"))

    for step in range(0, 1000, 2):
        folder = shutil.copytree(collection.path, tmp_path / str(step))
        if forked(upgrade, folder, step) == 0:
            break
        states.append([archive.before, after].index(contents_of_copy(folder)))
        opened, totals = wf.Collection.open(folder, "cpu"), [0]
        assert opened.search(query) == answers[states[-1]]
        (folder / upgrading.STAGING / local.UNFINISHED).unlink(missing_ok=True)  # A child process is slow to start.
        opened.upgrade(archive.model, progress=lambda stage, done, total, totals=totals: totals.append(total))
        redone.add(totals[-1])
        assert contents(folder) == after and not (folder / upgrading.STAGING).exists()
        assert (folder / "model.safetensors").read_bytes() == archive.model.read_bytes()
    assert set(states) == {0, 1} and len(redone) >= 5


def test_a_collection_of_an_earlier_release_says_so_and_keeps_its_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unpacked(ARCHIVES[1], tmp_path)
    assert run("index", "pages", "-o", "collection").stderr.count("`writerid-fast upgrade`") == 1
    assert "`writerid-fast upgrade`" in run("search", "collection", "a/0.png").stderr
    assert run("remove", "collection", "pages[0]", "elsewhere/1").exit_code == 0
    labels = [(page.name, page.writer, page.document) for page in wf.Collection.open("collection").pages]

    assert run("upgrade", "collection").exit_code == 0
    upgraded = wf.Collection.open("collection")
    assert upgraded.fingerprint == wf.load_model().fingerprint
    assert [(page.name, page.writer, page.document) for page in upgraded.pages] == labels
    assert upgraded.search("a/0.png")[0].matches[0].page == "a/1.png"
    assert "upgrade" not in run("search", "collection", "a/0.png").stderr
