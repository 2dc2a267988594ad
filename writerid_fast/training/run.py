"""Ties the stages of one training to its checkpoint."""

import logging

import numpy as np

from ..descriptors.describer import Describer
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device, resolve
from ..model import Model
from ..model.calibrating import measure_chance, with_chance
from ..model.file import digest
from ..model.model import bundled_finder
from ..model.page_space import PageSpace
from ..pages import Page
from ..progress import Progress, silent
from ..recipes import Recipe
from ..storage.checkpoint import UNSAVED, Stage
from ..streaming.resuming import of_pages
from ..surrogates import Sample
from ..writing.finder import NETWORKS, Finder
from . import stages
from .gpu_start import rehearsing
from .page_space import fit_space
from .writers import Writers

logger = logging.getLogger(__name__)
_MOST_NOISE = 0.3  # of a vector's squared length. Many hands give half of it, and one book's up to twice as much.


class Run:
    """Each step is saved under a key that adds its own settings to the last step's, so they must come in order."""

    def __init__(
        self,
        recipe: Recipe,
        seed: int,
        device: str | Device,
        progress: Progress = silent,
        writers: Writers | None = None,
        stage: Stage = UNSAVED,
        finder_weights: dict[str, np.ndarray] | None = None,
        start: dict[str, np.ndarray] | None = None,
    ) -> None:
        own = {name: array for name, array in (start or {}).items() if name.partition(".")[0] in NETWORKS}
        self.finder_weights = (finder_weights or own or bundled_finder()) if recipe.finder else {}
        self._start = start and {name: array for name, array in start.items() if name not in own}
        self.recipe, self.device = recipe, resolve(device)
        self._torch_device = device  # Under "auto", torch decides for itself.
        self._seed, self._progress, self._writers, self._stage = seed, progress, writers, stage

    def draw_sample(self, pages: list[Page]) -> Sample:
        with rehearsing(self.recipe, self.device):
            self._stage = of_pages(self._stage, pages)
            finder = Finder(self.finder_weights) if self.recipe.finder else None
            others = stages.sample_size(self.recipe), int(self._seed), finder and digest("", self.finder_weights)
            stage = self._next("sample", stages.CUTTING_FIELDS, *others)
            sample = stages.draw_sample(
                pages, self.recipe, self._seed, self.device, self._progress, stage, None, finder
            )
            self._progress("Clustering descriptors", 0, 1)  # Already, since the rehearsal may still take a while.
        return sample

    def make_targets(self, sample: Sample) -> Array:
        """From here on, `recipe` has the counts that the sample can fill."""
        writers = self._writers
        recipe = self.recipe = stages.scaled_to(sample, self.recipe, writers)
        known = self._writers_of(sample.pages) if recipe.targets == "writers" else None
        [targets] = (
            self._next("targets", stages.TARGET_FIELDS, sample.counts, known)
            .once(lambda: {"targets": stages.make_targets(sample, recipe, self._seed, self.device, writers)})
            .values()
        )
        self._progress("Clustering descriptors", 1, 1)
        return targets

    def learn_descriptor(self, sample: Sample, targets: Array) -> dict[str, np.ndarray]:
        stage = self._next("weights", stages.DESCRIPTOR_FIELDS, *([digest("", self._start)] if self._start else []))
        return stage.once(
            lambda: stages.learn_descriptor(
                sample,
                targets,
                self.recipe,
                self._seed,
                self._torch_device,
                self._progress,
                stage.part("unfinished"),
                self._start,
            )
        )

    def fit_codebooks(self, describer: Describer, sample: Sample) -> np.ndarray:
        def fit() -> dict[str, np.ndarray]:
            descriptors = stages.describe_sample(describer, sample, self._seed, self._progress)
            return {"codebooks": stages.fit_codebooks(descriptors, self.recipe, self._seed, self.device)}

        return self._next("codebooks", stages.CODEBOOK_FIELDS).once(fit)["codebooks"]

    def encode_with_rescans(
        self, describer: Describer, codebooks: np.ndarray, sample: Sample
    ) -> tuple[list[Page], np.ndarray]:
        """The pages that the whitening is fitted on, and their vectors."""
        pages = stages.whitening_pages(sample.pages, self.recipe, self._seed)
        stage = self._next("page vectors", ("power", "rescans"), len(pages))
        return pages, stages.encode_with_rescans(pages, describer, codebooks, self._seed, self._progress, stage)

    def fit_space(self, pages: list[Page], vectors: np.ndarray) -> PageSpace:
        return fit_space(vectors, self.recipe, self._seed, self.device, self._writers_of(pages), self._stage)

    def calibrate(self, model: Model, sample: Sample) -> Model:
        """Centred vectors need no baseline, which is as well where one hand wrote all the pages."""
        baseline, stage = (
            None if self.recipe.whitening == "none" else 0.0,
            self._stage.then("calibration", model.fingerprint),
        )
        [chance] = stage.once(
            lambda: {"chance": measure_chance(model, sample.pages, baseline, self._progress)}
        ).values()
        if self.recipe.whitening == "shrink" and chance[:1].sum() > _MOST_NOISE * len(model.codebooks):
            logger.warning(
                "These pages differ little more than the halves of one do, so this model will split their hands. "
                "For a book or two, `adapt` does better than `train`"
            )
        return with_chance(model, chance)

    def _next(self, name: str, fields: tuple[str, ...], *others: object) -> Stage:
        self._stage = self._stage.then(name, self.recipe.settings(*fields), *others)
        return self._stage

    def _writers_of(self, pages: list[Page]) -> list[str | None] | None:
        return None if self._writers is None else [self._writers.get(page.name) for page in pages]
