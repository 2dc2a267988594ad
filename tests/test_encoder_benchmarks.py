"""The encoders' peers compute what we compute."""

import numpy as np
import pytest

from benchmarks.cases import _mixtures, exemplar_svm, fisher, max_pool, supervector, vlad

PAGES = _mixtures.Shape(rows=900, width=8, pages=3, clusters=5, separation=0.5)


@pytest.mark.parametrize(
    ("case", "make_inputs", "shape", "tolerance"),
    [
        (fisher, _mixtures.make_inputs, PAGES, 1e-4),
        (supervector, _mixtures.make_inputs, PAGES, 1e-5),
        (max_pool, vlad.make_inputs, vlad.Shape(rows=900, width=8, pages=3, books=2, clusters=5), 1e-5),
        (exemplar_svm, exemplar_svm.make_inputs, exemplar_svm.Shape(queries=64, negatives=30, width=40, C=1), 0.05),
    ],
)
def test_contenders_agree(case, make_inputs, shape, tolerance):
    inputs = make_inputs(shape, "cpu")
    ours, *others = (contender.prepare(inputs, "cpu")() for contender in next(case.cases("cpu")).contenders)
    for result in others:
        np.testing.assert_allclose(result.tolist(), ours, atol=tolerance)
