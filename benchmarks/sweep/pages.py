"""Pages in the demo's synthetic hands, so that the sweep needs no data."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

SIZES = {"tiny": (200, 320), "usual": (880, 1_280), "tenfold": (2_780, 4_050)}
PAGES_A_HAND = 2


@cache
def _drawn(number: int) -> np.ndarray:
    from writerid_fast.studies.demo.hands import Hand

    return Hand.random(np.random.default_rng(number // PAGES_A_HAND)).write_page(np.random.default_rng(number))


def page(size: str, number: int = 0) -> np.ndarray:
    """Grey uint8. Larger pages repeat the drawn one."""
    (height, width), drawn = SIZES[size], _drawn(number)
    return np.tile(drawn, (1 + height // drawn.shape[0], 1 + width // drawn.shape[1]))[:height, :width].copy()


def words(size: str) -> str:
    return "{1:,} x {0:,} pixels".format(*SIZES[size])


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="writerid-sweep-")


def new_folder() -> Path:
    """It lasts as long as the process."""
    return Path(tempfile.mkdtemp(dir=_scratch().name))


@cache
def files(size: str, count: int, suffix: str = ".jpg", first: int = 0) -> list[Path]:
    """Alone in their folder, and named WRITER-NUMBER."""
    from PIL import Image

    folder = new_folder()
    paths = [folder / f"{number // PAGES_A_HAND:03}-{number:03}{suffix}" for number in range(first, first + count)]
    for number, path in enumerate(paths, first):
        Image.fromarray(page(size, number)).save(path, quality=90, compress_level=1)
    return paths
