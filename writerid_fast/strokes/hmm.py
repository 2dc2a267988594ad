"""Recognition by one left-to-right hidden Markov model a class, which reads a sample column by column."""

from typing import Self

import numpy as np
from hmmlearn.hmm import GaussianHMM
from sklearn.decomposition import PCA

N_STATES = 12
MAX_FEATURES = 16
ROUNDS = 5
# With a handful of samples a class, a state's variance must lean on that of all the data.
VARIANCE_FLOOR = 0.1


class HiddenMarkovClassifier:
    """Each column is reduced to at most `n_components` principal components, and each state emits a Gaussian."""

    def __init__(self, n_components: int) -> None:
        self.n_components = n_components

    def fit(self, samples: np.ndarray, labels: np.ndarray) -> Self:
        columns = _columns(samples)
        self.pca_ = PCA(min(self.n_components, MAX_FEATURES, *columns.shape), svd_solver="full").fit(columns)
        sequences = self._sequences(samples)
        floor = VARIANCE_FLOOR * self.pca_.explained_variance_ + 1e-6
        self.classes_ = np.unique(labels)
        self.models_ = [_fit_model(sequences[labels == label], floor) for label in self.classes_]
        return self

    def predict(self, samples: np.ndarray) -> np.ndarray:
        sequences = self._sequences(samples)
        return self.classes_[np.argmax([log_likelihoods(model, sequences) for model in self.models_], axis=0)]

    def _sequences(self, samples: np.ndarray) -> np.ndarray:
        return self.pca_.transform(_columns(samples)).reshape(len(samples), samples.shape[2], -1).astype(np.float64)


def log_likelihoods(model: GaussianHMM, sequences: np.ndarray) -> np.ndarray:
    """`model.score` of every sequence at once, for a left-to-right model; hmmlearn takes one sequence a call."""
    variances = np.diagonal(model.covars_, axis1=1, axis2=2)
    constant = (model.means_**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
    with np.errstate(divide="ignore"):
        forward = np.tile(np.log(model.startprob_), (len(sequences), 1))
        stay, advance = np.log(np.diag(model.transmat_)), np.log(np.diag(model.transmat_, 1))
    for step, frames in enumerate(sequences.transpose(1, 0, 2)):
        if step:
            arriving = forward[:, :-1] + advance
            forward += stay
            forward[:, 1:] = np.logaddexp(forward[:, 1:], arriving)
        forward += frames @ (model.means_ / variances).T - 0.5 * (frames**2 @ (1 / variances).T + constant)
    return np.logaddexp.reduce(forward, axis=1)


def _columns(samples: np.ndarray) -> np.ndarray:
    return samples.transpose(0, 2, 1).reshape(-1, samples.shape[1])


def _fit_model(sequences: np.ndarray, floor: np.ndarray) -> GaussianHMM:
    count, length, width = sequences.shape
    n_states = min(N_STATES, length)
    segments = np.array_split(sequences, n_states, axis=1)
    means = np.stack([segment.mean(axis=(0, 1)) for segment in segments])
    transitions = np.eye(n_states) + np.eye(n_states, k=1)
    # The priors keep a state that no sample visits well defined. One round a call lets the floor follow each.
    model = GaussianHMM(
        n_states, n_iter=1, init_params="", params="tmc", means_prior=means, means_weight=1e-3, transmat_prior=1.1
    )
    model.n_features = width
    model.startprob_ = np.eye(n_states)[0]
    model.transmat_ = transitions / transitions.sum(axis=1, keepdims=True)
    model.means_ = means
    model.covars_ = np.stack([segment.var(axis=(0, 1)) for segment in segments]) + floor
    for _ in range(ROUNDS):
        model.fit(sequences.reshape(-1, width), [length] * count)
        model.covars_ = np.diagonal(model.covars_, axis1=1, axis2=2) + floor
    return model
