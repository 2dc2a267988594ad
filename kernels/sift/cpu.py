"""R-SIFT on the CPU."""

import numpy as np

from . import cpu_levels
from .constants import DESCRIPTION_LEVELS, DESCRIPTION_REACH, DETECTION_LEVELS, DETECTION_REACH
from .cpu_descriptors import describe_window
from .cpu_extrema import find_keypoints
from .scale_space import Window, both_signs, visit_windows


def detect(page: np.ndarray, bright: bool) -> np.ndarray:
    found = [np.empty((0, 4), np.float32)]

    def visit(window: Window, levels: np.ndarray) -> None:
        found.append(find_keypoints(levels, window))

    visit_windows(page, cpu_levels, DETECTION_LEVELS, DETECTION_REACH, both_signs(visit) if bright else visit)
    return np.concatenate(found)


def describe(page: np.ndarray, points: np.ndarray, descriptors: np.ndarray) -> None:
    def visit(window: Window, levels: np.ndarray) -> None:
        describe_window(levels, window, points, descriptors)

    visit_windows(page, cpu_levels, DESCRIPTION_LEVELS, DESCRIPTION_REACH, visit)
