"""R-SIFT as Lowe describes it, in float64, on whole images."""

import numpy as np
from scipy import ndimage


def octaves(image):
    def blur(level, sigma):
        return ndimage.gaussian_filter(level, sigma, mode="mirror", radius=(round(8 * sigma + 1) | 1) // 2)

    first = blur(ndimage.zoom(image.astype(np.float64), 2, order=1, mode="nearest", grid_mode=True), np.sqrt(1.56))
    while min(first.shape) > 10:
        levels = [first]
        for step in np.sqrt(np.diff((1.6 * 2 ** (np.arange(6) / 3)) ** 2)):
            levels.append(blur(levels[-1], step))
        yield np.array(levels)
        first = levels[3][:-1:2, :-1:2]


def refine(response, start):
    """The (level, y, x) of the keypoint to which a candidate leads, or None."""
    at, axes = start, np.eye(3, dtype=int)

    def value(offset):
        return response[tuple(at + offset)]

    def second_derivative(a, b):
        if a @ b:
            return value(a) + value(-a) - 2 * value(0)
        return (value(a + b) - value(a - b) - value(b - a) + value(-a - b)) / 4

    for _ in range(5):
        if (at < (1, 5, 5)).any() or (at >= np.subtract(response.shape, (1, 5, 5))).any() or max(abs(at - start)) > 8:
            return None
        slope = np.array([value(a) - value(-a) for a in axes]) / 2
        hessian = np.array([[second_derivative(a, b) for a in axes] for b in axes])
        offset = -np.linalg.solve(hessian, slope)
        if max(abs(offset)) < 0.5:
            is_round = 10 * np.trace(hessian[1:, 1:]) ** 2 < 121 * np.linalg.det(hessian[1:, 1:])
            return at + offset if is_round and value(0) + slope @ offset / 2 >= 0.04 * 255 / 3 else None
        at = at + np.rint(offset).astype(int)
    return None


def keypoints(image):
    finest = {}
    for octave, levels in enumerate(octaves(image), -1):
        response = np.diff(levels, axis=0)
        for start in np.argwhere((response > 1) & (response == ndimage.maximum_filter(response, 3))):
            if (peak := refine(response, start)) is not None:
                y, x = peak[1:] * 2.0**octave
                finest.setdefault((round(y), round(x)), (x, y, octave, peak[0]))
    return np.array([finest[pixel] for pixel in sorted(finest)]).reshape(-1, 4)


def descriptors(image, points):
    pyramid, rows = list(octaves(image)), []
    for x, y, octave, level in points.astype(np.float64):
        plane = pyramid[int(octave) + 1][np.clip(round(level), 1, 3)]
        dx, dy = plane[1:-1, 2:] - plane[1:-1, :-2], plane[:-2, 1:-1] - plane[2:, 1:-1]
        cell_width = 3 * 1.6 * 2 ** (level / 3)
        down, along = (
            (np.arange(1, side - 1) - min(round(centre / 2**octave), side - 1)) / cell_width
            for side, centre in zip(plane.shape, (y, x), strict=True)
        )
        size = np.hypot(dx, dy) * np.exp(-(down[:, None] ** 2 + along**2) / 8)
        turn = (np.arctan2(dy, dx)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
        shares = [(1 - abs(d)).clip(0) for d in (down[:, None] + 1.5 - range(4), along[:, None] + 1.5 - range(4), turn)]
        bins = np.einsum("yr,xc,yxo,yx->rco", *shares, size, optimize=True).ravel()
        bins = np.minimum(bins / np.linalg.norm(bins), 0.2)
        rows.append(bins / np.linalg.norm(bins))
    return np.array(rows).reshape(-1, 128)
