import shutil
from itertools import pairwise, product

import cv2
import numpy as np
import pytest

import writerid_fast as wf
from tests.test_pages import saved, scribble
from writerid_fast.collection import Query
from writerid_fast.collection.hands import changes
from writerid_fast.studies.demo.hands import Hand


def fill(collection, write, books, labelled=True):
    """`books` gives the hand of each page. Pages are named book/number, from 1."""
    hands = {f"{book}/{number}": hand for book, pages in books.items() for number, hand in enumerate(pages, start=1)}
    collection.add_vectors(list(hands), write(*hands.values()))
    if labelled:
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
    groups = collection.group(use_labels=False)
    assert [len({collection[page].writer for page in group.pages}) for group in groups] == [1] * len({*hands})


def test_a_stored_page_does_not_find_itself_or_on_request_its_document(collection, write):
    fill(collection, write, {"a": [0, 0, 1], "b": [2, 0]})
    assert {match.page for match in collection.search("a/1", 2)[0].matches} == {"a/2", "b/2"}
    assert [match.page for match in collection.search("a/1", other_documents=True)[0].matches] == ["b/2", "b/1"]
    assert [answer.writer for answer in collection.identify(["a/1", "a/3"])] == ["hand 0", None]


def test_labels_do_not_reach_the_ranking(collection, write):
    fill(collection, write, {"a": [*range(10)] * 3})

    def answers():
        matches = [(match.page, match.score, match.probability) for match in collection.search("a/1")[0].matches]
        return matches, collection.group(use_labels=False)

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


def test_too_little_writing_cannot_be_told(collection, write):
    fill(collection, write, {"a": [0, 1, 2] * 2})
    known, unknown = ([Query("q", vector, strokes) for strokes in (2000, 60, 10, 0)] for vector in write(0, 99))
    assert [answer.verdict for answer in collection.identify(known)] == ["named"] * 2 + ["cannot tell"] * 2
    answers = collection.identify(unknown)
    assert [answers[0].verdict, answers[2].verdict, answers[3].verdict] == ["none of these", *["cannot tell"] * 2]
    assert 0.9 > answers[0].confidence > answers[1].confidence > answers[2].confidence


def test_calibration_is_claimed_only_where_the_model_has_one(collection, calibrated, write, caplog):
    fill(collection, write, {"a": [0, 0, 1]})
    assert not collection.identify("a/1")[0].calibrated and "not calibrated" in caplog.text
    fill(calibrated, write, {"a": [0, 0, 1]})
    assert calibrated.identify("a/1")[0].calibrated and wf.load_model(device="cpu").calibration


def test_the_probability_is_the_same_in_any_collection(calibrated, write):
    fill(calibrated, write, {"a": [0, 0, 1]})

    def probabilities():
        found = {match.page: match.probability for match in calibrated.search("a/1", 500)[0].matches}
        return [found["a/2"], calibrated.same_hand("a/1", "a/2"), found["a/3"], calibrated.same_hand("a/3", "a/1")]

    alone = probabilities()
    assert alone[0] == pytest.approx(alone[1]) and alone[2] == pytest.approx(alone[3], abs=1e-5)
    assert alone[0] > 0.9 and alone[2] < 0.05
    fill(calibrated, write, {"b": [0] * 100 + [*range(2, 99)] * 2})
    assert probabilities() == pytest.approx(alone, abs=1e-5)


def test_more_pages_never_count_against_a_writer(calibrated, write):
    fill(calibrated, write, {"others": range(1, 30)})
    queries, confidences = list(map(Query, "abcdefgh", write(*[0] * 8))), []
    for book, pages in enumerate((1, 2, 20, 300)):
        fill(calibrated, write, {f"book {book}": [0] * pages})
        answers = calibrated.identify(queries)
        assert {answer.writer for answer in answers} == {"hand 0"}
        confidences.append(np.mean([answer.confidence for answer in answers]))
    assert all(later >= earlier - 1e-3 for earlier, later in pairwise(confidences))


@pytest.mark.parametrize("most_exact", [5000, 5])
def test_the_users_labels_hold_in_groups_and_changes(calibrated, write, monkeypatch, most_exact):
    monkeypatch.setattr("writerid_fast.collection.search.space.MOST_PAGES_EXACT", most_exact)
    fill(calibrated, write, {"a": [0] * 6, "b": [1] * 3, "c": [2] * 3, "d": [0, 0]}, labelled=False)
    assert [group.documents for group in calibrated.group()] == [["a", "d"], ["b"], ["c"]]
    calibrated.set_labels({"a/1": "Ada", "a/3": "Ada", "a/4": "Bob", "b/1": "Cy", "c/2": "Cy"})
    writers = {page: group.writer for group in calibrated.group() for page in group.pages}
    assert [writers[f"a/{page}"] for page in range(1, 7)] == ["Ada"] * 3 + ["Bob"] * 3
    assert {writers[page] for page in writers if page[0] in "bc"} == {"Cy"} and writers["d/1"] in ("Ada", "Bob")
    assert [change.after for change in calibrated.hand_changes()] == ["a/4"]
    assert not calibrated.hand_changes(use_labels=False)


def test_a_doubtful_page_stays_in_its_book_but_not_in_a_folder_of_loose_pages(calibrated, write):
    usual, odd = write(*[0] * 10), write(0)[0] + 1.6 * write(50)[0]
    usual[5] = odd / np.linalg.norm(odd)
    calibrated.add_vectors([f"book/{page}" for page in range(10)], usual)
    [group] = calibrated.group()
    assert group.pages[-1] == "book/5" and group.probabilities[-1] < 0.5 < min(group.probabilities[:-1])
    calibrated.set_labels(documents={f"book/{page}": str(page) for page in range(10)})
    assert calibrated.group()[1].pages == ["book/5"]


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
    found = [(change.before, change.after) for change in collection.hand_changes(use_labels=False)]
    assert found == [("a/9", "a/10"), ("a/13", "a/14"), ("c/3", "c/4")]


def test_runs_are_the_best_of_all_possible(rng):
    def gain(gains, starts):
        agreeing, length, total = (gains[1:, 0] > 0).sum(), 1, 0
        for page, begins in enumerate(starts, start=1):
            total += -np.clip(np.log((agreeing + 2) / (7 - agreeing)), 0, 2) if begins else gains[page, :length].mean()
            length = 1 if begins else length + 1
        return total

    for gains in 2 * rng.normal(size=(50, 7, 3)):
        best = max(gain(gains, starts) for starts in product((False, True), repeat=6))
        assert gain(gains, changes._likeliest_starts(gains)[1:]) == pytest.approx(best)
