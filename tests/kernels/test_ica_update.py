import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from writerid_fast.kernels.ica_update import ica_update
from writerid_fast.kernels.ica_update.cpu_rounded import rounded_update
from writerid_fast.kernels.ica_update.cuda import WIDTHS
from writerid_fast.kernels.runtime import cuda, threads

CONTRASTS = ["cube", "logcosh", "exp"]


def oracle(x, w, contrast, alpha=1.0):
    """The update, and the size of its two terms."""
    x, w = x.astype(np.float64), w.astype(np.float64)
    y = x @ w.T
    g, slope = {
        "cube": (y**3, 3 * y**2),
        "logcosh": (np.tanh(alpha * y), alpha * (1 - np.tanh(alpha * y) ** 2)),
        "exp": (y * np.exp(-(y**2) / 2), (1 - y**2) * np.exp(-(y**2) / 2)),
    }[contrast]
    first, second = g.T @ x / len(x), slope.mean(axis=0)[:, None] * w
    return first - second, np.linalg.norm(first) + np.linalg.norm(second)


def problem(samples, features, components, seed=0):
    rng = np.random.default_rng(seed)
    w = rng.normal(size=(components, features))
    w /= np.linalg.norm(w, axis=1, keepdims=True)
    return rng.laplace(scale=0.5**0.5, size=(samples, features)).astype(np.float32), w.astype(np.float32)


def check(backend, x, w, contrast, alpha=1.0, against_terms=False):
    got = backend.get(ica_update(backend.put(x), backend.put(w), contrast, alpha))
    expected, terms = oracle(x, w, contrast, alpha)
    assert (got.dtype, got.shape) == (np.float32, w.shape)
    tolerance = 1e-5 if backend.name == "cpu" else 1e-3
    assert np.linalg.norm(got - expected) < tolerance * (terms if against_terms else np.linalg.norm(expected))


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("width", WIDTHS)
def test_every_width_and_contrast(backend, width, contrast):
    check(backend, *problem(333, width - 3, 19), contrast)


@settings(max_examples=10)
@given(st.integers(8, 400), st.integers(1, 140), st.integers(1, 70), st.sampled_from(CONTRASTS))
def test_any_shape(backend, samples, features, components, contrast):
    # In a tiny problem the two terms can cancel by chance, to any degree.
    check(backend, *problem(samples, features, components), contrast, against_terms=True)


@pytest.mark.parametrize("shape", [(1, 5, 3), (64, 64, 64), (65, 128, 130), (40, 300, 2)])
def test_edge_shapes(backend, shape):
    check(backend, *problem(*shape), "logcosh", alpha=1.5)


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_long_sums_do_not_drift(backend, contrast):
    check(backend, *problem(*((17_000, 8, 8) if backend.name == "shim" else (200_003, 20, 20))), contrast)


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("scale", [1e-3, 2, 10])
def test_small_and_large_data(backend, contrast, scale):
    x, w = problem(300, 8, 8)
    check(backend, x * np.float32(scale), w, contrast, against_terms=True)


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_white_data_stay_on_the_kernel(backend, contrast, monkeypatch):
    monkeypatch.delattr(sys.modules[ica_update.__module__], "plain_update")
    check(backend, *problem(300, 8, 8), contrast)


def test_cubes_beyond_half_precision(backend):
    x, w = problem(300, 8, 8)
    check(backend, x * 1000, w, "cube")


def test_cards_without_tensor_cores(backend, monkeypatch):
    monkeypatch.setattr(cuda, "has_tensor_cores", lambda: False)
    check(backend, *problem(100, 8, 5), "exp")


def test_same_bits_for_any_thread_count():
    x, w = problem(50_000, 40, 40)
    results = set()
    for count in (1, 2, 5):
        with threads.limit(count):
            results.add(ica_update(x, w, "logcosh").tobytes())
    assert len(results) == 1


def test_holds_no_matrix_of_sources():
    x, w = problem(200_000, 32, 32)
    ica_update(x[:10], w)
    tracemalloc.start()
    ica_update(x, w)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int16])
def test_other_types_and_layouts(dtype):
    x, w = problem(200, 12, 4)
    given_x = np.asfortranarray((4 * x).astype(dtype))[::2]
    given_x.flags.writeable = False
    np.testing.assert_array_equal(ica_update(given_x, w), ica_update(given_x.astype(np.float32, order="C"), w))


def test_gives_a_tensor_for_a_tensor():
    torch = pytest.importorskip("torch")
    x, w = problem(100, 6, 3)
    assert torch.equal(ica_update(torch.from_numpy(x), torch.from_numpy(w)), torch.from_numpy(ica_update(x, w)))


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("value", [np.nan, np.inf, np.uint32(0x7FFFFFFF).view(np.float32)])
@pytest.mark.parametrize("name", ["x", "w"])
def test_refuses_values_that_are_not_finite(backend, contrast, value, name):
    arrays = dict(zip("xw", problem(70, 5, 3), strict=True))
    arrays[name][2, 4] = value
    with pytest.raises(ValueError, match=rf"{name} must be finite.*\(2, 4\)"):
        ica_update(backend.put(arrays["x"]), backend.put(arrays["w"]), contrast)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((4, 3)), np.ones((2, 5))), "3 features, but w has 5"),
        ((np.ones(4), np.ones((2, 4))), "x must have 2 dimensions"),
        ((np.ones((0, 3)), np.ones((2, 3))), "needs a sample"),
        ((np.ones((4, 3)), np.ones((2, 3)), "tanh"), "cube, logcosh, exp, not 'tanh'"),
        ((np.ones((4, 3)), np.ones((2, 3)), "logcosh", 0), "alpha"),
        ((np.full((4, 3), 1e20), np.ones((2, 3))), "overflows"),
    ],
)
def test_refuses_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ica_update(*arguments)


def test_no_components():
    assert ica_update(np.ones((4, 3)), np.ones((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("contrast", ["logcosh", "exp"])
@pytest.mark.parametrize("shape", [(20_001, 1, 3), (20_001, 17, 17), (30_000, 48, 48)])
def test_the_rounded_update_is_far_within_the_sampling_error(rng, shape, contrast):
    samples, components, features = shape
    x = (rng.laplace(size=(samples, features)) / 2**0.5).astype(np.float32)
    w = np.linalg.qr(rng.normal(size=(features, features)))[0][:components]
    update = rounded_update(x, contrast, 1.0)(w)
    np.testing.assert_allclose(update, ica_update(x, w, contrast), atol=0.01 / samples**0.5)
    with threads.limit(1):
        np.testing.assert_array_equal(rounded_update(x, contrast, 1.0)(w), update)
    x[-1, -1] = 60
    assert rounded_update(x, contrast, 1.0) is None
