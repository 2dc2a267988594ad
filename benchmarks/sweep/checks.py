"""Ways to tell whether a peer's result agrees with ours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from writerid_fast.kernels.runtime.arrays import to_host

MOST_VALUES = 1 << 21


class Verdict(NamedTuple):
    agrees: bool
    words: str


Check = Callable[[Any, Any, Any], Verdict]
"""Takes the inputs, our result and the peer's."""


def spread_rows(ours: Any, theirs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both as float64 matrices on the host; of large results, evenly spread rows."""
    if len(ours) != len(theirs):
        raise ValueError(f"ours has {len(ours)} rows and the peer's has {len(theirs)}")
    step = 1 + int(np.prod(ours.shape)) // MOST_VALUES
    first, second = (to_host(result[::step]).astype(np.float64) for result in (ours, theirs))
    return first.reshape(len(first), -1), second.reshape(len(second), -1)


def close(inputs: Any, ours: Any, theirs: Any, tolerance: float = 1e-3) -> Verdict:
    """By the median row, since one tied label can move a whole row."""
    ours, theirs = spread_rows(ours, theirs)
    error = np.median(np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(ours, axis=1).clip(1e-30))
    return Verdict(bool(error <= tolerance), f"differ by {error:.0e}" if error else "equal")


def same_entries(inputs: Any, ours: Any, theirs: Any, least: float = 0.99) -> Verdict:
    """For labels and pixels. The allowance admits peers that round, as TF32 does."""
    share = np.mean(np.equal(*spread_rows(ours, theirs)))
    return Verdict(bool(share >= least), "equal" if share == 1 else f"{np.floor(share * 1e4) / 100:.2f}% equal")


def same_cosines(inputs: Any, ours: Any, theirs: Any) -> Verdict:
    """For vectors that are defined up to a rotation."""
    first, second = (to_host(result[:500]).astype(np.float64) for result in (ours, theirs))
    error = np.abs(first @ first.T - second @ second.T).max()
    return Verdict(bool(error <= 0.01), f"cosines within {error:.0e}")


def same_values(inputs: Any, ours: Any, theirs: Any) -> Verdict:
    return Verdict(ours == theirs, "equal" if ours == theirs else "differ")


def no_worse(inputs: Any, ours: Any, theirs: Any, loss: Callable[[Any, Any], float], slack: float = 0.02) -> Verdict:
    """For fits. A peer that fits worse still counts, so this can only flatter the peer."""
    mine, other = loss(inputs, ours), loss(inputs, theirs)
    return Verdict(mine <= other * (1 + slack), f"{loss.__name__.replace('_', ' ')} {mine:.4g}, peer's {other:.4g}")
