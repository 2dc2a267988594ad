"""Exemplar SVM feature encoding as an estimator."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from ..estimators.input_checks import answer, on_device
from ..estimators.parameters import check_parameters
from ..kernels.runtime.arrays import Array, is_cupy, to_host
from ..kernels.runtime.devices import Device
from .choose_c import best_c, validation_scores
from .exemplars import DEFAULT_C, Exemplars


class ExemplarSVM(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replaces each query by the unit weights of a linear SVM that tells it from the negatives given to `fit`.

    The SVM is `LinearSVC(C=C, class_weight="balanced")`. With `C=None`, `fit(negatives, writers)` chooses C by two
    folds that share no writer and records each candidate's mAP in `scores_`; without writers it takes the default.
    `C_` is the value in use.
    """

    def __init__(self, C: float | None = None, *, device: str | Device = "auto") -> None:
        self.C = C
        self.device = device

    def fit(self, X: Array, y: Iterable[Hashable] | None = None) -> Self:
        """`X` holds the negatives: pages by other writers than the queries'. `y` may hold their writers."""
        check_parameters(self)
        with on_device(self, X, reset=True) as x:
            x = x.astype(np.float32)  # a copy, which the caller cannot change
            scores = validation_scores(x, y) if self.C is None and y is not None else {}
            C = best_c(scores) if scores else self.C or DEFAULT_C
            self._prepared = {_place(x): Exemplars(x, C)}
            self.negatives_, self.C_, self.scores_ = to_host(x), C, scores
        return self

    def transform(self, X: Array) -> Array:
        """Float32 rows of unit length, in the kind of array given. A row of zeros, which is no page, stays zero."""
        return answer(self, X, self._transform, min_rows=0)

    def _transform(self, x: Array) -> Array:
        if (place := _place(x)) not in self._prepared:
            self._prepared[place] = Exemplars(place.put(self.negatives_), self.C_)
        return self._prepared[place].transform(x)

    def __getstate__(self) -> dict[str, Any]:
        """What was prepared suits one device, and is made again where it is needed."""
        return {**super().__getstate__(), "_prepared": {}}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _place(x: Array) -> Device:
    return Device(x.device.id if is_cupy(x) else None)
