import shutil
from dataclasses import replace
from itertools import combinations, pairwise

import cv2
import numpy as np
import pytest

import writerid_fast as wf
from tests.test_pages import saved, scribble
from writerid_fast.collection import Query
from writerid_fast.collection.hands import grouping
from writerid_fast.collection.hands.calibration import Calibration
from writerid_fast.studies.demo.hands import Hand


def fill(collection, write, books):
    """`books` gives the hand of each page. Pages are named book/number, from 1."""
    hands = {f"{book}/{number}": hand for book, pages in books.items() for number, hand in enumerate(pages, start=1)}
    collection.add_vectors(list(hands), write(*hands.values()))
    collection.set_labels({name: f"hand {hand}" for name, hand in hands.items()})


@pytest.mark.parametrize("hands", [[0], [0, 1], [0, 0, 1], [0, 1, 2] * 2, [*range(30)] * 3, [0] * 80 + [1, 2]])
def test_collections_of_any_size_and_balance(collection, write, hands):
    fill(collection, write, {"book": hands})
    known, unknown = map(Query, "ku", write(0, 99))
    [found] = collection.search(known, 100)
    scores = [match.score for match in found.matches]
    assert len(scores) == len(hands) and scores == sorted(scores, reverse=True)
    assert {match.writer for match in found.matches[: hands.count(0)]} == {"hand 0"}
    assert collection.search(known, 1)[0].matches == found.matches[:1]
    assert [answer.writer for answer in collection.identify([known, unknown])] == ["hand 0", None]
    assert [len({collection[page].writer for page in group.pages}) for group in collection.group()] == [1] * len(
        {*hands}
    )


def test_a_stored_page_does_not_find_itself_or_on_request_its_document(collection, write):
    fill(collection, write, {"a": [0, 0, 1], "b": [2, 0]})
    assert {match.page for match in collection.search("a/1", 2)[0].matches} == {"a/2", "b/2"}
    assert [match.page for match in collection.search("a/1", other_documents=True)[0].matches] == ["b/2", "b/1"]
    assert [answer.writer for answer in collection.identify(["a/1", "a/3"])] == ["hand 0", None]


def test_labels_do_not_reach_the_ranking(collection, write):
    fill(collection, write, {"a": [*range(10)] * 3})

    def answers():
        return [(match.page, match.score) for match in collection.search("a/1")[0].matches], collection.group()

    labelled = answers()
    collection.set_labels(dict.fromkeys(page.name for page in collection.pages))
    assert answers() == labelled
    with pytest.raises(ValueError, match="has a writer"):
        collection.identify("a/1")


def test_files_regions_and_bad_queries(collection, scans, tmp_path):
    collection.add(scans)
    assert collection.search(scans / "a/0.png")[0].matches == collection.search("a/0.png")[0].matches
    new = saved(scans / "a/new.png", scribble(20))
    assert {match.document for match in collection.search(new, other_documents=True)[0].matches} == {"b"}

    [region], [cut] = collection.search(new, region=(20, 10, 150, 500)), collection.search(scribble(20)[10:, 20:170])
    assert region.matches == cut.matches and region.image.read().shape == (150, 150)
    assert "a/0.png" not in [match.page for match in collection.search("a/0.png", region=(0, 0, 150, 99))[0].matches]

    (tmp_path / "empty.png").touch()
    empty, blank, good = collection.search([tmp_path / "empty.png", np.full((99, 99), 255, np.uint8), new])
    assert empty.unreadable and blank.problem.startswith("no writing") and not blank.matches and good.matches
    for region, message in ((500, 0, 9, 9), "outside"), ((0, 0, 0, 9), "region must"):
        with pytest.raises(ValueError, match=message):
            collection.search(new, region=region)
    with pytest.raises(FileNotFoundError, match="did you mean 'b/1.png'"):
        collection.search("b/1.pn")


def test_less_writing_lowers_the_confidence_in_either_answer(collection, write):
    fill(collection, write, {"a": [0, 1, 2] * 2})
    for vector in write(0, 99):
        answers = collection.identify([Query("q", vector, strokes) for strokes in (2000, 200, 20, 2, 0)])
        assert all(more.confidence > less.confidence for more, less in pairwise(answers))
        assert answers[0].confidence > 0.9 and answers[-1].confidence == 1 / 4  # No writing, no evidence.


def test_calibration_is_claimed_only_for_its_model(collection, write, caplog):
    fill(collection, write, {"a": [0, 0, 1]})
    assert not collection.identify("a/1")[0].calibrated and "not calibrated" in caplog.text
    collection.calibration = replace(collection.calibration, model=collection.fingerprint)
    assert collection.identify("a/1")[0].calibrated


def test_the_bundled_calibration_is_for_the_bundled_model():
    """After rebuilding the model, run `python -m benchmarks.collection --calibrate`."""
    assert Calibration.bundled().model == wf.load_model(device="cpu").fingerprint
    first = "ebf036063ac95edadd291e8cda28dcb140cb413469da2a1bd07e86b3bcfab8c7"
    assert Calibration.bundled(first).model == first


def test_a_copy_is_a_duplicate_and_no_evidence(tmp_path, rng):
    hands = [Hand.random(rng) for _ in range(3)]
    pages = [saved(tmp_path / f"in/{n}/page.png", hand.write_page(rng)) for n, hand in enumerate(hands)]
    collection = wf.Collection.create(tmp_path / "collection", device="cpu")
    collection.add(tmp_path / "in", "folders")
    smaller = cv2.resize(collection.read("0/page.png"), None, fx=0.8, fy=0.8, interpolation=cv2.INTER_AREA)
    copies = [shutil.copy(pages[0], tmp_path / "copy.png"), saved(tmp_path / "copy.jpg", smaller, quality=70)]
    *answers, other_page = collection.identify([*copies, hands[0].write_page(rng)])
    for answer in answers:
        assert answer.duplicates == ["0/page.png"] and "0" not in [c.writer for c in answer.candidates]
    assert (other_page.writer, other_page.duplicates, other_page.calibrated) == ("0", [], True)
    assert [match.duplicate for match in collection.search(copies[1])[0].matches] == [True, False, False]


def test_documents_that_share_a_hand_and_changes_of_hand(collection, write):
    fill(collection, write, {"a": [0] * 9 + [1] * 4 + [0] * 3, "b": [2] * 3, "c": [3, 3, 3, 1, 1], "d": [4]})
    pairs = collection.document_pairs(None)
    assert [(pair.first, pair.second) for pair in pairs if pair.score > 0.5] == [("a", "c")] and len(pairs) == 6
    assert collection[pairs[0].first_page].writer == collection[pairs[0].second_page].writer == "hand 1"
    assert collection.document_pairs(2) == pairs[:2]
    changes = [(change.before, change.after) for change in collection.hand_changes()]
    assert changes == [("a/9", "a/10"), ("a/13", "a/14"), ("c/3", "c/4")]


def test_runs_are_the_best_of_all_possible(rng):
    def gain(gains, bounds):
        pairs = (pair for run in pairwise(bounds) for pair in combinations(range(*run), 2))
        return sum(gains[i, j] for i, j in pairs if j - i <= grouping.PAGES_COMPARED)

    every = [[0, *cuts, 7] for count in range(7) for cuts in combinations(range(1, 7), count)]
    for gains in rng.normal(size=(50, 7, 7)):
        nearby = np.array([[gains[page - step, page] for step in (1, 2, 3)] for page in range(7)])
        assert gain(gains, grouping._best_runs(nearby)) == pytest.approx(max(gain(gains, bounds) for bounds in every))
