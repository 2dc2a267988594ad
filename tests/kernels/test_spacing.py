import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels


def oracle(image):
    rows = (np.diff(np.flatnonzero((row[:-1] >= 128) & (row[1:] < 128))) for row in image)
    distances = np.sort([distance for row in rows for distance in row if 4 <= distance < 1024])
    if not len(distances):
        return np.nan, 0
    distances = distances[distances < 3 * distances[(len(distances) - 1) // 2]]
    return np.exp(np.log(distances).mean()), len(distances)


@given(st.integers(0, 20), st.sampled_from([0, 1, 8, 33, 97, 2500]), st.sampled_from([0.001, 0.05, 0.5]))
def test_matches_the_oracle(backend, height, width, ink):
    image = np.where(np.random.default_rng(height).random((height, width)) < ink, 127, 128).astype(np.uint8)
    assert kernels.stroke_spacing(backend.put(image)) == pytest.approx(oracle(image), nan_ok=True)


@pytest.mark.parametrize("period", [6, 14, 50])
def test_measures_the_period_of_stripes(period):
    image = np.tile(np.uint8(255) * (np.arange(10 * period) % period < period // 2), (1200, 1))
    assert kernels.stroke_spacing(image) == pytest.approx((period, 9 * 1200))
