"""Describes a set's pages once, and pools the descriptors with every encoder that shares them."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ...descriptors.describer import Describer
from ...encoding.encoders import ENCODERS
from ...kernels.runtime.arrays import Array, to_host
from ...pages import Page
from ...progress import Progress
from ...storage.checkpoint import Arrays, Stage
from ...streaming import Outcome
from .cuts import Cuts

_PAGES_IN_A_PART = 128
_POINTS_AT_ONCE = 1 << 17
_SECONDS_WORTH_SAVING = 5  # A part that took less is as soon redone as read.


class Pool(NamedTuple):
    """A fitted encoder."""

    encoder: str
    codebooks: np.ndarray
    power: float

    @property
    def width(self) -> int:
        return ENCODERS[self.encoder].width(self.codebooks.shape)


class Pooled(NamedTuple):
    """Each pool's unwhitened vectors, by its name. The pages with `problems`, by number, have rows of zeros."""

    vectors: dict[str, np.ndarray]
    problems: dict[int, str]


def pool_pages(
    pages: list[Page], cuts: Cuts, describer: Describer, pools: Mapping[str, Pool], stage: Stage, progress: Progress
) -> Pooled:
    pooled = Pooled({name: np.zeros((len(pages), pool.width), np.float32) for name, pool in pools.items()}, {})
    for first in range(0, len(pages), _PAGES_IN_A_PART):
        rows, part = slice(first, first + _PAGES_IN_A_PART), stage.part(first)
        vectors = {name: array[rows] for name, array in pooled.vectors.items()}
        if part.is_done:
            problems = _restore(part.load(), vectors)
        else:
            started = time.monotonic()
            with closing(cuts.inputs(pages[rows])) as outcomes:
                problems = _pool_into(vectors, outcomes, describer, pools)
            if time.monotonic() - started > _SECONDS_WORTH_SAVING:
                part.save(vectors | {"problems": np.frombuffer(json.dumps(problems).encode(), np.uint8)})
        pooled.problems.update({first + row: problem for row, problem in enumerate(problems) if problem})
        progress("Encoding pages", first + len(problems), len(pages))
    return pooled


def _restore(saved: Arrays, vectors: Arrays) -> list[str | None]:
    for name, array in vectors.items():
        array[...] = saved[name]
    return json.loads(saved["problems"].tobytes())


def _pool_into(
    vectors: Arrays, outcomes: Iterable[Outcome], describer: Describer, pools: Mapping[str, Pool]
) -> list[str | None]:
    """Fills the rows of the usable pages, and returns each page's problem."""
    device, problems = describer.device, []

    def usable() -> Iterator[tuple[int, Array]]:
        for row, outcome in enumerate(outcomes):
            problems.append(None if outcome.error is None else outcome.error.problem)
            if outcome.error is None:
                yield row, outcome.value

    codebooks = {name: device.put(pool.codebooks) for name, pool in pools.items()}
    for batch in _batches(usable()):
        descriptors = describer(device.xp.concatenate(list(batch.values())))
        offsets = np.cumsum([0, *map(len, batch.values())])
        for name, pool in pools.items():
            encoded = ENCODERS[pool.encoder].encode(descriptors, offsets, codebooks[name], pool.power)
            vectors[name][list(batch)] = to_host(encoded)
    return problems


def _batches(pages: Iterable[tuple[int, Array]]) -> Iterator[dict[int, Array]]:
    batch: dict[int, Array] = {}
    for row, inputs in pages:
        batch[row] = inputs
        if sum(map(len, batch.values())) >= _POINTS_AT_ONCE:
            yield batch
            batch = {}
    if batch:
        yield batch
