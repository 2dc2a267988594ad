"""Tells hands apart among a page's lines.

The lines share their scan and their paper, so their vectors are compared without any whitening. How alike the lines
within each part are shows how much of a vector is chance, so nothing has to be calibrated.
"""

from itertools import accumulate, combinations

import numpy as np

from .. import kernels

LEAST_STROKES = 50  # about a line of a book
# Two parts differ if their likeness is under the bound for their contrast, of which chance gives about 1.
_CONTRASTS, _MOST_LIKENESSES = (1.55, 3.0), (0.6, 0.82)
_SWITCH_COST, _ROUNDS = 0.3, 3
_LEAST_STEP, _STEP_SLACK = 2.5, 0.25


class LineProducts:
    """The lines' cosines, weighted by their amounts of writing, since a longer line is surer."""

    def __init__(self, vectors: np.ndarray, strokes: np.ndarray) -> None:
        weighted = _weighted(vectors, strokes)
        self._products, self._strokes = kernels.project(weighted, weighted).astype(np.float64), strokes

    def hands(self) -> np.ndarray:
        """A number for each line, from 0 for the first line's hand."""
        parts = self._split(np.arange(len(self._strokes)))
        while len(parts) > 1:
            first, second = max(
                combinations(range(len(parts)), 2), key=lambda ij: self._likeness(parts[ij[0]], parts[ij[1]])
            )
            if self._differ(parts[first], parts[second]):
                break
            parts[first] = np.union1d(parts[first], parts.pop(second))
        hands = np.empty(len(self._strokes), np.int64)
        for hand, lines in enumerate(sorted(parts, key=min)):
            hands[lines] = hand
        return hands

    def _split(self, lines: np.ndarray) -> list[np.ndarray]:
        """Takes out the stretch of lines that differs most from the others, for as long as it is another hand."""
        contrasts = self._contrasts(lines, LEAST_STROKES)
        stretch = slice(*np.unravel_index(contrasts.argmax(), contrasts.shape))
        if not contrasts.any():
            return [lines]
        is_inside = np.zeros(len(lines), bool)
        is_inside[stretch] = True
        for _ in range(_ROUNDS):  # The same hand may go on in the next column.
            refined = _smoothed(self._fits(lines, is_inside) - self._fits(lines, ~is_inside))
            if min(self._strokes[lines[side]].sum() for side in (refined, ~refined)) > LEAST_STROKES:
                is_inside = refined
        inside, outside = lines[is_inside], lines[~is_inside]
        return self._split(inside) + self._split(outside) if self._differ(inside, outside) else [lines]

    def _fits(self, lines: np.ndarray, is_member: np.ndarray) -> np.ndarray:
        """How well each line fits the members other than itself."""
        members, strokes = lines[is_member], self._strokes[lines]
        products = self._products[np.ix_(lines, members)].sum(axis=1) - is_member * self._products[lines, lines]
        amounts = np.maximum(strokes[is_member].sum() - is_member * strokes, 1)
        return 2 * products / amounts - strokes * self._mean_product(members, members)

    def _contrasts(self, lines: np.ndarray, least_strokes: float) -> np.ndarray:
        """[i, j] is the scatter between `lines[i:j]` and the others, or 0 if either has too little writing."""
        sums = np.pad(self._products[np.ix_(lines, lines)].cumsum(axis=0).cumsum(axis=1), (1, 0))
        ends = np.pad(self._strokes[lines].cumsum(), (1, 0))
        inside, amount = sums.diagonal() + sums.diagonal()[:, None] - 2 * sums, ends - ends[:, None]
        outside, rest = sums[-1, -1] - 2 * (sums[-1] - sums[-1][:, None]) + inside, ends[-1] - amount
        is_enough = np.minimum(amount, rest) > least_strokes
        return is_enough * (
            inside / np.maximum(amount, 1e-3) + outside / np.maximum(rest, 1e-3) - sums[-1, -1] / ends[-1]
        )

    def _differ(self, first: np.ndarray, second: np.ndarray) -> bool:
        contrast = self._contrasts(np.concatenate([first, second]), 0)[0, len(first)]
        return self._likeness(first, second) < np.interp(contrast, _CONTRASTS, _MOST_LIKENESSES, left=-np.inf)

    def _likeness(self, first: np.ndarray, second: np.ndarray) -> float:
        """The cosine of the two parts without their chance. A part of one line is taken to be as steady as the other."""
        within = [self._mean_product(part, part) for part in (first, second) if len(part) > 1] or [0.0]
        return self._mean_product(first, second) / max(within[0] * within[-1], 1e-12) ** 0.5

    def _mean_product(self, first: np.ndarray, second: np.ndarray) -> float:
        """Over the pairs of different lines."""
        pairs = first[:, None] != second
        weights = np.outer(self._strokes[first], self._strokes[second])
        return float(self._products[np.ix_(first, second)][pairs].sum() / max(weights[pairs].sum(), 1e-9))


def change_within(
    vectors: np.ndarray, strokes: np.ndarray, earlier: np.ndarray, later: np.ndarray
) -> tuple[float, int]:
    """How clearly a page's lines step from one hand to the next, and at which line; or zeros if they do not.

    The hands are given by `hand_of` other pages' lines.
    """
    scores = kernels.project(_weighted(vectors, strokes), (later - earlier)[None])[:, 0] / strokes
    above, below = strokes.cumsum()[:-1], strokes[:0:-1].cumsum()[::-1]
    before, after = (scores * strokes).cumsum()[:-1] / above, (scores * strokes)[:0:-1].cumsum()[::-1] / below
    gains = (np.minimum(above, below) > LEAST_STROKES) * (after - before).clip(0) ** 2 * above * below
    if not gains.any():
        return 0, 0
    cut = int(gains.argmax())
    step, levels = after[cut] - before[cut], np.where(np.arange(len(scores)) <= cut, before[cut], after[cut])
    clearness = step / np.average((scores - levels) ** 2 + 1e-18, weights=strokes) ** 0.5
    is_change = clearness > _LEAST_STEP and max(before[cut], -after[cut]) < _STEP_SLACK * step
    return (float(clearness), cut + 1) if is_change else (0, 0)


def hand_of(vectors: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """The direction that some lines share."""
    return kernels.power_normalize(_weighted(vectors, strokes).sum(axis=0, keepdims=True), power=1.0)[0]


def _weighted(vectors: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    return kernels.power_normalize(vectors, power=1.0) * np.sqrt(strokes, dtype=np.float32)[:, None]


def _smoothed(gains: np.ndarray) -> np.ndarray:
    """The lines to choose for the most gain, where each switch costs: Viterbi's algorithm for two states."""
    leads = np.array(
        list(accumulate(gains.tolist(), lambda lead, gain: gain + max(-_SWITCH_COST, min(lead, _SWITCH_COST))))
    )
    chosen = leads > 0
    for line in np.flatnonzero(abs(leads[:-1]) < _SWITCH_COST)[::-1]:
        chosen[line] = chosen[line + 1]
    return chosen
