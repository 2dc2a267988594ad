"""Files to vectors with the bundled model, beside the reference's pipeline for the paper's recipe."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf

from ..harness import Case, Contender
from .encode import CHECKED_PAGES, SETS, Inputs, make_inputs, stock

TIMES_REFERENCE = 12
GPU_SCANS_A_SECOND = 250


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    model = wf.load_model(device=device)
    model.encode(inputs.paths[:16] if model.device.is_cuda else inputs.paths[:2])
    return partial(model.encode, inputs.paths)


def agreement(inputs: Inputs, vectors: np.ndarray) -> str:
    model = wf.load_model(device="cpu")
    if vectors.shape[1] != model.dimensions:
        return "another recipe, whose vectors do not compare"
    cosines = (model.encode(inputs.paths[:CHECKED_PAGES]) * vectors[:CHECKED_PAGES]).sum(axis=1)
    return f"cosine {cosines.min():.3f} to float32 on the CPU"


def cases(device: str) -> Iterator[Case]:
    for folder, count, repeats in SETS[device]:
        has_target = folder == "scans"
        note = f" (target {GPU_SCANS_A_SECOND} pages/s)" if has_target and device == "cuda" else ""
        target = TIMES_REFERENCE if has_target and device == "cpu" else None
        yield Case(
            shape=f"{count * repeats} files of {folder}{note}",
            inputs=partial(make_inputs, folder, count, repeats, device),
            ours=Contender("ours", ours, warm_up=False),
            reference=Contender("OpenCV + torch", stock, target, warm_up=False),
            agreement=agreement,
            items=(count * repeats, "pages"),
        )
