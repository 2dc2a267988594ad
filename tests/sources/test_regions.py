"""Glosses, rectangles and a user's decisions, through a collection's life."""

import cv2
import numpy as np
import pytest

import writerid_fast as wf
from tests.command_line import run
from tests.sources.material import MAIN, MARGIN, alto, encoded, glossed, reading_order, writing, written
from writerid_fast.collection.store.catalogue import Catalogue
from writerid_fast.collection.store.database import CollectionBusyError

RECTANGLE = "2.png@0,300,600,180"


@pytest.fixture
def scans(tmp_path, collection):
    files = {"1.png": encoded(glossed()), "alto/1.xml": alto(), "2.png": encoded(glossed(1))}
    collection.add(written(tmp_path / "book", files | {"10.png": encoded(writing(2, 5))}))
    return tmp_path / "book"


@pytest.fixture
def decided(collection, scans):
    collection.add_region("2.png", MARGIN, "Bede")
    collection.set_labels({"1.png@margin": "Bede", "1.png": "Ada"})
    collection.set_notes({"1.png@margin": "Later ink"})
    collection.set_no_writing("10.png")
    return decisions(collection)


def decisions(collection):
    return {page.name: (page.writer, page.note, page.no_writing) for page in collection.decisions()}


def names(collection):
    return [page.name for page in collection.pages]


def test_a_gloss_is_found_and_named_like_a_page(collection, scans):
    gloss = collection["1.png@margin"]
    assert (gloss.part_of, gloss.box, gloss.document) == ("1.png", (0, 284, 600, 196), "book")
    assert reading_order(collection) == [["1.png", "2.png", "10.png"]]
    np.testing.assert_array_equal(collection.read(gloss.name), glossed()[284:])
    assert collection.search("10.png")[0].matches[0].page == gloss.name
    image = collection.state().image(collection.state().number(gloss.name))
    assert collection.model.encode(image)[0] @ collection.vectors()[names(collection).index(gloss.name)] > 0.999


def test_labels_from_names_are_for_pages_and_a_table_may_name_regions(collection, scans, tmp_path):
    collection.label("names")
    assert collection["1.png"].writer == "1" and collection["1.png@margin"].writer is None
    collection.label(written(tmp_path, {"t.csv": "page,writer\n1.png@margin,Bede\n1.png,Ada\n"}) / "t.csv")
    assert (collection["1.png"].writer, collection["1.png@margin"].writer) == ("Ada", "Bede")


def test_each_decision_is_one_step_to_undo(collection, scans):
    steps = [
        lambda: collection.add_region("2.png", (-5, 300, 700, 180), "Bede", {"10.png": "Bede"}),
        lambda: collection.set_notes({RECTANGLE: " =1+1\n<b>", "1.png": "Stained"}),
        lambda: collection.set_notes({"1.png": ""}),
        lambda: collection.set_no_writing(["1.png"]),
        lambda: collection.set_no_writing("1.png", False),
    ]
    states = []
    for step in steps:
        states.append((decisions(collection), names(collection)))
        step()
    assert len(set(map(str, states))) == len(steps) and collection[RECTANGLE].note == " =1+1\n<b>"
    assert states[-1][1] == ["10.png", "2.png", RECTANGLE] and states[-1][0]["1.png"] == (None, None, True)
    for state in reversed(states):
        wf.Collection.open(collection.path).undo_labels()
        assert (decisions(collection), names(collection)) == state


@pytest.mark.parametrize(
    ("page", "box", "message"),
    [
        ("2.png", (0, 0, 10, 10), "no writing"),
        ("2.png", (700, 0, 10, 10), "on the page"),
        ("2.png", (0, 0, 0.5, 1), "whole pixels"),
        ("1.png@margin", MAIN, "region already"),
        ("3.png", MAIN, "no page"),
    ],
)
def test_a_bad_rectangle_changes_nothing(collection, scans, page, box, message):
    with pytest.raises(ValueError, match=message):
        collection.add_region(page, box, "Ada")
    assert not collection.decisions()


def test_a_busy_collection_says_so(collection, scans):
    with Catalogue(collection.path).sole_writer(), pytest.raises(CollectionBusyError):
        collection.set_notes({"1.png": "Lost?"})


