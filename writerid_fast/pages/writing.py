"""Find the writing on a page: the first steps of training and of encoding alike."""

from ..kernels import sift
from ..kernels.binarize import binarize
from ..kernels.runtime.arrays import Array, namespace
from .errors import NoWritingError

PATCH_SIZE = 32
MIN_KEYPOINTS = 10  # Fewer than one short word has.
_MIN_COHERENCE = 0.1
_ROW_STEP = 4


def find_writing(page: Array) -> tuple[Array, Array]:
    """The binarised page and its R-SIFT keypoints, on the page's device. The ink must be dark.

    Raises NoWritingError for a page that is blank, only noise, or smaller than a patch.
    """
    height, width = page.shape
    if max(height, width) < PATCH_SIZE or not page.size:
        raise NoWritingError(f"the image has only {width} x {height} pixels")
    binary = binarize(page)
    if _is_noise(binary):
        raise NoWritingError("the page holds only noise")
    keypoints = sift.keypoints(binary)
    if len(keypoints) < MIN_KEYPOINTS:
        raise NoWritingError(f"the page is blank or nearly so ({len(keypoints)} keypoints)")
    return binary, keypoints


def _is_noise(binary: Array) -> bool:
    """Strokes make neighbouring pixels alike; in noise they differ as often as chance would have it."""
    xp = namespace(binary)
    ink = binary[::_ROW_STEP] == 0
    inked, changes = int(xp.count_nonzero(ink)), int(xp.count_nonzero(ink[:, 1:] != ink[:, :-1]))
    changes_by_chance = 2 * inked * (1 - inked / ink.size)
    return changes > (1 - _MIN_COHERENCE) * changes_by_chance
