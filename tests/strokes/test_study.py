import json

import numpy as np
import pytest
from scipy.io import wavfile

from writerid_fast.strokes import METHODS, Experiment, load_dataset, measure_locality, run_experiment, run_study
from writerid_fast.strokes.components import DECOMPOSITIONS
from writerid_fast.strokes.hmm import HiddenMarkovClassifier, log_likelihoods


def test_a_small_folder_gets_a_scaled_study_with_every_table_and_picture(letters, tmp_path, caplog):
    summary = run_study(load_dataset(letters), tmp_path / "out", counts=[3], draws=1)
    assert "Too little data" in caplog.text
    assert all(f"| {name}" in summary for name in [*METHODS, *DECOMPOSITIONS])
    report = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert all(name in report for name in ("accuracy.png", "components-plain-17.png", "rebuilt-thinned.png"))
    scores = json.loads((tmp_path / "out" / "scores.json").read_text())
    assert {score["n_components"] for score in scores["3 x 5, plain"]} == {3, 14}


def test_every_method_tells_letters_apart(letters):
    scores = run_experiment(load_dataset(letters), Experiment(3, 4, "plain", 3), draws=2)
    assert [score.method for score in scores if score.mean > 65] == list(METHODS)


def test_spectrograms_tell_tones_of_any_length_and_phase_apart(tmp_path, rng):
    for pitch in (300, 700, 1500):
        (tmp_path / str(pitch)).mkdir()
        for number in range(6):
            time = np.arange(rng.integers(1500, 2500)) / 8000
            wavfile.write(tmp_path / str(pitch) / f"{number}.WAV", 8000, np.sin(2 * np.pi * pitch * time + number))
    dataset = load_dataset(tmp_path)
    assert len(run_experiment(dataset, Experiment(3, 4, "waves", 3), draws=1)) == len(METHODS)
    assert all(score.mean > 65 for score in run_experiment(dataset, Experiment(3, 4, "spectrograms", 3), draws=1))


def test_batched_likelihoods_equal_hmmlearn(rng):
    model = HiddenMarkovClassifier(3).fit(rng.random((6, 5, 20)), np.zeros(6, int)).models_[0]
    sequences = rng.normal(0, 0.3, (4, 20, 3))
    np.testing.assert_allclose(log_likelihoods(model, sequences), [model.score(one) for one in sequences])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_all_components_rebuild_a_mixture_of_strokes(name, rng):
    strokes = np.zeros((3, 32, 32), np.float32)
    strokes[0, 3, 2:30] = strokes[1, 6:30, 25] = strokes[2, 20, 4:15] = 1
    characters = np.tensordot(rng.exponential(size=(40, 3)).astype(np.float32), strokes, 1)
    np.testing.assert_allclose(DECOMPOSITIONS[name](characters, 3, 0).rebuild(5, 3), characters[5], atol=0.05)


def test_locality_of_one_bar_and_of_two():
    bars = np.zeros((1, 32, 32))
    bars[0, 4:7, 5:25] = 1
    radius = np.sqrt((20**2 - 1 + 3**2 - 1) / 12)
    assert measure_locality(bars) == pytest.approx({"radius": radius, "connected": 100, "length": 20, "width": 3})
    bars[0, 7:10, 5:25] = -1
    assert measure_locality(bars)["connected"] == pytest.approx(50)
