import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from writerid_fast import shards
from writerid_fast.shards import embed_files


class RowSums:
    """Stands in for a model, and counts the patches that it is given."""

    fingerprint = "one"
    seen = 0

    def embed(self, patches):
        self.seen += len(patches)
        return patches.sum(axis=-1, dtype=np.float32)

    def aggregate(self, descriptors, offsets):
        return np.stack([page.sum(axis=0) for page in np.split(descriptors, offsets[1:-1])])


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(shards, "PART_PATCHES", 10)
    monkeypatch.setattr(shards, "PART_PAGES", 3)


@pytest.fixture
def source(tmp_path, rng):
    np.save(tmp_path / "a.b.npy", rng.integers(256, size=(95, 32, 32), dtype=np.uint8))
    return tmp_path / "a.b.npy"


@pytest.mark.parametrize("count", [0, 1, 10, 95])
def test_parts_join_into_one_array(source, tmp_path, count):
    np.save(source, np.load(source)[:count])
    [output] = embed_files(RowSums(), [source], tmp_path / "out")
    np.testing.assert_array_equal(np.load(output), RowSums().embed(np.load(source)))
    assert sorted(os.listdir(output.parent)) == ["a.b.descriptors.json", "a.b.descriptors.npy"]


def test_offsets_give_page_vectors(source, tmp_path):
    offsets = np.array([0, 0, 1, 2, 3, 4, 50, 50, 58, 95, 95], np.uint32)
    np.save(tmp_path / "a.b.offsets.npy", offsets)
    model = RowSums()
    [output] = embed_files(model, tmp_path.glob("*.npy"), tmp_path / "out")
    assert output.name == "a.b.vectors.npy"
    np.testing.assert_array_equal(np.load(output), model.aggregate(model.embed(np.load(source)), offsets))


def test_shards_do_each_patch_once_and_the_last_makes_the_output(source, tmp_path):
    other = tmp_path / "z.npy"
    np.save(other, np.load(source)[:35])
    model = RowSums()
    for shard, sources in ((2, [source, other]), (0, [other, source]), (1, [source, other]), (1, [source, other])):
        outputs = embed_files(model, sources, tmp_path / "out", shard=shard, n_shards=3)
        assert [output.exists() for output in outputs] == [shard == 1] * 2
    assert model.seen == 95 + 35


def test_shards_may_run_at_once(source, tmp_path):
    for attempt in range(10):
        out = tmp_path / str(attempt)
        with ThreadPoolExecutor(4) as pool:
            runs = [pool.submit(embed_files, RowSums(), [source], out, shard=shard, n_shards=4) for shard in range(4)]
        [output] = {run.result()[0] for run in runs}
        np.testing.assert_array_equal(np.load(output), RowSums().embed(np.load(source)))


@pytest.mark.parametrize(("writes", "patches_left"), [(5, 65), (12, 0)], ids=["in a part", "while joining"])
def test_a_killed_run_leaves_no_output_and_resumes(source, tmp_path, request, writes, patches_left):
    script = f"""
import itertools, os, signal
from tests.test_shards import RowSums, shards
shards.PART_PATCHES, count = 10, itertools.count(1)
os.fsync = lambda file: os.path.isfile(file) and next(count) == {writes} and os.kill(os.getpid(), signal.SIGKILL)
shards.embed_files(RowSums(), [{str(source)!r}], {str(tmp_path / "out")!r})
"""
    assert subprocess.call([sys.executable, "-c", script], cwd=request.config.rootpath) == -signal.SIGKILL
    assert not list((tmp_path / "out").glob("*.npy"))
    model = RowSums()
    [output] = embed_files(model, [source], tmp_path / "out")
    assert model.seen == patches_left
    np.testing.assert_array_equal(np.load(output), model.embed(np.load(source)))
    assert len(os.listdir(output.parent)) == 2


@pytest.mark.parametrize("n_shards", [1, 2])
def test_work_from_another_model_or_input_is_refused(source, tmp_path, n_shards):
    embed_files(RowSums(), [source], tmp_path / "out", n_shards=n_shards)
    other = RowSums()
    other.fingerprint = "two"
    with pytest.raises(ValueError, match="different model"):
        embed_files(other, [source], tmp_path / "out")
    np.save(source, np.load(source)[1:])
    with pytest.raises(ValueError, match="different input"):
        embed_files(RowSums(), [source], tmp_path / "out")


@pytest.mark.parametrize("offsets", [[0, 96], [0, 50], [0, 60, 50, 95], [0.0, 95.0], [[0, 95]]])
def test_bad_offsets_are_named(source, tmp_path, offsets):
    np.save(tmp_path / "a.b.offsets.npy", offsets)
    with pytest.raises(ValueError, match=r"a\.b\.offsets\.npy must"):
        embed_files(RowSums(), [source], tmp_path / "out")


def test_bad_inputs_are_named_before_any_work(source, tmp_path):
    bad, model = tmp_path / "z.npy", RowSums()
    for content in (b"", b"text", source.read_bytes()[:5000]):
        bad.write_bytes(content)
        with pytest.raises(ValueError, match=r"z\.npy is not an intact"):
            embed_files(model, [source, bad], tmp_path / "out")
    np.save(bad, np.zeros((3, 28, 28)))
    with pytest.raises(ValueError, match=r"z\.npy.*28"):
        embed_files(model, [source, bad], tmp_path / "out")
    with pytest.raises(ValueError, match="share an output"):
        embed_files(model, [source, tmp_path / "elsewhere" / source.name], tmp_path / "out")
    assert model.seen == 0
