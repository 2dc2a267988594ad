"""The paper's steps, from sampling the pages to encoding them. `stage` says where to save their work."""

import logging
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .. import kernels
from ..descriptors.describer import Describer
from ..encoding.encoders import ENCODERS
from ..kernels.runtime.arrays import Array, namespace
from ..kernels.runtime.devices import Device
from ..model.batching import describe_pages
from ..pages import Page, PageInputs, find_pages
from ..progress import Progress, silent
from ..recipes import Recipe
from ..storage.checkpoint import UNSAVED, Stage
from ..streaming import Outcome
from ..streaming.resuming import report_skipped, resumed
from ..surrogates import Sample, fit_pca, random_rows, root_sift, sample_pages, surrogate_classes, whiten_by_pca
from ..surrogates.sampling import MapWriting
from ..writing.finder import Finder
from ..writing.rescan import rescanned
from .writers import Writers

logger = logging.getLogger(__name__)
_Item = TypeVar("_Item")

# The ratio filter keeps about two patches in five, which leaves the network about as many as k-means had.
DRAWN_PER_CLUSTERED = 2.4
MIN_PAGES = 2
MIN_KEYPOINTS = 100
MIN_KEYPOINTS_PER_CLUSTER = 100
# Whitening stores a direction for each of its pages, and its fit is cubic in their number.
MAX_WHITENING_PAGES = 4096  # with their rescans
_PATCHES_PER_REPORT = 65_536

# The fields that each stage reads, besides those of the stages before it.
CUTTING_FIELDS = ("contours", "keypoints", "patches", "declutter", "finder")
TARGET_FIELDS = ("has_network", "targets", "n_samples", "sift_dimensions", "n_classes", "max_ratio")
DESCRIPTOR_FIELDS = ("descriptor", "depth", "schedule", "zernike_radius")
CODEBOOK_FIELDS = ("encoder", "n_codebooks", "n_clusters")


def draw_sample(
    pages: PageInputs,
    recipe: Recipe,
    seed: int,
    device: Device,
    progress: Progress = silent,
    stage: Stage = UNSAVED,
    map_writing: MapWriting | None = None,
    finder: Finder | None = None,
) -> Sample:
    """The patches and SIFT descriptors that a recipe learns from."""
    found = list(find_pages(pages))
    if len(found) < MIN_PAGES:
        raise ValueError(f"training needs at least {MIN_PAGES} pages, but found {len(found)}")
    sample = sample_pages(found, sample_size(recipe), seed, device, progress, recipe, stage, map_writing, finder)
    if len(sample.pages) < MIN_PAGES or len(sample.patches) < MIN_KEYPOINTS:
        raise ValueError(
            f"training needs at least {MIN_PAGES} pages with writing and {MIN_KEYPOINTS} keypoints, but "
            f"{len(sample.pages)} of the {len(found)} pages are usable and gave {len(sample.patches)} keypoints"
        )
    return sample


def sample_size(recipe: Recipe) -> int:
    return round(DRAWN_PER_CLUSTERED * recipe.n_samples) if recipe.has_network else recipe.n_samples


