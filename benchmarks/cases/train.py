"""All of `train` beside the reference, both on a share of the pages and a schedule cut short in proportion."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import writerid_fast as wf

from ..harness import Case, Contender
from ._pages import page_files

PAGES = {"cpu": 4, "cuda": 100}
ALL_PAGES = 1_043
TIMES_REFERENCE = 2


class Inputs(NamedTuple):
    paths: list[Path]
    recipe: Any


def make_inputs(pages: int) -> Inputs:
    full, share = wf.Recipe(), pages / ALL_PAGES
    schedule = wf.Schedule(max_patches=round(share * (full.schedule.max_patches or 0)))
    samples = round(share * full.n_samples)
    recipe = wf.Recipe(
        n_samples=samples, n_classes=samples // 100, n_clusters=min(samples // 100, 100), schedule=schedule
    )
    return Inputs(page_files("train", pages), recipe)


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return lambda: wf.train(*inputs, device=device).components


def stock(inputs: Inputs, device: str) -> Callable[[], Any]:
    from .. import reference

    return lambda: reference.train(*inputs, device)[2]


def cases(device: str) -> Iterator[Case]:
    yield Case(
        shape=f"{PAGES[device]} of the {ALL_PAGES:,} pages of train, start-up included",
        inputs=partial(make_inputs, PAGES[device]),
        ours=Contender("ours", ours, warm_up=False),
        reference=Contender("stock parts", stock, TIMES_REFERENCE if device == "cpu" else None, warm_up=False),
        agreement=lambda inputs, components: f"{len(components)} dimensions; benchmarks.accuracy has the mAP",
    )
