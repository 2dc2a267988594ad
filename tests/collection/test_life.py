"""What users do to an archive over the years. No page and no label may be lost, or land on another page."""

import json
import os
import shutil
import tempfile
import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from PIL import Image

import writerid_fast as wf
from tests.command_line import run
from tests.test_pages import saved, scribble
from writerid_fast.collection.store.sources import file_hash
from writerid_fast.studies.demo.hands import Hand


def book(folder, seeds, suffix=".png"):
    return [saved(folder / f"{number:03}{suffix}", scribble(seed)) for number, seed in enumerate(seeds, start=1)]


def table(path, *rows, header="file,writer"):
    path.write_text("\n".join([header, *rows]), "utf-8")
    return path


def writers(collection):
    return {page.name: page.writer for page in collection.pages}


def writer_of(collection, file):
    [page] = (page for page in collection.pages if page.content_hash == file_hash(os.fsencode(file)))
    return page.writer


def test_a_second_book_with_the_same_file_names_gets_its_own_labels(collection, tmp_path):
    book(tmp_path / "one", [0, 1, 2])
    book(tmp_path / "two", [3, 4])
    collection.add(tmp_path / "one", table(tmp_path / "one.csv", "001.png,Ada", "002.png,Ada", "003.png,Ada"))
    added = collection.add(
        tmp_path / "two", table(tmp_path / "two.csv", "001.png,Bede", "002.png,Bede", "003.png,Bede")
    )
    assert list(writers(collection).values()) == ["Ada"] * 3 + ["Bede"] * 2 and added.labels_changed == 2
    assert (
        collection.add(tmp_path / "two", table(tmp_path / "a.csv", "one/001.png,X", "two/002.png,Y")).labels_changed
        == 1
    )
    assert (writers(collection)["two/001.png"], writers(collection)["two/002.png"]) == ("Bede", "Y")


def test_label_does_not_guess_which_book_a_table_means(collection, tmp_path):
    for name, seed in ("one", 0), ("two", 1):
        collection.add(book(tmp_path / name, [seed])[0].parent)
    with pytest.raises(ValueError, match=r"could mean any of 001\.png, two/001\.png"):
        collection.label(table(tmp_path / "a.csv", "001.png,Bede"))
    collection.label(table(tmp_path / "two/a.csv", "001.png,Bede"))
    assert writers(collection) == {"001.png": None, "two/001.png": "Bede"}
    collection.label(table(tmp_path / "a.csv", "001.png,Ada", "two/001.png,Clara"))
    assert writers(collection) == {"001.png": "Ada", "two/001.png": "Clara"}


def test_folders_are_those_below_each_root(collection, tmp_path):
    for seed, root in enumerate(["s1", "s2"]):
        book(tmp_path / root / "ada", [seed])
    collection.add([tmp_path / "s1", tmp_path / "s2"], "folders")
    assert writers(collection) == {"s1/ada/001.png": "ada", "s2/ada/001.png": "ada"}
    assert collection.label("folders") == 0


def test_a_longer_second_book_is_one_document_in_its_own_order(collection, tmp_path):
    collection.add(book(tmp_path / "one", [0, 1])[0].parent)
    collection.add(book(tmp_path / "two", [2, 3, 4])[0].parent)
    collection.add(book(tmp_path / "two", [2, 3, 4, 5])[0].parent)
    _, second = ([collection.pages[number].name for number in pages] for pages in collection.state().documents_in_order)
    assert second == [f"two/00{number}.png" for number in range(1, 5)]


def test_labels_follow_renumbered_files_even_of_one_size_and_time(collection, tmp_path):
    files = book(tmp_path / "in", [0, 1, 2], ".bmp")
    for file in files:
        os.utime(file, (1, 1))
    collection.add(tmp_path / "in", table(tmp_path / "a.csv", "001,Ada", "002,Bede", "003,Clara"))
    for number in 3, 2:
        files[number - 1].rename(tmp_path / f"in/00{number + 1}.bmp")
    os.utime(saved(files[1], scribble(9)), (1, 1))
    assert collection.add(tmp_path / "in").encoded == ["002.bmp"]
    assert writers(collection) == {"001.bmp": "Ada", "002.bmp": None, "003.bmp": "Bede", "004.bmp": "Clara"}


def test_labels_follow_the_pages_of_an_edited_book(collection, tmp_path):
    def write(*seeds):
        first, *others = (Image.fromarray(scribble(seed)) for seed in seeds)
        return saved(tmp_path / "b.tif", first, save_all=True, append_images=others)

    collection.add(write(0, 1, 2), table(tmp_path / "a.csv", "b.tif#1,Ada", "b.tif#2,Bede", "b.tif#3,Clara"))
    collection.add(write(9, 0, 1, 2))
    assert writers(collection) == {"b.tif": None, "b.tif#2": "Ada", "b.tif#3": "Bede", "b.tif#4": "Clara"}
    assert collection.add(write(9, 0)).set_aside == ["b.tif#3 (earlier)", "b.tif#4 (earlier)"]
    assert list(writers(collection).values()) == [None, "Ada", "Bede", "Clara"]


