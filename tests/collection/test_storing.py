import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from tests.test_pages import saved, scribble
from writerid_fast.collection.indexing import adding as indexing
from writerid_fast.collection.indexing.workers import local
from writerid_fast.collection.results import Added

NAMES = [f"{book}/{page}.png" for book in "ab" for page in range(3)]
BLANK = np.full((100, 100), 255, np.uint8)


def test_stores_the_models_vectors_in_half_precision(collection, scans, tiny_model):
    assert collection.add(scans, "folders").encoded == NAMES
    again = wf.Collection.open(collection.path)
    assert [(page.name, page.writer, page.document) for page in again.pages] == [(n, n[0], n[0]) for n in NAMES]
    np.testing.assert_array_equal(again.vectors(), tiny_model.encode([scans / n for n in NAMES]).astype(np.float16))
    np.testing.assert_array_equal(again.read("b/1.png"), scribble(4))


def test_only_new_and_changed_pages_are_encoded(collection, scans):
    collection.add(scans, "folders")
    saved(scans / "a/1.png", scribble(10))
    saved(scans / "b/3.png", scribble(11))
    os.utime(scans / "a/2.png", (0, 0))
    with pytest.raises(ValueError, match="has changed"):
        collection.read("a/1.png")
    assert collection.add(scans).encoded == ["a/1.png", "b/3.png"]
    assert (collection["a/1.png"].writer, collection["a/1.png (earlier)"].writer) == (None, "a")
    assert collection.add(scans / "b").unchanged == ["b/0.png", "b/1.png", "b/2.png", "b/3.png"]

    moved = scans.rename(scans.with_name("moved"))
    assert len(collection.add(moved).unchanged) == len(collection) - 1 == 7
    assert collection["b/3.png"].source == moved / "b/3.png"


