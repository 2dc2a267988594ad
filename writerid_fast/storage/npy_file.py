"""Arrays in .npy files that may be larger than memory."""

import os

import numpy as np


def mapped(path: str | os.PathLike[str]) -> np.ndarray:
    """What has been read counts as the process's memory until the array is dropped."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not an intact .npy file of numbers ({error})") from error


def mapped_rows(path: str | os.PathLike[str]) -> np.ndarray:
    rows = mapped(path)
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        raise ValueError(f"{path} must hold numbers of shape (rows, width), not {rows.dtype} of {rows.shape}")
    return rows
