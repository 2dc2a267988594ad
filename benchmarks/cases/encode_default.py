"""Files to vectors with the bundled model, beside the paper's reference, release 0.2.0's recipe and decoding alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf

from ..harness import Case, Contender
from .encode import CHECKED_PAGES, SETS, Inputs, make_inputs, stock

TIMES_REFERENCE = 12
TIMES_EARLIER_RECIPE = 5
GPU_SCANS_A_SECOND = 500


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    model = wf.load_model(device=device)
    model.encode(inputs.paths[:16] if model.device.is_cuda else inputs.paths[:2])
    return partial(model.encode, inputs.paths)


def earlier_recipe(inputs: Inputs, device: str) -> Callable[[], Any]:
    """With an untrained ResNet-8, which takes as long as a trained one."""
    from writerid_fast.descriptors.training import untrained_weights

    now = wf.load_model(device="cpu")
    recipe = replace(now.recipe, contours=wf.Contours(), descriptor="resnet", finder=False, declutter=True)
    model = wf.Model(recipe, untrained_weights(8), now.codebooks, now.mean, now.components, device)
    model.encode(inputs.paths[:2])
    return lambda: model.encode(inputs.paths)[:, :0]


def decoding_alone(inputs: Inputs, device: str) -> Callable[[], Any]:
    from writerid_fast.streaming import map_pages

    return lambda: np.empty((len(list(map_pages(len, inputs.paths, "cpu"))), 0))


def agreement(inputs: Inputs, vectors: np.ndarray) -> str:
    model = wf.load_model(device="cpu")
    if vectors.shape[1] != model.dimensions:
        return "other work, which does not compare"
    cosines = (model.encode(inputs.paths[:CHECKED_PAGES]) * vectors[:CHECKED_PAGES]).sum(axis=1)
    return f"cosine {cosines.min():.3f} to the CPU's"


def cases(device: str) -> Iterator[Case]:
    for folder, count, repeats in (*SETS[device], ("layout/test", 16, 1 if device == "cpu" else 20)):
        has_target = folder == "scans"
        note = f" (target {GPU_SCANS_A_SECOND} pages/s)" if has_target and device == "cuda" else ""
        target = TIMES_REFERENCE if has_target and device == "cpu" else None
        yield Case(
            shape=f"{count * repeats} files of {folder}{note}",
            inputs=partial(make_inputs, folder, count, repeats, device),
            ours=Contender("ours", ours, warm_up=False),
            reference=Contender("OpenCV + torch", stock, target, warm_up=False),
            peers=[
                Contender(
                    "the recipe of 0.2.0", earlier_recipe, TIMES_EARLIER_RECIPE if device == "cpu" else None, False
                ),
                Contender("decoding alone", decoding_alone),
            ],
            agreement=agreement,
            items=(count * repeats, "pages"),
        )
