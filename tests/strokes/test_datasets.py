import shutil

import numpy as np
import pytest
from scipy.io import wavfile

from writerid_fast.strokes import load_dataset
from writerid_fast.strokes.characters import normalize_character, thin
from writerid_fast.strokes.speech import read_wave


def cross():
    image = np.zeros((28, 28), np.uint8)
    image[8:12] = image[:, 18:22] = 255
    return image


def test_place_size_and_polarity_do_not_change_a_character():
    expected = normalize_character(np.pad(cross(), 2))
    moved = np.pad(np.kron(cross(), np.ones((3, 3), np.uint8)), ((5, 40), (70, 9)))
    for image in (moved, 255 - moved, 0.9 - moved / 400):
        np.testing.assert_allclose(normalize_character(image), expected, atol=1e-5)


def test_thinning_leaves_lines_one_pixel_wide():
    thinned = thin(normalize_character(cross())[None])[0]
    assert thinned[:, 8].sum() == thinned[22].sum() == 1


@pytest.mark.parametrize(
    ("rate", "channels", "dtype"), [(44100, 2, "int16"), (16000, 1, "uint8"), (8000, 2, "float32")]
)
def test_any_wave_format_gives_the_same_wave(tmp_path, rate, channels, dtype):
    def tone(rate):
        return np.sin(2 * np.pi * 200 * np.arange(rate // 2) / rate) * np.hanning(rate // 2)

    scaled = {"int16": tone(rate) * 9000, "uint8": tone(rate) * 120 + 128, "float32": tone(rate)}[dtype]
    wavfile.write(tmp_path / "a.wav", rate, np.column_stack([scaled] * channels).astype(dtype))
    np.testing.assert_allclose(read_wave(tmp_path / "a.wav"), tone(8000), atol=0.02)


@pytest.mark.parametrize("split", [False, True])
def test_draws_never_test_on_training_samples(letters, tmp_path, split):
    if split:
        for part in ("train", "test"):
            shutil.copytree(letters, tmp_path / "split" / part)
    dataset = load_dataset(tmp_path / "split" if split else letters)
    train, test = dataset.draw(2, 4, seed=1)
    assert np.bincount(dataset.labels[train]).tolist() == [4, 4]
    assert len(test) == (14 if split else 6)
    assert not set(train) & set(test)
    assert not dataset.is_test[train].any()


def test_clutter_is_ignored_and_an_empty_class_is_named(letters):
    (letters / "H" / "Thumbs.db").touch()
    (letters / "H" / "._0.png").touch()
    assert load_dataset(letters).classes == ["H", "O", "X"]
    (letters / "Q").mkdir()
    with pytest.raises(ValueError, match="class 'Q' is empty"):
        load_dataset(letters)


@pytest.mark.parametrize("content", [b"", b"RIFF", b"RIFF\x24\0\0\0WAVE", b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\1"])
@pytest.mark.parametrize("name", ["bad.png", "bad.wav"])
def test_an_unreadable_file_is_named(tmp_path, name, content):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        load_dataset(tmp_path)


def test_npz_with_named_labels_and_its_faults(tmp_path):
    images, path = np.stack([cross()] * 6), tmp_path / "set.npz"
    np.savez(path, images=images, labels=list("aaabbb"))
    assert load_dataset(path).classes == ["a", "b"]
    np.savez(path, images=images, labels=list("aaaaab"))
    with pytest.raises(ValueError, match="class 'b'"):
        load_dataset(path)
    np.savez(path, pictures=images)
    with pytest.raises(ValueError, match="pictures"):
        load_dataset(path)
    images[4] = 0
    np.savez(path, images=images, labels=list("aaabbb"))
    with pytest.raises(ValueError, match=r"images\[4\].*blank"):
        load_dataset(path)
