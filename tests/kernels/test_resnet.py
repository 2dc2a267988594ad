import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from writerid_fast.kernels.resnet import FusedResNet, cpu, cuda
from writerid_fast.kernels.runtime import threads

TOLERANCES = {"cpu": 1e-5, "shim": 1e-2, "cuda": 1e-2}


def oracle(weights, patches, depth, invent=None):
    """The network in float64. With a generator `invent`, fills `weights` in, with norms that suit these patches."""

    def convolve(name, x, outputs, taps=3, stride=1):
        if invent:
            shape = outputs, x.shape[1], taps, taps
            weights[f"{name}.weight"] = invent.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        padded = np.pad(x, [(0, 0)] * 2 + [(taps // 2, taps // 2)] * 2)
        windows = sliding_window_view(padded, (taps, taps), (2, 3))[:, :, ::stride, ::stride]
        return np.einsum("nihwyx,oiyx->nohw", windows, weights[f"{name}.weight"], optimize=True)

    def activate(name, x):
        names = [f"{name}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        if invent:
            scale, shift = invent.uniform(-0.5, 1.5, x.shape[1]), invent.normal(0, 0.3, x.shape[1])
            weights.update(zip(names, (scale, shift, x.mean((0, 2, 3)), x.var((0, 2, 3))), strict=True))
        scale, shift, mean, variance = (weights[name][:, None, None] for name in names)
        return np.maximum((x - mean) / np.sqrt(variance + 1e-5) * scale + shift, 0)

    x = convolve("stem", patches[:, None] / 255, 16)
    for block, width in enumerate(np.repeat([16, 32, 64], depth // 6)):
        name, stride = f"blocks.{block}", width // x.shape[1]
        active = activate(f"{name}.bn1", x)
        if stride == 2:
            x = convolve(f"{name}.project", active, width, taps=1, stride=2)
        hidden = activate(f"{name}.bn2", convolve(f"{name}.conv1", active, width, stride=stride))
        x = x + convolve(f"{name}.conv2", hidden, width)
    return activate("bn", x).mean((2, 3))


def random_patches(rng, count, binary=False):
    grey = rng.integers(0, 256, (count, 32, 32), dtype=np.uint8)
    return np.where(grey < 64, 0, 255).astype(np.uint8) if binary else grey


def random_weights(rng, depth):
    weights = {}
    oracle(weights, np.concatenate([random_patches(rng, 1), random_patches(rng, 1, binary=True)]), depth, rng)
    return weights


def assert_matches(backend, weights, patches, depth):
    features, expected = backend.get(FusedResNet(weights)(backend.put(patches))), oracle(weights, patches, depth)
    assert features.dtype == np.float32
    assert (
        np.linalg.norm(features - expected, axis=1) < TOLERANCES[backend.name] * np.linalg.norm(expected, axis=1)
    ).all()
    return features


@pytest.fixture
def without_fallback(backend, monkeypatch):
    """The float32 fallback would hide a GPU kernel that gives NaN."""
    if backend.name != "cpu":
        monkeypatch.delattr(cpu, "run")


@pytest.mark.parametrize("depth", [8, 20])
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), count=st.integers(1, 7), binary=st.booleans())
def test_matches_float64(backend, without_fallback, depth, seed, count, binary):
    rng = np.random.default_rng(seed)
    assert_matches(backend, random_weights(rng, depth), random_patches(rng, count, binary), depth)


def test_deep_network(backend, without_fallback, rng):
    assert_matches(backend, random_weights(rng, 56), random_patches(rng, 1), 56)


def test_channels_far_outside_half_precision(backend, without_fallback, rng):
    weights = random_weights(rng, 8)
    for convolutions, norms in [
        (["stem", "blocks.0.conv2"], ["blocks.0.bn1", "blocks.1.bn1"]),
        (["blocks.1.conv1"], ["blocks.1.bn2"]),
        (["blocks.2.project", "blocks.2.conv2"], ["bn"]),
    ]:
        factors = 10 ** rng.uniform(0, 8, len(weights[f"{norms[0]}.bias"]))
        for name in convolutions:
            weights[f"{name}.weight"] *= factors[:, None, None, None]
        for name in norms:
            weights[f"{name}.running_mean"] *= factors
            weights[f"{name}.running_var"] *= factors**2
    assert_matches(backend, weights, random_patches(rng, 2), 8)


def test_overflow_is_redone_in_float32(backend, rng):
    weights = random_weights(rng, 8)
    weights["stem.weight"] *= 3e4
    patches = random_patches(rng, 3)
    patches[1] = 0
    features = assert_matches(backend, weights, patches, 8)
    np.testing.assert_array_equal(features[1:2], backend.get(FusedResNet(weights)(backend.put(patches[1:2]))))


def test_bits_do_not_depend_on_batch_or_threads(backend, rng, monkeypatch):
    network, patches = FusedResNet(random_weights(rng, 8)), random_patches(rng, 14 if backend.name == "shim" else 700)
    with threads.limit(1):
        whole = backend.get(network(backend.put(patches)))
    monkeypatch.setattr(cuda, "PATCHES_PER_MULTIPROCESSOR", 4)
    with threads.limit(3):
        np.testing.assert_array_equal(backend.get(network(backend.put(patches)[:0:-1])), whole[:0:-1])
    np.testing.assert_array_equal(backend.get(network(backend.put(patches[5:6]))), whole[5:6])


def test_no_patches(backend, rng):
    assert FusedResNet(random_weights(rng, 8))(backend.put(random_patches(rng, 0))).shape == (0, 64)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("blocks.1.project.weight", None, "'blocks.1.project.weight' is missing"),
        ("stem.weight", np.zeros((16, 3, 3, 3)), r"\(16, 1, 3, 3\), not \(16, 3, 3, 3\)"),
        ("bn.bias", np.full(64, np.nan), "'bn.bias' must be finite"),
        ("bn.running_var", np.full(64, -1), "must not be negative"),
    ],
)
def test_bad_weights_are_named(rng, name, value, message):
    weights = random_weights(rng, 8) | {name: value}
    with pytest.raises(ValueError, match=message):
        FusedResNet({name: array for name, array in weights.items() if array is not None})


def test_other_patch_sizes_are_refused(rng):
    with pytest.raises(ValueError, match=r"\(2, 16, 16\)"):
        FusedResNet(random_weights(rng, 8))(np.zeros((2, 16, 16), np.uint8))
