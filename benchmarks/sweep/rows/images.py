"""The kernels that take a page, and reading one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import writerid_fast as wf
from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import to_host

from ...cases import crop, sampler, standardize
from ...harness import Prepare, put
from .. import pages
from ..checks import Check, Verdict, close, same_entries
from ..row import ARRAYS, Row, cold, from_case, on_one_thread

POINTS = {"tiny": 100, "usual": 4_000, "tenfold": 40_000}
STEPS = 1 / sampler.ZOOMS


def calling(function: Callable[..., Any], inputs: tuple[Any, ...], device: str) -> Callable[[], Any]:
    return partial(function, *inputs)


def binary(size: str, device: str = "cpu") -> Any:
    return put(np.where(pages.page(size) < 150, 0, 255).astype(np.uint8), device)


def with_points(size: str, device: str, last: Any) -> tuple[Any, ...]:
    page = binary(size)
    return put(page, device), put(sampler.contour_in_arrays(page, POINTS[size]).astype(np.float32), device), last


def with_keypoints(size: str, device: str) -> tuple[Any, Any]:
    page = binary(size, device)
    return page, kernels.keypoints(page)[::4].copy()


def patches(size: str, device: str) -> Any:
    return crop.index_windows(*with_points(size, device, 32))


def with_radius(size: str, device: str) -> Any:
    from ...cases.zernike import Inputs

    return Inputs(patches(size, device), 8)


def opencv_places(page: np.ndarray, device: str) -> Callable[[], Any]:
    import cv2

    return lambda: cv2.KeyPoint.convert(cv2.SIFT.create().detect(page))


def keypoints(page: np.ndarray, device: str) -> Callable[[], Any]:
    return partial(kernels.keypoints, put(page, device))


def among_opencvs(inputs: Any, ours: Any, theirs: np.ndarray) -> Verdict:
    from ...cases.keypoints import LEAST_AGREEMENT, share_within_a_pixel

    share = share_within_a_pixel(to_host(ours)[:, :2], np.asarray(theirs))
    return Verdict(share >= LEAST_AGREEMENT, f"{share:.1%} of ours are its")


def opencv_descriptors(inputs: tuple[Any, Any], device: str) -> Callable[[], Any]:
    import cv2

    page, points = map(to_host, inputs)
    given = [
        cv2.KeyPoint(x, y, 3.2 * 2 ** (octave + level / 3), 0, octave=int(octave) & 255 | round(level) << 8)
        for x, y, octave, level in points.tolist()
    ]
    return lambda: cv2.SIFT.create().compute(page, given)[1] / 512


def same_spacing(inputs: Any, ours: Any, theirs: float) -> Verdict:
    return close(inputs, np.array([ours[0]]), np.array([theirs]), tolerance=0.02)


def same_spread(inputs: Any, ours: Any, theirs: Any) -> Verdict:
    """The two walk the contour in different orders."""
    first, second = (np.append(to_host(p).mean(axis=0), to_host(p).std(axis=0))[None] for p in (ours, theirs))
    agrees, words = close(inputs, first, second, tolerance=0.05)
    return Verdict(agrees, f"mean and spread {words}")


def read(path: Path, device: str) -> Callable[[], Any]:
    return lambda: next(wf.read_pages(path))


def read_in_opencv(path: Path, device: str) -> Callable[[], Any]:
    import cv2

    return partial(cv2.imread, str(path), cv2.IMREAD_GRAYSCALE)


def read_in_pillow(path: Path, device: str) -> Callable[[], Any]:
    from PIL import Image

    return lambda: np.asarray(Image.open(path).convert("L"))


def door_rows(
    interface: str, inputs: Callable[[str], Any], ours: Prepare, peers: dict[str, Prepare], check: Check, device: str
) -> Iterator[Row]:
    counted = interface.endswith(("patches", "moments", "points")) and not interface.endswith("keypoints")
    sized = {
        size: Row(
            interface,
            size,
            pages.words(size) + f", {count:,} points" * counted,
            partial(inputs, size),
            ours,
            peers,
            check,
        )
        for size, count in POINTS.items()
    }
    yield from sized.values()
    if device == "cpu":
        yield from (on_one_thread(sized["usual"]), cold(sized["tiny"]))


def rows(device: str) -> Iterator[Row]:
    sized, arrays, opencv = (
        partial(door_rows, device=device),
        ARRAYS[device],
        "OpenCV" + " on the CPU" * (device != "cpu"),
    )

    def beside(function: Any, inputs: Any, peer: Callable[..., Any], check: Check, name: str = arrays) -> Iterator[Row]:
        peers: dict[str, Prepare] = {name: partial(calling, peer)}
        return sized(f"kernels.{function.__name__}", inputs, partial(calling, function), peers, check)

    peers: dict[str, Prepare] = {opencv: partial(from_case, "binarize.opencv")}
    yield from sized("kernels.binarize", pages.page, partial(from_case, "binarize.ours"), peers, same_entries)
    yield from sized("kernels.keypoints", binary, keypoints, {opencv: opencv_places}, among_opencvs)
    ours, alike = partial(calling, kernels.sift_descriptors), partial(close, tolerance=0.05)
    found = partial(with_keypoints, device=device)
    yield from sized("kernels.sift_descriptors", found, ours, {opencv: opencv_descriptors}, alike)
    yield from beside(
        kernels.crop_patches, partial(with_points, device=device, last=32), crop.index_windows, same_entries
    )
    yield from beside(
        kernels.stroke_spacing, lambda size: (binary(size, device),), sampler.spacing_in_arrays, same_spacing
    )
    yield from beside(
        kernels.contour_points,
        lambda size: (binary(size, device), POINTS[size]),
        sampler.contour_in_arrays,
        same_spread,
    )
    zoomed, shifted = partial(with_points, device=device, last=STEPS), partial(close, tolerance=0.2)
    yield from beside(kernels.zoom_patches, zoomed, sampler.zoom_in_arrays, shifted, f"resizing, then {arrays}")
    ruled = partial(calling, kernels.erase_ruling)
    yield from sized("kernels.erase_ruling", lambda size: (binary(size, device), 12.0), ruled, {}, close)
    cut = partial(patches, device=device)
    yield from sized("kernels.standardize_patches", cut, standardize.ours, {"torch": standardize.eager}, same_entries)
    peers = {arrays: partial(from_case, "zernike.product"), "torch": partial(from_case, "zernike.in_torch")}
    discs = partial(with_radius, device=device)
    yield from sized("kernels.zernike_moments", discs, partial(from_case, "zernike.ours"), peers, close)
    if device == "cpu":
        readers: dict[str, Prepare] = {"OpenCV": read_in_opencv, "Pillow": read_in_pillow}
        yield from sized("read_pages", lambda size: pages.files(size, 1)[0], read, readers, close)
        for suffix in (".png", ".tif"):
            file = partial(lambda suffix: pages.files("usual", 1, suffix)[0], suffix)
            yield Row("read_pages", suffix, pages.words("usual"), file, read, readers, same_entries)
