import numpy as np
import pytest

from writerid_fast.estimators.symmetric import leading_eigenpairs, positive_inverse


@pytest.mark.parametrize("count", [None, 1, 5, 130, 300])
@pytest.mark.parametrize("spectrum", [np.arange(270.0)[::-1], np.ones(270), np.repeat([2.0, 0.0], [3, 267])])
def test_leading_eigenpairs_also_where_many_are_equal(rng, spectrum, count):
    axes, _ = np.linalg.qr(rng.normal(size=(270, 270)))
    matrix = axes * spectrum @ axes.T
    values, vectors = leading_eigenpairs(matrix, count)
    np.testing.assert_allclose(values, spectrum[:count], atol=1e-10)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-10)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-10)


@pytest.mark.parametrize(("side", "ridge"), [(7, 1.0), (520, 1.0), (520, -0.01)])
def test_the_inverse_also_of_a_matrix_that_is_not_positive(rng, side, ridge):
    rows = rng.normal(size=(side, 5))
    matrix = rows @ rows.T + ridge * np.eye(side)
    np.testing.assert_allclose(positive_inverse(matrix) @ matrix, np.eye(side), atol=1e-7)
