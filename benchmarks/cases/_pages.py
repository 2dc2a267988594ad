"""Real pages for the image kernels' cases."""

import os
from pathlib import Path

import numpy as np

from ..harness import Unavailable


def grey_pages(folder: str, count: int) -> list[np.ndarray]:
    """Evenly spread over a folder of the data's pages."""
    import cv2

    files = sorted(Path(os.environ.get("WRITERID_FAST_DATA", ""), "pages", folder).glob("*.*"))
    if len(files) < count:
        raise Unavailable(f"WRITERID_FAST_DATA has no pages/{folder} with {count} files")
    return [np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)) for file in files[:: len(files) // count][:count]]
