import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from writerid_fast.kernels import cluster

problems = st.tuples(st.integers(1, 70), st.sampled_from([1, 3, 31, 32, 33, 70]), st.integers(2, 9), st.integers(0, 99))


def draw(rows, width, clusters, seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, rows)
    x = rng.uniform(-1, 1, (rows, width)).astype(np.float32)
    return x, weights * (cluster.TOTAL_WEIGHT["float32"] / weights.sum()), rng.integers(0, clusters, rows)


def exact_sums(x, weights, labels, clusters):
    sums = np.zeros((clusters, x.shape[1] + 1), np.int64)
    terms = np.column_stack([x * weights[:, None], weights]).astype(np.int64)
    np.add.at(sums, labels[labels >= 0], terms[labels >= 0])
    return sums


@given(problems, st.sampled_from([np.float32, np.float64]))
def test_scaled_rows_are_rounded_last(backend, problem, dtype):
    x, _, rows = draw(*problem)
    x, rows, origin = x.astype(dtype) + 1000, rows % len(x), np.full(x.shape[1], 1000.1)
    scaled = backend.get(cluster.scaled_rows(*map(backend.put, (x, rows, origin)), 0.5))
    np.testing.assert_array_equal(scaled, ((x[rows] - origin) * 0.5).astype(np.float32))


@given(problems, st.sampled_from([np.float32, np.float64]), st.sampled_from([np.nan, np.inf, -np.inf]))
def test_the_reach_bounds_every_value(backend, problem, dtype, bad):
    x, step = draw(*problem)[0].astype(dtype) + 1000, problem[2]
    origin, reach = cluster.origin_and_reach(backend.put(x), step)
    np.testing.assert_allclose(backend.get(origin), x[::step].mean(axis=0, dtype=np.float64), rtol=1e-14)
    assert abs(x - backend.get(origin)).max() <= reach <= 2
    x.flat[problem[3] % x.size] = bad
    assert not np.isfinite(cluster.origin_and_reach(backend.put(x), step)[1])


@given(st.integers(1, 600), st.integers(0, 600), st.integers(0, 600))
def test_stepped_order(backend, count, first, step):
    order = cluster.stepped_order(backend.put(np.empty(0)), count, first, step)
    np.testing.assert_array_equal(backend.get(order), (first + step * np.arange(count)) % count)


def inertia(x, weights, labels):
    groups = (labels == group for group in set(labels) - {-1})
    return sum(weights[own] @ ((x[own] - np.average(x[own], 0, weights[own])) ** 2).sum(axis=1) for own in groups)


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (50, 33), (700, 3)])
def test_the_squares_that_means_leave_are_the_inertia(backend, rows, width):
    x, weights, labels = draw(rows, width, 4, 0)
    squares = (x.astype(np.float64) ** 2).sum(axis=1)
    total = cluster.sum_of_squares(backend.put(x), backend.put(weights))
    explained = cluster.explained_squares(backend.put(exact_sums(x, weights, labels, 4)))
    assert cluster.sum_of_squares(backend.put(x), None) == pytest.approx(squares.sum(), rel=1e-12)
    assert total == pytest.approx(squares @ weights, rel=1e-12)
    assert total - explained == pytest.approx(inertia(x, weights, labels), abs=1e-12 * total)


@given(problems)
def test_sums_are_exact_and_give_the_weighted_means(backend, problem):
    (x, weights, labels), (_, width, clusters, _) = draw(*problem), problem
    sums = backend.put(np.zeros((clusters, width + 1), np.int64))
    cluster.add_rows(*map(backend.put, (x, weights, labels)), sums)
    np.testing.assert_array_equal(backend.get(sums), exact_sums(x, weights, labels, clusters))

    centers, masses = backend.put(np.full((clusters, width), 7, np.float32)), backend.put(np.ones(clusters))
    cluster.update_means(sums, centers, masses)
    np.testing.assert_allclose(backend.get(masses), np.bincount(labels, weights, clusters), rtol=1e-12)
    for label, center in enumerate(backend.get(centers)):
        own = labels == label
        np.testing.assert_allclose(center, np.average(x[own], 0, weights[own]) if own.any() else 7, atol=1e-7)


