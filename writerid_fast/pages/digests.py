"""SHA-256 of a page's content, by which checkpoints, vector files and collections know it again."""

import hashlib
import os
import stat

import numpy as np


def file_digest(path: str | bytes | os.PathLike[str]) -> str:
    """Raises an OSError if the file cannot be read."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe would wait for ever.
        raise OSError(f"{os.fsdecode(path)} is not a regular file")
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pixel_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()
