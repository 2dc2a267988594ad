"""Fisher vectors of ragged pages, with the signed root and L2 normalisation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import writerid_fast as wf

from ..harness import Case
from ._mixtures import Inputs, encoder_cases, unit_rows


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(wf.FisherVectors.from_mixture(inputs.mixture, device=device).transform, *inputs[:2])


def finish(xp: Any, weights: Any, means: Any, variances: Any, counts: Any, sums: Any, squares: Any) -> Any:
    by_means = (sums - counts * means) / xp.sqrt(weights * variances)
    by_deviations = (squares - 2 * means * sums + counts * (means**2 - variances)) / (xp.sqrt(2 * weights) * variances)
    gradients = xp.concatenate([by_means, by_deviations], -1)
    return unit_rows(xp, xp.copysign(xp.sqrt(xp.abs(gradients)), gradients))


def cases(device: str) -> Iterator[Case]:
    return encoder_cases(device, ours, finish, orders=2)
