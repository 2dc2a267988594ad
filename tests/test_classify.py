import json
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from sklearn.svm import LinearSVC

import writerid_fast as wf
from tests.command_line import run
from writerid_fast.studies.classify.svm import COSTS, OneVsRest

NAMES = np.array(["Caroline", "Humanistic_Cursive", "Uncial"])


def examples(pages=45, width=60, noise=1.5, seed=0):
    classes = np.arange(pages) % len(NAMES)
    centres = np.random.default_rng(99).normal(size=(len(NAMES), width))
    vectors = centres[classes] + noise * np.random.default_rng(seed).normal(size=(pages, width))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), NAMES[classes]


@pytest.mark.parametrize("cost", [1e-3, 1, 1e3])
@pytest.mark.parametrize("width", [4, 30, 500])
def test_weights_are_those_of_linear_svc(width, cost):
    vectors, labels = examples(width=width, noise=3)
    ours = wf.ScriptClassifier(C=cost).fit(vectors, labels)
    theirs = LinearSVC(C=cost, tol=1e-8, max_iter=100_000, dual=False, fit_intercept=width == 4)
    theirs.fit(vectors.astype(np.float64), labels)
    expected = np.column_stack([theirs.coef_, theirs.intercept_ + np.zeros(len(NAMES))])
    assert np.linalg.norm(np.column_stack([ours.coef_, ours.intercept_]) - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("width", [5, 200])
def test_validation_never_sees_the_pages_that_it_scores(width, rng):
    noise = rng.normal(size=(90, width)).astype(np.float32) / width**0.5
    assert OneVsRest(noise, np.arange(90) % 3, 0).validate(COSTS)[0].max() < 0.5


def test_c_is_the_best_in_validation_and_new_pages_are_classified():
    vectors, labels = examples(120)
    kept = (labels == "Uncial") | (np.arange(120) < 24)
    classifier = wf.ScriptClassifier().fit(vectors[kept], labels[kept])
    assert list(classifier.validation_) == pytest.approx(np.logspace(-5, 4, 10))
    assert classifier.validation_[classifier.C_] == max(classifier.validation_.values())
    assert classifier.score(*examples(seed=1)) > 0.9


def test_a_faint_likeness_outweighs_the_size_of_a_class():
    classifier = wf.ScriptClassifier().fit(np.eye(12, 20), ["common"] * 10 + ["rare"] * 2)
    assert classifier.predict(0.02 * np.eye(20)[[0, 11]] + np.eye(20)[19]) == ["common", "rare"]


@pytest.mark.parametrize("width", [2, 60])
def test_classes_may_have_fewer_pages_than_there_are_folds(width):
    vectors, _ = examples(7, width)
    assert wf.ScriptClassifier().fit(vectors, [1, 1, 1, 1, 1, 2, None]).classes_ == [1, 2]


def test_the_matrix_counts_other_spellings_unknown_classes_and_missing_pages():
    classifier = wf.ScriptClassifier(C=1).fit(np.eye(3), NAMES)
    truth = ["Caroline", "Humanistic_cursive", "Caroline", "Textualis", None, "Uncial"]
    confusion = classifier.confusion(np.vstack([np.eye(3)[[0, 1, 2, 2, 0]], np.zeros(3)]), truth, ["Uncial", None])
    assert confusion.classes == [*NAMES, "Textualis"]
    assert confusion.counts.tolist() == [[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert confusion.missed.tolist() == [0, 0, 2, 0]
    assert (confusion.pages, confusion.top1, confusion.soft5) == pytest.approx((6, 100 / 3, 50))
    assert classifier.predict([[0, 0, 1], [0, 0, 0]]) == ["Uncial", None]


def test_a_saved_classifier_works_only_with_its_model(tmp_path):
    vectors, labels = examples()
    files = [f"{row}.png" for row in range(len(vectors))]
    model = SimpleNamespace(fingerprint="a" * 64, encode=lambda pages: vectors[list(map(files.index, pages))])
    fitted = wf.ScriptClassifier(model).fit(files, labels)
    fitted.save(path := tmp_path / "scripts.safetensors")
    loaded = wf.ScriptClassifier.load(path, model)
    np.testing.assert_array_equal(loaded.decision_function(files), fitted.decision_function(vectors))
    assert (loaded.classes_, loaded.C_, loaded.validation_) == (fitted.classes_, fitted.C_, fitted.validation_)
    with pytest.raises(ValueError, match="by model aaaa.*from model bbbb"):
        wf.ScriptClassifier.load(path, SimpleNamespace(fingerprint="b" * 64))
    with pytest.raises(ValueError, match="only vectors"):
        wf.ScriptClassifier.load(path).predict(files)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="truncated"):
        wf.ScriptClassifier.load(path)


def test_format_1_opens_and_a_later_one_is_refused(tmp_path):
    about = {"model": None, "classes": ["a", "b"], "C": 1.0, "validation": [[1.0, 90.0]]}
    arrays = {"weights": np.eye(2, dtype=np.float32), "intercepts": np.float32([0, 0.5])}
    for version in (1, 2):
        metadata = {"writerid-fast classifier": json.dumps(about | {"format_version": version})}
        safetensors.numpy.save_file(arrays, tmp_path / str(version), metadata)
    assert wf.ScriptClassifier.load(tmp_path / "1").predict([[1, 0], [0.8, 0.6]]) == ["a", "b"]
    with pytest.raises(ValueError, match="upgrade"):
        wf.ScriptClassifier.load(tmp_path / "2")


@pytest.mark.parametrize(
    ("vectors", "labels", "message"),
    [
        (np.eye(3), "ab", "3 pages but 2 labels"),
        (np.eye(3), "aaa", "at least 2 classes"),
        (np.eye(3), "abc", "cannot be validated"),
        (np.eye(3), ["a", 1, 1], "all names"),
        (np.full((3, 2), np.nan), "aab", "finite"),
        (np.full((3, 2), 1e30), "aab", "squared lengths"),
    ],
)
def test_bad_input_is_named(vectors, labels, message):
    with pytest.raises(ValueError, match=message):
        wf.ScriptClassifier().fit(vectors, labels)


def test_the_command_fits_predicts_and_scores(tmp_path):
    for part, seed, model in (("train", 0, "m"), ("test", 1, "m"), ("other", 1, "n")):
        vectors, labels = examples(noise=0.5, seed=seed)
        pages = [f"{part}{row}.tif" for row in range(len(labels))]
        arrays = {"left_out": pages[:1], "problems": ["unreadable: torn"], "model": model}
        np.savez(tmp_path / part, vectors=vectors[1:], pages=pages[1:], **arrays)
        (tmp_path / f"{part}.csv").write_text("FILE_NAME;SCRIPT_TYPE\n" + "\n".join(map(";".join, zip(pages, labels))))
    saved, test = tmp_path / "new" / "scripts.safetensors", tmp_path / "test.npz"
    assert run("classify", "fit", tmp_path / "train.npz", "-o", saved).exit_code == 2
    fitted = run("classify", "fit", tmp_path / "train.npz", "--labels", tmp_path / "train.csv", "-o", saved)
    assert (fitted.exit_code, "3 classes" in fitted.stdout) == (3, True)

    answers = json.loads(run("classify", "predict", saved, test, "--json").stdout)
    assert [answer["class"] for answer in answers] == [*labels[1:], None]
    assert answers[0]["margin"] > 0 and answers[-1]["problem"] == "unreadable: torn"
    call = ["classify", "score", saved, test, "--labels", tmp_path / "test.csv"]
    scores = json.loads(run(*call, "--json").stdout)
    assert (scores["confusion"], scores["missed"]) == (np.diag([14, 15, 15]).tolist(), [1, 0, 0])
    assert all(text in run(*call).stdout for text in ("2 Humanistic_Cursive", "97.8% of 45 pages"))
    refused = run("classify", "predict", saved, tmp_path / "other.npz")
    assert (refused.exit_code, "from model n" in refused.stderr) == (1, True)


def test_a_name_that_is_not_unicode_is_printed_with_escapes(tmp_path):
    vectors, names = np.eye(2, dtype=np.float32), ["a.png", "b\udcff.png"]
    np.savez(tmp_path / "pages.npz", vectors=vectors, pages=names)
    wf.ScriptClassifier(C=1).fit(vectors, ["x", "y"]).save(tmp_path / "classifier")
    result = run("classify", "predict", tmp_path / "classifier", tmp_path / "pages.npz", "--csv")
    assert result.exit_code == 0 and r"b\udcff.png,y" in result.stdout
