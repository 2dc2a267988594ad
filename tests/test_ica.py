import numpy as np
import pytest
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.cases.fastica import amari_distance
from writerid_fast.estimators.ica import FastICA

ALGORITHMS = ["parallel", "deflation"]
CONTRASTS = ["cube", "logcosh", "exp"]


def mixture(samples=3000, sources=6, features=None, seed=0):
    """Heavy- and light-tailed sources mixed at random, and the mixing matrix."""
    rng = np.random.default_rng(seed)
    signals = rng.laplace(size=(samples, sources))
    signals[:, ::2] = rng.uniform(-2, 2, signals[:, ::2].shape)
    mixing = rng.normal(size=(features or sources, sources))
    return signals @ mixing.T + 3, mixing


def fit_both(x, device="cpu", **parameters):
    ours = FastICA(random_state=0, device=device, **parameters).fit(x)
    return ours, decomposition.FastICA(random_state=0, **parameters).fit(x)


def assert_close(got, expected, tolerance):
    assert got.shape == expected.shape
    assert np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([FastICA(max_iter=20, algorithm=algorithm) for algorithm in ALGORITHMS])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_has_the_parameters_of_scikit_learn():
    assert FastICA().get_params() == decomposition.FastICA().get_params() | {"device": "auto"}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("fun", CONTRASTS)
def test_unmixes_as_scikit_learn_does(backend, algorithm, fun):
    x, mixing = mixture(1000, 4)
    ours, theirs = fit_both(x, backend.device, algorithm=algorithm, fun=fun)
    assert ours.converged_
    assert abs(ours.n_iter_ - theirs.n_iter_) <= (backend.name != "cpu")
    assert_close(ours.components_, theirs.components_, 1e-5 if backend.name == "cpu" else 2e-3)
    assert amari_distance(ours.components_, mixing) < min(0.06, 1.02 * amari_distance(theirs.components_, mixing))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"n_components": 3, "whiten": "arbitrary-variance"},
        {"whiten_solver": "eigh", "fun_args": {"alpha": 1.7}},
        {"w_init": np.eye(6).tolist()},
        {"fun": lambda y, power: (y**power, (power * y ** (power - 1)).mean(axis=-1)), "fun_args": {"power": 3}},
        {"fun": lambda y: (y**3, 3 * y**2), "algorithm": "deflation"},
    ],
)
def test_attributes_and_methods_match(parameters):
    x, _ = mixture()
    ours, theirs = fit_both(x, **parameters)
    for name in ("components_", "mixing_", "mean_", "whitening_"):
        assert_close(getattr(ours, name), getattr(theirs, name), 1e-5)
    sources = theirs.transform(x)
    assert_close(ours.fit_transform(x), sources, 1e-5)
    assert_close(ours.inverse_transform(sources), theirs.inverse_transform(sources), 1e-5)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def test_without_whitening():
    white = decomposition.PCA(whiten=True).fit_transform(mixture()[0])
    with pytest.warns(UserWarning, match="Ignoring n_components"):
        ours, theirs = fit_both(white, whiten=False, n_components=2)
    assert_close(ours.transform(white), theirs.transform(white), 1e-5)
    assert_close(ours.mixing_, theirs.mixing_, 1e-5)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_fine_tolerance_is_met_in_float64(backend, algorithm):
    ours, theirs = fit_both(mixture()[0], backend.device, tol=1e-13, algorithm=algorithm)
    assert ours.n_iter_ == theirs.n_iter_
    assert_close(ours.components_, theirs.components_, 1e-10)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_says_when_it_has_not_converged(algorithm):
    with pytest.warns(ConvergenceWarning, match="after 2 rounds"):
        ica = FastICA(algorithm=algorithm, max_iter=2, random_state=0).fit(mixture()[0])
    assert (ica.n_iter_, ica.converged_) == (2, False)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["svd", "eigh"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("samples", "sources", "features", "rank"), [(500, 4, 9, 4), (12, 30, 40, 11), (30, 3, 50, 3)])
def test_drops_null_directions(backend, solver, dtype, samples, sources, features, rank):
    x = mixture(samples, sources, features)[0].astype(dtype)
    x[:, [0, 5]] = 0.1, 255
    ica = FastICA(whiten_solver=solver, max_iter=5, random_state=0, device=backend.device)
    with pytest.warns(UserWarning, match=f"only {rank} directions"):
        found = backend.get(ica.fit_transform(backend.put(x)))
    assert found.dtype == dtype
    assert_close(np.cov(found.T, bias=True), np.eye(rank), 1e-4)
    assert_close(backend.get(ica.inverse_transform(backend.put(found))), x, 1e-5)
    assert abs(ica.components_[:, [0, 5]]).max() < 1e-9


def test_more_features_than_samples():
    x, _ = mixture(200, 4, 500)
    ours, theirs = fit_both(x, n_components=4)
    assert_close(ours.components_, theirs.components_, 1e-5)


@pytest.mark.parametrize(
    ("scales", "offset", "dtype"),
    [(np.logspace(0, -9, 6), 0, np.float64), (1, 1000, np.float32), (1e-20, 0, np.float32), (1e20, 0, np.float32)],
)
def test_units_do_not_matter(scales, offset, dtype):
    x, mixing = mixture()
    ica = FastICA(random_state=0).fit((x * scales + offset).astype(dtype))
    assert ica.components_.shape == (6, 6)
    assert amari_distance(ica.components_ * scales, mixing) < 0.03


def test_gives_a_tensor_for_a_tensor(backend):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(mixture(500, 3)[0]).to(backend.device)
    before = x.clone()
    ica = FastICA(random_state=0, device=backend.device)
    torch.testing.assert_close(ica.inverse_transform(ica.fit_transform(x)), before)
    assert torch.equal(x, before)


@pytest.mark.parametrize(
    ("parameters", "x", "message"),
    [
        ({}, np.full((9, 3), 0.1), "all the same"),
        ({}, np.eye(3) * np.nan, "NaN"),
        ({"w_init": np.eye(2)}, np.eye(3), r"\(2, 2\).*\(3, 3\)"),
        ({"fun_args": {"alpha": 3}}, mixture()[0], "alpha"),
        ({"fun": "tanh"}, np.eye(3), "fun"),
        ({"device": "tpu"}, np.eye(3), "tpu"),
    ],
)
def test_refuses_bad_input(parameters, x, message):
    with pytest.raises(ValueError, match=message):
        FastICA(**parameters).fit(x)
