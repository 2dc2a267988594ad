"""Learns a model from unlabelled pages, by the steps of Christlein et al. (2017)."""

import logging
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .encoding.soft_whitening import fit_soft_whitening
from .gpu_start import plain_reductions, rehearsing
from .kernels.runtime import threads as kernel_threads
from .kernels.runtime.arrays import Array, to_host
from .kernels.runtime.devices import Device, resolve
from .model import Model, page_vlad
from .network.embedder import Embedder
from .pages import Page, PageInputs, find_pages
from .pages.rescan import rescanned
from .progress import Progress, silent
from .recipes import Recipe, get_recipe
from .streaming import map_pages
from .surrogates import Sample, random_rows, root_sift, sample_pages, surrogate_classes, whiten_by_pca

logger = logging.getLogger(__name__)

# The ratio filter keeps about two patches in five, which leaves the network about as many as k-means had.
DRAWN_PER_CLUSTERED = 2.4
MIN_PAGES = 2
MIN_KEYPOINTS = 100
MIN_KEYPOINTS_PER_CLUSTER = 100
# Whitening stores a direction for each of its pages, and its fit is cubic in their number.
MAX_WHITENING_PAGES = 4096  # with their rescans
_PATCHES_PER_REPORT = 65_536


def train(
    pages: PageInputs,
    recipe: str | Recipe = "default",
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn a model from files, folders or grey arrays. Unreadable and blank pages are logged and skipped.

    The network's training is saved to `checkpoint` as it goes, and the same call continues it after an interruption.
    """
    if not 0 <= seed < 2**32:
        raise ValueError(f"seed must be from 0 to 2**32 - 1, not {seed}")
    recipe, place, progress = get_recipe(recipe), resolve(device), progress or silent
    with kernel_threads.limit(threads), place.current(), plain_reductions(place):
        with rehearsing(recipe, place):
            sample = draw_sample(pages, recipe, seed, place, progress)
            progress("Clustering descriptors", 0, 1)
        recipe = _scaled_to(len(sample.patches), recipe)
        descriptors = whiten_by_pca(root_sift(sample.descriptors), recipe.sift_dimensions)
        labels = surrogate_classes(descriptors, recipe, seed, place)
        progress("Clustering descriptors", 1, 1)
        weights = _learn_network(sample.patches, labels, recipe, seed, device, checkpoint, progress)
        return fit_encoding(weights, sample, recipe, seed, place, progress)


def draw_sample(pages: PageInputs, recipe: Recipe, seed: int, device: Device, progress: Progress = silent) -> Sample:
    """The patches and SIFT descriptors that a recipe learns from."""
    found = list(find_pages(pages))
    if len(found) < MIN_PAGES:
        raise ValueError(f"training needs at least {MIN_PAGES} pages, but found {len(found)}")
    sample = sample_pages(found, round(DRAWN_PER_CLUSTERED * recipe.n_samples), seed, device, progress, recipe.contours)
    if len(sample.pages) < MIN_PAGES or len(sample.patches) < MIN_KEYPOINTS:
        raise ValueError(
            f"training needs at least {MIN_PAGES} pages with writing and {MIN_KEYPOINTS} keypoints, but "
            f"{len(sample.pages)} of the {len(found)} pages are usable and gave {len(sample.patches)} keypoints"
        )
    return sample


def fit_encoding(
    weights: dict[str, np.ndarray],
    sample: Sample,
    recipe: Recipe,
    seed: int,
    device: Device,
    progress: Progress = silent,
) -> Model:
    """The model around a given network: codebooks from its descriptors, then whitening from the pages' m-VLAD."""
    from .encoding import VLAD

    embedder = Embedder(weights, device)
    descriptors = _embed(embedder, random_rows(sample.patches, recipe.n_samples, seed), device, progress)
    vlad = VLAD(recipe.n_clusters, recipe.n_codebooks, random_state=seed, device=str(device)).fit(descriptors)
    encode = partial(page_vlad, recipe=recipe, embedder=embedder, codebooks=device.put(vlad.codebooks_))
    pages = _whitening_pages(sample.pages, MAX_WHITENING_PAGES // (1 + recipe.rescans), seed)
    rescans = [rescanned(page, (seed, row, copy)) for copy in range(recipe.rescans) for row, page in enumerate(pages)]
    vectors = _encode(pages, rescans, encode, vlad.codebooks_.size, device, progress)
    mean, components = _WHITENING_FITS[recipe.whitening](
        vectors.reshape(-1, len(pages), vectors.shape[1]), recipe, device
    )
    return Model(recipe, weights, vlad.codebooks_, mean, components, device)


def _fit_projection(scans: np.ndarray, recipe: Recipe, device: Device) -> tuple[np.ndarray, np.ndarray]:
    from .encoding import Whitening

    whitening = Whitening(recipe.n_components, recipe.epsilon, device=str(device)).fit(_encoded(scans[0]))
    return whitening.mean_, whitening.components_


def _fit_shrinking(scans: np.ndarray, recipe: Recipe, device: Device) -> tuple[np.ndarray, np.ndarray]:
    changes = _encoded((scans[1:] - scans[0]).reshape(-1, scans.shape[2])) * recipe.damping**0.5
    whitening = fit_soft_whitening(_encoded(scans[0]), recipe.epsilon, recipe.n_components, changes=changes)
    return whitening.mean, whitening.components.astype(np.float16)  # which halves the file, and changes no ranking


# Each takes the m-VLAD of the pages and then of their rescans, (1 + rescans, pages, width).
_WHITENING_FITS = {"project": _fit_projection, "shrink": _fit_shrinking}


def _encoded(rows: np.ndarray) -> np.ndarray:
    return rows[~np.isnan(rows[:, 0])]


def _scaled_to(n_keypoints: int, recipe: Recipe) -> Recipe:
    most = max(2, min(n_keypoints, recipe.n_samples) // MIN_KEYPOINTS_PER_CLUSTER)
    scaled = replace(recipe, n_classes=min(recipe.n_classes, most), n_clusters=min(recipe.n_clusters, most))
    for what, used, asked in (
        ("surrogate classes", scaled.n_classes, recipe.n_classes),
        ("clusters a codebook", scaled.n_clusters, recipe.n_clusters),
    ):
        if used < asked:
            logger.warning("Small training set (%d keypoints): %d %s instead of %d", n_keypoints, used, what, asked)
    return scaled


def _learn_network(
    patches: Array,
    labels: Array,
    recipe: Recipe,
    seed: int,
    device: str,
    checkpoint: str | os.PathLike[str] | None,
    progress: Progress,
) -> dict[str, np.ndarray]:
    from .network.training import train_network

    kept = labels >= 0
    logger.info("The ratio filter kept %d of %d patches", int(kept.sum()), len(kept))
    return train_network(
        patches[kept],
        labels[kept],
        recipe.n_classes,
        depth=recipe.depth,
        schedule=recipe.schedule,
        seed=seed,
        device=device,
        checkpoint=None if checkpoint is None else Path(checkpoint),
        progress=progress,
    )


def _embed(embedder: Embedder, patches: Array, device: Device, progress: Progress) -> Array:
    parts = []
    for start in range(0, len(patches), _PATCHES_PER_REPORT):
        parts.append(embedder(patches[start : start + _PATCHES_PER_REPORT], check=False))
        progress("Fitting the codebooks", start + len(parts[-1]), len(patches))
    return device.xp.concatenate(parts)


def _whitening_pages(pages: list[Page], most: int, seed: int) -> list[Page]:
    if len(pages) > most:
        logger.info("Fitting the whitening on %d of the %d pages", most, len(pages))
    return [pages[index] for index in random_rows(np.arange(len(pages)), most, seed)]


def _encode(
    pages: list[Page],
    rescans: list[Page],
    encode: Callable[[Array], Array],
    width: int,
    device: Device,
    progress: Progress,
) -> np.ndarray:
    """A row for each page and rescan, of NaN where it cannot be encoded."""
    vectors = np.full((len(pages) + len(rescans), width), np.nan, np.float32)
    with closing(map_pages(lambda page: to_host(encode(page)), pages + rescans, device)) as outcomes:
        for row, outcome in enumerate(outcomes):
            if outcome.error is None:
                vectors[row] = outcome.value[0]
            elif row < len(pages):  # The file has changed since it was sampled, which is no reason to lose the network.
                logger.warning("Skipped %s", outcome.error, extra={"page_error": outcome.error})
            progress("Fitting the whitening", row + 1, len(vectors))
    return vectors
