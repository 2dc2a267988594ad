"""From a binarised page to the default recipe's patches: stroke spacing, contour points and zoomed crops."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import namespace, to_host
from writerid_fast.recipes import Contours

from ..harness import Case, Contender, put
from ._pages import grey_pages
from .crop import index_windows

FOLDERS = ("scans", "test", "test-whole")
PAGES = 4
CONTOURS = Contours()
ZOOMS = np.array(CONTOURS.zooms)


def inputs(folder: str, device: str) -> list[Any]:
    return [put(kernels.binarize(page), device) for page in grey_pages(folder, PAGES)]


def fused(page: Any) -> Any:
    assert CONTOURS.spacing
    steps = kernels.stroke_spacing(page).pixels / CONTOURS.spacing / ZOOMS
    return kernels.zoom_patches(page, kernels.contour_points(page, CONTOURS.count), steps)


def spacing_in_arrays(page: Any) -> float:
    xp, ink = namespace(page), page == 0
    starts = xp.flatnonzero(ink[:, 1:] & ~ink[:, :-1])
    gaps = xp.diff(starts)[xp.diff(starts // (page.shape[1] - 1)) == 0]
    gaps = gaps[gaps > 3]
    return float(xp.exp(xp.log(gaps[gaps < 3 * xp.median(gaps)]).mean()))


def contour_in_arrays(page: Any, count: int) -> Any:
    xp, ink = namespace(page), page == 0
    contour = ink[1:-1, 1:-1] & ~(ink[:-2, 1:-1] & ink[2:, 1:-1] & ink[1:-1, :-2] & ink[1:-1, 2:])
    pixels = xp.flatnonzero(contour)
    count = min(count, len(pixels))
    y, x = xp.divmod(pixels[xp.arange(count) * len(pixels) // count], contour.shape[1])
    return xp.stack([x, y], axis=1) + 1


def zoom_in_arrays(page: Any, points: Any, steps: np.ndarray) -> Any:
    xp = namespace(page)
    patches = xp.empty((len(points), 32, 32), np.uint8)
    for i, scale in enumerate(1 / steps):
        patches[i :: len(steps)] = index_windows(resize(page, scale), points[i :: len(steps)] * scale, 32)
    return patches


def resize_and_index(page: Any, contours: Contours = CONTOURS) -> Any:
    assert contours.spacing
    steps = spacing_in_arrays(page) / contours.spacing / np.array(contours.zooms)
    return zoom_in_arrays(page, contour_in_arrays(page, contours.count), steps)


def resize(page: Any, scale: float) -> Any:
    if namespace(page) is np:
        import cv2

        return cv2.resize(
            page, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        )
    from cupyx.scipy import ndimage

    return ndimage.zoom(page, float(scale), order=1)


def on_each_page(cut: Callable[[Any], Any], pages: list[Any], device: str) -> Callable[[], Any]:
    return lambda: [cut(page) for page in pages]


def agreement(pages: list[Any], patches: list[Any]) -> str:
    """The contenders choose different points, so only their patches' statistics compare."""
    return f"{1 - np.mean([to_host(some).mean() for some in patches]) / 255:.1%} ink"


def cases(device: str) -> Iterator[Case]:
    for folder in FOLDERS:
        yield Case(
            shape=f"{PAGES} pages of {folder}",
            inputs=partial(inputs, folder, device),
            ours=partial(on_each_page, fused),
            reference=Contender("resize + array indexing", partial(on_each_page, resize_and_index)),
            agreement=agreement,
            items=(PAGES, "pages"),
        )
