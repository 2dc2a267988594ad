"""Composes a part of a page from real or drawn writing and simulated clutter, and knows which ink is which."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from . import clutter
from .clutter import log_uniform
from .lettering import smooth_noise
from .sources import Source

SPACINGS_A_SIDE = 42
MOST_SKEW = 18


class Stock(NamedTuple):
    """What scenes are made from."""

    annotated: Sequence[Source]
    binarised: Sequence[Source]
    drawn: Sequence[Source]
    printed: Sequence[Source]


class Scene(NamedTuple):
    """The masks are 255 on handwritten `ink`, within its `lines`, within `printed` lines, and on `other` ink than the hand's.

    Where a real page's lines hold a mark too faint for `ink`, nobody knows what it is.
    """

    grey: np.ndarray
    ink: np.ndarray
    lines: np.ndarray
    printed: np.ndarray
    other: np.ndarray
    is_real: bool
    spacing: float
    skew: float


def compose(stock: Stock, random: Generator) -> Scene:
    canvas = _Canvas(stock, random)
    for chance, add in (
        (0.2, canvas.add_show_through),
        (0.25, canvas.add_ruling),
        (0.15, canvas.add_specks),
        (0.25 if canvas.is_real or canvas.ink.any() else 0.8, canvas.add_print),
        (0.15, canvas.add_stamp),
        (0.08, canvas.add_chart),
        (0.12, canvas.add_drawing),
        (0.7 if canvas.is_papyrus else 0.05, canvas.add_holes),
    ):
        if random.random() < chance * (0.5 if canvas.is_real else 1):
            add()
    layers = [_scanned(canvas.page, canvas.unit, random), canvas.ink, canvas.lines, canvas.printed, canvas.other]
    if random.random() < 0.25:  # A strip or a fragment, cut close.
        window = canvas.box(2.5, 12, 6, 60)
        layers = [np.ascontiguousarray(layer[window]) for layer in layers]
    skew, mishap = canvas.skew, random.random()
    if mishap < 0.12:
        turns = int(random.integers(1, 4))
        layers, skew = [np.ascontiguousarray(np.rot90(layer, turns)) for layer in layers], np.nan
    elif mishap < 0.16:  # In a negative, the gaps between strokes must not pass for writing.
        layers = [~layers[0], *np.zeros((4, *layers[0].shape), np.uint8)]
    return Scene(*layers, canvas.is_real, canvas.unit, skew)  # type: ignore[call-arg, arg-type]


class _Canvas:
    def __init__(self, stock: Stock, random: Generator) -> None:
        self.stock, self.random = stock, random
        self.unit = log_uniform(random, 7.5, 19)
        self.shape = (round(SPACINGS_A_SIDE * self.unit),) * 2
        self.angle = random.uniform(-MOST_SKEW, MOST_SKEW) if random.random() < 0.35 else random.normal(0, 1.5)
        self.is_real, self.is_papyrus = random.random() < 0.42, False
        self.printed, self.other = np.zeros((2, *self.shape), np.uint8)
        if self.is_real:
            self._start_from_page()
        else:
            self._start_from_ground()

    def _start_from_page(self) -> None:
        source, centre = self._pick(self.stock.annotated), None
        if self.random.random() < 0.4:  # Decoration is rare, so it is sought out.
            choices = [self.stock.annotated[row] for row in self.random.integers(len(self.stock.annotated), size=3)]
            source = max(choices, key=lambda each: len(each.decoration))
            centre = self.random.choice(source.decoration) if len(source.decoration) else None
        assert source.grey is not None and source.lines is not None
        place = self._placing(source, self.unit, self.angle, 0.3, centre)
        border = self.random.choice([0, 255, int(np.median(source.grey[::8, ::8]))])
        self.page = self._warp(source.grey, place, border) / np.float32(255)
        self.ink, self.lines = self._warp(source.ink, place), self._warp(source.lines, place)
        self.skew = source.skew + self.angle
        self.darkness = 0.6

    def _start_from_ground(self) -> None:
        random = self.random
        self.is_papyrus = random.random() < 0.25
        self.page = (clutter.papyrus if self.is_papyrus else clutter.paper)(self.shape, self.unit, random)
        source = self._pick(self.stock.binarised if random.random() < 0.6 else self.stock.drawn)
        self.ink = self._warp(source.ink, self._placing(source, self.unit, self.angle))
        self.skew = source.skew + self.angle
        if (extent := random.random()) < 0.45:  # A few lines, or none.
            kept = np.zeros_like(self.ink)
            kept[self.box(2.5, 20, 8, 80)] = 255 * (extent > 0.28)
            self.ink &= kept
        is_fine = not self.is_papyrus and random.random() < 0.3
        self.ink = self._with_a_fine_pen(self.ink) if is_fine else self._reweighted(self.ink)
        self.darkness = random.uniform(0.25, 0.75) if self.is_papyrus else log_uniform(random, 0.2, 1)
        fading = smooth_noise(self.shape, log_uniform(random, 0.5, 8) * self.unit, random)
        opacity = np.clip(1 + random.uniform(0, 0.35) * fading, 0.25, 1.1) * np.float32(self.darkness / 280)
        self.page *= 1 - self.ink * opacity
        self.lines = self._lines_of(self.ink)

    def add_show_through(self) -> None:
        source = self._pick(self.stock.binarised)
        back = self._warp(source.ink, self._placing(source, self.unit, -self.angle))[:, ::-1]
        blurred = cv2.GaussianBlur(back, (0, 0), self.unit * self.random.uniform(0.05, 0.16))
        self._lay(blurred, self.darkness * self.random.uniform(0.15, 0.75))

    def add_ruling(self) -> None:
        turn = cv2.getRotationMatrix2D((self.shape[1] / 2, self.shape[0] / 2), self.angle, 1)
        self._lay(
            self._warp(clutter.ruling(self.shape, self.unit, self.random), turn), log_uniform(self.random, 0.12, 1)
        )

    def add_specks(self) -> None:
        self._lay(clutter.specks(self.shape, self.unit, self.random), self.darkness * self.random.uniform(0.3, 1.2))

    def add_print(self) -> None:
        random, source = self.random, self._pick(self.stock.printed)
        is_alone = not self.ink.any()
        size = self.unit * (log_uniform(random, 0.6, 1.6) if is_alone else log_uniform(random, 0.45, 2.2))
        text = self._reweighted(self._warp(source.ink, self._placing(source, size, self.angle)))
        window = self.box(5, 150, 25, 150) if is_alone else self.box(2, 30, 10, 80)
        if not is_alone and random.random() < 0.9:
            self._clear(window)
        self._lay(text[window], random.uniform(0.6, 1), window)
        self.printed[window] = self._lines_of(text[window])

    def add_stamp(self) -> None:
        side = min(round(self.unit * log_uniform(self.random, 5, 24)), self.shape[0])
        top, left = self.random.integers(self.shape[0] - side + 1, size=2)
        window = slice(top, top + side), slice(left, left + side)
        if self.random.random() < 0.6:
            self._clear(window)
        self._lay(
            clutter.stamp(self._pick(self.stock.printed).ink, side, self.random), self.random.uniform(0.3, 1), window
        )

    def add_chart(self) -> None:
        window = self.box(2, 12, 10, 60)[:: self.random.choice([1, -1])]
        self._clear(window)
        shape = self.page[window].shape
        chart = clutter.chart(tuple(sorted(shape)), self.unit, self.random)
        self._lay(chart if chart.shape == shape else chart.T, self.random.uniform(0.7, 1), window)

    def add_drawing(self) -> None:
        window = self.box(5, 40, 5, 40)
        self._clear(window)
        layer = clutter.drawing(self.page[window].shape, self.unit, self.random)
        self._lay(layer, self.darkness * self.random.uniform(0.6, 1.3), window)

    def add_holes(self) -> None:
        holes = clutter.holes(self.shape, self.unit, self.random)
        backing = self.random.uniform(0.7, 1) if self.random.random() < 0.85 else self.random.uniform(0, 0.2)
        shadow = np.roll(holes, self.random.integers(-2, 3, 2), (0, 1))
        self.page *= 1 - shadow * np.float32(self.random.uniform(0, 0.5) / 255)
        self.page += (np.float32(backing) - self.page) * (holes / np.float32(255))
        self.ink, self.other = self.ink - np.minimum(self.ink, holes), np.maximum(self.other, shadow)

    def box(self, least_height: float, most_height: float, least_width: float, most_width: float) -> tuple[slice, ...]:
        sizes = log_uniform(self.random, least_height, most_height), log_uniform(self.random, least_width, most_width)
        sides = [min(round(size * self.unit), self.shape[0]) for size in sizes]
        return tuple(slice(start := self.random.integers(self.shape[0] - side + 1), start + side) for side in sides)

    def _clear(self, window: tuple[slice, ...]) -> None:
        self.page[window] = np.percentile(self.page[window][::3, ::3], 75)
        self.ink[window] = self.lines[window] = self.printed[window] = 0

    def _lay(self, layer: np.ndarray, darkness: float, window: tuple[slice, ...] = (slice(None),)) -> None:
        self.page[window] *= 1 - layer * np.float32(min(darkness, 1) / 255)
        self.other[window] = np.maximum(self.other[window], layer)

    def _lines_of(self, ink: np.ndarray) -> np.ndarray:
        reach = round(1.3 * self.unit) | 1
        return cv2.dilate((ink > 100) * np.uint8(255), np.ones((reach // 2, reach), np.uint8))

    def _reweighted(self, ink: np.ndarray) -> np.ndarray:
        """With thinner or thicker strokes."""
        blurred = cv2.GaussianBlur(ink, (0, 0), 0.04 * self.unit)
        return cv2.addWeighted(blurred, 1.8, blurred, 0, -self.random.uniform(0, 150))

    def _with_a_fine_pen(self, ink: np.ndarray) -> np.ndarray:
        """Only the strokes' ridges, where the blurred ink curves most sharply across them."""
        blurred = cv2.GaussianBlur(ink.astype(np.float32), (0, 0), 0.08 * self.unit)
        ridges = sum(
            blurred > np.maximum(np.roll(blurred, step, (0, 1)), np.roll(blurred, np.negative(step), (0, 1))) + 0.3
            for step in ((0, 1), (1, 0), (1, 1), (1, -1))
        )
        return (
            cv2.GaussianBlur(((ridges >= 2) & (ink > 100)) * np.float32(420), (3, 3), 0.55)
            .clip(0, 255)
            .astype(np.uint8)
        )

    def _pick(self, sources: Sequence[Source]) -> Source:
        """Often the sparser of two, since dense book hands fill most of the pages and far more of the blocks."""
        pair = (sources[index] for index in self.random.integers(len(sources), size=self.random.integers(1, 3)))
        return min(pair, key=lambda source: np.count_nonzero(source.ink[::16, ::16]) / source.ink.size)

    def _placing(
        self, source: Source, spacing: float, angle: float, overhang: float = 0, centre: np.ndarray | None = None
    ) -> np.ndarray:
        """The map that brings a part of the source, a random one unless given, to the canvas, with its strokes `spacing` apart."""
        scale = spacing / source.spacing
        sides = np.array(source.ink.shape[::-1])
        margins = np.minimum((0.5 - overhang) * self.shape[0] / scale, sides / 2)
        centre = self.random.uniform(margins, sides - margins) if centre is None else centre
        matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, scale)
        matrix[:, 2] += self.shape[0] / 2 - centre
        return matrix

    def _warp(self, image: np.ndarray, matrix: np.ndarray, border: int = 0) -> np.ndarray:
        """Where it reduces much, it goes through twice the size, against aliasing."""
        factor = 2 if np.hypot(*matrix[0, :2]) < 0.7 else 1
        size = factor * self.shape[0]
        warped = cv2.warpAffine(image, matrix * factor, (size, size), borderValue=(int(border),))
        return cv2.resize(warped, self.shape, interpolation=cv2.INTER_AREA)


def _scanned(page: np.ndarray, unit: float, random: Generator) -> np.ndarray:
    """As uint8, through a scanner that may blur, fade, add noise, binarise, dither or compress."""
    if random.random() < 0.4:
        page = cv2.GaussianBlur(page, (0, 0), unit * random.uniform(0.02, 0.08))
    contrast = log_uniform(random, 0.15, 1) if random.random() < 0.2 else 1
    page = 255 * (1 - contrast * (1 - page))
    page += random.standard_normal(page.shape, np.float32) * np.float32(contrast * log_uniform(random, 0.3, 7))
    grey, kind = np.clip(page, 0, 255).astype(np.uint8), random.random()
    if kind < 0.15:
        paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((round(2 * unit) | 1,) * 2, np.uint8))
        return cv2.threshold(cv2.subtract(paper, grey), 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    if kind < 0.19 and contrast == 1 and unit > 11:
        return np.array(Image.fromarray(grey).convert("1").convert("L"))
    if kind < 0.5:
        saved = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 90))])[1]
        return np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
    return grey
