import json

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from tests.command_line import run
from writerid_fast import views as report
from writerid_fast.collection import DocumentPair, HandChange, Query
from writerid_fast.storage.identity import is_address
from writerid_fast.views import collection_map, pictures
from writerid_fast.views.rendering import plain


def written(collection, results):
    path = collection.path.with_name("report.html")
    wf.write_report(path, collection, results)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "command", ["search ada/0.png", "identify ada/0.png", "group", "group --by document", "group --by change"]
)
def test_commands_write_a_report_beside_their_output(collection, tmp_path, command):
    name, *arguments = command.split()
    result = run(name, collection.path, *arguments, "--json", "--html", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert result.exit_code == 0
    assert text.count('id="section-') == len(json.loads(result.stdout))
    assert text.count("<circle") == 4


@pytest.mark.parametrize("name", ["query.png", "absent/r.html"])
def test_a_wrong_name_is_refused_before_any_work(collection, tmp_path, name):
    before = (tmp_path / "query.png").read_bytes()
    result = run("search", collection.path, "--html", tmp_path / name, "ada/0.png")
    assert (result.exit_code, result.stdout) == (2, "")
    assert (tmp_path / "query.png").read_bytes() == before


def test_moved_and_changed_files_are_said_so_without_their_folders(collection, tmp_path, drawn, caplog):
    (tmp_path / "pages/ada/0.png").rename(tmp_path / "elsewhere.png")
    Image.fromarray(drawn[1][2]).save(tmp_path / "pages/ada/1.png")
    (tmp_path / "pages/bede/0.png").write_bytes(b"")
    text = written(collection, collection.search([drawn[0][2], "ada/0.png"]))
    assert all(words in text for words in ("moved or deleted", "has changed since", "the file is empty"))
    assert text.count('id="picture-') == 2
    assert str(tmp_path) not in text
    assert "ada/1.png" in caplog.text


def test_queries_without_writing_or_without_an_image(collection):
    queries = [np.full((99, 99), 255, np.uint8), Query("bare", collection.vectors()[0])]
    text = written(collection, collection.search(queries))
    assert "no writing" in text and "Only its vector is known" in text and "A copy of the query" in text


def test_a_region_is_shown_alone(collection):
    assert 'viewBox="0 0 300 200"' in written(collection, collection.search("ada/0.png", 1, region=(10, 20, 300, 200)))


def test_a_shared_hand_is_shown_beside_a_rival_and_a_change_is_not(collection):
    pages = "ada/0.png", "ada/1.png"
    text = written(collection, [DocumentPair("a", "b", 0.9, *pages)])
    assert "Probably one hand (90% that they are one)" in text and "Nearest rival hand</b> <bdi>bede/" in text
    text = written(collection, [HandChange("a", *pages, 0.92)])
    assert "Probably different hands (8% that they are one)" in text and "Nearest rival" not in text


def test_without_labels_the_rival_is_still_another_hand(collection, tmp_path):
    collection.set_labels(dict.fromkeys(page.name for page in collection.pages))
    text = written(collection, collection.search(tmp_path / "query.png", top=1))
    assert "Match</b> <bdi>ada/" in text and "Nearest rival hand</b> <bdi>bede/" in text


def test_the_same_answers_give_the_same_file(collection):
    assert written(collection, collection.group()) == written(collection, collection.group())


def test_pages_link_to_their_library(collection, tmp_path):
    canvases = [{"images": {"resource": "query.png"}}, {"images": {"resource": "pages/bede/0.png"}}]
    manifest = {"@type": "sc:Manifest", "related": "https://library.example/?a&b", "sequences": {"canvases": canvases}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    linked = wf.Collection.create(tmp_path / "linked", device="cpu")
    linked.add(tmp_path / "manifest.json")
    link = 'href="https://library.example/?a&amp;b"'
    assert written(linked, linked.search(linked.pages[0])).count(link) >= 3  # The query, its match, and that one's row.
    assert link in written(linked, linked.group()).partition('class="strip"')[2].partition("</ol>")[0]


def test_only_web_addresses_become_links():
    assert is_address("HTTPS://library.example/f1")
    assert not any(map(is_address, (None, "javascript:alert(1)", "file:///page.jpg", " http://x")))


def test_other_things_are_refused_and_leave_no_file(collection, tmp_path):
    with pytest.raises(TypeError, match="not str"):
        written(collection, ["ada/0.png"])
    assert not list(tmp_path.glob("*report*"))


def test_a_large_report_stays_within_its_size_and_says_what_it_leaves_out(tmp_path, model, rng, monkeypatch):
    monkeypatch.setattr(report, "MOST_BYTES", 600_000)
    monkeypatch.setattr(collection_map, "MOST_PAGES_MAPPED", 50)
    vectors = rng.standard_normal((80, model.dimensions), np.float32)
    collection = wf.Collection.create(tmp_path / "large", model, "cpu")
    names = [f"{'long ' * 500}{number}" for number in range(80)]
    collection.add_vectors(names, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    text = written(collection, collection.search([Query("q", vector) for vector in collection.vectors()], top=30))
    assert len(text.encode()) <= 600_000
    assert "of 80 results are here" in text and "A sample of 50 of the 80 pages" in text


def test_pictures_fit_their_part_of_the_size(rng):
    assert 5000 < len(pictures.page_picture(rng.integers(0, 256, (1500, 900), np.uint8), 20_000)) <= 20_000


@pytest.mark.parametrize(("queries", "expected"), [(1, [5]), (20, [2] * 20), (900, [1] * 40)])
def test_best_matches_are_pictured_first(queries, expected):
    assert report.pictured_pairs([30] * queries) == expected


def test_hidden_characters_are_spelt_out():
    assert plain("é\x00\udcff\u202e") == r"é\x00\udcff\u202e"


@pytest.mark.parametrize("count", [1, 2, 3, 20])
def test_identical_pages_share_the_middle_of_the_map(count):
    np.testing.assert_array_equal(collection_map.lay_out(np.full((count, 4), 0.5, np.float32)), 0.5)


def test_the_map_keeps_hands_together(rng):
    hands = np.arange(40) // 4
    points = collection_map.lay_out(rng.normal(size=(10, 200))[hands] + rng.normal(size=(40, 200)))
    distances = np.linalg.norm(points - points[:, None], axis=2) + np.eye(40)
    assert (hands[distances.argmin(axis=1)] == hands).all()
