"""One call of each public kernel, on inputs large enough to be split among threads."""

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.dense import FusedDense, Layer


def run_every_kernel():
    """The results' bytes, which every call must repeat."""
    rng = np.random.default_rng(0)
    x, codebooks = rng.standard_normal((20_000, 32), np.float32), rng.standard_normal((2, 100, 32), np.float32)
    page = np.kron(rng.choice(np.uint8([30, 220]), (40, 60), p=[0.2, 0.8]), np.ones((6, 6), np.uint8))
    points = kernels.keypoints(page)
    layer = Layer(rng.integers(-127, 128, (64, 256), np.int8), x[0].repeat(2), x[1].repeat(2))
    results = [
        *kernels.nearest(x, codebooks[0]),
        kernels.ratio_filter(x, codebooks[0]),
        kernels.vlad(x, [0, 7_000, len(x)], codebooks),
        kernels.max_pooled_vlad(x, [0, 7_000, len(x)], codebooks),
        *kernels.mixture_statistics(x, [0, 7_000, len(x)], np.abs(rng.standard_normal((20, 65)))),
        kernels.power_normalize(x),
        kernels.project(x, codebooks[0]),
        kernels.ica_update(x, codebooks[0, :32]),
        kernels.binarize(page, without_dark_areas=True),
        kernels.erase_ruling(page, 30),
        kernels.sift_descriptors(page, points),
        kernels.crop_patches(page, points[:, :2]),
        kernels.zoom_patches(page, kernels.contour_points(page, 500), [0.7, 1.4]),
        FusedDense([layer]).at_points(page, 50 * abs(x[:, None, :2])),
        np.array(kernels.stroke_spacing(page)),
        kernels.zernike_moments(kernels.standardize_patches(kernels.crop_patches(page, 50 * abs(x[:5_000, :2])))),
    ]
    return [result.tobytes() for result in results]
