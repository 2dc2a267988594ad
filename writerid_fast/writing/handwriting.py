"""Which of a page's marks are handwriting. A network judges each block, and its neighbours correct it."""

from typing import NamedTuple

import cv2
import numpy as np

from ..kernels.dense import FusedDense
from .contrast import BLOCK, Contrast, Views, block_means, centres_of, logistic, places_of, square
from .repetition import repetition

# The network's outputs. The last are one for each pixel of the block.
IS_TEXT, IS_PRINT, SKEW, PIXELS = 0, 1, 2, slice(3, 3 + BLOCK**2)
DEGREES_A_UNIT = 20

# Thresholds on logits, and the sigmas in blocks, across and down, over which those are averaged.
_TEXT_SIGMAS, _SURELY_TEXT, _SURELY_NOT_TEXT = (1.0, 1.0), 1.2, -2.5
_SCARCE_AND_PLENTIFUL, _MAY_BE_TEXT = (50, 400, 2000), (-2.5, -0.4, 1.2)
_BELOW_USUAL = 2.7
_PRINT_SIGMAS, _MAY_BE_PRINT, _SURELY_WRITTEN = (5.0, 1.0), 0.0, -1.2
_USUAL_REPETITION, _MOST_REPETITION, _LOGITS_A_REPETITION = 1.4, 1.9, 3.0
_ENOUGH_EVIDENCE = 0.8, 3.0  # To drop a small part of the text, and all of it.
_LEAST_PRINTED_BLOCKS = 12
_HALF_KEPT_PIXEL, _LEVELS_A_LOGIT = -0.6, 64


class Handwriting(NamedTuple):
    mask: np.ndarray
    """uint8 of the contrast's shape, from 0 for other marks to 255 for handwritten ones."""
    blocks: np.ndarray
    """Which blocks hold any."""
    sure: np.ndarray
    """Those of them that are least likely to be anything else."""
    skew: float
    """The lines' rise to the right, in degrees."""
    has_print: bool
    sureness: float
    """The sum of the squared logits of the blocks that are surely text, written or printed."""


class _Judged:
    """The network's `outputs` for its `blocks`, which hold marks and lie at `places` of the grid."""

    def __init__(self, contrast: Contrast, network: FusedDense) -> None:
        views, self.shape = Views(contrast.marks), contrast.blocks.shape
        # Every fourth block comes first, so that the others can be skipped amid bare paper and pictures.
        is_first, is_hopeless = np.zeros((2, *self.shape), np.uint8)
        is_first[::2, ::2] = contrast.blocks[::2, ::2]
        first = places_of(is_first > 0)
        outputs = network.at_points(*views.around(centres_of(*first)))
        is_hopeless[first] = outputs[:, IS_TEXT] < _SURELY_NOT_TEXT
        hope, despair = (cv2.dilate(some, square(5)) for some in (is_first - is_hopeless, is_hopeless))
        rest = places_of(contrast.blocks & (is_first == 0) & (hope >= despair))
        self.places = np.concatenate([first[0], rest[0]]), np.concatenate([first[1], rest[1]])
        self.outputs = np.concatenate([outputs, network.at_points(*views.around(centres_of(*rest)))])
        self.blocks = np.zeros_like(contrast.blocks)
        self.blocks[self.places] = True
        self.inks = block_means(contrast.marks)[self.places] / np.float32(255) + np.float32(0.01)
        self.text_inks = self.inks * logistic(self.outputs[:, IS_TEXT])

    def smoothed(self, output: int, weights: np.ndarray, sigmas: tuple[float, float], prior: float) -> np.ndarray:
        """The weighted mean around each block. `prior` weighs in for zero, which decides where marks are few."""
        grid: np.ndarray = np.zeros((*self.shape, 2), np.float32)
        grid[self.places] = np.column_stack([self.outputs[:, output] * weights, weights])
        grid = cv2.GaussianBlur(grid, (0, 0), sigmas[0], sigmaY=sigmas[1], borderType=cv2.BORDER_CONSTANT)
        return grid[..., 0] / (grid[..., 1] + prior)

    def mean(self, output: int, blocks: np.ndarray) -> float:
        weights = self.text_inks * blocks[self.places]
        return float((weights * self.outputs[:, output]).sum() / (weights.sum() + 1e-9))


