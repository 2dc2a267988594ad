"""Real pages for the cases."""

import os
from pathlib import Path

import numpy as np

from ..harness import Unavailable


def page_files(folder: str, count: int) -> list[Path]:
    """Evenly spread over a folder of the data, which lies in its `pages` unless it is named with a parent."""
    folder = folder if "/" in folder else f"pages/{folder}"
    files = sorted(Path(os.environ.get("WRITERID_FAST_DATA", ""), folder).glob("*.*"))
    if len(files) < count:
        raise Unavailable(f"WRITERID_FAST_DATA has no {folder} with {count} files")
    return files[:: len(files) // count][:count]


def grey_pages(folder: str, count: int) -> list[np.ndarray]:
    import cv2

    return [np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)) for file in page_files(folder, count)]
