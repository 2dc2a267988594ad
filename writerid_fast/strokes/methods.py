"""The methods under comparison. Each is made as `METHODS[name](n_components, seed)` and has `fit` and `predict`."""

from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import NMF, PCA, TruncatedSVD
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from ..estimators.ica import FastICA
from .hmm import HiddenMarkovClassifier


class Recognizer(Protocol):
    """Learns labels of samples shaped (n, rows, columns)."""

    def fit(self, samples: np.ndarray, labels: np.ndarray, /) -> Any: ...

    def predict(self, samples: np.ndarray, /) -> np.ndarray: ...


def flatten(samples: np.ndarray) -> np.ndarray:
    return samples.reshape(len(samples), -1)


def ica(n_components: int, seed: int) -> FastICA:
    """FastICA with the source's kurtosis contrast, on the CPU, as these problems are tiny."""
    return FastICA(n_components, fun="cube", random_state=seed, device="cpu")


def eigen(n_components: int, seed: int) -> PCA:
    return PCA(n_components, random_state=seed)


def svd(n_components: int, seed: int) -> TruncatedSVD:
    """Unlike the eigen decomposition of the covariance, this leaves the mean in."""
    return TruncatedSVD(n_components, random_state=seed)


def nmf(n_components: int, seed: int) -> NMF:
    return NMF(n_components, init="nndsvda", tol=1e-3, random_state=seed)


class _NMFWeights(TransformerMixin, BaseEstimator):
    """Weights of unit-length NMF components: at the arbitrary lengths that NMF leaves, a few would decide a cosine."""

    def __init__(self, model: NMF) -> None:
        self.model = model

    def fit(self, rows: np.ndarray, labels: np.ndarray | None = None) -> Self:
        self.signs_ = (1, -1) if rows.min() < 0 else (1,)
        self.model.fit(self._non_negative(rows))
        return self

    def transform(self, rows: np.ndarray) -> np.ndarray:
        return self.model.transform(self._non_negative(rows)) * np.linalg.norm(self.model.components_, axis=1)

    def _non_negative(self, rows: np.ndarray) -> np.ndarray:
        """A wave's troughs become features of their own."""
        return np.hstack([(sign * rows).clip(min=0) for sign in self.signs_])


def _on_rows(*steps: BaseEstimator) -> Pipeline:
    return make_pipeline(FunctionTransformer(flatten), *steps)


def _nearest(*steps: BaseEstimator) -> Pipeline:
    return _on_rows(*steps, KNeighborsClassifier(1, metric="cosine"))


METHODS: dict[str, Callable[[int, int], Recognizer]] = {
    "ICA": lambda count, seed: _nearest(ica(count, seed)),
    "Eigen": lambda count, seed: _nearest(eigen(count, seed)),
    "SVD": lambda count, seed: _nearest(svd(count, seed)),
    "NMF": lambda count, seed: _nearest(_NMFWeights(nmf(count, seed))),
    "ICA + SVM": lambda count, seed: _on_rows(ica(count, seed), SVC(C=10)),
    "Eigen + SVM": lambda count, seed: _on_rows(eigen(count, seed), SVC(C=10)),
    "Neural network": lambda count, seed: _on_rows(
        StandardScaler(with_std=False),
        MLPClassifier((count,), alpha=0.1, learning_rate_init=0.003, tol=1e-3, random_state=seed),
    ),
    "HMM": lambda count, seed: HiddenMarkovClassifier(count),
}
