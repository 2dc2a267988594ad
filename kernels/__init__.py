"""Arrays in, arrays out: each operation in Numba and in CUDA, for NumPy, CuPy and torch arrays."""

from .binarize import binarize
from .crop import crop_patches
from .ica_update import ica_update
from .nearest import nearest, ratio_filter
from .power_normalize import power_normalize
from .project import project
from .sift import keypoints, sift_descriptors
from .vlad import vlad

__all__ = [
    "binarize",
    "crop_patches",
    "ica_update",
    "keypoints",
    "nearest",
    "power_normalize",
    "project",
    "ratio_filter",
    "sift_descriptors",
    "vlad",
]
