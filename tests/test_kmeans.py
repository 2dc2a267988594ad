import numpy as np
import pytest
import torch
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.gpu import on_devices
from writerid_fast import MiniBatchKMeans


def blobs(rows=3000, clusters=30, seed=0):
    """Far apart and sorted by blob."""
    x, truth = make_blobs(rows, 10, centers=clusters, cluster_std=0.3, shuffle=False, random_state=seed)
    return x.astype(np.float32), truth


def fitted(backend, x, clusters, sample_weight=None, **options):
    model = MiniBatchKMeans(clusters, **{"random_state": 0, "device": backend.device, **options})
    return model.fit(backend.put(x), sample_weight=sample_weight)


def exact_distances(x, centers):
    return np.linalg.norm(x[:, None].astype(np.float64) - centers, axis=2)


@parametrize_with_checks(
    [MiniBatchKMeans(3, device="cpu")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "the start is random, as in scikit-learn"
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_takes_every_parameter_of_scikit_learn():
    assert set(cluster.MiniBatchKMeans().get_params()) < set(MiniBatchKMeans().get_params())


def test_methods_agree_with_float64(backend):
    x, truth = blobs(120, 4)
    model = fitted(backend, x, 4, batch_size=60)
    distances = exact_distances(x, model.cluster_centers_)
    assert adjusted_rand_score(truth, model.labels_) == 1
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    np.testing.assert_array_equal(backend.get(model.predict(backend.put(x))), model.labels_)
    np.testing.assert_allclose(backend.get(model.transform(backend.put(x))), distances, rtol=1e-5)
    np.testing.assert_allclose(model.counts_, 30)
    assert model.inertia_ == pytest.approx((distances.min(axis=1) ** 2).sum(), rel=1e-5)
    assert model.score(backend.put(x)) == pytest.approx(-model.inertia_)


@on_devices
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("clusters", [3, 20, 200])
def test_finds_every_separated_blob(backend, clusters, seed):
    x, truth = blobs(20 * clusters, clusters, seed)
    x, truth = (np.random.default_rng(seed).permutation(array) for array in (x, truth))
    assert adjusted_rand_score(truth, fitted(backend, x, clusters, random_state=seed).labels_) == 1


@pytest.mark.parametrize(("clusters", "width", "spread"), [(10, 2, 0.1), (50, 30, 1)])
def test_no_start_ends_worse_than_the_true_blobs(clusters, width, spread):
    for seed in range(60):
        x, _ = make_blobs([50] * clusters, width, cluster_std=spread, shuffle=False, random_state=seed)
        true_inertia = 50 * x.reshape(clusters, 50, width).var(axis=1).sum()
        model = MiniBatchKMeans(clusters, random_state=seed, device="cpu")
        assert model.fit(np.random.default_rng(seed).permutation(x)).inertia_ < 1.05 * true_inertia


@on_devices
def test_finds_small_far_blobs_beside_a_large_one(backend, rng):
    sizes = [5000, *[5] * 9]
    x = np.repeat(100 * np.eye(10), sizes, axis=0) + rng.standard_normal((sum(sizes), 10))
    assert sorted(np.bincount(fitted(backend, x, 10).labels_)) == sorted(sizes)


@on_devices
@pytest.mark.parametrize(("rows", "width", "clusters"), [(10_000, 32, 100), (5_000, 2, 50), (100_000, 8, 20)])
def test_inertia_is_no_worse_than_scikit_learn(backend, rng, rows, width, clusters):
    x = rng.standard_normal((rows, width), np.float32)
    model = fitted(backend, x, clusters)
    assert model.inertia_ <= cluster.MiniBatchKMeans(clusters, batch_size=10_000, random_state=0).fit(x).inertia_
    assert model.counts_.sum() == pytest.approx(rows)


@on_devices
def test_a_seed_fixes_the_bits(backend, rng):
    x = rng.standard_normal((5000, 20), np.float32)
    first, again, other = (fitted(backend, x, 40, random_state=seed).cluster_centers_ for seed in (0, 0, 1))
    assert first.tobytes() == again.tobytes() != other.tobytes()


@on_devices
@pytest.mark.parametrize("reassignment_ratio", [0, 0.01])
def test_empty_clusters_are_revived(backend, reassignment_ratio):
    x, _ = blobs()
    model = fitted(backend, x, 30, init=np.full((30, 10), 1e3), reassignment_ratio=reassignment_ratio)
    assert len(set(model.labels_)) == 30


@on_devices
@pytest.mark.parametrize("distinct", [1, 3])
def test_too_few_distinct_points_are_reported(backend, rng, distinct):
    x = np.tile(rng.standard_normal((distinct, 4), np.float32), (20, 1))
    with pytest.warns(ConvergenceWarning, match=f"only {distinct} distinct clusters for n_clusters=5"):
        model = fitted(backend, x, 5)
    assert np.isfinite(model.cluster_centers_).all()
    assert model.inertia_ < 1e-10


@on_devices
def test_one_cluster_and_one_point_a_cluster(backend, rng):
    x = rng.standard_normal((17, 3))
    np.testing.assert_allclose(fitted(backend, x, 1).cluster_centers_[0], x.mean(axis=0), atol=1e-6)
    assert sorted(fitted(backend, x, 17).labels_) == list(range(17))


@on_devices
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"), [("f4", 1, 1e3), ("f4", 1e15, 0), ("f4", 1e-15, 0), ("f8", 1, 1e9), ("f8", 1e99, 0)]
)
def test_offset_and_scale_change_nothing(backend, dtype, scale, offset):
    x, truth = blobs()
    model = fitted(backend, x.astype(dtype) * scale + offset, 30)
    assert model.cluster_centers_.dtype == dtype
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.inertia_ == pytest.approx(fitted(backend, x, 30).inertia_ * scale**2, rel=1e-3, abs=0)


def test_every_kind_of_array_gives_the_same_labels(rng):
    x = rng.integers(0, 99, (500, 6)).astype(np.float32)
    x.flags.writeable = False
    model = MiniBatchKMeans(7, random_state=0, device="cpu")
    expected = model.fit_predict(x)
    tensor = torch.tensor(x)
    for kind in (x.astype("f2"), x.astype("u1"), np.asfortranarray(x), x.repeat(2, 0)[::2], x.tolist(), tensor):
        np.testing.assert_array_equal(model.fit_predict(kind), expected)
    assert model.predict(tensor).dtype == torch.int64


@on_devices
def test_weights_shape_the_means_and_zero_leaves_a_row_out(backend, rng):
    x, truth = blobs(300, 3)
    weights = rng.uniform(size=300) * (truth < 2)
    centers = fitted(backend, x, 2, weights).cluster_centers_
    expected = np.array([np.average(x, 0, weights * (truth == blob)) for blob in range(2)])
    assert exact_distances(expected, centers).min(axis=1).max() < 1e-5


@on_devices
@pytest.mark.parametrize("init", ["k-means++", lambda x, count, random_state: x[:count]])
def test_other_starts(backend, init):
    x, truth = blobs()
    assert adjusted_rand_score(truth, fitted(backend, x, 30, init=init, n_init=2).labels_) == 1


@on_devices
def test_stopping_rules(backend, rng):
    x = rng.standard_normal((2000, 5))
    assert fitted(backend, x, 20, max_iter=12, max_no_improvement=None).n_iter_ == 12
    assert fitted(backend, x, 20, tol=1e3).n_iter_ == 1
    assert fitted(backend, x, 20, min_improvement=0).inertia_ < fitted(backend, x, 20, min_improvement=0.1).inertia_


@on_devices
def test_partial_fit_keeps_scikit_learns_running_means(backend, rng):
    x = rng.standard_normal((1000, 5))
    options = {"n_clusters": 6, "init": x[:6], "n_init": 1, "reassignment_ratio": 0}
    ours, theirs = MiniBatchKMeans(**options, device=backend.device), cluster.MiniBatchKMeans(**options)
    for batch in np.split(x, [200, 201, 500]):
        ours.partial_fit(backend.put(batch))
        theirs.partial_fit(batch)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-6)
    assert ours.n_steps_ == 4


