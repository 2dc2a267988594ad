"""Arrays in, arrays out: each operation in Numba and in CUDA, for NumPy, CuPy and torch arrays."""

from .ica_update import ica_update
from .nearest import nearest, ratio_filter
from .power_normalize import power_normalize
from .project import project
from .vlad import vlad

__all__ = ["ica_update", "nearest", "power_normalize", "project", "ratio_filter", "vlad"]
