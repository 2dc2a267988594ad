"""Learns a model from pages, by the steps of Christlein et al. (2017)."""

import os

from .checkpoint import saving_to
from .gpu_start import plain_reductions, rehearsing
from .kernels.runtime import threads as kernel_threads
from .kernels.runtime.devices import resolve
from .model import Model
from .page_checkpoints import of_pages
from .pages import PageInputs
from .progress import Progress, silent
from .recipes import Recipe, get_recipe
from .training import stages
from .training.writers import Labels, labelled_pages


def train(
    pages: PageInputs,
    recipe: str | Recipe = "default",
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    *,
    labels: Labels | None = None,
) -> Model:
    """Learn a model from files, folders or grey arrays. Unreadable and blank pages are logged and skipped.

    `labels` are needed only where the writers are the targets, and let exemplar SVMs validate their C. They are a
    table, "folders", "names" (the start of each file's name), a dict by page name, or a list with one for each input.

    Finished work is saved in the file `checkpoint`. A later call takes from it whatever its pages and settings share.
    """
    if not 0 <= seed < 2**32:
        raise ValueError(f"seed must be from 0 to 2**32 - 1, not {seed}")
    recipe, place, progress = get_recipe(recipe), resolve(device), progress or silent
    if recipe.has_network and recipe.targets == "clusters" and recipe.n_classes < 2:
        raise ValueError(f"a network needs at least 2 classes to tell apart, but n_classes is {recipe.n_classes}")
    found, writers = labelled_pages(pages, labels, recipe)
    with kernel_threads.limit(threads), place.current(), plain_reductions(place), saving_to(checkpoint) as stage:
        with rehearsing(recipe, place):
            settings = recipe.settings(*stages.CUTTING_FIELDS), stages.sample_size(recipe), int(seed)
            stage = of_pages(stage, found).then("sample", settings)
            sample = stages.draw_sample(found, recipe, seed, place, progress, stage)
            progress("Clustering descriptors", 0, 1)
        recipe = stages.scaled_to(sample, recipe, writers)

        known = [writers[page.name] for page in sample.pages] if writers and recipe.targets == "writers" else None
        stage = stage.then("targets", recipe.settings(*stages.TARGET_FIELDS), sample.counts, known)
        [targets] = stage.once(lambda: {"targets": stages.make_targets(sample, recipe, seed, place, writers)}).values()
        progress("Clustering descriptors", 1, 1)

        stage = stage.then("weights", recipe.settings(*stages.DESCRIPTOR_FIELDS))
        unfinished = stage.part("unfinished")
        weights = stage.once(
            lambda: stages.learn_descriptor(sample, targets, recipe, seed, device, progress, unfinished)
        )
        return stages.fit_encoding(weights, sample, recipe, seed, place, progress, writers, stage)