def test_decisions_survive_an_upgrade_and_every_vector_is_new(collection, scans, decided):
    model = wf.load_model(device="cpu")
    collection.upgrade(model)
    assert decisions(collection) == decided and not collection.add(scans).encoded
    collection.set_no_writing("10.png", False)
    state = collection.state()
    expected = model.encode(map(state.image, range(5)))
    assert (collection.vectors() * expected).sum(axis=1).min() > 0.999


def test_an_upgrade_waits_for_missing_xml(collection, scans):
    (scans / "alto/1.xml").unlink()
    with pytest.raises(ValueError, match=r"1\.xml is missing"):
        collection.upgrade()


def test_regions_follow_a_renamed_page_and_go_with_a_removed_one(collection, scans, decided):
    for old, new in ("1.png", "x.png"), ("2.png", "1.png"), ("alto/1.xml", "alto/x.xml"):
        (scans / old).rename(scans / new)
    assert not collection.add(scans).encoded
    assert decisions(collection) == {
        name.replace("1.png", "x.png").replace("2.png", "1.png"): facts for name, facts in decided.items()
    }
    collection.remove("x.png")
    assert names(collection) == ["1.png", "1.png@0,300,600,180"]


def test_a_rectangle_is_scaled_to_a_new_scan(collection, scans, decided):
    written(scans, {"2.png": encoded(cv2.resize(glossed(1), None, fx=1.5, fy=1.5))})
    assert collection.add(scans).rescanned == ["2.png"]
    assert collection[RECTANGLE].box == (0, 450, 900, 270) and decisions(collection) == decided


def test_changed_xml_encodes_its_page_again_and_loses_no_decision(collection, scans, decided):
    before = collection.vectors()
    assert collection.add(scans, layout=False).encoded == ["1.png"]
    assert "1.png@margin" not in collection and decisions(collection) == decided
    assert collection.vectors()[0] @ before[0] < 0.95
    assert collection.add(scans).encoded == ["1.png"]
    np.testing.assert_array_equal(collection.vectors(), before)

    written(scans, {"alto/1.xml": alto()[:200]})
    result = run("index", scans, "-o", collection.path)
    assert result.exit_code == 3 and "1.xml: the XML is broken" in result.stderr
    np.testing.assert_array_equal(collection.vectors(), before)
    written(scans, {"alto/1.xml": alto()})
    assert not collection.add(scans).encoded and decisions(collection) == decided


def test_xml_from_another_folder_is_remembered(collection, scans, tmp_path):
    folder = written(tmp_path / "xml", {"2.xml": alto([("MainZone", MAIN), ("MainZone", MARGIN, "InterlinearLine")])})
    assert (
        "3 pages, 2 regions, 1 document (1 encoded"
        in run("index", scans, "-o", collection.path, "--layout", folder).stdout
    )
    assert not collection.add(scans).encoded and "2.png@interlinear" in collection
    (folder / "2.xml").unlink()
    assert collection.add(scans).encoded == ["2.png"] and "2.png@interlinear" not in collection


def test_vectors_from_a_users_own_model(tmp_path, rng):
    collection = wf.Collection.create(tmp_path / "own", dimensions=48)
    vectors = (rng.normal(size=(4, 1, 48)) + 0.3 * rng.normal(size=(4, 5, 48))).reshape(20, 48)
    collection.add_vectors([f"{row // 5}/{row}" for row in range(20)], vectors * 10.0 ** rng.integers(-60, 60, (20, 1)))
    collection = wf.Collection.open(collection.path)
    assert {match.document for match in collection.search("2/10", top=4)[0].matches} == {"2"}
    assert collection.search(wf.collection.Query("new", 7 * vectors[3]))[0].matches[0].page == "0/3"
    assert sorted(group.documents for group in collection.group()) == [["0"], ["1"], ["2"], ["3"]]
    assert not (collection.path / "model.safetensors").exists()
    for ask in collection.search, collection.add:
        with pytest.raises(ValueError, match="your own model"):
            ask(writing(1))
    with pytest.raises(ValueError, match="not all zeros"):
        collection.add_vectors(["a"], np.zeros((1, 48)))
    with pytest.raises(ValueError, match="another model"):
        wf.Collection.create(collection.path, dimensions=64, exist_ok=True)
