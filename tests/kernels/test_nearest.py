import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast import kernels
from writerid_fast.kernels.nearest import cpu_few
from writerid_fast.kernels.nearest.search import assign
from writerid_fast.kernels.runtime import cuda, threads


@pytest.fixture(autouse=True)
def rounded_even_if_small(monkeypatch):
    """Or on the CPU, inputs of the sizes here would hardly reach the main search."""
    monkeypatch.setattr(cpu_few, "PREPARING", 0)


def all_distances(x, centers):
    x, centers = np.asarray(x, np.float32).astype(np.float64), np.asarray(centers, np.float32).astype(np.float64)
    return np.stack([np.linalg.norm(x - center, axis=1) for center in centers], axis=1)


def check(backend, x, centers, k=2):
    """Distances match float64, and labels differ from its labels only within float32 ties."""
    x, centers = np.asarray(x, np.float32), np.asarray(centers, np.float32)
    indices, distances = map(backend.get, kernels.nearest(backend.put(x), backend.put(centers), k))
    truth = all_distances(x, centers)
    least = np.sort(truth, axis=1)[:, :k]
    assert (indices.dtype, distances.dtype, indices.shape) == (np.int64, np.float32, (len(x), k))
    np.testing.assert_allclose(distances, least, rtol=2e-6)
    np.testing.assert_allclose(np.take_along_axis(truth, indices, axis=1), least, rtol=1e-6)
    assert k == 1 or (indices[:, 0] != indices[:, 1]).all()
    return indices


@given(
    rows=st.integers(0, 300),
    clusters=st.sampled_from([2, 3, 7, 8, 33, 100, 530]),
    dims=st.sampled_from([1, 3, 17, 32, 64]),
    k=st.sampled_from([1, 2]),
    seed=st.integers(0, 99),
)
def test_matches_float64(backend, rows, clusters, dims, k, seed):
    rng = np.random.default_rng(seed)
    check(backend, rng.normal(size=(rows, dims)), rng.normal(size=(clusters, dims)), k)


@pytest.mark.parametrize(("clusters", "dims"), [(2100, 64), (50, 128), (20, 200), (45, 301), (5000, 8)])
def test_many_or_wide_centers(backend, rng, clusters, dims):
    check(backend, rng.normal(size=(70, dims)), rng.normal(size=(clusters, dims)))


@pytest.mark.parametrize(("offset", "scale"), [(1000, 1), (0, 1e30), (0, 1e-30), (1e-20, 1e-24)])
@pytest.mark.parametrize("clusters", [1, 60, 300, 600])
def test_any_offset_and_scale(backend, rng, offset, scale, clusters):
    x, centers = (offset + scale * rng.normal(size=(rows, 20)) for rows in (100, clusters))
    check(backend, x, centers, min(2, clusters))


@pytest.mark.parametrize("clusters", [60, 300, 600])
def test_tight_groups_far_apart(backend, rng, clusters):
    """Low precision cannot tell the centres of one group apart."""
    x, centers = (rng.normal(size=(rows, 20)) + 3000 * rng.integers(2, size=(rows, 1)) for rows in (40, clusters))
    check(backend, x, centers)


@pytest.mark.parametrize("far", [1e3, 1e8, 1e30])
@pytest.mark.parametrize("clusters", [60, 300])
def test_outliers(backend, rng, far, clusters):
    x, centers = rng.normal(size=(40, 20)), rng.normal(size=(clusters, 20))
    x[3] *= far
    check(backend, x, centers)
    centers[3] = x[3]
    check(backend, x, centers)
    centers[0] *= far  # this one helps to set the scale
    check(backend, x, centers)


@pytest.mark.parametrize("clusters", [100, 250, 300])
def test_points_almost_midway_between_centers(backend, rng, clusters):
    """Low precision picks the wrong one half the time, also where no distance is asked for."""
    books = rng.normal(size=(2, clusters, 20)).astype(np.float32)
    ends = books[0, rng.integers(clusters, size=(2, 900))]
    x = (ends[0] + (ends[1] - ends[0]) * rng.normal(0.5, 1e-4, (900, 1))).astype(np.float32)
    check(backend, x, books[0])
    for centers, labels in zip(books, backend.get(assign(backend.put(x), backend.put(books))[0]), strict=True):
        truth = all_distances(x, centers)
        np.testing.assert_allclose(truth[np.arange(len(x)), labels], truth.min(axis=1), rtol=1e-6)


@pytest.mark.parametrize("copies", [2, 9, 130])
def test_equal_centers_go_to_the_lowest_index(backend, rng, copies):
    distinct = rng.normal(size=(5, 6))
    indices = check(backend, distinct, np.tile(distinct, (copies, 1)))
    np.testing.assert_array_equal(indices, np.arange(5)[:, None] + [0, 5])


