"""SHA-256 of what a page holds beside its file, by which checkpoints and collections know it again."""

import hashlib
from contextlib import suppress

import numpy as np

from ..storage.identity import file_digest
from .find import Page


def pixel_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()


def selection_digest(page: Page) -> str:
    """Empty if all of the page counts."""
    if page.mask is not None:
        return pixel_digest(page.mask)
    with suppress(OSError):
        return file_digest(page.layout) if page.layout else ""
    return "unreadable"