@given(problems)
def test_targets_run_ahead_of_the_means(backend, problem):
    (x, weights, labels), (_, width, clusters, seed) = draw(*problem), problem
    sums = exact_sums(x, weights, labels, clusters)
    before = np.random.default_rng(seed).uniform(-1, 1, (3, clusters, width)).astype(np.float32)
    centers, leads, targets = backend.put(before.copy())
    cluster.follow_means(backend.put(sums), 0.75, centers, backend.put(np.empty(clusters)), leads, targets)
    means = np.where(sums[:, width:], sums[:, :width] / sums[:, width:].clip(1), before[0])
    lead = 0.75 * (before[1] + means - before[0])
    np.testing.assert_allclose([*map(backend.get, (centers, leads, targets))], [means, lead, means + lead], atol=1e-6)


@given(problems)
def test_reassign_picks_the_candidate_that_leaves_less_inertia(backend, problem):
    (x, weights, labels), (_, width, clusters, _) = draw(*problem), problem
    sums = exact_sums(x, weights, labels, clusters)
    masses = sums[:, width].astype(np.float64)
    distances = np.linalg.norm(x[:, None] - sums[:, :width] / masses.clip(1)[:, None], axis=2)
    indices = np.ascontiguousarray(distances.argsort(axis=1)[:, :2])
    distances = np.take_along_axis(distances, indices, 1).astype(np.float32)
    moved, sums = backend.put(labels.copy()), backend.put(sums)
    cluster.reassign(backend.put(x), backend.put(weights), moved, *map(backend.put, (indices, distances, masses)), sums)
    moved = backend.get(moved)
    np.testing.assert_array_equal(backend.get(sums), exact_sums(x, weights, moved, clusters))

    def inertia_if_moved(row, label):
        return inertia(x, weights, np.where(np.arange(len(x)) == row, label, labels))

    for row in range(min(len(x), 12)):
        if not masses[indices[row, 1]]:
            assert moved[row] == indices[row, 0]
        else:
            best = min(inertia_if_moved(row, label) for label in indices[row])
            assert inertia_if_moved(row, moved[row]) <= best * (1 + 1e-6) + 1


@given(problems)
def test_bisect_cuts_towards_the_farthest_row(backend, problem):
    (x, weights, labels), (_, width, clusters, seed) = draw(*problem), problem
    centers = np.random.default_rng([seed, 1]).uniform(-1, 1, (clusters, width)).astype(np.float32)
    halves, far_sums = map(backend.get, cluster.bisect(*map(backend.put, (x, weights, labels, centers))))
    np.testing.assert_array_equal(far_sums, exact_sums(x, weights, halves, 2 * clusters)[1::2])
    for label in set(labels):
        residuals = x[labels == label].astype(np.float64) - centers[label]
        sides = residuals @ residuals[np.linalg.norm(residuals, axis=1).argmax()] > 0
        np.testing.assert_array_equal(halves[labels == label], 2 * label + sides)


@given(problems)
def test_halves_are_valued_and_regrouped_from_their_sums(backend, problem):
    (x, weights, labels), (rows, _, clusters, seed) = draw(*problem), problem
    rng = np.random.default_rng([seed, 1])
    halves, destinations = 2 * labels + rng.integers(2, size=rows), rng.integers(clusters, size=2 * clusters)
    sums = backend.put(exact_sums(x, weights, labels, clusters))
    far_sums = backend.put(exact_sums(x, weights, halves, 2 * clusters)[1::2].copy())
    for label, gain in enumerate(backend.get(cluster.split_gains(sums, far_sums))):
        whole, cut = (inertia(x, weights, np.where(labels == label, groups, -1)) for groups in (labels, halves))
        assert gain == pytest.approx(whole - cut, rel=1e-9, abs=1e6)

    moved, moved_sums = map(
        backend.get, cluster.regroup(backend.put(halves), sums, far_sums, backend.put(destinations))
    )
    np.testing.assert_array_equal(moved, destinations[halves])
    np.testing.assert_array_equal(moved_sums, exact_sums(x, weights, moved, clusters))
