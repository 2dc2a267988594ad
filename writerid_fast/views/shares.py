"""Split a match's score among a page's patches. docs/report.md derives the split."""

import numpy as np

from .. import kernels
from ..model import Model
from ..ranking import SoftWhitening


def can_share(model: Model) -> bool:
    """Whether the model's vectors are plain VLAD, the one encoding whose way back to the patches is known here."""
    return model.recipe.encoder == "vlad" and not model.recipe.exemplar_svm


class Shares:
    """One page's way from descriptors to its searched `vector`, kept so that a score can be traced back along it."""

    def __init__(self, descriptors: np.ndarray, model: Model, on_collection: SoftWhitening) -> None:
        books, clusters, width = model.codebooks.shape
        sums = kernels.vlad(descriptors, np.array([0, len(descriptors)]), model.codebooks)
        self._vlad = kernels.power_normalize(sums, model.recipe.power).ravel()

        self._whitenings: list[tuple[np.ndarray, bool, float]] = []
        self.vector = self._vlad
        for fitted, shrinks in ((model, model.recipe.whitening != "project"), (on_collection, True)):
            centred = self.vector - fitted.mean
            projected = fitted.components @ centred
            whitened = centred - projected @ fitted.components if shrinks else projected
            length = float(np.linalg.norm(whitened)) or 1.0
            self.vector = whitened / length
            self._whitenings.append((fitted.components, shrinks, length))

        nearest = np.stack([kernels.nearest(descriptors, book, k=1).indices[:, 0] for book in model.codebooks])
        self._cells = nearest + clusters * np.arange(books)[:, None]
        residuals = descriptors - model.codebooks.reshape(-1, width)[self._cells]
        # An entry belongs to the patches that pushed it towards its sign. Dividing it by the signed sum instead would
        # give huge, opposite shares to patches that cancel.
        pushes = np.maximum(residuals * np.sign(sums).reshape(-1, width)[self._cells], 0)
        totals = np.zeros((books * clusters, width), np.float32)
        np.add.at(totals, self._cells, pushes)
        self._parts = pushes / np.where(totals > 0, totals, 1)[self._cells]

    def of_score(self, other: np.ndarray) -> np.ndarray:
        """Each patch's share of `vector @ other`. What the whitenings' means add is spread evenly, so they sum to it."""
        weights = other
        for components, shrinks, length in reversed(self._whitenings):
            weights = (weights - (components @ weights) @ components if shrinks else weights @ components) / length
        entries = (weights * self._vlad).reshape(-1, self._parts.shape[-1])
        shares = np.einsum("bnd,bnd->n", self._parts, entries[self._cells], dtype=np.float64)
        return shares + (self.vector @ other - shares.sum()) / len(shares)
