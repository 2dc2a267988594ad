"""The parts of training's stages that need no `Run`, so that `reproduce` and `DescriptorEncoder` share them."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..descriptors.describer import Describer
from ..encoding.encoders import ENCODERS
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from ..pages import Page, PageError
from ..progress import Progress, silent
from ..recipes import Recipe
from ..storage.checkpoint import UNSAVED, Stage
from ..streaming import Outcome
from ..streaming.resuming import resumed
from ..surrogates import Sample, random_rows, sample_pages
from ..surrogates.sampling import MapWriting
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


def draw_sample(
    pages: list[Page],
    recipe: Recipe,
    seed: int,
    device: Device,
    progress: Progress = silent,
    stage: Stage = UNSAVED,
    on_writing: MapWriting | None = None,
) -> Sample:
    """The patches and SIFT descriptors that a recipe learns from."""
    if len(pages) < MIN_PAGES:
        raise ValueError(f"training needs at least {MIN_PAGES} pages, but found {len(pages)}")
    sample = sample_pages(pages, sample_size(recipe), seed, device, progress, recipe, stage, on_writing)
    if len(sample.pages) < MIN_PAGES or len(sample.patches) < MIN_KEYPOINTS:
        raise ValueError(
            f"training needs at least {MIN_PAGES} pages with writing and {MIN_KEYPOINTS} keypoints, but "
            f"{len(sample.pages)} of the {len(pages)} pages are usable and gave {len(sample.patches)} keypoints"
        )
    return sample


def sample_size(recipe: Recipe) -> int:
    return round(DRAWN_PER_CLUSTERED * recipe.n_samples) if recipe.has_network else recipe.n_samples


def scaled_to(sample: Sample, recipe: Recipe, writers: Writers | None = None) -> Recipe:
    """The recipe with no more classes and clusters than the sample can fill, or with a class for each writer."""
    if recipe.targets == "writers" and writers:
        recipe = replace(recipe, n_classes=len(writer_classes(sample, writers)))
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


def writer_classes(sample: Sample, writers: Writers) -> dict[str | None, int]:
    known = {writer for page in sample.pages if (writer := writers.get(page.name)) is not None}
    if len(known) < 2:
        raise ValueError(f"targets 'writers' need at least 2 writers, but the usable pages have {len(known)}")
    return {writer: number for number, writer in enumerate(sorted(known))}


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


def collect_vectors(
    encode: Callable[[list[Page]], Generator[Outcome, None, None]],
    pages: list[Page],
    width: int,
    stage: Stage,
    progress: Callable[[int, int], None],
) -> tuple[np.ndarray, dict[int, PageError]]:
    """A row for each page, from the stage or else from `encode`. The pages with errors, by number, have zeros."""

    def named(some: list[Page]) -> Generator[Outcome, None, None]:
        with closing(encode(some)) as fresh:
            yield from (outcome._replace(value={"vector": outcome.value}) for outcome in fresh)

    vectors, errors = np.zeros((len(pages), width), np.float32), {}
    with closing(resumed(named, pages, stage)) as outcomes:
        for row, (_, value, error) in enumerate(outcomes):
            if error is None:
                vectors[row] = value["vector"]
            else:
                errors[row] = error
            progress(row + 1, len(pages))
    return vectors, errors


def whitening_pages(pages: list[_Item], recipe: Recipe, seed: int) -> list[_Item]:
    """Those that the whitening and the exemplar SVMs are fitted on."""
    if recipe.whitening == "none" and not recipe.exemplar_svm:
        return []
    most = max(MIN_PAGES, MAX_WHITENING_PAGES // (1 + recipe.rescans))
    if len(pages) > most:
        logger.info("Fitting the whitening on %d of the %d pages", most, len(pages))
    return [pages[index] for index in random_rows(np.arange(len(pages)), most, seed)]
