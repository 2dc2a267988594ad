"""The evidence that a collection's pages share a hand. It rests on the stored vectors, so other pages play no part."""

from functools import cached_property

import numpy as np

from ... import kernels
from ...ranking.same_hand import Calibration, Profiles, evidence
from ..store.catalogue import NO_MODEL
from ..store.vectors import Numbers, batches
from .space import fitted_pages
from .state import State

_PAGES_FOR_A_GUESS = 512


class Likeness:
    """For one state. `of_model` is the model's calibration, or None if it has to be guessed from the pages."""

    def __init__(self, state: State, of_model: Calibration | None) -> None:
        self.state, self._of_model, self.is_calibrated = state, of_model, of_model is not None

    @cached_property
    def calibration(self) -> Calibration:
        if self._of_model:
            return self._of_model
        sample, is_centred = fitted_pages(self.state.stored)[:_PAGES_FOR_A_GUESS], self.state.header.model != NO_MODEL
        return Calibration.guessed(self.state.stored.vectors(sample), self.strokes(sample), is_centred)

    def strokes(self, numbers: Numbers) -> np.ndarray:
        return np.array([self.state.rows[number].strokes for number in numbers], np.float32)

    def read(self, numbers: Numbers) -> tuple[np.ndarray, Profiles]:
        """These pages' vectors and profiles."""
        vectors = self.state.stored.vectors(numbers)
        return vectors, self.calibration.profiles(vectors, self.strokes(numbers))

    def probabilities(self, numbers: Numbers) -> np.ndarray:
        """For every two of these pages."""
        return self.calibration.probability(self.state.stored.vectors(numbers), self.strokes(numbers))

    def evidence(self, vector: np.ndarray, strokes: float | None, numbers: Numbers) -> np.ndarray:
        """Between one piece of writing and each of these pages."""
        found = [np.empty(0, np.float32)]
        for some in batches(numbers):
            vectors = np.vstack([vector, self.state.stored.vectors(some)])
            profiles = self.calibration.profiles(vectors, np.append(np.float32(strokes), self.strokes(some)))
            own, others = profiles.take(slice(1)), profiles.take(slice(1, None))
            [likeness] = self.calibration.likeness(kernels.project(vectors[:1], vectors[1:]), own, others)
            found.append(evidence(likeness, own.trust * others.trust))
        return np.concatenate(found)
