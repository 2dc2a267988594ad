"""The classifier, and its file."""

import logging
import os
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...estimators.soft_whitening import checked_vectors
from ...kernels.runtime.arrays import require_finite
from ...ranking.metrics import plain_labels
from ...storage.tensor_file import TensorFormat
from .confusion import Confusion
from .svm import COSTS, OneVsRest

if TYPE_CHECKING:
    from ...model import Model

logger = logging.getLogger(__name__)

_FORMAT = TensorFormat("classifier", "writerid-fast classifier", newest=1)


class ScriptClassifier:
    """A linear SVM for each class. Unless `C` is given, stratified 5-fold validation chooses it from 1e-5 to 1e4.

    The methods take rows of page vectors or, if there is a `model`, what `model.encode` takes. Labels are names or
    whole numbers; a page labelled None is passed over. `fingerprint` names the model whose vectors it can classify.
    """

    classes_: list[Any]
    coef_: np.ndarray
    intercept_: np.ndarray
    C_: float
    validation_: dict[float, float]

    def __init__(self, model: "Model | None" = None, C: float | None = None, seed: int = 0) -> None:
        if C is not None and not 0 < C < np.inf:
            raise ValueError(f"C must be positive and finite, not {C}")
        self.model, self.C, self.seed = model, C, seed
        self.fingerprint = None if model is None else model.fingerprint

    def fit(self, pages: Any, labels: Iterable[Hashable]) -> Self:
        """`validation_` then holds the accuracy, in percent, of each C that was tried."""
        vectors, given = self._labelled(pages, labels)
        encoded = np.flatnonzero(vectors.any(axis=1))
        vectors, given = vectors[encoded], [given[row] for row in encoded]
        if not (all(isinstance(label, str) for label in given) or all(isinstance(label, int) for label in given)):
            raise ValueError("labels must be all names or all whole numbers")
        classes, codes = np.unique(given, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"a classifier needs pages of at least 2 classes, but the {len(given)} have {len(classes)}"
            )
        require_finite(np.einsum("ij,ij->i", vectors, vectors), "the vectors' squared lengths")
        svms, cost, validation = OneVsRest(vectors, codes, self.seed), self.C, {}
        if cost is None:
            if len(classes) == len(given):
                raise ValueError(f"each of the {len(given)} pages has a class of its own, so C cannot be validated")
            accuracy, loss = svms.validate(COSTS)
            cost = COSTS[np.lexsort((loss, -accuracy))[0]]  # On few pages several tie, and the loss decides.
            validation = dict(zip(COSTS, (100 * accuracy).tolist(), strict=True))
        self.coef_, self.intercept_ = svms.fit(cost)
        self.classes_, self.C_, self.validation_ = classes.tolist(), float(cost), validation
        return self

    def decision_function(self, pages: Any) -> np.ndarray:
        """Each page's margin for each of `classes_`. The largest wins."""
        vectors = self._vectors(pages)
        self._require_fit()
        if vectors.shape[1] != self.coef_.shape[1]:
            raise ValueError(f"vectors have {vectors.shape[1]} columns, but were {self.coef_.shape[1]} wide in fitting")
        return vectors @ self.coef_.T + self.intercept_

    def predict(self, pages: Any) -> list[Any]:
        """Each page's class, or None for a row of zeros, which is a page without descriptors."""
        vectors = self._vectors(pages)
        best = self.decision_function(vectors).argmax(axis=1)
        return [self.classes_[code] if vector.any() else None for code, vector in zip(best, vectors, strict=True)]

    def score(self, pages: Any, labels: Iterable[Hashable]) -> float:
        """The share of right answers, from 0 to 1, as in scikit-learn."""
        return self.confusion(pages, labels).top1 / 100

    def confusion(self, pages: Any, labels: Iterable[Hashable], missing: Iterable[Hashable] = ()) -> Confusion:
        """`missing` holds the labels of pages that could not be encoded. They count as wrong, as do rows of zeros."""
        vectors, given = self._labelled(pages, labels)
        margins, known = self.decision_function(vectors), list(map(str, self.classes_))
        given += [label for label in plain_labels(missing) if label is not None]
        spelling = {name.casefold(): name for name in known}  # The test's table may spell a class in another way.
        truth = np.array([name if name in known else spelling.get(name.casefold(), name) for name in map(str, given)])
        if unknown := sorted(set(truth.tolist()) - set(known)):
            logger.warning("Classes that the classifier has not seen, which count as wrong: %s", ", ".join(unknown))
        encoded = np.flatnonzero(vectors.any(axis=1))
        return Confusion.of(known, margins[encoded], truth[encoded].tolist(), np.delete(truth, encoded).tolist())

    def check_model(self, fingerprint: str | None) -> None:
        """Raises unless vectors by that model can be classified. None stands for vectors of unknown origin."""
        if fingerprint != self.fingerprint:
            needed, given = (f"model {name[:12]}" if name else "no model" for name in (self.fingerprint, fingerprint))
            raise ValueError(f"the classifier was fitted on vectors by {needed}, but these come from {given}")

    def save(self, path: str | os.PathLike[str]) -> None:
        self._require_fit()
        about = {"format_version": _FORMAT.newest, "model": self.fingerprint, "classes": self.classes_, "C": self.C_}
        arrays = {"weights": np.ascontiguousarray(self.coef_), "intercepts": np.ascontiguousarray(self.intercept_)}
        _FORMAT.write(path, about | {"validation": list(self.validation_.items())}, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str], model: "Model | None" = None) -> Self:
        """What `save` wrote. `model` must be the one that it was fitted with; without one, it takes only vectors."""
        loaded, (about, arrays) = cls(model), _FORMAT.read(path)
        with _FORMAT.blaming(path):
            loaded.coef_, loaded.intercept_ = arrays["weights"], arrays["intercepts"]
            loaded.fingerprint, loaded.classes_, loaded.C_ = about["model"], about["classes"], about["C"]
            loaded.validation_ = dict(about["validation"])
            if not loaded.coef_.shape[:-1] == loaded.intercept_.shape == (len(loaded.classes_),):
                raise ValueError(f"it has {len(loaded.classes_)} classes but weights of shape {loaded.coef_.shape}")
            require_finite(np.column_stack([loaded.coef_, loaded.intercept_]), "its weights")
        if model is not None:
            loaded.check_model(model.fingerprint)
        return loaded

    def _require_fit(self) -> None:
        if not hasattr(self, "coef_"):
            raise ValueError("the classifier has not been fitted")

    def _labelled(self, pages: Any, labels: Iterable[Hashable]) -> tuple[np.ndarray, list[Any]]:
        vectors, labels = self._vectors(pages), plain_labels(labels)
        if len(vectors) != len(labels):
            raise ValueError(f"there are {len(vectors)} pages but {len(labels)} labels")
        rows = [row for row, label in enumerate(labels) if label is not None]
        return vectors[rows], [labels[row] for row in rows]

    def _vectors(self, pages: Any) -> np.ndarray:
        is_rows = isinstance(pages, list | tuple) and len(pages) > 0 and np.ndim(pages[0]) == 1
        if is_rows or (getattr(pages, "ndim", 0) == 2 and "uint8" not in str(pages.dtype)):
            return checked_vectors(pages)
        if self.model is None:
            raise ValueError("a classifier without a model takes only vectors: floats of shape (pages, width)")
        return self.model.encode(pages)
