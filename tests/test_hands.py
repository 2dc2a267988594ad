import csv
import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pytest
from lxml import etree

import writerid_fast as wf
from tests import command_line
from tests.test_pages import saved
from writerid_fast.recipes.settings import with_settings
from writerid_fast.studies.demo.hands import Hand


@pytest.fixture(scope="module")
def model():
    return wf.load_model(device="cpu")


@pytest.fixture(scope="module")
def pages():
    """Four pages in each of three made-up hands."""
    rng = np.random.default_rng(3)
    return [[hand.write_page(rng) for _ in range(4)] for hand in [Hand.random(rng) for _ in range(3)]]


def run(*arguments, code=0):
    result = command_line.run(*arguments)
    assert result.exit_code == code, result.output
    return result


def stacked(upper, lower):
    width = max(upper.shape[1], lower.shape[1])
    return np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1])), "edge") for part in (upper, lower)])


def test_same_hand(model, pages):
    assert model.same_hand(*pages[0][:2]) > 0.9 and model.same_hand(pages[0][0], pages[1][0]) < 0.5
    with pytest.raises(ValueError, match=r"pages\[1\]: no writing"):
        model.same_hand(pages[0][0], np.full((300, 300), 255, np.uint8))


@pytest.mark.parametrize("turns", [0, 1])
def test_a_page_is_cut_between_two_hands(model, pages, turns):
    upper, lower = model.hands(np.rot90(stacked(pages[0][0], pages[1][0]), turns))
    seam, axis = len(pages[0][0]), 1 - turns
    assert (upper.hand, lower.hand) == (1, 2) and upper.box[axis] + upper.box[axis + 2] <= seam <= lower.box[axis]
    assert len(model.hands(np.rot90(stacked(*pages[0][:2]), turns))) == 1


def test_two_columns_in_two_hands(model, pages):
    left, right = model.hands(stacked(pages[0][0].T, pages[2][0].T).T)
    assert left.box[0] + left.box[2] <= pages[0][0].shape[1] <= right.box[0] and left.hand != right.hand


def test_a_book_with_a_mixed_page_from_the_shell(tmp_path, pages):
    mixed = stacked(pages[0][3], pages[1][3])
    for number, page in enumerate([*pages[0][:3], mixed, *pages[1][:3]], start=1):
        saved(tmp_path / "book" / f"={number}.png", page)
    (tmp_path / "empty.png").touch()
    found = run("hands", tmp_path / "book/=4.png", tmp_path / "empty.png", "--json", code=3)
    [first, second], none = (page["segments"] for page in json.loads(found.stdout))
    assert first.keys() == {"box", "hand"} and (first["hand"], second["hand"], none) == (1, 2, [])

    run("index", tmp_path / "book", "-o", folder := tmp_path / "collection")
    files = "--graphml", tmp_path / "g.graphml", "--table", tmp_path / "t.csv"
    [change] = json.loads(run("group", folder, "--by", "change", "--json", *files).stdout)
    assert change["after"] == "=4.png" and 0 <= change["box"][1] - len(pages[0][3]) < 100
    graph = etree.parse(tmp_path / "g.graphml")
    assert len(graph.findall(".//{*}node")) == 7 and len(graph.findall(".//{*}edge")) >= 6
    header, *rows = csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert header[1:] == [row[0] for row in rows] == [f"'={number}.png" for number in range(1, 8)]
    assert float(rows[0][2]) > 0.9 and float(rows[0][7]) < 0.5

    collection = wf.Collection.open(folder, "cpu")
    collection.set_labels({"=1.png": "Ada", "=7.png": "Bob"})
    both, one = collection.identify(["=4.png", "=2.png"])
    assert [part.writer for part in both.parts] == ["Ada", "Bob"] and both.parts[1].box == tuple(second["box"])
    assert both.writer in ("Ada", "Bob") and (one.writer, one.parts) == ("Ada", [])


def test_hands_are_written_into_a_copy_of_the_xml(tmp_path, data_folder):
    book = data_folder / "books/vlo41"
    run("hands", book / "f30r.webp", "--layout", book.with_name("vlo41-alto"), "--write-xml", tmp_path)
    assert {tag.get("LABEL") for tag in etree.parse(tmp_path / "f30r.xml").findall(".//{*}OtherTag[@TYPE='hand']")} >= {
        "hand 1",
        "hand 2",
    }


def test_describe_takes_a_mask_or_points(model, pages):
    page = pages[0][0]
    points, descriptors, sizes = model.describe(page, sizes=True)
    middle = sizes == np.median(np.unique(sizes))
    same, again, own_sizes = model.describe(page, points=points[middle], sizes=True)
    assert (same == points[middle]).all() and (own_sizes == sizes[middle]).all()
    assert np.median(np.linalg.norm(again - descriptors[middle], axis=1) / np.linalg.norm(again, axis=1)) < 0.05
    assert model.describe(np.kron(page, np.ones((2, 2), np.uint8)), sizes=True)[2].max() == pytest.approx(
        2 * sizes.max(), rel=0.15
    )
    assert [len(model.describe(page, points=some)[1]) for some in (np.empty((0, 2)), np.array([[-1e6, 1e6]]))] == [0, 1]

    mask = np.zeros(page.shape, bool)
    mask[: len(page) // 2] = True
    assert len(page) // 4 < model.describe(page, mask=mask)[0][:, 1].max() < len(page) // 2 + 8
    for bad, message in (
        ({"mask": mask[1:]}, "page's shape"),
        ({"points": points.T}, r"\(n, 2\)"),
        ({"points": points * np.nan}, "points"),
    ):
        with pytest.raises(ValueError, match=message):
            model.describe(page, **bad)


def test_a_model_goes_to_another_process(model, pages):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert (pool.submit(model.encode, pages[0][0]).result() == model.encode(pages[0][0])).all()
    assert pickle.loads(pickle.dumps(model)).fingerprint == model.fingerprint


def test_adapt_discounts_what_the_hands_share_and_keeps_a_single_hand(tmp_path, model, pages, rng):
    for number in range(30):
        saved(tmp_path / "in" / f"{number}.png", Hand.random(rng).write_page(rng))
    (tmp_path / "in/empty.png").touch()
    run("adapt", tmp_path / "in", "-o", tmp_path / "adapted.safetensors", code=3)
    adapted, strangers = wf.load_model(tmp_path / "adapted.safetensors", "cpu"), [hand[0] for hand in pages]
    before, after = (np.triu((vectors := each.encode(strangers)) @ vectors.T, 1).sum() for each in (model, adapted))
    assert after < 0.75 * before and adapted.contents.chance and adapted.same_hand(*pages[0][:2]) > 0.9
    assert wf.adapt(pages[0], model).same_hand(*pages[0][:2]) > 0.9
    with pytest.raises(ValueError, match="at least 2 pages"):
        wf.adapt(pages[0][:1], model)


def test_training_goes_on_from_a_model(model, pages):
    settings = (
        "n_samples=3000 n_classes=20 n_clusters=4 rescans=0 schedule.max_patches=2048 schedule.learning_rate=1e-4"
    )
    recipe, patches = with_settings(model.recipe, settings.split()), model.patches(pages[0][0])[:500]
    trained = wf.train([hand[0] for hand in pages], recipe, device="cpu", start=model)
    assert (
        np.corrcoef(trained.embed(patches).ravel(), model.embed(patches).ravel())[0, 1] > 0.99 and trained.calibration
    )
    with pytest.raises(ValueError, match="the recipe has a ResNet-8 and the model the descriptor 'dense'"):
        wf.train(pages[0], replace(recipe, descriptor="resnet"), start=model)
