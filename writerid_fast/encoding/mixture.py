"""A Gaussian mixture with diagonal covariances, fitted by expectation-maximisation."""

import math
import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning

from .. import kernels
from ..estimators.input_checks import answer, on_device
from ..estimators.kmeans import MiniBatchKMeans
from ..estimators.parameters import check_parameters
from ..kernels.mixture.terms import split_mixture
from ..kernels.runtime.arrays import Array, namespace, to_host
from ..kernels.runtime.devices import Device

_LEAST_COUNT = 1e-6
_LEAST_SHARE_OF_VARIANCE = 1e-3
"""A feature that rarely varies, such as a dead unit of a network, counts as having this share of the median variance."""
_SAMPLED_ROWS = 2048
_TAIL = 0.005


class DiagonalMixture(DensityMixin, BaseEstimator):
    """In place of scikit-learn's `GaussianMixture(covariance_type="diag")`, started from k-means as that is.

    No variance falls under `variance_floor` times its feature's, so no feature's unit matters.
    It stops when a round raises the mean log-likelihood by less than `tol`.
    """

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
        check_parameters(self)
        with on_device(self, X, reset=True, min_rows=2) as x:
            kmeans = MiniBatchKMeans(self.n_components, random_state=self.random_state, device=self.device).fit(x)
            floor = self.variance_floor * _usual_variances(x)
            origin = np.median(kmeans.cluster_centers_, axis=0)
            x = (x - namespace(x).asarray(origin)).astype(np.float32, copy=False)
            start = _clusters_as_mixture(x, kmeans.labels_, kmeans.cluster_centers_ - origin, floor)
            parts = split_mixture(self._iterate(x, start, floor))
            self.weights_, means, self.covariances_ = (part.astype(origin.dtype) for part in parts)
            self.means_ = means + origin
        if not self.converged_:
            message = f"The mixture did not converge in {self.max_iter} rounds: raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def score_samples(self, X: Array) -> Array:
        """Each row's log-likelihood, as float32."""
        return answer(self, X, self._log_likelihoods, min_rows=0)

    def score(self, X: Array, y: None = None) -> float:
        """The mean log-likelihood."""
        return float(to_host(self.score_samples(X)).mean(dtype=np.float64))

    def _log_likelihoods(self, x: Array) -> Array:
        mixture = joined_mixture(self.weights_, self.means_, self.covariances_)
        return kernels.mixture_statistics(x, [0, len(x)], mixture).log_likelihoods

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


def _usual_variances(x: Array) -> np.ndarray:
    """Each feature's over a sample, with its tails clipped so that no outlier sets it."""
    sample = np.sort(to_host(x[:: 1 + len(x) // _SAMPLED_ROWS]).astype(np.float64), axis=0)
    tail = math.ceil(_TAIL * len(sample))
    low, high = sample[tail], sample[-1 - tail]
    varies = low < high
    variances = sample.clip(low, high).var(axis=0)
    if varies.all():
        return variances
    whole = to_host((x - x[0]).var(axis=0, dtype=np.float64))
    if not whole.any():
        raise ValueError(f"no mixture can be fitted to X: its {len(x)} rows are all the same")
    return np.where(varies, variances, np.maximum(whole, _LEAST_SHARE_OF_VARIANCE * np.median(whole[whole > 0])))


def _clusters_as_mixture(x: Array, labels: np.ndarray, centers: np.ndarray, floor: np.ndarray) -> np.ndarray:
    xp, counts = namespace(x), np.bincount(labels, minlength=len(centers)).clip(_LEAST_COUNT)
    squares = x - xp.asarray(centers, x.dtype)[xp.asarray(labels)]
    squares *= squares
    by_cluster = squares[xp.asarray(labels.argsort(kind="stable"))]
    sums = xp.stack([part.sum(axis=0) for part in xp.split(by_cluster, counts.astype(int).cumsum()[:-1].tolist())])
    return joined_mixture(counts / len(x), centers, np.maximum(to_host(sums) / counts[:, None], floor))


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
