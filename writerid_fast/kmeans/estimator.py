"""Mini-batch k-means with scikit-learn's parameters and attributes."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import cluster
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from .. import kernels
from ..estimator_input import device_for, float_matrix
from ..kernels.cluster import scaled_rows
from ..kernels.runtime.arrays import Array, Caller, namespace, require_finite, to_host
from ..kernels.runtime.devices import Device
from . import fitting
from .frame import Frame, Rows

_VALUES_PER_BLOCK = 2**24


class MiniBatchKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """K-means in place of `sklearn.cluster.MiniBatchKMeans`, for NumPy, CuPy and torch arrays.

    It takes that class's parameters and has its fitted attributes, as NumPy arrays; `counts_` is each cluster's weight.
    Methods answer in the kind of array they are given. These parameters differ:

    init: "random" by default, since splitting and merging clusters then does the work of k-means++ at less cost.
    batch_size: by default a tenth of the rows being iterated on.
    min_improvement: the share by which an epoch must lower the inertia to count for `max_no_improvement`.
    reassignment_ratio: 0 relocates only empty clusters; any more, every cluster that would do better elsewhere.
    device: "auto", "cpu" or "cuda[:n]".
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **cluster.MiniBatchKMeans._parameter_constraints,
        "batch_size": [Interval(Integral, 1, None, closed="left"), None],
        "min_improvement": [Interval(Real, 0, 1, closed="left")],
        "device": [str, Device],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., Array] | Array = "random",
        max_iter: int = 100,
        batch_size: int | None = None,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        min_improvement: float = 0.005,
        device: str | Device = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.min_improvement = min_improvement
        self.device = device

    def fit(self, X: Array, y: None = None, sample_weight: Array | None = None) -> Self:
        """Clusters `X`, which is (samples, features)."""
        self._validate_params()
        with Caller(X):
            x = float_matrix(self, X, reset=True)
            device, random = device_for(x, self.device), check_random_state(self.random_state)
            with device.current():
                x, weights = device.put(x), _checked_weights(sample_weight, len(x), device)
                self._require_enough_rows(x, weights)
                starts = [partial(self._start, random)] * (1 if isinstance(self.n_init, str) else self.n_init)
                result = fitting.fit(Frame(x, weights), self.n_clusters, starts, self._settings(), random.random())
                self.n_iter_, self.n_steps_ = result.epochs, result.steps
                self._store(result, x, weights)
        if (found := np.count_nonzero(self.counts_)) < self.n_clusters:
            message = f"Found only {found} distinct clusters for n_clusters={self.n_clusters}: X has duplicate points."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Array, y: None = None, sample_weight: Array | None = None) -> Self:
        """Adds one batch of a stream: each centre stays the mean of all the rows that it was ever given."""
        self._validate_params()
        is_first = not hasattr(self, "cluster_centers_")
        with Caller(X):
            x = float_matrix(self, X, reset=is_first)
            device = device_for(x, self.device)
            with device.current():
                xp = device.xp
                x, weights = device.put(x), _checked_weights(sample_weight, len(x), device)
                require_finite(x, "X")
                if is_first:
                    centers, counts = self._first_centers(x, weights), xp.zeros(self.n_clusters)
                else:
                    centers, counts = device.put(self.cluster_centers_), device.put(self.counts_)
                all_weights = xp.concatenate([counts, xp.ones(len(x)) if weights is None else weights])
                frame = Frame(xp.concatenate([centers, x]), all_weights)
                self._store(fitting.extend(frame, len(centers), self._settings().merge), x, weights)
        self.n_steps_ = 1 if is_first else self.n_steps_ + 1
        return self

    def predict(self, X: Array) -> Array:
        """The index of each row's nearest centre."""
        return self._answer(X, lambda x, centers: kernels.nearest(x, centers, k=1).indices[:, 0])

    def ratio_filter(self, X: Array, max_ratio: float = 0.9) -> Array:
        """As `predict`, but -1 where the distance to the nearest centre is over `max_ratio` of that to the second."""
        return self._answer(X, partial(kernels.ratio_filter, max_ratio=max_ratio))

    def transform(self, X: Array) -> Array:
        """The distances from every row to every centre."""
        check_is_fitted(self)
        with Caller(X) as caller:
            x, xp = float_matrix(self, X, reset=False), caller.xp
            require_finite(x, "X")
            centers = xp.asarray(self.cluster_centers_, xp.float64)
            origin = centers.mean(axis=0)
            centers, distances = centers - origin, xp.empty((len(x), len(centers)), x.dtype)
            for block in _blocks(len(x), max(centers.shape)):
                rows = x[block] - origin
                squared = (rows**2).sum(axis=1)[:, None] - 2 * rows @ centers.T + (centers**2).sum(axis=1)
                distances[block] = xp.sqrt(squared.clip(0))
            return caller.give(distances)

    def score(self, X: Array, y: None = None, sample_weight: Array | None = None) -> float:
        """Minus the inertia of `X`."""
        distances = to_host(self._answer(X, lambda x, centers: kernels.nearest(x, centers, k=1).distances))
        return -_inertia(distances, _checked_weights(sample_weight, len(distances), Device()))

    def _settings(self) -> fitting.Settings:
        return fitting.Settings(
            max_iter=self.max_iter,
            batch_size=self.batch_size,
            tol=self.tol,
            min_improvement=self.min_improvement,
            max_no_improvement=self.max_no_improvement,
            merge=self.reassignment_ratio > 0,
            verbose=bool(self.verbose),
        )

    def _require_enough_rows(self, x: Array, weights: Array | None) -> None:
        count = len(x) if weights is None else int((weights > 0).sum())
        if count < self.n_clusters:
            which = "" if count == len(x) else " of positive weight"
            raise ValueError(f"n_samples={count}{which} should be >= n_clusters={self.n_clusters}.")

    def _first_centers(self, x: Array, weights: Array | None) -> Array:
        self._require_enough_rows(x, weights)
        frame, random = Frame(x, weights), check_random_state(self.random_state)
        rows = frame.rows(fitting.scattered_order(frame, random.random()))
        return frame.outward(self._start(random, frame, rows))

    def _start(self, random: np.random.RandomState, frame: Frame, rows: Rows) -> Array:
        xp = frame.xp
        if isinstance(self.init, str) and self.init == "random":
            first = random.randint(len(rows.x) - self.n_clusters + 1)
            return rows.x[first : first + self.n_clusters]
        sample = slice(max(self.init_size or max(3 * self.n_clusters, 3072), self.n_clusters))
        if isinstance(self.init, str):
            x, weights = to_host(rows.x[sample]), to_host(rows.weights[sample])
            chosen, _ = cluster.kmeans_plusplus(
                x, self.n_clusters, sample_weight=weights / weights.max(), random_state=random
            )
            return xp.asarray(chosen)
        centers = self.init
        if callable(centers):
            centers = centers(to_host(frame.outward(rows.x[sample])), self.n_clusters, random_state=random)
        centers, shape = to_host(centers, "init").astype(np.float64), (self.n_clusters, rows.x.shape[1])
        if centers.shape != shape:
            raise ValueError(f"init has shape {centers.shape}, but n_clusters and the features of X make {shape}")
        require_finite(centers, "init")
        return frame.inward(xp.asarray(centers))

    def _store(self, result: fitting.Clustering, x: Array, weights: Array | None) -> None:
        centers = result.centers.astype(x.dtype)
        self.cluster_centers_, self.counts_ = to_host(centers), to_host(result.masses)
        if self.compute_labels:
            indices, distances = kernels.nearest(*_in_float32(x, centers), k=1)
            self.labels_, self.inertia_ = to_host(indices[:, 0]), _inertia(distances, weights)

    def _answer(self, X: Array, kernel: Callable[[Array, Array], Array]) -> Array:
        check_is_fitted(self)
        with Caller(X) as caller:
            x = float_matrix(self, X, reset=False)
            device = device_for(x, self.device)
            with device.current():
                result = kernel(*_in_float32(device.put(x), device.put(self.cluster_centers_)))
            return caller.give(caller.take(result, "result", dtype=result.dtype))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _checked_weights(sample_weight: Array | None, count: int, device: Device) -> Array | None:
    if sample_weight is None:
        return None
    weights = to_host(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape not in [(), (count,)]:
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    require_finite(weights, "sample_weight")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError(f"sample_weight must not be negative or all zero: it is {weights.min()} to {weights.max()}")
    return device.put(np.full(count, weights))


def _in_float32(x: Array, centers: Array) -> tuple[Array, Array]:
    """Centres float64 data before rounding it, which would otherwise lose what lies far from the origin."""
    if x.dtype == centers.dtype == np.float32:
        return x, centers
    origin = centers.mean(axis=0, dtype=np.float64)
    rows, _ = scaled_rows(x, namespace(x).arange(len(x)), origin, 1.0)
    return rows, (centers - origin).astype(np.float32)


def _inertia(distances: Array, weights: Array | None) -> float:
    squared = distances.ravel().astype(np.float64) ** 2
    return float((squared if weights is None else squared * weights).sum())


def _blocks(count: int, width: int) -> list[slice]:
    size = 1 + _VALUES_PER_BLOCK // width
    return [slice(first, first + size) for first in range(0, count, size)]
