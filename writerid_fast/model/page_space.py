"""What follows the encoder: the whitening, and then the exemplar SVMs if the recipe has them."""

import numpy as np

from ..encoding.exemplars import Exemplars
from ..encoding.projection import Projection
from ..estimators.soft_whitening import SoftWhitening
from ..kernels.runtime.arrays import Array, to_host
from ..kernels.runtime.devices import Device
from ..recipes import Recipe


class PageSpace:
    """The fitted arrays as float32 on the host, and ready for use on the device."""

    def __init__(self, recipe: Recipe, mean: Array, components: Array, negatives: Array | None, device: Device) -> None:
        self.recipe, self.mean, self.components = recipe, on_host(mean), on_host(components)
        self.negatives = None if negatives is None else on_host(negatives)
        # Shrinking no directions leaves a vector as it is, at unit length.
        whitening = Projection if recipe.whitening == "project" else SoftWhitening
        with device.current():
            self._whitening = whitening(device.put(self.mean), device.put(self.components))
            self._exemplars = None
            if self.negatives is not None and recipe.svm_c:
                self._exemplars = Exemplars(device.put(self.negatives), recipe.svm_c)
        self.dimensions = self._whitening.dimensions

    def transform(self, encoded: Array) -> Array:
        """The pages' final vectors, from the encoder's rows on the device."""
        vectors = self._whitening.transform(encoded)
        return vectors if self._exemplars is None else self._exemplars.transform(vectors)


def on_host(array: Array) -> np.ndarray:
    return np.asarray(to_host(array), np.float32, order="C")
