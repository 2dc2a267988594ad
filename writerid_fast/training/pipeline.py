"""Learns a model from pages, by the steps of Christlein et al. (2017)."""

import os

import numpy as np

from ..descriptors.describer import Describer
from ..descriptors.torch_extra import require_torch
from ..kernels.runtime import threads as kernel_threads
from ..kernels.runtime.devices import resolve
from ..model import Model
from ..pages import Page, PageInputs
from ..progress import Progress, silent
from ..recipes import Recipe, get_recipe
from ..storage.checkpoint import saving_to
from .gpu_start import plain_reductions
from .run import Run
from .writers import Labels, labelled_pages


def train(
    pages: PageInputs,
    recipe: str | Recipe | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    *,
    labels: Labels | None = None,
    start: Model | None = None,
) -> Model:
    """Learn a model from files, folders or grey arrays. Unreadable and blank pages are logged and skipped.

    `labels` are needed only where the writers are the targets, and let exemplar SVMs validate their C. They are a
    table, "folders", "names" (the start of each file's name), a dict by page name, or a list with one for each input.

    The network goes on from the weights of the model `start`. The `recipe` is then that model's, and else "default".

    Finished work is saved in the file `checkpoint`. A later call takes from it whatever its pages and settings share.
    """
    if not 0 <= seed < 2**32:
        raise ValueError(f"seed must be from 0 to 2**32 - 1, not {seed}")
    recipe = get_recipe(recipe or (start.recipe if start else "default"))
    place, progress = resolve(device), progress or silent
    if recipe.has_network:
        require_torch()
    if start and not (recipe.has_network and _network_of(recipe) == _network_of(start.recipe)):
        raise ValueError(
            f"training goes on only from the recipe's own network, but the recipe has {_network_of(recipe)} "
            f"and the model {_network_of(start.recipe)}"
        )
    if recipe.has_network and recipe.targets == "clusters" and recipe.n_classes < 2:
        raise ValueError(f"a network needs at least 2 classes to tell apart, but n_classes is {recipe.n_classes}")
    found, writers = labelled_pages(pages, labels, recipe)
    with kernel_threads.limit(threads), place.current(), plain_reductions(place), saving_to(checkpoint) as stage:
        return learn(
            Run(recipe, seed, device, progress, writers, stage, start=start.network_weights if start else None), found
        )


def learn(run: Run, pages: list[Page], weights: dict[str, np.ndarray] | None = None) -> Model:
    """The paper's pipeline. Given a network's `weights`, it learns only what follows the network."""
    sample = run.draw_sample(pages)  # patches and SIFT descriptors at keypoints
    if weights is None:
        targets = run.make_targets(sample)  # RootSIFT, PCA, k-means and the ratio filter
        weights = run.learn_descriptor(sample, targets)  # the network learns each patch's cluster
    weights = weights | run.finder_weights
    describer = Describer(run.recipe, weights, run.device)  # its last hidden layer describes a patch
    codebooks = run.fit_codebooks(describer, sample)  # k-means on those descriptors
    pages, vectors = run.encode_with_rescans(describer, codebooks, sample)  # m-VLAD
    space = run.fit_space(pages, vectors)  # PCA whitening, and exemplar SVMs
    model = Model(space.recipe, weights, codebooks, space.mean, space.components, run.device, negatives=space.negatives)
    return run.calibrate(model, sample)  # ours: how sure a cosine makes one


def _network_of(recipe: Recipe) -> str:
    return f"a ResNet-{recipe.depth}" if recipe.descriptor == "resnet" else f"the descriptor {recipe.descriptor!r}"