def scaled_to(sample: Sample, recipe: Recipe, writers: Writers | None = None) -> Recipe:
    """The recipe with no more classes and clusters than the sample can fill, or with a class for each writer."""
    if recipe.targets == "writers" and writers:
        recipe = replace(recipe, n_classes=len(_writer_classes(sample, writers)))
    drawn, used = len(sample.patches), min(len(sample.patches), recipe.n_samples)
    limits = {}
    if recipe.has_network and recipe.targets == "clusters":
        limits["n_classes"] = "surrogate classes", min(used, drawn // recipe.min_class_size)
    if recipe.encoder != "sum":
        limits["n_clusters"] = "clusters a codebook", used // MIN_KEYPOINTS_PER_CLUSTER
    for field, (what, most) in limits.items():
        if (asked := getattr(recipe, field)) > (most := max(2, most)):
            logger.warning("Small training set (%d keypoints): %d %s instead of %d", drawn, most, what, asked)
            recipe = replace(recipe, **{field: most})  # type: ignore[arg-type]
    return recipe


def make_targets(sample: Sample, recipe: Recipe, seed: int, device: Device, writers: Writers | None = None) -> Array:
    """Each patch's class, or -1 for a patch that the network is not to see. Without a network there are none."""
    if not recipe.has_network:
        return np.empty(0, np.int64)
    if recipe.targets == "clusters":
        descriptors = whiten_by_pca(root_sift(sample.descriptors), recipe.sift_dimensions)
        return surrogate_classes(descriptors, recipe, seed, device)
    writers = writers or {}
    classes = _writer_classes(sample, writers)
    return np.repeat([classes.get(writers.get(page.name), -1) for page in sample.pages], sample.counts)


def _writer_classes(sample: Sample, writers: Writers) -> dict[str | None, int]:
    known = {writer for page in sample.pages if (writer := writers.get(page.name)) is not None}
    if len(known) < 2:
        raise ValueError(f"targets 'writers' need at least 2 writers, but the usable pages have {len(known)}")
    return {writer: number for number, writer in enumerate(sorted(known))}


def learn_descriptor(
    sample: Sample,
    targets: Array,
    recipe: Recipe,
    seed: int,
    device: str | Device,
    progress: Progress = silent,
    stage: Stage = UNSAVED,
    start: dict[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """The weights of a `Describer`: a network's, RootSIFT's principal components, or none for Zernike moments."""
    if recipe.descriptor == "zernike":
        return {}
    if recipe.descriptor == "rootsift":
        return fit_pca(root_sift(sample.descriptors), recipe.sift_dimensions)._asdict()
    from ..descriptors.training import train_network

    kept = namespace(sample.patches).asarray(targets >= 0)
    logger.info("The network learns from %d of the %d patches", int(kept.sum()), len(kept))
    return train_network(
        kernels.standardize_patches(sample.patches[kept]) if recipe.patches == "grey" else sample.patches[kept],
        targets[targets >= 0],
        recipe.n_classes if recipe.targets == "clusters" else int(targets.max()) + 1,
        architecture=recipe.descriptor,
        depth=recipe.depth,
        schedule=recipe.schedule,
        seed=seed,
        device=str(device),
        stage=stage,
        progress=progress,
        start=start,
    )


def describe_sample(describer: Describer, sample: Sample, seed: int, progress: Progress = silent) -> Array:
    """The descriptors of `n_samples` of the sample's points."""
    inputs = sample.patches if describer.embedder else sample.descriptors
    inputs, parts = random_rows(inputs, describer.recipe.n_samples, seed), []
    for start in range(0, len(inputs), _PATCHES_PER_REPORT):
        parts.append(describer(inputs[start : start + _PATCHES_PER_REPORT]))
        progress("Fitting the codebooks", start + len(parts[-1]), len(inputs))
    return describer.device.xp.concatenate(parts)


def fit_codebooks(descriptors: Array, recipe: Recipe, seed: int, device: Device) -> np.ndarray:
    return ENCODERS[recipe.encoder].fit(descriptors, recipe.n_clusters, recipe.n_codebooks, seed, device)


def encode_with_rescans(
    pages: list[Page],
    describer: Describer,
    codebooks: np.ndarray,
    seed: int,
    progress: Progress = silent,
    stage: Stage = UNSAVED,
) -> np.ndarray:
    """The unwhitened vectors of the pages and of their rescans, (1 + rescans, pages, width); NaN where one fails."""
    recipe, encoder = describer.recipe, ENCODERS[describer.recipe.encoder]
    rescans = [rescanned(page, (seed, row, copy)) for copy in range(recipe.rescans) for row, page in enumerate(pages)]
    on_device = describer.device.put(codebooks)

    def pool(descriptors: Array, offsets: np.ndarray) -> Array:
        return encoder.encode(descriptors, offsets, on_device, recipe.power)

    def encode(some: list[Page]) -> Generator[Outcome, None, None]:
        with closing(describe_pages(some, describer, pool)) as done:
            yield from (outcome._replace(value={"vector": outcome.value}) for outcome in done)

    vectors = np.full((len(pages) + len(rescans), encoder.width(codebooks.shape)), np.nan, np.float32)
    with closing(resumed(encode, pages + rescans, stage)) as outcomes:
        for row, outcome in enumerate(outcomes):
            if outcome.error is None:
                vectors[row] = outcome.value["vector"]
            elif row < len(pages):  # The file has changed since it was sampled, which is no reason to lose the network.
                report_skipped(outcome.error)
            progress("Fitting the whitening", row + 1, len(vectors))
    return vectors.reshape(1 + recipe.rescans, len(pages), vectors.shape[1])


def whitening_pages(pages: list[_Item], recipe: Recipe, seed: int) -> list[_Item]:
    """Those that the whitening and the exemplar SVMs are fitted on."""
    if recipe.whitening == "none" and not recipe.exemplar_svm:
        return []
    most = max(MIN_PAGES, MAX_WHITENING_PAGES // (1 + recipe.rescans))
    if len(pages) > most:
        logger.info("Fitting the whitening on %d of the %d pages", most, len(pages))
    return [pages[index] for index in random_rows(np.arange(len(pages)), most, seed)]
