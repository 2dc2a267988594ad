"""What a collection keeps of a page: its vector, how much writing that rests on, and a sketch to know copies by."""

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np

from ...kernels.runtime.arrays import to_host
from ...model import Model
from ...pages import PageInputs
from ...streaming import Outcome
from ...writing import Outlines, Writing
from ...writing.amount import strokes_in

SKETCH_SIDE = 32
# Two images are of one page if their vectors and their sketches have these cosines. A smaller scan of a page may score
# no higher than the next page of its book, so the vectors alone cannot tell.
COPY_SCORE, COPY_SKETCH_COSINE = 0.2, 0.5
_SAMPLED_SIDE = 256
_LAYOUT_RANK = 2
_FRAME = 1.8  # standard deviations each way, which is about the edge of an evenly filled block
_SLACK = 7  # Of blur, in the frame's pixels, since a stray mark shifts the frame a little.
_CLIPPED_AT = 2  # standard deviations, so that one blot cannot decide


class Measures(NamedTuple):
    """A vector that was made elsewhere comes without the other two."""

    vector: np.ndarray
    strokes: float | None = None
    sketch: np.ndarray | None = None


def measure_pages(model: Model, pages: PageInputs) -> Generator[Outcome, None, None]:
    """Each outcome's value is the page's `Measures`."""
    outcomes = model.outcomes(pages, also=lambda writing: (strokes_in(writing), sketch(writing)))
    with closing(outcomes):
        for page in outcomes:
            yield page if page.error else page._replace(value=Measures(page.value[0], *page.value[1]))


def directions(vectors: np.ndarray) -> np.ndarray:
    """Vectors from a user's own model at unit length, whatever their scale."""
    vectors = vectors.astype(np.float64)
    largest = abs(vectors).max(axis=-1, keepdims=True, initial=0)
    if len(bad := np.flatnonzero(~np.isfinite(largest) | (largest == 0))):
        raise ValueError(f"each vector must be finite and not all zeros, unlike the one in row {bad[0]}")
    vectors /= largest
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def sketch(writing: Writing) -> np.ndarray:
    """Where the ink lies, as flat int8, without the margins, columns and lines that all pages of a book share."""
    step = max(1, min(writing.binary.shape) // _SAMPLED_SIDE)
    sample = 255 - to_host(writing.binary[::step, ::step]).astype(np.float32)
    if isinstance(writing, Outlines):
        sample = _framed(sample, writing.skew)
    ink = cv2.resize(sample, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
    left, strengths, right = np.linalg.svd(ink)
    detail = ink - (left[:, :_LAYOUT_RANK] * strengths[:_LAYOUT_RANK]) @ right[:_LAYOUT_RANK]
    detail -= cv2.GaussianBlur(detail, (0, 0), 2)
    return np.rint(127 * np.clip(detail / (_CLIPPED_AT * detail.std() + 0.01), -1, 1)).astype(np.int8).ravel()


def _framed(ink: np.ndarray, skew: float) -> np.ndarray:
    """The written block alone and level, so that another scan's margins and skew do not count."""
    moments, turn = cv2.moments(ink), cv2.getRotationMatrix2D((0, 0), -skew, 1)[:, :2]
    mass = moments["m00"] + 1e-9
    covariance = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / mass
    to_frame = turn * _SAMPLED_SIDE / (2 * _FRAME * np.sqrt(np.diag(turn @ covariance @ turn.T)[:, None] + 1))
    shift = _SAMPLED_SIDE / 2 - to_frame @ [moments["m10"], moments["m01"]] / mass
    framed = cv2.warpAffine(ink, np.column_stack([to_frame, shift]), (_SAMPLED_SIDE, _SAMPLED_SIDE))
    return cv2.GaussianBlur(framed, (0, 0), _SLACK)


def sketch_cosines(sketches: np.ndarray, one: np.ndarray) -> np.ndarray:
    """0 where either is unknown."""
    products = np.einsum("ij,j->i", sketches, one, dtype=np.float32)
    squares = np.einsum("ij,ij->i", sketches, sketches, dtype=np.float32) * np.square(one, dtype=np.float32).sum()
    return products / np.sqrt(np.maximum(squares, 1))
