"""NumPy's comparisons and counts already run at the speed of memory."""

import numpy as np


def count(binary: np.ndarray, row_step: int) -> np.ndarray:
    ink = binary[::row_step] == 0
    return np.array([np.count_nonzero(ink), np.count_nonzero(ink[:, 1:] != ink[:, :-1])])
