"""How long and how fast the network trains. Plain data, so that a recipe can store it as JSON without torch."""

import math
from dataclasses import dataclass
from typing import Literal

WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class Schedule:
    """Settings of SGD with Nesterov momentum. The defaults are ours; `PAPER_SCHEDULE` is the paper's.

    Under "one-cycle" the rate climbs to `learning_rate` and falls to zero by the last step. Under "plateau" it starts
    at `learning_rate` and is divided by 10 whenever the validation error fails to fall, and training stops early once
    that has happened more than `rate_cuts` times.
    """

    policy: Literal["one-cycle", "plateau"] = "one-cycle"
    learning_rate: float = 0.8
    batch_size: int = 1024
    momentum: float = 0.9
    weight_decay: float = 1e-4
    # Training ends at whichever of the two limits comes first.
    max_epochs: int = 50
    max_patches: int | None = 2_500_000
    validation_patches: int = 20_000
    rate_cuts: int = 2

    def __post_init__(self) -> None:
        if self.policy not in ("one-cycle", "plateau"):
            raise ValueError(f"policy must be 'one-cycle' or 'plateau', not {self.policy!r}")
        for name in ("learning_rate", "batch_size", "momentum", "max_epochs", "max_patches", "validation_patches"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise ValueError(f"{name} must be positive, not {value}")
        for name in ("weight_decay", "rate_cuts"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must not be negative, but is {getattr(self, name)}")

    def total_steps(self, n_patches: int) -> int:
        """The most steps that a run over `n_patches` training patches takes."""
        steps = self.max_epochs * (n_patches // self.batch_size)
        return steps if self.max_patches is None else min(steps, math.ceil(self.max_patches / self.batch_size))

    def rate(self, step: int, total_steps: int, cuts_made: int = 0) -> float:
        """The learning rate at `step`, counted from 0."""
        if self.policy == "plateau":
            return self.learning_rate / 10**cuts_made
        elapsed = (step + 0.5) / total_steps
        return self.learning_rate * min(elapsed / WARM_UP_SHARE, (1 - elapsed) / (1 - WARM_UP_SHARE))


PAPER_SCHEDULE = Schedule(policy="plateau", learning_rate=0.01, batch_size=128, max_patches=None)
