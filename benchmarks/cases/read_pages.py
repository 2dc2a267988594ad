"""Decoding a few pages of each common format to grey, on a pool of threads, so that holding the GIL shows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import writerid_fast as wf
from writerid_fast.kernels.runtime import threads
from writerid_fast.studies.demo.hands import Hand

from ..harness import Case, Contender

PAGES_A_THREAD = 2
FORMATS: list[tuple[str, str, str, dict[str, Any]]] = [
    ("colour JPEG", ".jpg", "RGB", {"quality": 90}),
    ("G4 TIFF", ".tif", "1", {"compression": "group4"}),
    ("colour LZW TIFF", ".tif", "RGB", {"compression": "tiff_lzw"}),
    ("grey PNG", ".png", "L", {"compress_level": 1}),
    ("colour JPEG 2000", ".jp2", "RGB", {"quality_layers": [20], "irreversible": True, "mct": 1}),
]


class Inputs(NamedTuple):
    folder: TemporaryDirectory[str]
    file: Path


def make_inputs(suffix: str, mode: str, options: dict[str, Any]) -> Inputs:
    random, folder = np.random.default_rng(0), TemporaryDirectory()
    page = Image.fromarray(np.tile(Hand.random(random).write_page(random), (4, 2)))
    page.convert(mode, dither=Image.Dither.NONE).save(file := Path(folder.name, f"page{suffix}"), **options)
    return Inputs(folder, file)


def in_ours(file: Path) -> np.ndarray:
    return next(wf.read_pages(file))


def in_opencv(file: Path) -> np.ndarray:
    import cv2

    return np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE))


def in_pillow(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        image.draft("L", None)
        return np.asarray(image if image.mode == "L" else image.convert("L"))


def on_threads(read: Callable[[Path], np.ndarray], inputs: Inputs, device: str) -> Callable[[], np.ndarray]:
    def read_all() -> np.ndarray:
        with ThreadPoolExecutor(threads.count()) as pool:
            return list(pool.map(read, [inputs.file] * PAGES_A_THREAD * threads.count()))[-1]

    return read_all


def agreement(inputs: Inputs, pixels: np.ndarray) -> str:
    return f"within {np.abs(pixels.astype(int) - in_pillow(inputs.file)).max()} grey levels"


def cases(device: str) -> Iterator[Case]:
    for name, *saving in FORMATS if device == "cpu" else ():
        yield Case(
            shape=f"{name}, 1,280 x 1,760",
            inputs=partial(make_inputs, *saving),  # type: ignore[arg-type]
            ours=partial(on_threads, in_ours),
            reference=Contender("Pillow", partial(on_threads, in_pillow)),
            peers=[Contender("OpenCV", partial(on_threads, in_opencv))],
            agreement=agreement,
            items=(PAGES_A_THREAD * threads.count(), "pages"),
        )
