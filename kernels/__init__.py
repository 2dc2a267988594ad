"""Arrays in, arrays out: each operation in Numba and in CUDA, for NumPy, CuPy and torch arrays."""

from .binarize import binarize
from .clutter import erase_ruling
from .contour import contour_points
from .crop import crop_patches
from .ica_update import ica_update
from .max_pool import max_pooled_vlad
from .mixture import mixture_statistics
from .nearest import nearest, ratio_filter
from .power_normalize import power_normalize
from .project import project
from .sift import keypoints, sift_descriptors
from .spacing import stroke_spacing
from .standardize import standardize_patches
from .vlad import vlad
from .zernike import zernike_moments
from .zoom import zoom_patches

__all__ = [
    "binarize",
    "contour_points",
    "crop_patches",
    "erase_ruling",
    "ica_update",
    "keypoints",
    "max_pooled_vlad",
    "mixture_statistics",
    "nearest",
    "power_normalize",
    "project",
    "ratio_filter",
    "sift_descriptors",
    "standardize_patches",
    "stroke_spacing",
    "vlad",
    "zernike_moments",
    "zoom_patches",
]
