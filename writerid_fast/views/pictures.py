"""Images as data addresses, each within a limit on its length."""

import base64
import io

import numpy as np
from PIL import Image

from .places import Place

LONGEST_SIDE = 1400
CLOSE_UP_SIDE = 144
_CLOSE_UP_SPAN = 1.5  # in a place's sides: the patches at its edge see beyond it
_GLOW_COLOUR = (255, 140, 0)
_GLOW_LEVELS = 16
_MOST_OPACITY = 150


def page_picture(pixels: np.ndarray, most_bytes: int) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    return _address(image, "jpeg", most_bytes)


def close_ups(pixels: np.ndarray, places: list[Place], most_bytes: int) -> str:
    """The places and their surroundings in a row, cut from the page at its full resolution."""
    row = Image.new("L", (CLOSE_UP_SIDE * len(places), CLOSE_UP_SIDE))
    for position, (x, y, side, _) in enumerate(places):
        span = min(round(side * _CLOSE_UP_SPAN), *pixels.shape)
        top, left = np.clip(np.array((y, x)) + (side - span) // 2, 0, np.array(pixels.shape) - span)
        square = pixels[top : top + span, left : left + span]
        resized = Image.fromarray(square).resize((CLOSE_UP_SIDE, CLOSE_UP_SIDE), Image.Resampling.LANCZOS)
        row.paste(resized, (position * CLOSE_UP_SIDE, 0))
    return _address(row, "jpeg", most_bytes)


def glow_picture(glow: np.ndarray, most_bytes: int) -> str:
    """One colour whose opacity follows `glow`, a pixel a cell. The browser smooths it."""
    image = Image.fromarray(np.rint(glow * (_GLOW_LEVELS - 1)).astype(np.uint8))
    image.putpalette(_GLOW_COLOUR * _GLOW_LEVELS)
    image.info["transparency"] = np.linspace(0, _MOST_OPACITY, _GLOW_LEVELS).astype(np.uint8).tobytes()
    return _address(image, "png", most_bytes)


def _address(image: Image.Image, kind: str, most_bytes: int) -> str:
    """Shrinks the image until it fits."""
    scale = 1.0
    while True:
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        file = io.BytesIO()
        image.resize(size, Image.Resampling.LANCZOS).save(file, kind, quality=60, optimize=True)
        address = f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
        if len(address) <= most_bytes or size == (1, 1):
            return address
        scale *= max(0.7, 0.95 * (most_bytes / len(address)) ** 0.5)  # Small steps: noise shrinks faster than its area.
