import cv2
import numpy as np
import pytest

import writerid_fast as wf
from writerid_fast.kernels.runtime.devices import Device
from writerid_fast.pages import find_pages
from writerid_fast.progress import silent
from writerid_fast.surrogates import root_sift, sample_pages, whiten_by_pca

QUICK = wf.Recipe(depth=8, schedule=wf.Schedule(batch_size=64, learning_rate=0.05, max_epochs=2, max_patches=1024))
FONTS = (cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, cv2.FONT_HERSHEY_TRIPLEX)


def page(seed, lines=4):
    random, pixels = np.random.default_rng(seed), np.full((40 * lines + 20, 320), 255, np.uint8)
    for line in range(lines):
        text = "".join(random.choice(list("abcdefghklmnopqrs "), 18))
        cv2.putText(pixels, text, (5, 35 + 40 * line), FONTS[seed % 2], 1, 0, 2)
    return pixels


def test_a_small_folder_with_bad_files_trains_and_says_what_it_changed(tmp_path, caplog):
    for seed in range(6):
        cv2.imwrite(str(tmp_path / f"{seed}.png"), page(seed))
    cv2.imwrite(str(tmp_path / "blank.png"), np.full((200, 200), 240, np.uint8))
    (tmp_path / "empty.jpg").touch()
    reports = {}
    model = wf.train(
        tmp_path, QUICK, threads=1, progress=lambda stage, done, total: reports.update({stage: done == total})
    )

    assert "blank.png: no writing" in caplog.text and "empty.jpg: unreadable" in caplog.text
    assert f"{model.recipe.n_classes} surrogate classes instead of 5000" in caplog.text
    assert f"{model.codebooks.shape[1]} clusters a codebook instead of 100" in caplog.text
    assert len(reports) == 6 and all(reports.values())
    assert model.dimensions == 5
    vectors = model.encode([page(seed) for seed in range(6)] + [page(0)[:-40]])
    assert (vectors[:6] @ vectors[6]).argmax() == 0


@pytest.mark.parametrize(
    ("pages", "message"),
    [([], "found 0"), ([page(0)], "found 1"), ([page(0), np.full((99, 99), 255, np.uint8)], "1 of the 2 pages")],
)
def test_too_little_writing_is_refused(pages, message):
    with pytest.raises(ValueError, match=message):
        wf.train(pages, QUICK)


def test_a_long_page_gives_no_more_than_its_quota():
    pages = list(find_pages([page(0, lines=2), page(1, lines=12)]))
    both, short = (sample_pages(some, 40 * len(some), 0, Device(), silent) for some in (pages, pages[:1]))
    assert both.patches.shape == (80, 32, 32) and both.descriptors.shape == (80, 128)
    np.testing.assert_array_equal(both.patches[:40], short.patches)


def test_root_sift_is_the_root_of_the_l1_normalised_descriptor(rng):
    descriptors = np.vstack([rng.random((5, 128)), np.zeros(128)])
    expected = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))
    np.testing.assert_allclose(root_sift(descriptors), expected, rtol=1e-5)


@pytest.mark.parametrize(("rank", "kept"), [(128, 32), (7, 7)])
def test_pca_whitens_and_drops_null_directions(rng, rank, kept):
    x = (rng.standard_normal((2000, rank)) @ rng.standard_normal((rank, 128)) + 5).astype(np.float32)
    whitened = whiten_by_pca(x, 32)
    np.testing.assert_allclose(whitened.T @ whitened / len(x), np.eye(kept), atol=1e-3)
