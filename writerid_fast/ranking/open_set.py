"""From the evidence for each known writer to the probability that a query is his, or that of none of them.

`python -m benchmarks.collection.calibrate` fits the weights.
"""

from typing import Literal, NamedTuple

import numpy as np

from .same_hand import known_strokes

Verdict = Literal["named", "none of these", "cannot tell"]
CANDIDATES, PAGES_A_WRITER = 5, 4
LEAST_STROKES = 20  # a word or two
LEAST_TO_NAME, LEAST_TO_REFUSE = 0.6, 0.7
# The odds that a known writer is past recognising in another document. The training pages have one document a writer
# and cannot show this, so it is assumed. It keeps "none of these" under 90%.
_ANOTHER_DOCUMENT = 0.12


class Weights(NamedTuple):
    """Of a writer's log odds against an unknown hand, and of those that the writer is known but looks different."""

    bias: float
    evidence: float
    rival: float
    writers: float
    scarcity: float
    changed_bias: float
    changed_scarcity: float


WEIGHTS = Weights(
    bias=-2.47, evidence=1.85, rival=-1.99, writers=-0.02, scarcity=2.08, changed_bias=-7.0, changed_scarcity=3.73
)


def of_a_writer(evidence: np.ndarray) -> np.ndarray:
    """From that of his pages, along the last axis. Their odds add up, so a further page never counts against him."""
    return np.logaddexp.reduce(evidence, axis=-1)


def writer_probabilities(
    evidence: np.ndarray, n_writers: np.ndarray | int, strokes: np.ndarray | float | None, weights: Weights = WEIGHTS
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the candidates, whose evidence falls along the last axis, and that of an unknown hand.

    The rest goes to the other known writers. A strong rival shows that many hands look like this one, so it counts
    against a candidate.
    """
    scarcity, count = 10 / np.sqrt(known_strokes(strokes))[..., None], np.asarray(n_writers)[..., None]
    rivals = np.repeat(evidence[..., :1], evidence.shape[-1], axis=-1)
    rivals[..., 0] = evidence[..., 1] if evidence.shape[-1] > 1 else -np.inf
    logits = weights.bias + weights.evidence * evidence + weights.rival * np.logaddexp(0, rivals)
    odds = np.exp(np.minimum(logits + weights.writers * np.log(count) + weights.scarcity * scarcity, 50))
    changed = _ANOTHER_DOCUMENT + np.exp(weights.changed_bias + weights.changed_scarcity * np.minimum(scarcity, 3))
    total = 1 + odds.sum(axis=-1, keepdims=True) + changed
    return (odds + changed / count) / total, 1 / total[..., 0]


def verdict_of(best: float, unknown: float, same_hand: float, strokes: float | None) -> Verdict:
    """`same_hand` is the probability for the nearest page. While that is likely, a rival only makes one unsure."""
    if strokes is not None and strokes < LEAST_STROKES:
        return "cannot tell"
    if best >= LEAST_TO_NAME:
        return "named"
    return "none of these" if unknown >= LEAST_TO_REFUSE and same_hand < 0.5 else "cannot tell"
