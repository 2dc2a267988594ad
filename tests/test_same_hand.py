import numpy as np
import pytest

import writerid_fast as wf
from writerid_fast.ranking import fit_on_collection, fit_soft_whitening
from writerid_fast.ranking.open_set import writer_probabilities
from writerid_fast.ranking.same_hand import Calibration, evidence_for, probability
from writerid_fast.ranking.segmenting import LineProducts, change_within, hand_of


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def pages_by(hands, rng, signal=0.4, width=2000):
    return unit(
        signal**0.5 * rng.normal(size=(max(hands) + 1, width))[hands]
        + (1 - signal) ** 0.5 * rng.normal(size=(len(hands), width))
    )


@pytest.mark.parametrize("baseline", [0, 0.01])
def test_likeness_undoes_the_whitening_as_float64_does(rng, baseline):
    raw = 2**0.5 * unit(rng.normal(size=(60, 90)) * np.geomspace(5, 0.5, 90) + 0.3)
    whitening, strokes = fit_soft_whitening(raw, 2e-3, 20), rng.uniform(30, 3000, 60)
    calibration, vectors = Calibration(0.05, baseline, whitening, 2), whitening.transform(raw)

    taken = np.square(whitening.components.astype(float)).sum(axis=1)
    axes, centred = whitening.components / np.sqrt(taken)[:, None], raw.astype(float) - whitening.mean
    assert (taken > 0.8).any() and (taken < 0.8).any()
    rows = centred - centred @ axes.T * np.minimum(taken, 0.8) @ axes
    products = rows @ rows.T - baseline
    signal = np.maximum(products.diagonal() - 0.05 * (1 + 10 / np.sqrt(strokes)), products.diagonal() / 4)
    expected = products / np.sqrt(np.outer(signal, signal))

    profiles, first, second = calibration.profiles(vectors, strokes), np.arange(60), rng.permutation(60)
    np.testing.assert_allclose(calibration.likeness(vectors @ vectors.T, profiles, profiles), expected, atol=1e-3)
    paired = calibration.likeness((vectors * vectors[second]).sum(axis=1), profiles, profiles.take(second))
    np.testing.assert_allclose(paired, expected[first, second], atol=1e-3)


@pytest.mark.parametrize("signal", [0.3, 0.7])
def test_a_fitted_calibration_suits_a_weak_model_and_a_strong_one(rng, signal):
    strokes = np.full(40, 900.0)
    calibration = Calibration(0).fitted(pages_by(np.arange(40) // 2, rng, signal), strokes)
    found = calibration.probability(pages_by([0, 0, 1], rng, signal), strokes[:3])
    assert found[0, 1] > 0.9 and found[0, 2] < 0.05


def test_a_guess_suits_vectors_that_are_not_centred(rng):
    vectors, strokes = unit(pages_by(np.arange(30) // 3, rng) + 2 * unit(rng.normal(size=2000))), np.full(30, np.nan)
    found = Calibration.guessed(vectors, strokes, is_centred=False).probability(vectors, strokes)
    assert ((found > 0.5) == (np.arange(30)[:, None] // 3 == np.arange(30) // 3)).all()
    assert probability(np.array(evidence_for(0.3))) == pytest.approx(0.3)


def test_a_rival_lowers_the_confidence_and_nothing_is_sure_to_be_unknown():
    (alone, *_), _ = writer_probabilities(np.array([6.0, -2, -2]), 3, 2000)
    (rivalled, *_), _ = writer_probabilities(np.array([6.0, 5.5, -2]), 3, 2000)
    known, unknown = writer_probabilities(np.array([-5.0, -5]), 2, 1e6)
    assert alone > 0.95 and rivalled < 0.6 and 0.8 < unknown < 0.9 and known.sum() + unknown == pytest.approx(1)


def test_whitening_on_a_collection_spares_a_prolific_hand(rng):
    vectors = pages_by([0] * 200 + [*range(1, 40)] * 2, rng)
    whitened = fit_on_collection(vectors).transform(vectors)
    assert (whitened[:100] @ whitened[100:200].T).mean() > 0.9 * (vectors[:100] @ vectors[100:200].T).mean()


def test_evaluate_scores_the_order_of_search(tmp_path, rng):
    hands = np.arange(120) // 4
    vectors = (
        unit(pages_by(hands, rng, 0.2, 150) + 0.5 * unit(rng.normal(size=150))).astype(np.float16).astype(np.float32)
    )
    collection, names = wf.Collection.create(tmp_path / "own", dimensions=150), [f"{page:03}" for page in range(120)]
    collection.add_vectors(names, vectors)
    hits = np.array(
        [[hands[int(m.page)] == hands[int(r.query)] for m in r.matches] for r in collection.search(names, 119)]
    )
    expected = 100 * (hits * hits.cumsum(axis=1) / np.arange(1, 120)).sum() / hits.sum()
    assert wf.evaluate(vectors * rng.uniform(1, 50, (120, 1)), hands, protocol="collection")["map"] == pytest.approx(
        expected, abs=0.1
    )
    assert abs(wf.evaluate(vectors, hands)["map"] - expected) > 1


@pytest.mark.parametrize("hands", ["0" * 30, "0", "0" * 20 + "1" * 6, "000011112222" + "0000", ("0" * 8 + "1" * 8) * 3])
def test_lines_are_sorted_by_hand(rng, hands):
    hands = list(map(int, hands))
    assert LineProducts(pages_by(hands, rng, 0.25), rng.uniform(50, 70, len(hands))).hands().tolist() == hands


def test_a_change_is_placed_by_the_hands_on_other_pages(rng):
    lines, strokes = pages_by([0] * 24 + [1] * 37, rng, 0.15), np.full(20, 60.0)
    hands = hand_of(lines[:20], strokes), hand_of(lines[-20:], strokes)
    assert change_within(lines[20:40], strokes, *hands)[1] == 4
    assert change_within(lines[24:41], strokes[:17], *hands) == (0, 0)
