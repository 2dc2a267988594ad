"""Turn a decoded image of any mode and depth into grey uint8."""

import numpy as np
from PIL import Image

_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0


def to_grey(image: Image.Image) -> np.ndarray:
    """The image's brightness, with transparent parts white."""
    if image.mode.startswith(("I", "F")):
        return _from_deep(image)
    if image.mode == "LAB":
        image = image.getchannel("L")
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return _pixels(image if image.mode == "L" else image.convert("L"))


def _pixels(image: Image.Image) -> np.ndarray:
    """Like np.asarray, which copies twice while it holds the GIL; pasting copies once and lets others run."""
    pixels = np.empty((image.height, image.width), np.uint8)
    view = Image.frombuffer("L", image.size, pixels, "raw", "L", 0, 1)
    view.readonly = False
    view.paste(image)
    return pixels


def _from_deep(image: Image.Image) -> np.ndarray:
    """Scale by the depth in use, which files rarely state: scanners store 10, 12 or 14 bits in 16."""
    values = np.asarray(image)
    brightest = float(values.max())
    if not np.isfinite(brightest):
        raise ValueError("pixels are not finite")
    depths = (1, 8, 10, 12, 14, 16) if image.mode == "F" or brightest == 1 else (8, 10, 12, 14, 16)
    white = next((2**bits - 1 for bits in depths if brightest < 2**bits), brightest)
    scaled = np.multiply(values, 255 / white, dtype=np.float32)
    grey = np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    if getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO:  # Pillow applies it up to 8 bits only.
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return grey
