"""Lowe's parameters at OpenCV's defaults. The .cu files repeat those that they need at compile time."""

import math

SIGMA = 1.6
LAYERS = 3
"""Levels from one octave to the next. Level i of an octave is blurred to SIGMA * 2 ** (i / LAYERS)."""
FIRST_OCTAVE = -1
"""The page at twice its size. Octave o has one pixel for every 2 ** o of the page."""
DETECTION_LEVELS = LAYERS + 3
DESCRIPTION_LEVELS = LAYERS + 1

CANDIDATE_CONTRAST = 1.0
KEYPOINT_CONTRAST = 0.04 * 255 / LAYERS
EDGE_RATIO = 10.0
BORDER = 5
REFINEMENT_STEPS = 5
MAX_DRIFT = 8
"""Pixels that refinement may move a candidate. OpenCV sets no limit, but a window must hold all that it reads."""

CELLS, ORIENTATIONS = 4, 8
CELL_SIGMAS = 3.0
LARGEST_SHARE = 0.2

_SCANNER_SIGMA = 0.5
_TOTALS = [2 * _SCANNER_SIGMA] + [SIGMA * 2 ** (level / LAYERS) for level in range(DETECTION_LEVELS)]
BLUR_SIGMAS = tuple(math.sqrt(_TOTALS[level + 1] ** 2 - _TOTALS[level] ** 2) for level in range(DETECTION_LEVELS))
"""What makes each level from the one before, and the first from the enlarged page."""
BLUR_RADII = tuple((round(8 * sigma + 1) | 1) // 2 for sigma in BLUR_SIGMAS)

DETECTION_REACH = MAX_DRIFT + 1
DESCRIPTION_REACH = math.ceil((CELLS + 1) / 2 * CELL_SIGMAS * SIGMA * 2 ** ((LAYERS + 0.5) / LAYERS)) + 1
