from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from writerid_fast import kernels


def naive_pool(page, centers, ridge):
    residuals = page[:, None].astype(np.float64) - centers
    labels = np.linalg.norm(residuals, axis=2).argmin(axis=1)
    clusters = [residuals[labels == k, k] for k in range(len(centers))]
    return np.concatenate([np.linalg.solve(r.T @ r + ridge * np.eye(r.shape[1]), r.sum(axis=0)) for r in clusters])


@settings(max_examples=8)
@given(
    lengths=st.lists(st.sampled_from([0, 1, 45, 70]), min_size=2, max_size=3),
    dims=st.sampled_from([5, 50]),
    ridge=st.sampled_from([0.1, 1000.0]),
)
def test_matches_the_formula(backend, lengths, dims, ridge):
    rng, offsets = np.random.default_rng(0), np.cumsum(lengths)
    x, codebooks = rng.standard_normal((offsets[-1] + 1, dims), "f4"), rng.standard_normal((2, 3, dims), "f4")
    got = backend.get(kernels.max_pooled_vlad(backend.put(x), offsets, codebooks, ridge))
    expected = [[naive_pool(x[a:b], centers, ridge) for centers in codebooks] for a, b in pairwise(offsets)]
    assert np.linalg.norm(got - expected) <= 1e-5 * np.linalg.norm(expected)
    alone = kernels.max_pooled_vlad(backend.put(x[offsets[-2] : offsets[-1]]), [0, lengths[-1]], codebooks, ridge)
    np.testing.assert_array_equal(backend.get(alone)[0], got[-1])


def test_names_bad_input():
    x, codebooks = np.ones((4, 3)), np.ones((1, 2, 3))
    with pytest.raises(ValueError, match="ridge must be positive"):
        kernels.max_pooled_vlad(x, [0, 4], codebooks, 0)
    with pytest.raises(ValueError, match="do not suit"):
        kernels.max_pooled_vlad(x[:, :2], [0, 4], codebooks)
    with pytest.raises(ValueError, match="descriptors must be finite"):
        kernels.max_pooled_vlad(x * np.nan, [0, 4], codebooks)
