"""Files to vectors with the bundled model, which no other program runs, and so beside decoding alone."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf

from ..harness import Case, Contender, judged
from .encode import CHECKED_PAGES, SETS, Inputs, make_inputs

GPU_SCANS_A_SECOND = 500


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    model = wf.load_model(device=device)
    model.encode(inputs.paths[:16] if model.device.is_cuda else inputs.paths[:2])
    return partial(model.encode, inputs.paths)


def decoding_alone(inputs: Inputs, device: str) -> Callable[[], Any]:
    from writerid_fast.streaming import map_pages

    return lambda: list(map_pages(len, inputs.paths, "cpu"))


def agreement(inputs: Inputs, vectors: np.ndarray) -> str:
    model = wf.load_model(device="cpu")
    cosines = (model.encode(inputs.paths[:CHECKED_PAGES]) * vectors[:CHECKED_PAGES]).sum(axis=1)
    return judged(f"cosine {cosines.min():.3f} to the CPU's", cosines.min() >= 0.99)


def cases(device: str) -> Iterator[Case]:
    for folder, count, repeats in (*SETS[device], ("layout/test", 16, 1 if device == "cpu" else 20)):
        has_target = folder == "scans"
        note = f" (target {GPU_SCANS_A_SECOND} pages/s)" if has_target and device == "cuda" else ""
        yield Case(
            shape=f"{count * repeats} files of {folder}{note}",
            inputs=partial(make_inputs, folder, count, repeats, device),
            ours=Contender("ours", ours, warm_up=False),
            peers=[Contender("decoding alone", decoding_alone, alike=False)],
            agreement=agreement,
            items=(count * repeats, "pages"),
        )
