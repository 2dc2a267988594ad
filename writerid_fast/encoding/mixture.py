"""A Gaussian mixture with diagonal covariances, fitted by expectation-maximisation."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from .. import kernels
from ..estimators.input_checks import in_kind_of, on_device
from ..estimators.kmeans import MiniBatchKMeans
from ..kernels.mixture.terms import split_mixture
from ..kernels.runtime.arrays import Array, namespace, to_host
from ..kernels.runtime.devices import Device
from .page_encoder import COUNT, POSITIVE

_LEAST_COUNT = 1e-6
_LEAST_SHARE_OF_VARIANCE = 1e-3
"""A feature that barely varies, such as a dead unit of a network, counts as having this share of the mean variance."""


class DiagonalMixture(DensityMixin, BaseEstimator):
    """In place of scikit-learn's `GaussianMixture(covariance_type="diag")`, started from k-means as that is.

    No variance falls under `variance_floor` times its feature's over all rows, so the data's unit does not matter.
    It stops when a round raises the mean log-likelihood by less than `tol`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
        "variance_floor": [POSITIVE],
        "max_iter": [COUNT],
        "random_state": ["random_state"],
        "device": [str, Device],
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        tol: float = 1e-3,
        variance_floor: float = 1e-3,
        max_iter: int = 200,
        random_state: int | np.random.RandomState | None = None,
        device: str | Device = "auto",
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.variance_floor = variance_floor
        self.max_iter = max_iter
        self.random_state = random_state
        self.device = device

    def fit(self, X: Array, y: None = None) -> Self:
        """Sets `weights_`, `means_` and `covariances_`, and `converged_`, `n_iter_` and `lower_bound_`."""
        self._validate_params()
        with on_device(self, X, reset=True, min_rows=2) as x:
            kmeans = MiniBatchKMeans(self.n_components, random_state=self.random_state, device=self.device).fit(x)
            origin = x.mean(axis=0, dtype=np.float64).astype(x.dtype)
            x = (x - origin).astype(np.float32, copy=False)
            variances = to_host(namespace(x).square(x).mean(axis=0, dtype=np.float64))
            if not variances.any():
                raise ValueError(f"no mixture can be fitted to X: its {len(x)} rows are all the same")
            floor = self.variance_floor * np.maximum(variances, _LEAST_SHARE_OF_VARIANCE * variances.mean())
            # Narrow, round components of equal weight give the first round the clusters of k-means.
            means = kmeans.cluster_centers_ - to_host(origin)
            narrow = np.full(means.shape, max(kmeans.inertia_ / x.size / 16, floor.mean()))
            mixture = self._iterate(x, joined_mixture(np.full(len(means), 1 / len(means)), means, narrow), floor)
            self.weights_, means, self.covariances_ = (part.astype(origin.dtype) for part in split_mixture(mixture))
            self.means_ = means + to_host(origin)
        if not self.converged_:
            message = f"The mixture did not converge in {self.max_iter} rounds: raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def score_samples(self, X: Array) -> Array:
        """Each row's log-likelihood, as float32."""
        check_is_fitted(self)
        with on_device(self, X, reset=False, min_rows=0) as x:
            origin = self.weights_ @ self.means_  # centring before rounding keeps float64 data that lie far out
            mixture = joined_mixture(self.weights_, self.means_ - origin, self.covariances_)
            centred = x - namespace(x).asarray(origin)
            return in_kind_of(X, kernels.mixture_statistics(centred, [0, len(x)], mixture).log_likelihoods)

    def score(self, X: Array, y: None = None) -> float:
        """The mean log-likelihood."""
        return float(to_host(self.score_samples(X)).mean(dtype=np.float64))

    def _iterate(self, x: Array, mixture: np.ndarray, floor: np.ndarray) -> np.ndarray:
        self.n_iter_, self.lower_bound_, self.converged_ = 0, -np.inf, False
        while self.n_iter_ < self.max_iter and not self.converged_:
            sums, log_likelihoods = kernels.mixture_statistics(x, [0, len(x)], mixture)
            mixture = _maximized(mixture, to_host(sums[0]).astype(np.float64), floor)
            before, self.lower_bound_ = self.lower_bound_, float(log_likelihoods.mean(dtype=np.float64))
            self.n_iter_, self.converged_ = self.n_iter_ + 1, abs(self.lower_bound_ - before) < self.tol
        return mixture


def joined_mixture(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """(K, 1 + 2 D), as `kernels.mixture_statistics` takes it."""
    return np.column_stack([weights, means, variances])


def _maximized(mixture: np.ndarray, sums: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """A component that explains no row stays where it is, with a tiny weight."""
    (_, means, variances), (counts, firsts, seconds) = split_mixture(mixture), split_mixture(sums)
    counts = np.maximum(counts, _LEAST_COUNT)
    shifts, stretches = firsts / counts[:, None], 1 + seconds / counts[:, None]
    return joined_mixture(
        counts / counts.sum(),
        means + shifts * np.sqrt(variances),
        np.maximum(variances * (stretches - shifts**2), floor),
    )
