from dataclasses import replace

import pytest

import writerid_fast as wf
from benchmarks import clutter
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model import file as model_file

N_WRITERS = 5


@pytest.fixture(scope="module")
def trial(data_folder):
    """The bundled model with fewer points a page, which is quicker and no easier."""
    saved = model_file.read(BUNDLED_MODEL)
    recipe = replace(saved.recipe, contours=replace(saved.recipe.contours, count=6000))
    model = wf.Model(recipe, saved.network_weights, saved.codebooks, saved.mean, saved.components)
    return clutter.Trial(model, data_folder / "pages" / "test", N_WRITERS)


@pytest.mark.parametrize("kind", clutter.KINDS)
def test_clutter_that_other_writers_share_does_not_decide_the_match(trial, kind):
    assert trial.found(kind) == (N_WRITERS, N_WRITERS)
