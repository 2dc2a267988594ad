"""SHA-256 of a page that has no file, by which checkpoints and collections know it again."""

import hashlib

import numpy as np


def pixel_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()
