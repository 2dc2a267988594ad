import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import writerid_fast as wf
from writerid_fast.collection import Query
from writerid_fast.collection.search import codes, space
from writerid_fast.collection.store.catalogue import Transaction
from writerid_fast.collection.store.vectors import CollectionChangedError

NAMES = [f"p{number}" for number in range(40)]


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    monkeypatch.setattr("writerid_fast.ranking.MOST_PAGES_FITTED", 30)
    monkeypatch.setattr(space, "MOST_PAGES_EXACT", 10 if request.param == "large" else 100)
    monkeypatch.setattr(codes, "FILES", codes.FILES[:4])
    return request.param


@pytest.fixture
def filled(size, collection, write):
    collection.add_vectors(NAMES, write(*np.arange(40) % 4))
    return collection


def answers(folder):
    opened = wf.Collection.open(folder)
    return opened.search("p3", 40), opened.group(), opened.vectors(whitened=True).tobytes()


def cached(folder):
    return {file.name: file.read_bytes() for file in (folder / "cache").iterdir()}


def test_the_order_of_adding_leaves_no_trace(size, tmp_path, tiny_model, write, rng):
    vectors, outcomes = write(*np.arange(40) % 4), []
    for name in "one", "other":
        collection = wf.Collection.create(tmp_path / name, tiny_model)
        collection.add_vectors(["stray", "p0"], write(9, 9))
        for batch in np.split(rng.permutation(40), [5, 20]):
            collection.add_vectors([NAMES[number] for number in batch], vectors[batch])
            collection.group()
        collection.remove("stray")
        outcomes.append((answers(collection.path), cached(collection.path)))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:200],
        lambda data: b"",
        lambda data: data[:-50] + bytes([data[-50] ^ 64]) + data[-49:],
        lambda data: data.replace(b'"F32"', b'"I32"').replace(b'"U8"', b'"I8"'),
    ],
    ids=["cut", "empty", "one bit", "other type"],
)
def test_damaged_caches_are_rebuilt(filled, damage):
    expected, files = answers(filled.path), cached(filled.path)
    for name, data in files.items():
        (filled.path / "cache" / name).write_bytes(damage(data))
    assert (answers(filled.path), cached(filled.path)) == (expected, files)


def test_the_caches_of_another_state_are_not_believed(filled, write, tmp_path):
    answers(filled.path)
    shutil.copytree(filled.path / "cache", tmp_path / "stale")
    filled.add_vectors(NAMES[:20], write(*range(20)))
    shutil.rmtree(filled.path / "cache")
    expected = answers(filled.path)
    shutil.copytree(tmp_path / "stale", filled.path / "cache", dirs_exist_ok=True)
    assert answers(filled.path) == expected


def test_a_copy_uses_its_caches_and_labels_leave_them_alone(filled, tmp_path, monkeypatch):
    expected = filled.search("p3")[0].matches
    copy = wf.Collection.open(shutil.copytree(filled.path, tmp_path / "copy"))
    copy.set_labels({"p3": "Ada"})
    monkeypatch.setattr("writerid_fast.collection.store.cache.Cache.save", None)
    assert copy.search("p3")[0].matches == expected


def test_caches_that_cannot_be_written(filled, size, caplog):
    expected = answers(filled.path)
    shutil.rmtree(filled.path / "cache")
    (filled.path / "cache").touch()
    assert answers(filled.path) == expected
    assert ("cannot be saved" in caplog.text) == (size == "large")


def test_readers_may_build_at_once_and_sweep_what_others_left(filled):
    expected, files = answers(filled.path), cached(filled.path)
    shutil.rmtree(filled.path / "cache")
    (filled.path / "cache").mkdir()
    for name in ".whitened.safetensors.1234.unfinished", "whitened-0123.safetensors":
        (filled.path / "cache" / name).touch()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(answers, [filled.path] * 3)) == [expected] * 3
    assert (answers(filled.path), cached(filled.path)) == (expected, files)


@pytest.mark.parametrize("size", ["large"], indirect=True)
def test_adding_to_a_large_collection_reads_only_the_new_page_and_the_sample(filled, write, monkeypatch):
    filled.prepare()
    read, halves = set(), Transaction.halves
    monkeypatch.setattr(Transaction, "halves", lambda self, names: read.update(names) or halves(self, names))
    monkeypatch.setattr("writerid_fast.ranking.MOST_PAGES_FITTED", 5)
    filled.add_vectors(["new"], write(0))
    before = cached(filled.path)
    filled.prepare()
    assert "new" in read and len(read) <= 1 + 5
    assert sum(data != before[name] for name, data in cached(filled.path).items() if "codes" in name) == 1


@pytest.mark.parametrize("size", ["large"], indirect=True)
def test_a_question_sees_one_state_while_a_writer_goes_on(filled, write):
    other, [query] = wf.Collection.open(filled.path), write(0)

    def asking(change):
        filled.add_vectors(["p0"], write(0))  # So that the next question first indexes a page, and reports that.
        return filled.search(Query("q", query), 100, progress=lambda *_: change())[0].matches

    assert len(asking(lambda: other.add_vectors(["added"], write(0)))) == 40
    assert "p4" not in [match.page for match in asking(lambda: other.remove("p4"))]
    with pytest.raises(CollectionChangedError, match="changed while"):
        asking(lambda: other.add_vectors(["p8"], write(0)))


def test_a_small_collection_does_not_import_faiss(collection, write):
    collection.add_vectors(NAMES, write(*range(40)))
    program = "import sys, writerid_fast as wf; c = wf.Collection.open(sys.argv[1]); c.search('p0'); c.hand_changes()"
    subprocess.run([sys.executable, "-c", f"{program}; sys.exit('faiss' in sys.modules)", collection.path], check=True)
