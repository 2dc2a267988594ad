import numpy as np
import pytest

from writerid_fast.kernels.moments import moments
from writerid_fast.kernels.runtime import threads


@pytest.mark.parametrize("shape", [(1, 1), (65, 17), (30_001, 48), (300, 256), (5_000, 257)])
def test_matches_float64_with_any_number_of_threads(rng, shape):
    x, origin = rng.normal(size=shape).astype("f4"), rng.normal(size=shape[1])
    with threads.limit(1):
        sums, products = moments(x, origin)
    np.testing.assert_allclose(sums, (x - origin).sum(axis=0), atol=1e-8)
    np.testing.assert_allclose(products, (x - origin).T @ (x - origin), atol=1e-8)
    with threads.limit(3):
        np.testing.assert_array_equal(moments(x, origin)[1], products)
