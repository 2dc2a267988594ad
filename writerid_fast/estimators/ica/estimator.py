"""FastICA with scikit-learn's parameters and attributes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ...kernels.decorrelate import decorrelate
from ...kernels.decorrelate.plain import plain_decorrelate
from ...kernels.ica_update import ica_update
from ...kernels.ica_update.cpu_rounded import rounded_update
from ...kernels.ica_update.plain import derivatives_of, plain_update
from ...kernels.project import centred_product
from ...kernels.runtime import devices
from ...kernels.runtime.arrays import Array, Caller, namespace, require_finite, to_host, uses_cuda
from ..input_checks import float_matrix
from ..parameters import check_parameters
from ..pca import RESOLVED_BY_EIGH, principal_directions
from . import iteration

# The kernels' rounding keeps the components moving a little, so a finer `tol` is met in float64 instead.
_FINEST_CPU_TOL = 1e-10
_FINEST_ROUNDED_TOL = 1e-6  # on tensor cores, or in 16-bit integers
_LEAST_PRODUCTS_TO_ROUND = 2**24


class FastICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Independent component analysis by the fixed-point iteration, in place of `sklearn.decomposition.FastICA`.

    It takes that class's parameters, and `device`: "auto", "cpu" or "cuda[:n]". It has that class's fitted attributes,
    as NumPy arrays in the data's precision, and `converged_`. Directions in which the data do not vary are dropped
    with a warning, so `components_` may have fewer rows than `n_components`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., tuple[Array, Array]] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Array | None = None,
        whiten_solver: str = "svd",
        random_state: int | np.random.RandomState | None = None,
        device: str | devices.Device = "auto",
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.device = device

    def fit(self, X: Array, y: None = None) -> Self:
        """Learns the unmixing of `X`, which is (samples, features)."""
        check_parameters(self)
        # A user's contrast is written for NumPy, unless the user says otherwise.
        device = devices.resolve("cpu" if callable(self.fun) and self.device == "auto" else self.device)
        with Caller(X), device.current():
            x = device.put(float_matrix(self, X, min_rows=2, order="C", finite=not self.whiten))
            validate_data(self, X, skip_check_array=True)
            start = device.put(self._start(x.shape))
            if self.whiten:
                self._fit_whitened(x, start, device)
            else:
                unmixing = self._rotation(x.astype(self._precision(device), copy=False), start)
                self.components_, self.mixing_ = _stored(unmixing, x), _stored(unmixing.T, x)
        return self

    def transform(self, X: Array, copy: bool = True) -> Array:
        """The sources, in the kind of array given and on its device. `X` never changes, whatever `copy` says."""
        check_is_fitted(self)
        with Caller(X) as caller:
            x = float_matrix(self, X, finite=False)
            if x is not X or x.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_"):
                validate_data(self, X, reset=False, skip_check_array=True)
            components = caller.xp.asarray(self.components_, np.result_type(x.dtype, self.components_.dtype))
            with np.errstate(invalid="ignore"):
                if self.whiten:
                    sources = centred_product(x, caller.xp.asarray(self.mean_), components, components.dtype)
                else:
                    sources = x @ components.T
            if not caller.xp.isfinite(sources[:, 0]).all():  # any NaN or infinity in a row reaches each of its sources
                float_matrix(self, X)
            return caller.give(sources)

    def inverse_transform(self, X: Array, copy: bool = True) -> Array:
        """The data that the sources `X` mix to."""
        check_is_fitted(self)
        with Caller(X) as caller:
            sources = float_matrix(self, X)
            if sources.shape[1] != len(self.components_):
                raise ValueError(f"X has {sources.shape[1]} sources, but FastICA found {len(self.components_)}")
            mixed = sources @ caller.xp.asarray(self.mixing_).T
            return caller.give(mixed + caller.xp.asarray(self.mean_) if self.whiten else mixed)

    def _start(self, shape: tuple[int, int]) -> np.ndarray:
        count = min(shape) if self.whiten else shape[1]
        if self.n_components is not None and not self.whiten:
            warnings.warn("Ignoring n_components with whiten=False.", stacklevel=3)
        elif self.n_components is not None:
            if self.n_components > count:
                warnings.warn(f"n_components is too large: it will be set to {count}", stacklevel=3)
            count = min(count, self.n_components)
        if self.w_init is None:
            return check_random_state(self.random_state).normal(size=(count, count))
        start = to_host(self.w_init, "w_init").astype(np.float64)
        if start.shape != (count, count):
            raise ValueError(f"w_init has invalid shape {start.shape}: it should be {(count, count)}")
        require_finite(start, "w_init")
        return start

    def _fit_whitened(self, x: Array, start: Array, device: devices.Device) -> None:
        mean, directions, deviations = principal_directions(x, len(start), by_svd=self.whiten_solver == "svd")
        count = len(deviations)
        if count == 0:
            raise ValueError(f"X has no components: its {len(x)} samples are all the same")
        if count < len(start):
            warnings.warn(
                f"X varies in only {count} directions: keeping {count} of {len(start)} components", stacklevel=3
            )
        # scikit-learn makes each first entry positive; where that is rounding noise, the first real entry decides.
        first = (abs(directions) > RESOLVED_BY_EIGH).argmax(axis=1)
        directions *= device.xp.sign(directions[device.xp.arange(count), first])[:, None]
        whitening = directions / deviations[:, None]
        white = centred_product(x, mean, whitening.astype(x.dtype), self._precision(device))
        rotation = self._rotation(white, start[:count, :count])

        # scikit-learn's whitening gives unit norm rather than unit variance, and so do its "arbitrary" sources.
        root = len(x) ** 0.5
        scale = 1 if self.whiten == "unit-variance" else root
        self.mean_, self.whitening_ = _stored(mean, x), _stored(whitening / root, x)
        self.components_ = _stored(rotation @ whitening / scale, x)
        self.mixing_ = _stored((directions.T * deviations) @ rotation.T * scale, x)

    def _precision(self, device: devices.Device) -> np.dtype:
        finest = _FINEST_ROUNDED_TOL if device.is_cuda else _FINEST_CPU_TOL
        return np.dtype(np.float64 if callable(self.fun) or 0 < self.tol < finest else np.float32)

    def _rotation(self, white: Array, start: Array) -> Array:
        update = self._update(white)
        if self.algorithm == "parallel":
            orthogonal = decorrelate if white.dtype == np.float32 else plain_decorrelate
            solution = iteration.parallel(update, orthogonal, start, self.tol, self.max_iter)
        else:
            solution = iteration.deflation(update, start, self.tol, self.max_iter)
        self.n_iter_, self.converged_ = solution.rounds, bool(solution.change < self.tol)
        if not self.converged_:
            warnings.warn(
                f"FastICA did not converge: after {self.max_iter} rounds a component still moves by "
                f"{solution.change:.1e}, and tol is {self.tol:g}. Raise max_iter or tol, or ask for fewer components.",
                ConvergenceWarning,
                stacklevel=4 if self.whiten else 3,
            )
        return solution.unmixing

    def _update(self, white: Array) -> iteration.Step:
        arguments = self.fun_args or {}
        if callable(fun := self.fun):
            deflating = self.algorithm == "deflation"

            def derivatives(sources: Array) -> tuple[Array, Array]:
                """As in scikit-learn, `fun` sees all samples at once, and under deflation a flat array."""
                g, slope = fun(sources[0] if deflating else sources, **arguments)
                return g.reshape(sources.shape), namespace(g).asarray(slope).reshape(len(sources), -1).mean(axis=1)

            return partial(plain_update, white, derivatives=derivatives, block_rows=len(white))
        alpha = arguments.get("alpha", 1.0)
        if not 1 <= alpha <= 2:
            raise ValueError(f"alpha must be in [1,2], not {alpha}")
        is_long = white.size * white.shape[1] >= _LEAST_PRODUCTS_TO_ROUND
        may_round = is_long and self.whiten and self.tol >= _FINEST_ROUNDED_TOL and not uses_cuda(white)
        if may_round and (update := rounded_update(white, fun, alpha)):
            return update
        if white.dtype == np.float32:
            return partial(ica_update, white, contrast=fun, alpha=alpha)
        return partial(plain_update, white, derivatives=derivatives_of(fun, alpha))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _stored(attribute: Array, x: Array) -> np.ndarray:
    return to_host(attribute).astype(x.dtype, order="C")
