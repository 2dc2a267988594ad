"""The rounds themselves. tests/test_exemplar_svm.py checks that they solve the SVMs."""

import numpy as np
import pytest

from writerid_fast.kernels.exemplar import arrange, cuda, solve_duals


def naive_rounds(matrix, couplings, gains, steps):
    v = np.zeros(couplings.shape)
    for step in steps:
        r = 1 + np.abs(v)
        positive = np.maximum(0, gains * (1 + (couplings * r).sum(axis=1)))
        duals = r @ matrix + positive[:, None] * couplings
        v += step * (duals - np.maximum(v, 0))
    return duals, positive


@pytest.mark.parametrize(("queries", "count"), [(1, 1), (53, 7), (2, 1029)])
def test_matches_the_formula(backend, rng, monkeypatch, queries, count):
    monkeypatch.setattr(cuda, "MOST_THREADS", 256)  # so that threads take several columns
    matrix, couplings = (rng.standard_normal((rows, count), np.float32) / count**0.5 for rows in (count, queries))
    gains = rng.uniform(0.5, 1, queries).astype("f4")
    duals = solve_duals(arrange(backend.put(matrix)), backend.put(couplings), backend.put(gains), most_rounds=4)
    for got, expected in zip(map(backend.get, duals), naive_rounds(matrix, couplings, gains, [1, 2, 2, 1])):
        assert np.linalg.norm(got - expected) <= 1e-5 * np.linalg.norm(expected)
    assert not backend.get(duals.converged).any()