def find_handwriting(contrast: Contrast, network: FusedDense) -> Handwriting:
    judged = _Judged(contrast, network)
    logits = judged.smoothed(IS_TEXT, judged.inks, _TEXT_SIGMAS, 0.01)
    seeds = (logits > _SURELY_TEXT) & judged.blocks
    text = _with_a_seed((logits > _least_logit(logits[seeds])) & judged.blocks, seeds)
    print_logits = judged.smoothed(IS_PRINT, judged.text_inks, _PRINT_SIGMAS, 0.001)
    printed = _printed(text, print_logits, judged, contrast.marks)
    blocks, (height, width) = text & ~printed, contrast.marks.shape
    mask = _mask(blocks, judged, contrast.blocks)[:height, :width]
    if contrast.selection is not None:
        mask = mask & contrast.selection
    written = np.minimum(logits, -print_logits)
    sure = blocks & (written >= np.median(written[blocks])) if blocks.any() else blocks
    return Handwriting(
        mask,
        blocks,
        sure,
        DEGREES_A_UNIT * judged.mean(SKEW, blocks),
        bool(printed.any()),
        float(np.square(logits[seeds]).sum()),
    )


def _least_logit(sure: np.ndarray) -> float:
    """A page with plenty of sure text can do without doubtful blocks, unless the network doubts its script or state."""
    by_amount = np.interp(np.log(len(sure) + 1), np.log(_SCARCE_AND_PLENTIFUL), _MAY_BE_TEXT)
    return float(min(by_amount, np.median(sure) - _BELOW_USUAL) if len(sure) else by_amount)


def _printed(text: np.ndarray, logits: np.ndarray, judged: _Judged, marks: np.ndarray) -> np.ndarray:
    """The blocks that look printed are judged together, since a few of any neat hand's do."""
    suspects = text & (logits > _MAY_BE_PRINT)
    if suspects.sum() < _LEAST_PRINTED_BLOCKS:
        return np.zeros_like(text)
    evidence = judged.mean(IS_PRINT, suspects) + _LOGITS_A_REPETITION * (
        min(repetition(marks, suspects), _MOST_REPETITION) - _USUAL_REPETITION
    )
    if evidence < np.interp(suspects.sum() / text.sum(), (0, 1), _ENOUGH_EVIDENCE):
        return np.zeros_like(text)
    # What remains of print has no part that is surely written.
    return text & ~_with_a_seed(text & ~suspects, logits < _SURELY_WRITTEN)


def _with_a_seed(blocks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The groups of nearby blocks that hold a seed."""
    count, groups = cv2.connectedComponents(cv2.dilate(blocks.view(np.uint8), square(3)))
    return blocks & (np.bincount(groups[blocks & seeds], minlength=count) > 0)[np.asarray(groups, np.int32)]


def _mask(blocks: np.ndarray, judged: _Judged, marked: np.ndarray) -> np.ndarray:
    """The network's own pixels in those blocks, and all of the bare ones beside them, where a stroke may end."""
    (rows, columns), kept = judged.shape, blocks[judged.places]
    mask = np.zeros((rows, BLOCK, columns, BLOCK), np.uint8)
    y, x = places_of(cv2.dilate(blocks.view(np.uint8), square(3)) > marked)
    mask[y, :, x] = 255
    levels = judged.outputs[kept, PIXELS] * _LEVELS_A_LOGIT + (128 - _HALF_KEPT_PIXEL * _LEVELS_A_LOGIT)
    y, x = (axis[kept] for axis in judged.places)
    mask[y, :, x] = levels.clip(0, 255).astype(np.uint8).reshape(-1, BLOCK, BLOCK)
    return mask.reshape(BLOCK * rows, -1)
