"""Finds and refines the maxima of the difference of Gaussians in one window. The differences are never stored."""

from typing import Any

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.simd import LANES, largest, load, maximum, splat, store
from .constants import BORDER, CANDIDATE_CONTRAST, EDGE_RATIO, KEYPOINT_CONTRAST, LAYERS, MAX_DRIFT, REFINEMENT_STEPS
from .scale_space import Window

_RUN = 2 * LANES
_CANDIDATE = np.nextafter(np.float32(CANDIDATE_CONTRAST), np.float32(np.inf))


@inline
def _response(values: np.ndarray, at: int, plane: int) -> float:
    return values[np.uintp(at + plane)] - values[np.uintp(at)]


@inline
def _responses(values: np.ndarray, at: int, plane: int) -> Any:
    return load(values, at + plane, _RUN) - load(values, at, _RUN)


@inline
def _lead(values: np.ndarray, at: int, pitch: int, plane: int) -> Any:
    """By how much a run of responses beats the threshold and its six nearest neighbours."""
    beside = maximum(_responses(values, at - 1, plane), _responses(values, at + 1, plane))
    around = maximum(_responses(values, at - pitch, plane), _responses(values, at + pitch, plane))
    scales = maximum(_responses(values, at - plane, plane), _responses(values, at + plane, plane))
    return _responses(values, at, plane) - maximum(maximum(beside, around), maximum(scales, splat(_CANDIDATE, _RUN)))


@inline
def _is_maximum(values: np.ndarray, at: int, pitch: int, plane: int) -> bool:
    centre = _response(values, at, plane)
    for layer in (0, -plane, plane):
        for row in (0, -pitch, pitch):
            for column in (0, -1, 1):
                if _response(values, at + layer + row + column, plane) > centre:
                    return False
    return True


@inline
def _slope_and_curvature(values: np.ndarray, at: int, step: int, plane: int) -> tuple[float, float]:
    after, before = _response(values, at + step, plane), _response(values, at - step, plane)
    return (after - before) / 2, after + before - 2.0 * _response(values, at, plane)


@inline
def _twist(values: np.ndarray, at: int, first: int, second: int, plane: int) -> float:
    after = _response(values, at + first + second, plane) - _response(values, at - first + second, plane)
    before = _response(values, at + first - second, plane) - _response(values, at - first - second, plane)
    return (after - before) / 4


@inline
def _fit_peak(values: np.ndarray, at: int, pitch: int, plane: int) -> tuple[float, float, float, bool]:
    """The offset in x, y and scale to the peak of the local quadratic, and whether it is a strong, round blob."""
    gx, xx = _slope_and_curvature(values, at, 1, plane)
    gy, yy = _slope_and_curvature(values, at, pitch, plane)
    gs, ss = _slope_and_curvature(values, at, plane, plane)
    xy = _twist(values, at, 1, pitch, plane)
    xs, ys = _twist(values, at, 1, plane, plane), _twist(values, at, pitch, plane, plane)
    # The Hessian's cofactors.
    cxx, cyy, css = yy * ss - ys * ys, xx * ss - xs * xs, xx * yy - xy * xy
    cxy, cxs, cys = xs * ys - xy * ss, xy * ys - xs * yy, xy * xs - xx * ys
    determinant = xx * cxx + xy * cxy + xs * cxs
    factor = -1 / determinant if determinant else 0.0
    dx = factor * (cxx * gx + cxy * gy + cxs * gs)
    dy = factor * (cxy * gx + cyy * gy + cys * gs)
    ds = factor * (cxs * gx + cys * gy + css * gs)
    is_strong = _response(values, at, plane) + (gx * dx + gy * dy + gs * ds) / 2 >= KEYPOINT_CONTRAST
    is_round = (xx + yy) ** 2 * EDGE_RATIO < (EDGE_RATIO + 1) ** 2 * css
    return dx, dy, ds, is_strong and is_round


@inline
def _refine(values: np.ndarray, pitch: int, plane: int, window: Window, x: int, y: int, layer: int, found: Any) -> None:
    """Walks from a candidate to the pixel that holds its peak, and adds the peak to `found` if it is a keypoint."""
    low_x, high_x = max(x - MAX_DRIFT, BORDER), min(x + MAX_DRIFT, window.octave_width - BORDER - 1)
    low_y, high_y = max(y - MAX_DRIFT, BORDER), min(y + MAX_DRIFT, window.octave_height - BORDER - 1)
    for _ in range(REFINEMENT_STEPS):
        at = layer * plane + (y - window.top + window.halo) * pitch + x - window.left + window.halo
        dx, dy, ds, is_blob = _fit_peak(values, at, pitch, plane)
        if max(abs(dx), abs(dy), abs(ds)) < 0.5:
            if is_blob:
                zoom = 2.0**window.octave
                found.append(((x + dx) * zoom, (y + dy) * zoom, float(window.octave), layer + ds))
            return
        to_x, to_y, to_layer = x + np.rint(dx), y + np.rint(dy), layer + np.rint(ds)
        if not (low_x <= to_x <= high_x and low_y <= to_y <= high_y and 1 <= to_layer <= LAYERS):
            return
        x, y, layer = int(to_x), int(to_y), int(to_layer)


@kernel
def find_keypoints(levels: np.ndarray, window: Window) -> np.ndarray:
    """Rows of x, y, octave and level. Vector tests rule out nearly all pixels before any is looked at alone."""
    values, pitch, plane = levels.reshape(-1), levels.shape[2], levels[0].size
    found = [(0.0, 0.0, 0.0, 0.0) for _ in range(0)]
    leads = np.empty(_RUN, np.float32)
    left, right = max(window.left, BORDER), min(window.left + window.width, window.octave_width - BORDER)
    for y in range(max(window.top, BORDER), min(window.top + window.height, window.octave_height - BORDER)):
        row = (y - window.top + window.halo) * pitch + window.halo - window.left
        for x in range(left, right, _RUN):
            strongest = _responses(values, plane + row + x, plane)
            for layer in range(2, LAYERS + 1):
                strongest = maximum(_responses(values, layer * plane + row + x, plane), strongest)
            # Lanes past the window's edge may hold NaN, which `maximum` drops.
            if largest(maximum(strongest, splat(np.float32(0), _RUN))) < _CANDIDATE:
                continue
            for layer in range(1, LAYERS + 1):
                at = layer * plane + row + x
                lead = _lead(values, at, pitch, plane)
                if largest(maximum(lead, splat(np.float32(-1), _RUN))) < 0:
                    continue
                store(leads, 0, lead)
                for lane in range(min(_RUN, right - x)):
                    if leads[lane] >= 0 and _is_maximum(values, at + lane, pitch, plane):
                        _refine(values, pitch, plane, window, x + lane, y, layer, found)
    points = np.empty((len(found), 4), np.float32)
    for index, point in enumerate(found):
        points[index] = point
    return points
