"""Labelled characters or spoken words, from a folder or an .npz file, and random draws from them."""

import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..pages import read_pages
from .characters import normalize_character
from .speech import pad_with_silence, read_wave

Kind = Literal["characters", "speech"]
_CLUTTER = {".db", ".ini", ".txt", ".md", ".csv", ".json"}


@dataclass(frozen=True)
class Dataset:
    """Samples as (n, rows, columns), time or writing running along the columns. Labels index `classes`."""

    kind: Kind
    samples: np.ndarray
    labels: np.ndarray
    classes: list[str]
    is_test: np.ndarray

    @property
    def max_per_class(self) -> int:
        """The most training samples that every class can give, and still have something to test."""
        smallest = np.bincount(self.labels[~self.is_test], minlength=len(self.classes)).min()
        return int(smallest) if self.is_test.any() else int(smallest) - 1

    def draw(self, n_classes: int, per_class: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Training and test rows of the first classes. Without a test split, all that was not drawn is tested."""
        rng = np.random.default_rng(seed)
        pools = [np.flatnonzero((self.labels == label) & ~self.is_test) for label in range(n_classes)]
        train = np.concatenate([rng.permutation(pool)[:per_class] for pool in pools])
        test = np.flatnonzero((self.labels < n_classes) & (self.is_test == self.is_test.any()))
        return train, np.setdiff1d(test, train)


def load_dataset(path: str | Path) -> Dataset:
    """Read an .npz file, or a folder with one folder a class, which may lie under `train` and `test`."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    dataset = _load_folder(path) if path.is_dir() else _load_npz(path)
    if len(dataset.classes) < 2:
        raise ValueError(f"{path} has {len(dataset.classes)} class, and recognition needs two")
    if dataset.max_per_class < 2:
        counts = np.bincount(dataset.labels[~dataset.is_test], minlength=len(dataset.classes))
        raise ValueError(
            f"class '{dataset.classes[counts.argmin()]}' of {path} has {counts.min()} training samples; "
            "the study needs 2, and another to test"
        )
    return dataset


def _load_npz(path: Path) -> Dataset:
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a readable .npz file") from error
    prefixes = ["train_", "test_"] if "test_images" in arrays else ["train_" if "train_images" in arrays else ""]
    samples, labels, is_test = [], [], []
    for prefix in prefixes:
        images, names = arrays.get(f"{prefix}images"), arrays.get(f"{prefix}labels")
        if images is None or names is None or names.shape != images.shape[:1]:
            shapes = {name: array.shape for name, array in arrays.items()}
            raise ValueError(f"{path} needs {prefix}images and as many {prefix}labels, but holds {shapes}")
        for row, image in enumerate(images):
            try:
                samples.append(normalize_character(image))
            except ValueError as error:
                raise ValueError(f"{path}, {prefix}images[{row}]: {error}") from error
        labels.append(names)
        is_test += [prefix == "test_"] * len(images)
    if not samples:
        raise ValueError(f"{path} holds no images")
    classes, indices = np.unique(np.concatenate(labels), return_inverse=True)
    return Dataset("characters", np.stack(samples), indices, [str(name) for name in classes], np.array(is_test))


def _load_folder(folder: Path) -> Dataset:
    has_split = (folder / "train").is_dir() and (folder / "test").is_dir()
    files = [file for split in (["train", "test"] if has_split else ["."]) for file in _class_files(folder / split)]
    waves = [file for file in files if file.suffix.lower() == ".wav"]
    if 0 < len(waves) < len(files):
        raise ValueError(f"{folder} mixes sound ({waves[0]}) with other files ({min(set(files) - set(waves))})")
    kind: Kind = "speech" if waves else "characters"
    samples = [_read_sample(file, kind) for file in files]
    classes, labels = np.unique([file.parent.name for file in files], return_inverse=True)
    is_test = np.array([has_split and file.parent.parent.name == "test" for file in files])
    return Dataset(kind, pad_with_silence(samples) if waves else np.stack(samples), labels, classes.tolist(), is_test)


def _class_files(split: Path) -> list[Path]:
    files = []
    for folder in filter(Path.is_dir, _visible(split)):
        members = [file for file in _visible(folder) if file.is_file() and file.suffix.lower() not in _CLUTTER]
        if not members:
            raise ValueError(f"class '{folder.name}' is empty: {folder} holds no image or WAV file")
        files += members
    if not files:
        raise ValueError(f"{split} must hold one folder a class, and holds none")
    return files


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _read_sample(file: Path, kind: Kind) -> np.ndarray:
    try:
        return read_wave(file) if kind == "speech" else normalize_character(next(iter(read_pages(file))))
    except (OSError, ValueError, EOFError, struct.error) as error:
        raise ValueError(f"cannot use {file}: {error}") from error