def test_the_next_book_in_an_inbox_inherits_nothing(collection, tmp_path, caplog):
    inbox = book(tmp_path / "inbox", [0, 1, 2])[0].parent
    collection.add(inbox, table(tmp_path / "a.csv", "001,Ada", "002,Ada", "003,Ada"))
    shutil.move(inbox, tmp_path / "shelf")
    added = collection.add(book(inbox, [3, 4])[0].parent)
    assert added.set_aside == ["001.png (earlier)", "002.png (earlier)"] and "They stay" in caplog.text
    assert sorted((page.document, page.writer) for page in collection.pages) == [
        *[("inbox", None)] * 2,
        *[("inbox (earlier)", "Ada")] * 3,
    ]
    assert not collection.add(tmp_path / "shelf").encoded and len(collection) == 5
    assert [page.writer for page in collection.pages if page.document == "shelf"] == ["Ada"] * 3


def test_a_new_scan_replaces_its_page_and_the_next_page_of_that_hand_does_not(tmp_path, rng):
    hand = Hand.random(rng)
    pages = [hand.write_page(rng) for _ in range(3)]
    files = [saved(tmp_path / f"in/{number}.png", page) for number, page in enumerate(pages[:2])]
    collection = wf.Collection.create(tmp_path / "collection", device="cpu")
    collection.add(tmp_path / "in", table(tmp_path / "a.csv", "0.png,Ada", "1.png,Bede"))
    askew = cv2.getRotationMatrix2D((0, 0), 1.5, 1.3) + [[0, 0, 50], [0, 0, 40]]
    files[0].unlink()
    saved(tmp_path / "in/0.jpg", cv2.warpAffine(pages[0], askew, (950, 640), borderMode=cv2.BORDER_REPLICATE))
    saved(files[1], pages[2])
    added = collection.add(tmp_path / "in")
    assert (added.rescanned, added.set_aside) == (["0.jpg"], ["1.png (earlier)"])
    assert writers(collection) == {"0.jpg": "Ada", "1.png": None, "1.png (earlier)": "Bede"}


def test_renamed_and_moved_folders_hold_the_same_pages(collection, scans, tmp_path):
    collection.add(scans, "folders")
    (scans / "a").rename(scans / "anne")
    assert not collection.add(scans).encoded
    (tmp_path / "disk").mkdir()
    scans.rename(tmp_path / "disk/archive")
    assert not collection.add(tmp_path / "disk").encoded
    assert writers(collection) == {f"archive/{name}/{n}.png": name[0] for name in ("anne", "b") for n in range(3)}


def test_a_removed_page_stays_out_until_it_is_named(collection, scans):
    saved(scans / "c.tif", scribble(8), save_all=True, append_images=[Image.fromarray(scribble(9))])
    collection.add(scans)
    collection.remove(["a/0.png", "c.tif#2"])
    flyleaf = (scans / "a/0.png").rename(scans / "a/flyleaf.png")
    assert sorted(collection.add([scans, scans / "c.tif"]).left_out) == ["a/flyleaf.png", "c.tif#2"]
    assert run("index", flyleaf, scans / "c.tif#2", "-o", collection.path).exit_code == 0
    assert len(collection) == 8 and not collection.add(scans).left_out


def test_a_writer_has_one_spelling_which_can_be_corrected(collection, scans):
    collection.add(scans)
    collection.set_labels({"a/0.png": "Ada King"}, {"a/0.png": "MS 1"})
    collection.set_labels({"a/1.png": "ada  king"}, {"a/1.png": "ms 1"})
    assert {(page.writer, page.document) for page in collection.pages[:2]} == {("Ada King", "MS 1")}
    assert collection.set_labels(dict.fromkeys(["a/0.png", "a/1.png"], "Ada KING")) == 2
    assert {page.writer for page in collection.pages[:2]} == {"Ada KING"}


def test_each_change_of_labels_can_be_undone(collection, scans, tmp_path):
    assert "6 labels changed" in run("index", scans, "-o", collection.path, "--labels", "folders").stdout
    before = collection.pages
    wrong = table(tmp_path / "a.csv", "a/0.png,Bede,MS 1", header="file,writer,shelfmark")
    assert "7 changed" in run("label", collection.path, wrong, "--replace").stdout
    assert "7 restored" in run("label", collection.path, "--undo").stdout and collection.pages == before
    assert collection.undo_labels() == 6 and not any(writers(collection).values())
    assert "no change of labels to undo" in run("label", collection.path, "--undo").stderr
    assert run("label", collection.path).exit_code == 2


