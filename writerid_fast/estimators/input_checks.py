"""The checks that estimators make of their input, on either device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from ..kernels.runtime import devices
from ..kernels.runtime.arrays import Array, Caller, is_cupy, is_plain, is_tensor, require_finite, unwrap

_FLOATS = [np.float64, np.float32]


@contextmanager
def on_device(estimator: Any, X: Array, reset: bool, min_rows: int = 1) -> Iterator[Array]:
    """Gives `X` as a float32 or float64 matrix in C order on `estimator.device`, which is current meanwhile.

    `reset` records the features on the estimator; otherwise they must match those recorded. Under "auto", data that
    lie on a GPU stay on that one. Finiteness is left to whoever first reads the values, to save a pass.
    """
    with Caller(X):
        x = float_matrix(estimator, X, min_rows, order="C", finite=False)
        is_as_fitted = not reset and x is X and x.shape[1] == getattr(estimator, "n_features_in_", None)
        if len(x) and (not is_as_fitted or hasattr(estimator, "feature_names_in_")):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        stays = estimator.device == "auto" and is_cupy(x)
        device = devices.Device(x.device.id) if stays else devices.resolve(estimator.device)
        try:
            with device.current():
                yield device.put(x)
        except BaseException:
            if reset:  # or a fit that failed would pass for one that is done
                vars(estimator).pop("n_features_in_", None)
            raise


def answer(estimator: Any, X: Array, compute: Callable[[Array], Array], min_rows: int = 1) -> Array:
    """`compute` on a fitted estimator's input, in the kind of array given."""
    fitted = vars(estimator)
    is_ready = is_plain(X) and len(X) and X.shape[1] == fitted.get("n_features_in_")
    if is_ready and "feature_names_in_" not in fitted and not devices.resolve(estimator.device).is_cuda:
        return compute(X)  # The checks below take longer than the work on a small input.
    check_is_fitted(estimator)
    with on_device(estimator, X, reset=False, min_rows=min_rows) as x:
        return _in_kind_of(X, compute(x))


def _in_kind_of(X: Array, result: Array) -> Array:
    """The result in the same kind of array as `X`, and on its device."""
    with Caller(X) as caller:
        return caller.give(caller.take(result, "result", dtype=result.dtype))


def float_matrix(
    estimator: Any, X: Array, min_rows: int = 1, *, order: Literal["C"] | None = None, finite: bool = True
) -> Array:
    """`X` as a matrix of float32 or float64, left on its device. `finite=False` saves the pass that looks for NaN."""
    x = unwrap(X, "X") if is_tensor(X) else X
    if type(x) is np.ndarray and x.dtype in _FLOATS and x.ndim == 2 and x.size and len(x) >= min_rows and not finite:
        return np.asarray(x, order=order)  # scikit-learn's checks take longer than the work on a small input
    if not is_cupy(x):
        checks = {"ensure_all_finite": finite, "ensure_min_samples": min_rows}
        return check_array(x, dtype=_FLOATS, order=order, input_name="X", estimator=estimator, **checks)
    if x.ndim != 2 or len(x) < min_rows or not x.shape[1] or x.dtype.kind not in "biuf":
        raise ValueError(f"X must be a real matrix of at least {min_rows} rows, not {x.dtype} of shape {x.shape}")
    if finite:
        require_finite(x, "X")
    return x.astype(x.dtype if x.dtype in _FLOATS else np.float64, order=order or "K", copy=False)