def test_cards_without_tensor_cores(backend, rng, monkeypatch):
    monkeypatch.setattr(cuda, "has_tensor_cores", lambda: False)
    check(backend, rng.normal(size=(30, 20)), rng.normal(size=(300, 20)))


def test_large_problem(backend, rng):
    if backend.name == "shim":
        pytest.skip("too slow on the host")
    check(backend, rng.normal(size=(5000, 32)), rng.normal(size=(2000, 32)))


def test_bits_depend_on_neither_batch_nor_threads(backend, rng):
    x, centers = backend.put(rng.normal(size=(700, 32))), backend.put(rng.normal(size=(530, 32)))
    whole = kernels.nearest(x, centers)
    with threads.limit(1):
        part = kernels.nearest(x[301:340], centers)
    for together, alone in zip(whole, part, strict=True):
        np.testing.assert_array_equal(backend.get(together)[301:340], backend.get(alone))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["x", "centers"])
@pytest.mark.parametrize("clusters", [40, 300])
def test_refuses_what_is_not_finite(backend, rng, name, value, clusters):
    arrays = {"x": rng.normal(size=(20, 20)), "centers": rng.normal(size=(clusters, 20))}
    arrays[name][14, 2] = value
    with pytest.raises(ValueError, match=rf"^{name} must be finite.*\(14, 2\)"):
        kernels.nearest(*map(backend.put, arrays.values()))


@pytest.mark.parametrize(
    ("x", "centers", "k", "message"),
    [
        ((4,), (3, 4), 1, r"x must have 2 dimensions.*\(4,\)"),
        ((5, 4), (3, 6), 1, "4 columns.*has 6"),
        ((5, 4), (1, 4), 2, "1 rows.*2 nearest"),
        ((5, 4), (9, 4), 3, "not 3"),
    ],
)
def test_refuses_wrong_shapes(x, centers, k, message):
    with pytest.raises(ValueError, match=message):
        kernels.nearest(np.ones(x), np.ones(centers), k)


@pytest.mark.parametrize("max_ratio", [0.5, 0.9, 1.0])
def test_ratio_filter(backend, rng, max_ratio):
    x, centers = rng.normal(size=(200, 4)), rng.normal(size=(30, 4))
    truth = all_distances(x, centers)
    first, second = np.sort(truth, axis=1)[:, :2].T
    labels = backend.get(kernels.ratio_filter(backend.put(x), backend.put(centers), max_ratio))
    np.testing.assert_array_equal(labels, np.where(first / second > max_ratio, -1, truth.argmin(axis=1)))


@pytest.mark.parametrize(("max_ratio", "expected"), [(0.9, [-1, 2]), (1, [0, 2])])
def test_ratio_of_a_point_on_centers(backend, max_ratio, expected):
    centers = backend.put(np.array([[1, 1], [1, 1], [5, 5]]))
    assert backend.get(kernels.ratio_filter(centers[1:], centers, max_ratio)).tolist() == expected


@pytest.mark.parametrize(("clusters", "dims"), [(2, 5), (17, 32), (75, 3), (150, 3), (70, 17), (500, 9), (9, 300)])
@pytest.mark.parametrize("scale", [1, 1e-22, 1e25])
def test_each_of_the_cpus_searches(rng, clusters, dims, scale):
    """Few centres, few points and the rest take different routes, and a point's bits must not show which."""
    x, centers = (scale * rng.normal(size=(rows, dims)).astype(np.float32) for rows in (45, clusters))
    together, truth = kernels.nearest(x, centers), all_distances(x, centers)
    np.testing.assert_array_equal(together.indices, truth.argsort(axis=1, kind="stable")[:, :2])
    for rows in (slice(0, 1), slice(40, 45), slice(3, 20)):
        np.testing.assert_array_equal(kernels.nearest(x[rows], centers).distances, together.distances[rows])
        for name, value in [("x", np.nan), ("x", np.inf), ("centers", np.nan), ("centers", -np.inf)]:
            arrays = {"x": x[rows].copy(), "centers": centers.copy()}
            arrays[name][-1, -1] = value
            with pytest.raises(ValueError, match=f"^{name} must be finite"):
                kernels.nearest(**arrays, k=1)


@pytest.mark.parametrize("far", [slice(None), slice(0, 1), slice(None, None, 2)])
def test_float64_far_from_the_origin_keeps_its_digits(backend, rng, far):
    x, centers = rng.normal(size=(70, 3)), rng.normal(size=(8, 3))
    x[far] += 1e9
    centers[far] += 1e9
    exact = np.linalg.norm(x[:, None] - centers, axis=2)
    indices, distances = map(backend.get, kernels.nearest(backend.put(x), backend.put(centers)))
    np.testing.assert_array_equal(indices[:, 0], exact.argmin(axis=1))
    np.testing.assert_allclose(distances, np.sort(exact)[:, :2], rtol=1e-5)
