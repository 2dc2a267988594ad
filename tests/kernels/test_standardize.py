import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from writerid_fast import kernels
from writerid_fast.kernels.standardize import cpu


@settings(max_examples=10)
@given(count=st.integers(0, 7), paper=st.integers(0, 255), contrast=st.floats(0, 60), seed=st.integers(0, 99))
def test_patches_match_the_formula_and_the_cpu_s_bits(backend, count, paper, contrast, seed):
    ink = np.random.default_rng(seed).exponential(contrast, (count, 32, 32))
    patches = (paper - ink).clip(0, 255).astype(np.uint8)
    z = (patches - patches.mean(axis=(1, 2), keepdims=True)) / patches.std(axis=(1, 2), keepdims=True).clip(1)
    result, on_cpu = backend.get(kernels.standardize_patches(backend.put(patches))), np.empty_like(patches)
    np.testing.assert_allclose(result, (160 + 32 * z).clip(0, 255), atol=0.5001, rtol=0)
    cpu.standardize(patches, on_cpu)
    np.testing.assert_array_equal(result, on_cpu)


def test_brightness_and_contrast_drop_out(rng):
    faint = rng.integers(100, size=(3, 32, 32), dtype=np.uint8)
    np.testing.assert_array_equal(kernels.standardize_patches(faint), kernels.standardize_patches(2 * faint + 40))
