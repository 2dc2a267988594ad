"""Mini-batch k-means with scikit-learn's parameters and attributes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ... import kernels
from ...kernels.nearest.wide import search_floats
from ...kernels.runtime.arrays import Array, namespace, require_finite, to_host
from ...kernels.runtime.devices import Device
from ..input_checks import answer, on_device
from ..parameters import check_parameters
from . import assignment, fitting
from .frame import Frame
from .starts import first_centers


class MiniBatchKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """K-means in place of `sklearn.cluster.MiniBatchKMeans`, for NumPy, CuPy and torch arrays.

    It takes that class's parameters and has its fitted attributes, as NumPy arrays; `counts_` is each cluster's weight.
    Methods answer in the kind of array they are given. These parameters differ:

    init: "random" by default, since splitting and merging clusters then does the work of k-means++ at less cost.
    batch_size: by default a tenth of the rows being iterated on, a fifth on a GPU, and at least 256.
    min_improvement: the share by which an epoch must lower the inertia to count for `max_no_improvement`.
    reassignment_ratio: 0 relocates only empty clusters; any more, every cluster that would do better elsewhere.
    device: "auto", "cpu" or "cuda[:n]".
    """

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
        check_parameters(self)
        random = check_random_state(self.random_state)
        with on_device(self, X, reset=True) as x:
            weights = _checked_weights(sample_weight, x)
            self._require_enough_rows(x, weights)
            starts = [self._start(random)] * (1 if isinstance(self.n_init, str) else self.n_init)
            result = fitting.fit(Frame(x, weights), self.n_clusters, starts, self._settings(), random.random())
            self.n_iter_, self.n_steps_ = result.epochs, result.steps
            self._store(result, x, weights)
        if (found := np.count_nonzero(self.counts_)) < self.n_clusters:
            message = f"Found only {found} distinct clusters for n_clusters={self.n_clusters}: X has duplicate points."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Array, y: None = None, sample_weight: Array | None = None) -> Self:
        """Adds one batch of a stream: each centre stays the mean of all the rows that it was ever given."""
        check_parameters(self)
        is_first = not hasattr(self, "cluster_centers_")
        with on_device(self, X, reset=is_first) as x:
            xp, weights = namespace(x), _checked_weights(sample_weight, x)
            require_finite(x, "X")
            if is_first:
                centers, counts = xp.asarray(self._first_centers(x, weights)), xp.zeros(self.n_clusters)
            else:
                centers, counts = xp.asarray(self.cluster_centers_), xp.asarray(self.counts_)
            all_weights = xp.concatenate([counts, xp.ones(len(x)) if weights is None else weights])
            frame = Frame(xp.concatenate([centers, x]), all_weights)
            self._store(fitting.extend(frame, len(centers), self._settings().merge), x, weights)
        self.n_steps_ = 1 if is_first else self.n_steps_ + 1
        return self

    def predict(self, X: Array) -> Array:
        """The index of each row's nearest centre."""
        return self._answer(X, lambda x, centers: search_floats(x, centers, 1)[0].ravel())

    def ratio_filter(self, X: Array, max_ratio: float = 0.9) -> Array:
        """As `predict`, but -1 where the distance to the nearest centre is over `max_ratio` of that to the second."""
        return self._answer(X, partial(kernels.ratio_filter, max_ratio=max_ratio))

    def transform(self, X: Array) -> Array:
        """The distances from every row to every centre."""
        return self._answer(X, assignment.all_distances)

    def score(self, X: Array, y: None = None, sample_weight: Array | None = None) -> float:
        """Minus the inertia of `X`."""
        check_is_fitted(self)
        with on_device(self, X, reset=False) as x:
            centers, weights = namespace(x).asarray(self.cluster_centers_), _checked_weights(sample_weight, x)
            return -assignment.labels_and_inertia(x, centers, weights)[1]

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

    def _first_centers(self, x: Array, weights: Array | None) -> np.ndarray:
        self._require_enough_rows(x, weights)
        frame, random = Frame(x, weights).in_float64(), check_random_state(self.random_state)
        rows = frame.rows(fitting.scattered_order(frame, random.random()))
        return frame.outward(self._start(random)(frame, rows))

    def _start(self, random: np.random.RandomState) -> fitting.Start:
        return partial(first_centers, self.init, self.n_clusters, self.init_size, random)

    def _store(self, result: fitting.Clustering, x: Array, weights: Array | None) -> None:
        self.cluster_centers_, self.counts_ = result.centers.astype(x.dtype), result.masses
        if self.compute_labels:
            centers = namespace(x).asarray(self.cluster_centers_)
            labels, self.inertia_ = assignment.labels_and_inertia(x, centers, weights)
            self.labels_ = to_host(labels)

    def _answer(self, X: Array, compute: Callable[[Array, Array], Array]) -> Array:
        return answer(self, X, lambda x: compute(x, namespace(x).asarray(self.cluster_centers_)))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _checked_weights(sample_weight: Array | None, x: Array) -> Array | None:
    if sample_weight is None:
        return None
    weights = to_host(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape not in [(), (len(x),)]:
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {len(x)} rows")
    require_finite(weights, "sample_weight")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError(f"sample_weight must not be negative or all zero: it is {weights.min()} to {weights.max()}")
    return namespace(x).asarray(np.full(len(x), weights))
