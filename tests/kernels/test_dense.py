import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import shim
from writerid_fast.kernels.dense import FusedDense, Layer, crop_views, layers_in, named
from writerid_fast.kernels.runtime import simd, threads


def random_layers(rng, widths):
    """Scales are powers of two and biases eighths, so float32 is exact and a rounding cannot go either way."""
    return [
        Layer(
            rng.integers(-128, 128, (outputs, inputs), dtype=np.int8),
            np.float32(2.0 ** -rng.integers(9, 12, outputs)),
            np.float32(rng.integers(-200, 400, outputs) / 8),
        )
        for inputs, outputs in pairwise(widths)
    ]


def oracle_views(image, points):
    def shares(centre, length):
        return np.maximum(0, 1 - abs(centre - 8 + np.arange(16)[:, None] - np.arange(length)))

    inks = [shares(y, image.shape[0]) @ (255.0 - image) @ shares(x, image.shape[1]).T for x, y in points.reshape(-1, 2)]
    return np.floor(255.5 - np.reshape(inks, (*points.shape[:2], 16, 16)))


def oracle(layers, views):
    x = (255.0 - views.reshape(len(views), layers[0].weights.shape[1])) // 2
    for weights, scales, biases in layers:
        outputs = x @ weights.T.astype(float) * scales + biases
        x = np.clip(np.rint(outputs), 0, 127)
    return outputs


def example(seed, shape, count, views, widths):
    rng = np.random.default_rng(seed)
    points = rng.integers(-20 * 16, 70 * 16, (count, views, 2)) / 16
    return random_layers(rng, [256 * views, *widths]), rng.integers(256, size=shape, dtype=np.uint8), points


@given(
    st.tuples(st.integers(0, 60), st.integers(0, 60)),
    st.integers(0, 70),
    st.integers(1, 3),
    st.lists(st.sampled_from([1, 4, 64, 67, 130, 320]), min_size=1, max_size=3),
)
def test_matches_the_oracle(backend, shape, count, views, widths):
    layers, image, points = example(count, shape, count, views, widths)
    expected = oracle_views(image, points)
    np.testing.assert_array_equal(backend.get(crop_views(backend.put(image), backend.put(points))), expected)
    features = FusedDense(layers).at_points(backend.put(image), backend.put(points))
    np.testing.assert_array_equal(backend.get(features), oracle(layers, expected))


def test_a_patch_is_halved(backend, rng):
    layers, patches = random_layers(rng, [256, 128, 64]), rng.integers(256, size=(37, 32, 32), dtype=np.uint8)
    halved = np.floor(patches.reshape(-1, 16, 2, 16, 2).mean(axis=(2, 4)) + 0.5)
    np.testing.assert_array_equal(backend.get(FusedDense(layers)(backend.put(patches))), oracle(layers, halved))


def test_the_largest_sums_are_exact(backend):
    layers = [Layer(np.full((2, 768), [[-128], [127]], np.int8), np.ones(2, np.float32), np.zeros(2, np.float32))]
    features = FusedDense(layers).at_points(backend.put(np.zeros((40, 40), np.uint8)), np.full((1, 3, 2), 20))
    assert backend.get(features).tolist() == [[-128 * 127 * 768, 127 * 127 * 768]]


def test_a_card_without_tensor_cores_gives_the_same(monkeypatch):
    layers, image, points = example(0, (50, 50), 33, 1, [64, 5])
    monkeypatch.setitem(shim.ATTRIBUTES, "ComputeCapabilityMajor", 7)
    with shim.running():
        features = FusedDense(layers).at_points(image, points)
    np.testing.assert_array_equal(features, oracle(layers, oracle_views(image, points)))


@pytest.mark.skipif(not simd.AVX512, reason="the other tests already take another path")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx,+avx2,+fma,+sse4.2"), ("nehalem", "+sse4.2")])
def test_older_processors_give_the_same(processor, features):
    program = (
        "from tests.kernels.test_dense import *; layers, image, points = example(0, (50, 50), 33, 2, [130, 64, 5]);"
        "assert (FusedDense(layers).at_points(image, points) == oracle(layers, oracle_views(image, points))).all()"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_a_row_has_the_same_bits_in_any_batch():
    layers, image, points = example(1, (50, 50), 3_000, 1, [64, 64])
    network = FusedDense([layer._replace(scales=layer.scales * np.float32(0.9137)) for layer in layers])
    with threads.limit(3):
        whole = network.at_points(image, points)
    np.testing.assert_array_equal(network.at_points(image, points[1_001:1_004]), whole[1_001:1_004])


def test_refuses_bad_input(rng):
    layers, image = random_layers(rng, [512, 8, 4]), np.zeros((4, 4), np.uint8)
    for bad, cause in (
        (layers[::-1], "lead from whole views"),
        ([layers[0]._replace(weights=layers[0].weights.astype(int))], "int8 matrix"),
        ([layers[0]._replace(biases=np.full(8, np.nan))], "finite scales"),
    ):
        with pytest.raises(ValueError, match=cause):
            FusedDense(bad)
    network = FusedDense(layers_in(named(layers, "some"), "some"))
    for points, cause in (np.zeros((1, 1, 2)), r"shape \(n, 2, 2\)"), (np.full((1, 2, 2), np.nan), "finite"):
        with pytest.raises(ValueError, match=cause):
            network.at_points(image, points)
    with pytest.raises(ValueError, match="takes 2 views"):
        network(np.zeros((1, 32, 32), np.uint8))
    with pytest.raises(ValueError, match="lack the dense network 'other'"):
        layers_in(named(layers, "some"), "other")
