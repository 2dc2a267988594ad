"""Character images as the study wants them: bright ink on zero, centred in 32 x 32, perhaps thinned."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

SIZE = 32
MARGIN = 2
INK_THRESHOLD = 0.5


def normalize_character(grey: np.ndarray) -> np.ndarray:
    """Centre the ink's bounding box in a SIZE x SIZE image from 0 (paper) to 1 (ink), keeping its proportions."""
    ink = _ink_strength(grey)
    left, top, width, height = cv2.boundingRect((ink > INK_THRESHOLD).astype(np.uint8))
    box = ink[top : top + height, left : left + width]
    zoom = (SIZE - 2 * MARGIN) / max(width, height)
    width, height = max(1, round(width * zoom)), max(1, round(height * zoom))
    box = cv2.resize(box, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    top, left = (SIZE - height) // 2, (SIZE - width) // 2
    character = np.zeros((SIZE, SIZE), np.float32)
    # Shrinking a fine pen line greys it, which thinning would then take for paper.
    character[top : top + height, left : left + width] = box / box.max()
    return character


def thin(characters: np.ndarray) -> np.ndarray:
    """Reduce every stroke to a line one pixel wide."""
    return np.stack([skeletonize(character > INK_THRESHOLD) for character in characters]).astype(np.float32)


def blur(characters: np.ndarray, sigma: float = 1.5) -> np.ndarray:
    """Widen the lines, so that two strokes a pixel apart still overlap."""
    return np.stack([cv2.GaussianBlur(character, (0, 0), sigma) for character in characters])


def _ink_strength(grey: np.ndarray) -> np.ndarray:
    """Scale to 0 (paper) to 1 (ink), whichever is brighter: paper is the tone along the image's edge."""
    if grey.ndim != 2 or grey.size == 0 or not np.isfinite(grey).all():
        raise ValueError(f"a character must be a finite grey image, not an array of shape {grey.shape}")
    grey = grey.astype(np.float32)
    paper = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    contrast = max(grey.min() - paper, grey.max() - paper, key=abs)
    if contrast == 0:
        raise ValueError("the image is blank")
    return np.clip((grey - paper) / contrast, 0, 1).astype(np.float32)