@on_devices
def test_partial_fit_follows_a_sorted_stream(backend):
    x, truth = blobs()
    model = MiniBatchKMeans(30, random_state=0, device=backend.device)
    for batch in np.split(x, 15):
        model.partial_fit(backend.put(batch))
    assert adjusted_rand_score(truth, model.predict(x)) == 1


@on_devices
def test_ratio_filter(backend, rng):
    x = rng.standard_normal((1000, 8), np.float32)
    model = fitted(backend, x, 10)
    first, second = np.sort(exact_distances(x, model.cluster_centers_))[:, :2].T
    expected = np.where(first > 0.8 * second, -1, model.labels_)
    np.testing.assert_array_equal(backend.get(model.ratio_filter(backend.put(x), 0.8)), expected)


@on_devices
@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.float32([[0], [np.nan], [1]]), {}, r"X must be finite.*nan at \(1, 0\)"),
        (np.float64([[0], [-np.inf], [1]]), {}, "X must be finite"),
        (np.ones((1, 2)), {}, "n_samples=1 should be >= n_clusters=2"),
        (np.ones(5), {}, "2D array|matrix"),
        (np.eye(3), {"init": np.eye(3)}, r"init has shape \(3, 3\).*\(2, 3\)"),
        (np.eye(3), {"sample_weight": [1, -1, 1]}, "sample_weight must not be negative"),
        (np.eye(3), {"sample_weight": [1, 0, 0]}, "n_samples=1 of positive weight"),
        (np.eye(3), {"device": "tpu"}, "device must be"),
    ],
)
def test_bad_input_is_named(backend, x, options, message):
    with pytest.raises(ValueError, match=message):
        fitted(backend, x, 2, **options)


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 3, 17), (131, 40, 33)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e5), (1e-30, 0), (1e30, 0)])
def test_transform_is_precise_in_float32_at_any_scale(rng, shape, scale, offset):
    rows, width, clusters = shape
    x, centers = ((scale * rng.normal(size=(count, width)) + offset).astype(np.float32) for count in (rows, clusters))
    model = MiniBatchKMeans(clusters, device="cpu").fit(centers)
    model.cluster_centers_ = centers
    expected = np.linalg.norm(x[:, None].astype(np.float64) - centers, axis=2)
    np.testing.assert_allclose(model.transform(x), expected, rtol=2e-6)
    x[-1, -1] = np.nan
    with pytest.raises(ValueError, match="must be finite"):
        model.transform(x)


