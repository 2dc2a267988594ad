"""How much a component image looks like a stroke: a stroke is small, in one piece and longer than it is wide."""

import numpy as np
from scipy import ndimage

# A piece is a connected set of pixels of one sign, each at least this share of the image's peak.
PIECE_THRESHOLD = 0.25


def measure_locality(images: np.ndarray) -> dict[str, float]:
    """Medians over the images, where a pixel's energy is its squared value. Blank images are left out.

    radius: root mean square distance of the energy from its centre, in pixels.
    connected: percent of the energy that lies in the strongest piece.
    length, width: that piece's sides in pixels, as a rectangle with the same second moments.
    """
    measures = [_measure(image.astype(np.float64)) for image in images if image.any()]
    if not measures:
        raise ValueError("every image is blank")
    return dict(zip(("radius", "connected", "length", "width"), np.median(measures, axis=0).tolist(), strict=True))


def _measure(image: np.ndarray) -> tuple[float, float, float, float]:
    energy = image**2
    pieces = []
    for signed in (image, -image):
        numbered, count = ndimage.label(signed >= PIECE_THRESHOLD * np.abs(image).max(), np.ones((3, 3)))
        pieces += [numbered == number for number in range(1, count + 1)]
    piece = max(pieces, key=lambda mask: energy[mask].sum())
    # A bar n pixels long has a variance of (n² - 1) / 12.
    width, length = np.sqrt(12 * np.linalg.eigvalsh(_second_moments(piece)) + 1)
    return np.sqrt(np.trace(_second_moments(energy))), 100 * energy[piece].sum() / energy.sum(), length, width


def _second_moments(weights: np.ndarray) -> np.ndarray:
    return np.cov(np.indices(weights.shape).reshape(2, -1), aweights=weights.ravel(), ddof=0)
