"""The stages of one training, each saved in its checkpoint."""

import logging
from functools import partial

import numpy as np

from .. import kernels
from ..descriptors.describer import Describer
from ..kernels.runtime.arrays import Array, namespace
from ..kernels.runtime.devices import Device, resolve
from ..model import Model
from ..model.batching import Pooling, describe_pages
from ..model.calibrating import measure_chance, with_chance
from ..model.file import digest
from ..model.model import bundled_finder
from ..model.page_space import PageSpace
from ..pages import Page
from ..progress import Progress, silent
from ..recipes import Recipe
from ..recipes.stages import settings_of
from ..storage.checkpoint import UNSAVED, Stage
from ..streaming.resuming import of_pages, report_skipped
from ..surrogates import Sample, fit_pca, root_sift, surrogate_classes, whiten_by_pca
from ..writing import map_writing
from ..writing.finder import NETWORKS, Finder
from ..writing.rescan import rescanned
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
            stage = self._next("sample", *others)
            on_writing = partial(map_writing, recipe=self.recipe, device=self.device, finder=finder)
            sample = stages.draw_sample(pages, self.recipe, self._seed, self.device, self._progress, stage, on_writing)
            self._progress("Clustering descriptors", 0, 1)  # Already, since the rehearsal may still take a while.
        return sample

    def make_targets(self, sample: Sample) -> Array:
        """Each patch's class, or -1 for a patch that the network is not to see. Without a network there are none.

        From here on, `recipe` has the counts that the sample can fill.
        """
        recipe = self.recipe = stages.scaled_to(sample, self.recipe, self._writers)
        writers = self._writers_of(sample.pages) if recipe.targets == "writers" else None

        def make() -> Array:
            if not recipe.has_network:
                return np.empty(0, np.int64)
            if recipe.targets == "clusters":
                descriptors = whiten_by_pca(root_sift(sample.descriptors), recipe.sift_dimensions)
                return surrogate_classes(descriptors, recipe, self._seed, self.device)
            classes = stages.writer_classes(sample, self._writers or {})
            return np.repeat([classes.get(writer, -1) for writer in writers or ()], sample.counts)

        targets = self._next("targets", sample.counts, writers).once(lambda: {"targets": make()})["targets"]
        self._progress("Clustering descriptors", 1, 1)
        return targets

    def learn_descriptor(self, sample: Sample, targets: Array) -> dict[str, np.ndarray]:
        """The weights of a `Describer`: a network's, RootSIFT's principal components, or none for Zernike moments."""
        stage = self._next("weights", self._start and digest("", self._start))
        if self.recipe.descriptor == "zernike":
            return stage.once(dict)
        if self.recipe.descriptor == "rootsift":
            return stage.once(lambda: fit_pca(root_sift(sample.descriptors), self.recipe.sift_dimensions)._asdict())
        return stage.once(lambda: self._train_network(sample, targets, stage.part("unfinished")))

    def fit_codebooks(self, describer: Describer, sample: Sample) -> np.ndarray:
        def fit() -> dict[str, np.ndarray]:
            descriptors = stages.describe_sample(describer, sample, self._seed, self._progress)
            return {"codebooks": stages.fit_codebooks(descriptors, self.recipe, self._seed, self.device)}

        return self._next("codebooks").once(fit)["codebooks"]

    def encode_with_rescans(
        self, describer: Describer, codebooks: np.ndarray, sample: Sample
    ) -> tuple[list[Page], np.ndarray]:
        """The pages that the whitening is fitted on, and the vectors that `fit_space` takes."""
        pages, copies = stages.whitening_pages(sample.pages, self.recipe, self._seed), range(self.recipe.rescans)
        rescans = [rescanned(page, (self._seed, row, copy)) for copy in copies for row, page in enumerate(pages)]
        pool = Pooling(self.recipe, codebooks, self.device)
        vectors, errors = stages.collect_vectors(
            partial(describe_pages, describer=describer, pool=pool),
            pages + rescans,
            pool.width,
            self._next("page vectors", len(pages)),
            partial(self._progress, "Fitting the whitening"),
        )
        for row, error in errors.items():
            vectors[row] = np.nan
            if row < len(pages):  # The file has changed since it was sampled, which is no reason to lose the network.
                report_skipped(error)
        return pages, vectors.reshape(1 + len(copies), len(pages), pool.width)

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

    def _train_network(self, sample: Sample, targets: Array, stage: Stage) -> dict[str, np.ndarray]:
        from ..descriptors.training import train_network

        recipe, kept = self.recipe, namespace(sample.patches).asarray(targets >= 0)
        logger.info("The network learns from %d of the %d patches", int(kept.sum()), len(kept))
        return train_network(
            kernels.standardize_patches(sample.patches[kept]) if recipe.patches == "grey" else sample.patches[kept],
            targets[targets >= 0],
            recipe.n_classes,
            architecture=recipe.descriptor,
            depth=recipe.depth,
            schedule=recipe.schedule,
            seed=self._seed,
            device=str(self._torch_device),
            stage=stage,
            progress=self._progress,
            start=self._start,
        )

    def _next(self, name: str, *others: object) -> Stage:
        self._stage = self._stage.then(name, settings_of(self.recipe, name), *others)
        return self._stage

    def _writers_of(self, pages: list[Page]) -> list[str | None] | None:
        return None if self._writers is None else [self._writers.get(page.name) for page in pages]
