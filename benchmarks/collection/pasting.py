"""Pages that are pasted together from the lines of two others."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import writerid_fast as wf

_LEAST_SHARE = 0.25


class Pasted(NamedTuple):
    """The second page's lines begin at the row `seam`. Lines stand about `pitch` pixels apart."""

    pixels: np.ndarray
    seam: int
    pitch: float


def pasted(model: wf.Model, first: Path, second: Path, random: np.random.Generator) -> Pasted:
    """The top of one text over the foot of another, at one size of writing and on paper of one shade."""
    (upper, spacing), (lower, other_spacing) = _text(model, first), _text(model, second)
    lower = cv2.resize(
        lower, None, fx=spacing / other_spacing, fy=spacing / other_spacing, interpolation=cv2.INTER_AREA
    )
    share = random.uniform(_LEAST_SHARE, 1 - _LEAST_SHARE)
    upper, lower = upper[: round(share * len(upper))], lower[round(share * len(lower)) :]
    paper = float(np.median(upper))
    parts, width = (
        (upper, cv2.convertScaleAbs(lower, alpha=paper / np.median(lower))),
        max(upper.shape[1], lower.shape[1]),
    )
    rows = [np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=round(paper)) for part in parts]
    return Pasted(np.vstack(rows), len(upper), 4 * spacing)


def _text(model: wf.Model, file: Path) -> tuple[np.ndarray, float]:
    """The written block, and its stroke spacing."""
    ink = model.writing(file)
    (top, left), (bottom, right) = np.quantile(np.argwhere(ink == 0), [0.005, 0.995], axis=0).astype(int)
    return next(wf.read_pages(file))[top:bottom, left:right], wf.kernels.stroke_spacing(ink).pixels
