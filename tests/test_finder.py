"""What the bundled model takes for handwriting, on drawn pages whose ink is known, and on real ones."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import writerid_fast as wf
from benchmarks import clutter
from writerid_fast.collection.indexing.workers import encoding
from writerid_fast.collection.store.measure import measure_pages
from writerid_fast.kernels.dense import FusedDense, layers_in
from writerid_fast.model.model import bundled_finder
from writerid_fast.pages.polarity import dark_on_light
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.training.finder import fit, lettering
from writerid_fast.writing.crossings import outline_points
from writerid_fast.writing.inspection import inspect_page
from writerid_fast.writing.upright import views_of_ink

SENTENCE = "The register of the county office holds the name and the year of each entry"


@pytest.fixture(scope="module")
def model():
    return wf.load_model()


@pytest.fixture(scope="module")
def page():
    rng = np.random.default_rng(3)
    return cv2.resize(Hand.random(rng).write_page(rng), None, fx=1.5, fy=1.5)


def seen(model, page):
    return inspect_page(np.ascontiguousarray(page), model.recipe, model.describer.finder)


def f_measure(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def printed(lines, width=960):
    image, words = Image.new("L", (width, 20 + 40 * lines), 230), SENTENCE.split()
    for line in range(lines):
        text = " ".join(np.roll(words, 3 * line))
        ImageDraw.Draw(image).text((20, 14 + 40 * line), text, 10, ImageFont.load_default(26))
    return np.array(image)


def faint(page):
    return np.uint8(230 - (230.0 - page) * 0.15)


def squared(page):
    y, x = np.indices(page.shape)
    return np.where(((y + 0.05 * x) % 37 < 1.5) | ((x - 0.05 * y) % 37 < 1.5), page * 0.55, page).astype(np.uint8)


def on_dark_fibres(page):
    fibres = cv2.resize(np.random.default_rng(0).normal(1, 0.07, (page.shape[0] // 2, 30)), page.shape[::-1])
    holed = np.uint8((50 + 0.35 * page) * fibres)
    holed[:30, 100:400] = holed[300:340, :35] = 250
    return holed


def dithered(page):
    return np.array(Image.fromarray(page).convert("1").convert("L"))


@pytest.mark.parametrize("spoil", [clutter.nothing, clutter.uneven_light, faint, squared, on_dark_fibres, dithered])
def test_the_ink_is_found_on_any_ground(model, page, spoil):
    writing = model.writing(spoil(page))
    assert writing.dtype == np.uint8 and writing.shape == page.shape and set(np.unique(writing)) == {0, 255}
    assert f_measure(writing == 0, page < 165) > 0.78


@pytest.mark.parametrize("fade", [clutter.nothing, faint])
def test_print_beside_handwriting_is_left_out(model, page, fade):
    ink = model.writing(np.vstack([printed(2), fade(page), printed(1)])) == 0
    assert ink[:100].sum() + ink[-60:].sum() < 0.1 * (printed(3) < 128).sum()
    assert f_measure(ink[100:-60], page < 165) > 0.8


def test_print_noise_and_bare_paper_are_no_writing(model, rng):
    pages = [printed(16), rng.integers(256, size=(400, 400), dtype=np.uint8), squared(np.full((400, 400), 230, "u1"))]
    for page, result in zip(pages, model.encode_pages(pages), strict=True):
        assert result.problem.startswith("no writing:") and model.writing(page).all()
    assert "print" in next(model.encode_pages(pages[:1])).problem


def test_bright_holes_in_a_dark_sheet_are_not_taken_for_light_ink(model, page, rng):
    holed = np.uint8(20 + 0.2 * page)
    holed[cv2.resize(rng.normal(size=(70, 100)), page.shape[::-1], interpolation=cv2.INTER_CUBIC) > 1.1] = 250
    assert dark_on_light(holed) is not holed
    assert f_measure(model.writing(holed) == 0, page < 165) > 0.6
    np.testing.assert_array_equal(model.encode(255 - page), model.encode(page))


def test_a_fragment_of_one_line_is_spared(model, page):
    rows = np.flatnonzero((page < 128).any(axis=1))
    strip = page[rows[0] - 4 : rows[0] + 62, 40:400]
    assert f_measure(model.writing(strip) == 0, strip < 165) > 0.8


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_page_has_the_same_vector_and_its_own_coordinates(model, page, turns):
    turned = np.rot90(page, turns)
    assert seen(model, turned).turn == 90 * turns
    np.testing.assert_array_equal(model.encode(turned), model.encode(page))
    np.testing.assert_array_equal(model.writing(turned), np.rot90(model.writing(page), turns))
    x, y = model.describe(turned)[0].round().astype(int).T
    assert (cv2.erode(turned.copy(), np.ones((3, 3)))[y, x] < 165).mean() > 0.97


@pytest.mark.parametrize("skew", [-14, 10])
def test_skew_is_measured_and_taken_out(model, page, skew):
    skewed = np.array(Image.fromarray(page).rotate(skew, Image.Resampling.BICUBIC, True, fillcolor=int(page[0, 0])))
    assert seen(model, skewed).skew == pytest.approx(skew, abs=2)
    first, second = model.encode([page, skewed])
    assert first @ second > 0.75
    x, y = model.describe(skewed)[0].round().astype(int).T
    assert (cv2.erode(skewed, np.ones((3, 3)))[y, x] < 165).mean() > 0.97


def test_saving_a_page_again_hardly_changes_its_vector(model, page):
    saved = cv2.imdecode(cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_GRAYSCALE)
    first, second = model.encode([page, saved])
    assert first @ second > 0.85


def test_points_lie_on_outlines_and_stay_when_ink_is_added(page):
    ink = np.where(page < 165, 0, 255).astype(np.uint8)
    [points], [fewer] = outline_points(ink, 3000), outline_points(np.vstack([ink, ink[:60]]), 3000)
    assert len(points) == pytest.approx(3000, rel=0.15)
    (x, y), (left, top) = points.astype(int).T, np.ceil(points - 1).astype(int).T
    assert (ink[y, x] != ink[top, left]).all()
    assert len(set(map(tuple, points)) & set(map(tuple, fewer))) > 0.8 * len(points)


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 3000), (33, 33), (9, 500)])
def test_slivers_are_no_failure(model, rng, shape):
    for page in rng.integers(256, size=shape, dtype=np.uint8), np.resize(np.uint8([0] * 3 + [255] * 8), shape):
        assert model.writing(page).shape == shape
        assert not next(model.encode_pages([page])).unreadable


def test_real_spoiled_copies_of_a_page_find_each_other(model, data_folder):
    names = "dithered.png pencil-faint.jpg pencil-on-form.jpg squared-3-degrees.png sideways.jpg"
    spoiled = model.encode([data_folder / "failing" / name for name in names.split()])
    others = model.encode(sorted((data_folder / "pages/test").iterdir())[100:400:20])
    assert (spoiled @ spoiled.T).min() > (spoiled @ others.T).max() + 0.15


def test_a_real_page_upside_down_and_a_cover_sheet(model, data_folder):
    assert seen(model, next(wf.read_pages(data_folder / "failing/upside-down.jpg"))).turn == 180
    pytest.importorskip("pypdfium2")
    cover, page = model.encode_pages(data_folder / "failing/cover-sheet.pdf")
    assert (cover.problem, page.problem) == ("no writing: the page holds only print", None)


def test_devanagari_keeps_its_headline(model, data_folder, rng):
    with np.load(data_folder / "devanagari.npz") as arrays:
        images = next(array for array in arrays.values() if array.ndim == 3)
    letters = images[rng.integers(len(images) * 36 // 46, size=(10, 5, 5))][..., 3:-3]
    words = np.pad(np.concatenate(letters.transpose(2, 0, 1, 3, 4), axis=3), ((0, 0), (0, 0), (8, 8), (8, 8)))
    page = 255 - np.block([list(line) for line in words])
    found = seen(model, page)
    assert found.turn == 0 and (found.writing[page < 64] == 0).mean() > 0.95


def test_the_page_that_workers_rehearse_on_reaches_every_step(model, monkeypatch):
    outcomes = []
    monkeypatch.setattr(encoding, "measure_pages", lambda *given: outcomes.extend(measure_pages(*given)) or [])
    encoding.rehearse(model)
    assert outcomes[0].error is None


def test_the_finder_can_be_trained(tmp_path, page, monkeypatch):
    """On a few scenes and steps, with Pillow's own font in place of those that a real run needs."""
    cv2.imwrite(str(tmp_path / "page.png"), page)
    cv2.imwrite(str(tmp_path / "binary.png"), wf.kernels.binarize(page))
    (tmp_path / "page.xml").write_text(
        '<alto><Page WIDTH="480"><TextBlock><TextLine BASELINE="20 50 460 50">'
        '<Shape><Polygon POINTS="10 10 470 10 470 320 10 320"/></Shape></TextLine></TextBlock></Page></alto>'
    )
    monkeypatch.setattr(lettering, "_files", lambda pattern: [tmp_path])
    font = ImageFont.load_default(40)
    monkeypatch.setattr(ImageFont, "truetype", lambda file, size: font)
    for name, value in {"SCENES": 40, "_SHEETS": 2, "_SCENES_A_ROUND": 40}.items():
        monkeypatch.setattr(fit, name, value)
    monkeypatch.setattr(fit, "TASKS", {name: task._replace(steps=25) for name, task in fit.TASKS.items()})
    weights = fit.fit_finder([(tmp_path / "page.png", tmp_path / "page.xml")], [tmp_path / "binary.png"])
    assert {name: array.shape for name, array in weights.items()} == {
        name: array.shape for name, array in bundled_finder().items()
    }
    views = views_of_ink(wf.kernels.binarize(page), wf.kernels.stroke_spacing(wf.kernels.binarize(page)).pixels, 500)
    upright, left, upside_down, right = FusedDense(layers_in(weights, "upright")).at_points(*views).mean(axis=0)
    assert min(upright, upside_down) > max(left, right)
