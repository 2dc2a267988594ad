from dataclasses import replace

import numpy as np
import pytest

import writerid_fast as wf
from writerid_fast.ranking import SoftWhitening
from writerid_fast.views.places import ShareGrid
from writerid_fast.views.shares import Shares


def holds(place, points):
    x, y, side, _ = place
    return ((points >= (x, y)) & (points < (x + side, y + side))).all(axis=1)


def naive_shares(descriptors, model, whitening, other):
    """Sends each patch's part of the VLAD vector forwards through both whitenings, in float64."""
    parts = []
    for book in model.codebooks.astype(float):
        residuals = np.zeros((len(descriptors), *book.shape))
        for row, descriptor in zip(residuals, descriptors, strict=True):
            centre = np.linalg.norm(book - descriptor, axis=1).argmin()
            row[centre] = descriptor - book[centre]
        residuals = residuals.reshape(len(descriptors), -1)
        sums = residuals.sum(axis=0)
        entries = np.sign(sums) * abs(sums) ** model.recipe.power
        pushes = np.where(residuals * sums > 0, abs(residuals), 0)
        parts.append(pushes / pushes.sum(axis=0).clip(1e-30) * entries / np.linalg.norm(entries))
    parts = np.hstack(parts)
    for fitted, shrinks in ((model, model.recipe.whitening == "shrink"), (whitening, True)):
        matrix = fitted.components.astype(float).T
        parts = (parts - fitted.mean / len(parts)) @ (np.eye(len(matrix)) - matrix @ matrix.T if shrinks else matrix)
        parts /= np.linalg.norm(parts.sum(axis=0))
    return parts @ other


@pytest.mark.parametrize("kind", ["shrink", "project"])
@pytest.mark.parametrize("patches", [1, 60])
def test_shares_match_the_oracle(model, rng, kind, patches):
    def normal(*shape):
        return (rng.normal(size=shape) / shape[-1] ** 0.5).astype(np.float32)

    recipe = replace(model.recipe, whitening=kind, rescans=0, n_codebooks=2, n_clusters=3)
    small = wf.Model(recipe, model.network_weights, normal(2, 3, 64), normal(384), normal(7, 384), "cpu")
    whitening = SoftWhitening(normal(small.dimensions), normal(2, small.dimensions))
    descriptors, other = normal(patches, 64), normal(small.dimensions)
    shares = Shares(descriptors, small, whitening)
    np.testing.assert_allclose(shares.vector, whitening.transform(small.aggregate(descriptors))[0], atol=1e-5)
    np.testing.assert_allclose(shares.of_score(other), naive_shares(descriptors, small, whitening, other), atol=1e-5)


def test_shares_sum_to_the_score_of_the_search(collection, model, drawn):
    state = collection.state(searchable=True)
    shares = Shares(model.describe(drawn[0][2])[1], model, state.space.whitening)
    for match in collection.search(drawn[0][2])[0].matches:
        other = state.space.vectors([state.number(match.page)])[0]
        assert shares.of_score(other).sum() == pytest.approx(match.score, abs=1e-4)


@pytest.mark.parametrize(("half", "partner"), [(0, "ada/0.png"), (1, "bede/0.png")])
def test_on_a_page_of_two_hands_the_best_place_is_in_the_matching_one(collection, model, drawn, half, partner):
    page, state = np.vstack([drawn[0][2], drawn[1][2]]), collection.state(searchable=True)
    points, descriptors = model.describe(page)
    shares = Shares(descriptors, model, state.space.whitening).of_score(*state.space.vectors([state.number(partner)]))
    assert ShareGrid(points, shares, page.shape, 60).best_places()[0].y // len(drawn[0][2]) == half


@pytest.mark.parametrize("shape", [(300, 411), (12, 900), (5000, 4000)])
def test_places_hold_their_share_and_do_not_overlap(rng, shape):
    points, shares = rng.uniform(size=(500, 2)) * shape[::-1], rng.normal(size=500)
    places = ShareGrid(points, shares, shape, 50).best_places()
    inside = [holds(place, points) for place in places]
    assert len(places) == 4 and np.sum(inside, axis=0).max() == 1
    assert [place.share for place in places] == pytest.approx(sorted((shares[i].sum() for i in inside), reverse=True))
    assert ShareGrid(points, -abs(shares), shape, 50).best_places() == []


def test_a_real_match_loses_more_without_its_places_than_without_as_many_other_patches(model, data_folder, rng):
    unchanged = SoftWhitening(np.zeros(model.dimensions, np.float32), np.empty((0, model.dimensions), np.float32))
    losses = []
    files = sorted(data_folder.glob("pages/test-whole/*"))[:8]  # Two for each writer.
    for first, second in zip(files[::2], files[1::2], strict=True):
        (points, descriptors), other = model.describe(first), model.encode(second)[0]
        shares = Shares(descriptors, model, unchanged).of_score(other)
        places = ShareGrid(points, shares, next(wf.read_pages(first)).shape, 50).best_places()
        marked = np.any([holds(place, points) for place in places], axis=0)
        removals = marked, rng.permutation(marked)
        losses.append([shares.sum() - model.aggregate(descriptors[~removed])[0] @ other for removed in removals])
    by_places, by_chance = np.mean(losses, axis=0)
    assert by_places > 1.5 * abs(by_chance)
