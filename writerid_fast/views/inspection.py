"""A picture of what a model sees of a page: the ink that counts, the ink left out, and the turn."""

import io
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from ..kernels.runtime.devices import Device
from ..model import Model
from ..pages import Page
from ..pages.find import OWN_PICTURE
from ..progress import Progress, silent
from ..storage.atomic import replacing
from ..writing import map_for
from ..writing.inspection import Inspection, inspect_page

LONGEST_SIDE = 2000
COUNTED, LEFT_OUT, _WHITE = (0, 40, 130), (235, 120, 20), (255, 255, 255)
_PAGE_OPACITY = 0.25
_LEAST_WIDTH, _LINE_HEIGHT = 640, 30
_MADE_BY = "Software", "writerid-fast inspect"


@dataclass(frozen=True)
class Inspected:
    """`turn` and `skew` are an `Inspection`'s. A page that cannot be read has only a `problem`."""

    page: str
    picture: str | None
    turn: int | None
    skew: float | None
    problem: str | None


def write_inspections(model: Model, pages: list[Page], folder: Path, progress: Progress = silent) -> list[Inspected]:
    """A PNG file a page. It replaces no file but a picture of an earlier call."""

    def draw(page: np.ndarray, selection: np.ndarray | None) -> tuple[Image.Image, int, float, str | None]:
        seen = inspect_page(page, model.recipe, model.describer.finder, selection)
        return picture(page, seen), seen.turn, seen.skew, seen.problem

    folder.mkdir(parents=True, exist_ok=True)
    notes, taken, drawn = PngImagePlugin.PngInfo(), set[str](), []
    notes.add_text(*_MADE_BY)
    with closing(map_for(model.recipe, draw, pages, Device(), model.threads)) as outcomes:
        for name, value, error in outcomes:
            if error is None:
                image, *findings = value
                with replacing(file := _free_file(folder, name, taken)) as unfinished:
                    image.save(unfinished, "png", pnginfo=notes, compress_level=1)
                drawn.append(Inspected(name, str(file), *findings))
            else:
                drawn.append(Inspected(name, None, None, None, error.problem))
            progress("Drawing pages", len(drawn), len(pages))
    return drawn


def picture(page: np.ndarray, seen: Inspection) -> Image.Image:
    """The page as the model turns it, pale, under its two kinds of ink, with a key below."""
    scale = min(1, LONGEST_SIDE / max(page.shape))
    size = [max(1, round(side * scale)) for side in page.shape[::-1]]
    grey, left_out, counted = (
        np.rot90(cv2.resize(~layer, size, interpolation=cv2.INTER_AREA), -seen.turn // 90)
        for layer in (page, seen.left_out, seen.writing)
    )
    height, width = grey.shape
    image = Image.new("RGB", (max(width, _LEAST_WIDTH), height + 2 * _LINE_HEIGHT + 12), _WHITE)
    for colour, opacity in ((0, 0, 0), _PAGE_OPACITY * grey), (LEFT_OUT, left_out), (COUNTED, counted):
        image.paste(colour, (0, 0), Image.fromarray(np.ascontiguousarray(opacity, np.uint8)))
    pixels = np.array(image)
    for text, colour, left, line in (
        ("Counts as handwriting", COUNTED, 8, 1),
        ("Left out", LEFT_OUT, 280, 1),
        (_caption(seen), (0, 0, 0), 8, 2),
    ):
        place = left, height + line * _LINE_HEIGHT
        cv2.putText(pixels, text, place, cv2.FONT_HERSHEY_DUPLEX, 0.6, colour, 1, cv2.LINE_AA)
    return Image.fromarray(pixels)


def ink_overlay(writing: np.ndarray, longest_side: int) -> bytes:
    """A PNG file to lay over the page: the ink that counts in its colour, and the rest pale."""
    image, file = Image.fromarray(writing), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.putpalette(np.linspace((*COUNTED, 255), (*_WHITE, 100), 256).astype(np.uint8).tobytes(), "RGBA")
    image.save(file, "png", compress_level=1)
    return file.getvalue()


def _caption(seen: Inspection) -> str:
    if seen.problem:
        return seen.problem.capitalize()
    turn = f"Turned {seen.turn} degrees clockwise" if seen.turn else "Not turned"
    return turn + (f"; skew of {seen.skew:+.1f} degrees" if seen.skew else "")


def _free_file(folder: Path, page: str, taken: set[str]) -> Path:
    """Named after the page. Some file systems take names that differ in case for one."""
    stem = "".join(letter if letter.isalnum() or letter in "-_." else "_" for letter in page).lstrip(".")
    stem = stem.encode()[-200:].decode(errors="ignore")
    files = (folder / ((f"{stem}-{number}" if number > 1 else stem) + OWN_PICTURE) for number in count(1))
    file = next(file for file in files if file.name.casefold() not in taken and _may_replace(file))
    taken.add(file.name.casefold())
    return file


def _may_replace(file: Path) -> bool:
    try:
        with Image.open(file, formats=["PNG"]) as image:
            return _MADE_BY in image.info.items()
    except (OSError, ValueError, Image.DecompressionBombError):
        return not file.exists()
