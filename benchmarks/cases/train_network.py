"""The network's training alone, on a schedule cut short, beside a plain torch loop that takes the same steps."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from writerid_fast.recipes.schedule import PAPER_SCHEDULE, Schedule

from ..harness import Case, Contender, judged

SHAPES = [(20, Schedule()), (20, PAPER_SCHEDULE), (8, Schedule())]
STEPS = {"cpu": 4, "cuda": 200}
"""Of 1,024 patches each; smaller batches take more."""
CLASSES = 5_000
TIMES_REFERENCE = 2


class Inputs(NamedTuple):
    patches: np.ndarray
    labels: np.ndarray
    depth: int
    schedule: Schedule


def make_inputs(depth: int, schedule: Schedule) -> Inputs:
    """Blots of ink, one kind a class."""
    random = np.random.default_rng(0)
    kinds = np.where(random.random((CLASSES, 8, 8)) < 0.25, 0, 255).astype(np.uint8).repeat(4, 1).repeat(4, 2)
    labels = random.integers(CLASSES, size=(schedule.max_patches or 0) + schedule.validation_patches)
    return Inputs(kinds[labels], labels, depth, schedule)


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    from writerid_fast.descriptors.training import train_network

    return partial(train_network, *inputs[:2], CLASSES, depth=inputs.depth, schedule=inputs.schedule, device=device)


def in_torch(inputs: Inputs, device: str, channels_last: bool = False) -> Callable[[], Any]:
    from ..reference import train_network

    return lambda: train_network(*inputs[:2], CLASSES, *inputs[2:], device, channels_last).state_dict()


def agreement(inputs: Inputs, weights: dict[str, Any]) -> str:
    finite = all(np.isfinite(float(abs(array).max())) for array in weights.values())
    return judged("finite weights; benchmarks.accuracy has the mAP" if finite else "diverged", finite)


def cases(device: str) -> Iterator[Case]:
    count = 1024 * STEPS[device]
    for index, (depth, schedule) in enumerate(SHAPES):
        target = TIMES_REFERENCE / (2 if index else 1) if device == "cpu" else None
        yield Case(
            shape=f"ResNet-{depth}, {count:,} patches in batches of {schedule.batch_size:,}",
            inputs=partial(make_inputs, depth, replace(schedule, max_patches=count, validation_patches=64)),
            ours=ours,
            reference=Contender("eager torch", in_torch, target),
            peers=[Contender("torch, channels last", partial(in_torch, channels_last=True))],
            agreement=agreement,
            items=(count, "patches"),
        )