def test_a_new_page_in_a_books_folder_belongs_to_its_shelfmark(collection, scans, tmp_path):
    rows = [f"{name}/{page}.png,MS {name}" for name in "ab" for page in range(3)]
    collection.add(scans, table(tmp_path / "a.csv", *rows, header="file,shelfmark"))
    [found] = collection.search(saved(scans / "a/new.png", scribble(9)), other_documents=True)
    assert {match.document for match in found.matches} == {"MS b"}


def test_a_name_typed_composed_finds_a_file_stored_decomposed(collection, scans):
    saved(scans / unicodedata.normalize("NFD", "Münster.png"), scribble(9))
    collection.add(scans)
    collection.set_labels({"Münster.png": "Ada"})
    assert "Münster.png" in collection and collection["Münster.png"].writer == "Ada"
    assert collection.search(["Münster.png", scans / "Münster.png"])[1].matches
    collection.remove("Münster.png")
    assert len(collection) == 6


def test_names_stay_text_in_notices_and_errors(collection, scans):
    (scans / "\x1b[2J\n.png").touch()
    for result in (
        run("index", scans, "-o", collection.path),
        run("search", collection.path, "\x1b[2J"),
        run("group", collection.path, "--threads", 1),
    ):
        assert "\x1b" not in result.stdout + result.stderr
    assert "\\x1b[2J\\n.png" in run("index", scans, "-o", collection.path).stderr
    assert json.loads(run("group", collection.path, "--threads", 1, "--json").stdout)


def test_random_lives_lose_and_misplace_no_label(tiny_model, tmp_path):
    places = st.sampled_from([f"{folder}/{number}.png" for folder in "ab" for number in range(3)])

    class Life(RuleBasedStateMachine):
        """The plain model: which page each file shows, and who wrote each page that has been indexed."""

        def __init__(self):
            super().__init__()
            self.home = Path(tempfile.mkdtemp(dir=tmp_path))
            self.collection, self.root = wf.Collection.create(self.home / "c", tiny_model), self.home / "0"
            self.root.mkdir()
            self.files, self.writers, self.removed, self.page_of_hash, self.steps = {}, {}, set(), {}, 0
            self.pages = 0

        def write(self, place, page):
            self.steps += 1
            pixels = scribble(page)
            pixels[0, :8] = 225 + np.unpackbits(np.uint8([self.steps]))  # No two scans are the same file.
            self.files[place] = self.page_of_hash[file_hash(os.fsencode(saved(self.root / place, pixels)))] = page

        def stored(self):
            return {self.page_of_hash[page.content_hash]: page for page in self.collection.pages}

        @rule(place=places)
        def scan_a_new_page(self, place):
            self.pages += 1
            self.write(place, self.pages)

        @rule(place=places)
        def scan_a_page_again(self, place):
            if self.files.get(place, 0) not in (0, *self.removed):
                self.index()  # A page is known by its look only near where it was last seen.
                self.write(place, self.files[place])
                self.index()

        @rule(first=places, second=places)
        def rename_or_swap(self, first, second):
            for source, target in (first, "spare.png"), (second, first), ("spare.png", second):
                if source in self.files:
                    (self.root / target).parent.mkdir(exist_ok=True)
                    (self.root / source).rename(self.root / target)
                    self.files[target] = self.files.pop(source)

        @rule()
        def move_the_archive(self):
            self.root = self.root.rename(self.root.with_name(f"{self.root.name}0"))

        @rule()
        def index(self, labels=None):
            self.collection.add(self.root, labels)
            self.writers = {page: None for page in self.files.values() if page not in self.removed} | self.writers
            stored = self.stored()
            assert len(stored) == len(self.collection)
            for place, page in self.files.items():
                assert page in self.removed or stored[page].source == self.root / place
            assert labels or {page: stored.writer for page, stored in stored.items()} == self.writers

        @rule(place=places, writer=st.sampled_from("xyz"))
        def index_with_a_table(self, place, writer):
            if self.files.get(place, 0) not in (0, *self.removed):
                self.index(table(self.home / "a.csv", f"{place},{writer}"))
                self.writers[self.files[place]] = writer

        @precondition(lambda self: self.writers)
        @rule(choice=st.integers(0, 99), writer=st.sampled_from(["x", "y", None]))
        def label_or_remove(self, choice, writer):
            page = sorted(self.writers)[choice % len(self.writers)]
            if writer:
                self.collection.set_labels({self.stored()[page].name: writer})
                self.writers[page] = writer
            else:
                self.collection.remove(self.stored()[page].name)
                self.removed.add(page)
                del self.writers[page]

        def teardown(self):
            self.index()

    run_state_machine_as_test(Life, settings=settings(settings.default, max_examples=25, stateful_step_count=40))
