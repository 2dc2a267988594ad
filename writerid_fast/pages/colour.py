"""Decode an image for the eye. Models read grey pages only."""

import numpy as np
from PIL import Image

from .grey import to_grey


def to_colour(image: Image.Image) -> np.ndarray:
    """RGB uint8 (height, width, 3), with transparent parts white. An image without colours stays grey."""
    if Image.getmodebase(image.mode) == "L":
        return to_grey(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert("RGB"))
