import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import eval_jacobi

from writerid_fast import kernels


def naive_moments(patches, radius):
    """By Jacobi polynomials and complex exponentials, pixel by pixel."""
    z = ((np.arange(32) - 16) + 1j * (np.arange(32)[:, None] - 16)) / (radius + 0.5)
    ink, z = 1 - patches[:, abs(z) <= 1] / 255, z[abs(z) <= 1]
    columns = []
    for n in range(12):
        for m in range(-n, n + 1, 2):
            polynomial = eval_jacobi((n - abs(m)) // 2, 0, abs(m), 2 * abs(z) ** 2 - 1) * z ** abs(m)
            part = polynomial.imag if m < 0 else polynomial.real
            columns.append(np.sqrt((n + 1) * (1 + (m != 0))) * ink @ part / len(z))
    return np.stack(columns, axis=1)


@settings(max_examples=8)
@given(count=st.integers(0, 7), radius=st.integers(6, 15), binary=st.booleans(), seed=st.integers(0, 99))
def test_moments_match_the_formula(backend, count, radius, binary, seed):
    patches = np.random.default_rng(seed).integers(256, size=(count, 32, 32), dtype=np.uint8)
    patches = (patches > 90) * np.uint8(255) if binary else patches
    moments = backend.get(kernels.zernike_moments(backend.put(patches), radius))
    assert moments.dtype == np.float32
    np.testing.assert_allclose(moments, naive_moments(patches, radius), atol=2e-6)


def test_paper_gives_zeros_and_solid_ink_a_first_moment_of_one(backend):
    patches = np.uint8([255, 0]).repeat(1024).reshape(2, 32, 32)
    paper, ink = backend.get(kernels.zernike_moments(backend.put(patches)))
    assert not paper.any() and ink[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("patches", "radius", "message"),
    [
        (np.zeros((1, 32, 32), np.uint8), 16, "radius"),
        (np.zeros((1, 17, 17), np.uint8), 8, "shape"),
        (np.zeros((1, 32, 32)), 8, "uint8"),
    ],
)
def test_bad_input_is_refused(patches, radius, message):
    with pytest.raises(ValueError, match=message):
        kernels.zernike_moments(patches, radius)
