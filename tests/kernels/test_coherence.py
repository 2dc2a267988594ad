import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from writerid_fast.kernels.coherence import coherence


def naive(binary):
    rows = [[pixel == 0 for pixel in row] for row in binary[::4].tolist()]
    inked, pixels = sum(map(sum, rows)), sum(map(len, rows))
    changes = sum(row[x] != row[x - 1] for row in rows for x in range(1, len(row)))
    return 1 - changes / (2 * inked * (1 - inked / pixels)) if changes else 1


@settings(max_examples=12)
@given(height=st.integers(0, 20), width=st.integers(0, 90), run=st.integers(1, 6), seed=st.integers(0, 99))
def test_matches_a_plain_count(backend, height, width, run, seed):
    binary = np.random.default_rng(seed).choice(np.uint8([0, 255]), (height, width), p=[0.3, 0.7]).repeat(run, axis=1)
    assert coherence(backend.put(binary)) == pytest.approx(naive(binary), abs=1e-12)


def test_noise_has_none_and_strokes_have_much(backend, rng):
    noise = rng.choice(np.uint8([0, 255]), (80, 400), p=[0.2, 0.8])
    assert abs(coherence(backend.put(noise))) < 0.05
    assert coherence(backend.put(noise[:, :80].repeat(5, axis=1))) > 0.7
