"""GMM supervectors of ragged pages, with Kullback-Leibler normalisation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import writerid_fast as wf
from writerid_fast.encoding.pooling import RELEVANCE

from ..harness import Case
from ._mixtures import Inputs, encoder_cases, unit_rows


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(wf.Supervectors.from_mixture(inputs.mixture, device=device).transform, *inputs[:2])


def finish(xp: Any, weights: Any, means: Any, variances: Any, counts: Any, sums: Any) -> Any:
    return unit_rows(xp, (sums - counts * means) / (counts + RELEVANCE) * xp.sqrt(weights / variances))


def cases(device: str) -> Iterator[Case]:
    return encoder_cases(device, ours, finish, orders=1)