def test_a_run_with_nothing_new_opens_no_page_and_changes_nothing(collection, scans, monkeypatch):
    collection.add(scans, "folders")
    before = (collection.path / "catalogue.sqlite").read_bytes()
    for file in scans.rglob("*.png"):  # Whoever opened these would find them damaged.
        status = file.stat()
        file.write_bytes(bytes(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    monkeypatch.setattr(local, "page_frames", None)
    assert collection.add(scans, "folders") == Added(unchanged=NAMES)
    assert (collection.path / "catalogue.sqlite").read_bytes() == before


def test_a_second_folder_with_the_same_file_names_overwrites_nothing(collection, scans):
    for book in "abab":
        collection.add(scans / book)
    assert [(page.name, page.document) for page in collection.pages] == [
        *((f"{page}.png", "a") for page in range(3)),
        *((f"b/{page}.png", "b") for page in range(3)),
    ]


def test_a_document_is_a_file_of_pages_or_a_folder(collection, tmp_path):
    saved(tmp_path / "in/book.tif", scribble(0), save_all=True, append_images=[Image.fromarray(scribble(1))])
    saved(tmp_path / "in/paris/ms/1.png", scribble(2))
    saved(tmp_path / "in/rome/ms/1.png", scribble(3))
    collection.add(tmp_path / "in")
    assert [page.document for page in collection.pages] == ["book.tif", "book.tif", "paris/ms", "rome/ms"]
    np.testing.assert_array_equal(collection.read("book.tif#2"), scribble(1))

    (tmp_path / "in/book.tif").write_bytes(b"")
    collection.add(tmp_path / "in")
    assert "book.tif#2" in collection
    collection.add(saved(tmp_path / "in/book.tif", scribble(0)))
    assert "book.tif#2" not in collection and "book.tif#2 (earlier)" in collection


def test_arrays_and_names_that_are_not_unicode(collection, tmp_path):
    for seed in 0, 1, 0:
        collection.add(scribble(seed))
    collection.add(saved(tmp_path / os.fsdecode(b"caf\xe9.png"), scribble(2)))
    assert [page.name for page in collection.pages] == ["caf\\xe9.png", "pages[0]", "pages[0] (2)"]
    np.testing.assert_array_equal(collection.read("caf\\xe9.png"), scribble(2))


def test_a_page_stays_if_its_file_goes_blank_or_is_damaged(collection, scans):
    collection.add(scans)
    saved(scans / "a/0.png", BLANK)
    (scans / "a/1.png").write_bytes(b"")
    for _ in range(2):
        added = collection.add(scans)
        assert added.unreadable and sorted(added.left_out) == ["a/0.png", "a/1.png"]
        assert [page.name for page in collection.pages] == ["a/0.png (earlier)", *NAMES[1:]]


def test_removing_is_all_or_nothing(collection, scans):
    collection.add(scans)
    vectors = collection.vectors()
    with pytest.raises(ValueError, match="no page 'c'"):
        collection.remove(["a/0.png", "c"])
    assert len(collection) == 6
    collection.remove("a/0.png")
    np.testing.assert_array_equal(collection.vectors(), vectors[1:])


def test_labels_from_tables(collection, scans, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("page,year,writer,shelfmark\na/0.png,1400,Ada,MS 1\nb/0.png,1410,Bede,\n")
    collection.add(scans, table)
    assert [(p.writer, p.document) for p in collection.pages[::3]] == [("Ada", "MS 1"), ("Bede", "b")]
    table.write_text("page,document\nb/0.png,MS 2\n")
    collection.label(table)
    assert [(p.writer, p.document) for p in collection.pages[::3]] == [("Ada", "MS 1"), ("Bede", "MS 2")]
    table.write_text("b/0.png Clara\n")
    collection.label(table, replace=True)
    assert [(p.writer, p.document) for p in collection.pages[::3]] == [(None, "MS 1"), ("Clara", "MS 2")]


def test_ctrl_c_keeps_what_was_encoded(collection, scans):
    def interrupt(stage, done, total):
        if (stage, done) == ("Encoding pages", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        collection.add(scans, progress=interrupt)
    assert collection.add(scans).encoded == NAMES[2:]


def test_a_second_writer_is_refused_while_readers_go_on(collection, scans, monkeypatch):
    monkeypatch.setattr(indexing, "SECONDS_BETWEEN_COMMITS", 0)
    other, seen = wf.Collection.open(collection.path), []

    def meanwhile(stage, done, total):
        seen.append(len(other))
        with pytest.raises(RuntimeError, match="another process"):
            other.remove([])

    collection.add(scans / "a", progress=meanwhile)
    assert seen[-4:] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 4", "version 4.*upgrade"),
        ("PRAGMA application_id = 0", "not the catalogue"),
        ("UPDATE vectors SET vector = x'00'", "damaged"),
        ("UPDATE collection SET model = 'other'", "does not give the stored vectors"),
        ("UPDATE vectors SET vector = zeroblob(length(vector))", "vector of 'a' is not as it was stored"),
        ("DELETE FROM collection", "damaged.*one model"),
        ("ALTER TABLE pages DROP COLUMN strokes", "damaged.*strokes"),
        ("DROP TABLE vectors; CREATE VIEW vectors AS SELECT 1", "damaged.*no table `vectors`"),
        ("CREATE TRIGGER t AFTER INSERT ON pages BEGIN DELETE FROM vectors; END", "damaged.*trigger"),
        (lambda stored: b"no database" * 100, "damaged"),
        (lambda stored: stored[: len(stored) // 2], "damaged"),
        (lambda stored: b"", "not the catalogue"),
    ],
)
def test_a_newer_foreign_or_damaged_collection_is_refused(collection, write, statement, message):
    collection.add_vectors(["a"], write(0))
    file = collection.path / "catalogue.sqlite"
    if isinstance(statement, str):
        with closing(sqlite3.connect(file)) as database:
            database.executescript(statement)
    else:
        file.write_bytes(statement(file.read_bytes()))
    with pytest.raises(ValueError, match=message):
        wf.Collection.open(collection.path).search(scribble())


def test_creating_overwrites_nothing(collection, scans, tiny_model):
    with pytest.raises(FileExistsError, match="other files"):
        wf.Collection.create(scans, tiny_model)
    with pytest.raises(FileExistsError, match="already"):
        wf.Collection.create(collection.path, tiny_model)
    with pytest.raises(FileNotFoundError, match="not a collection"):
        wf.Collection.open(scans)
    m = tiny_model
    other = wf.Model(m.recipe, m.network_weights, m.codebooks + 1, m.mean, m.components, "cpu")
    with pytest.raises(ValueError, match="another model"):
        wf.Collection.create(collection.path, other, exist_ok=True)


def test_vectors_that_the_model_cannot_have_made_are_refused(collection, write):
    for vectors, message in (write(0)[:, :5], "dimensions"), (write(0) * np.nan, "unit length"), (write(0, 1), "names"):
        with pytest.raises(ValueError, match=message):
            collection.add_vectors(["a"], vectors)


def test_a_page_with_an_empty_row_keeps_its_files_document_but_not_its_writer(collection, write, tmp_path):
    collection.add_vectors(["b.tif", "b.tif#2", "b.tif#3"], write(0, 0, 1))
    (table := tmp_path / "labels.csv").write_text("page,writer,document\nb.tif,Ada,MS 1\nb.tif#3,?,\n")
    collection.label(table)
    assert [page.writer for page in collection.pages] == ["Ada", "Ada", None]
    assert {page.document for page in collection.pages} == {"MS 1"}
