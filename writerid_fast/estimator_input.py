"""The checks that estimators make at their door, for data on either device."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .kernels.runtime import devices
from .kernels.runtime.arrays import Array, is_cupy, is_tensor, unwrap

_FLOATS = [np.float64, np.float32]


def float_matrix(estimator: BaseEstimator, X: Array, reset: bool, min_rows: int = 1) -> Array:
    """`X` as float32 or float64 in C order, left on its device. Finiteness is for whoever reads the values first.

    `reset` records the features on the estimator; otherwise they must match those recorded.
    """
    x = unwrap(X, "X") if is_tensor(X) else X
    if not is_cupy(x):
        x = check_array(
            x, dtype=_FLOATS, order="C", ensure_all_finite=False, ensure_min_samples=min_rows, estimator=estimator
        )
    elif x.ndim != 2 or len(x) < min_rows or not x.shape[1] or x.dtype.kind not in "biuf":
        raise ValueError(f"X must be a real matrix of at least {min_rows} rows, not {x.dtype} of shape {x.shape}")
    else:
        x = x.astype(x.dtype if x.dtype in _FLOATS else np.float64, order="C", copy=False)
    if reset or len(x):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return x


def device_for(x: Array, device: str | devices.Device) -> devices.Device:
    """The device asked for; under "auto", data that lie on a GPU stay on that one."""
    return devices.Device(x.device.id) if device == "auto" and is_cupy(x) else devices.resolve(device)