def lloyd_round(x, centers):
    """In float64: each row's label, the clusters' means, and the inertia."""
    distances = exact_distances(x, centers)
    labels = distances.argmin(axis=1)
    return labels, [x[labels == label].mean(0, "f8") for label in range(len(centers))], (distances.min(1) ** 2).sum()


@on_devices
@pytest.mark.parametrize("rows", [600, 80_000])
@pytest.mark.parametrize(
    ("dtype", "far", "offset"),
    [("f8", slice(None), 1e7), ("f8", -1, 1e9), ("f4", 0, 1e9), ("f8", slice(None, None, 2), 1e9)],
)
def test_far_rows_cost_no_precision(backend, rows, dtype, far, offset):
    x, truth = blobs(rows, 4)
    x = x.astype(dtype)
    x[far] += offset
    truth[far] += 4
    model = fitted(backend, x, len(set(truth)))
    labels, means, inertia = lloyd_round(x, model.cluster_centers_)
    assert adjusted_rand_score(truth, labels) == 1
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, means, rtol=1e-13, atol=1e-4)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-5)
    np.testing.assert_allclose(model.transform(x), exact_distances(x, model.cluster_centers_), rtol=1e-5, atol=1e-6)
    stream = MiniBatchKMeans(len(means), init=model.cluster_centers_, device=backend.device).partial_fit(x)
    np.testing.assert_allclose(stream.cluster_centers_, means, rtol=1e-13, atol=1e-4)


@on_devices
def test_rows_of_little_weight_get_no_centre(backend, rng):
    x = np.repeat([0, 6, 300], 200)[:, None] + rng.normal(0, 0.1, (600, 2))
    for seed in range(20):
        centers = fitted(backend, x, 2, np.repeat([1, 1, 1e-5], 200), random_state=seed).cluster_centers_
        np.testing.assert_allclose(np.sort(centers, axis=0), [[0, 0], [6, 6]], atol=0.05)


@pytest.mark.parametrize("options", [{"n_init": 0}, {"tol": np.nan}, {"init": "best"}, {"max_iter": 1.5}])
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}' parameter of MiniBatchKMeans must be"):
        MiniBatchKMeans(2, **options).fit(np.eye(3))
