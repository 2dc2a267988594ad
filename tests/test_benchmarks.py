"""The harness reports truly, and the peers compute what we compute. Nothing here asserts a speed."""

import numpy as np
import pytest

from benchmarks import harness, table
from benchmarks.cases import nearest, vlad
from benchmarks.harness import Case, Contender, Measurement
from benchmarks.limits import Limits
from benchmarks.memory import PeakMemory


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", harness.case_names())
def test_cases_load_without_their_device(name, device):
    for case in harness.load_cases(name, device):
        assert len({contender.name for contender in case.contenders}) == len(case.contenders)


def test_the_table_gives_ratios_verdicts_and_the_share_of_the_limit():
    peers = [Contender("absent", None, 1), Contender("slow", None, 5), Contender("quick", None, 2)]
    case = Case("small", None, None, None, peers=peers, flops=10, bytes_moved=50)
    results = list(zip(case.contenders, map(Measurement, [2.0, None, 12.0, 3.0])))
    rows = table.rows("sum", case, results, Limits("", flops=100, tensor_flops=100, bytes_per_second=50))
    assert [(row[1], row[3], row[4], row[7]) for row in rows] == [
        ("ours", "", "", "50%"),
        ("quick", "1.50x", "2x MISSED", "33%"),
        ("slow", "6.00x", "5x met", "8%"),
        ("absent", "", "1x not measured", ""),
    ]


def test_a_wrong_result_and_other_work_get_no_ratio(monkeypatch):
    def giving(value):
        return lambda inputs, device: lambda: np.array([value])

    monkeypatch.setitem(harness.SECONDS_OF_REPEATS, "cpu", 0)
    peers = [Contender("right", giving(1)), Contender("wrong", giving(2)), Contender("other", giving(1), alike=False)]
    case = Case("small", None, giving(1), lambda _, result: harness.relative_error(result, np.ones(1)), peers=peers)
    results = [(contender, harness.measure(case, contender, None, "cpu")) for contender in case.contenders]
    assert [row[1] for row in table.rows("one", case, results, Limits("", 1, 1, 1)) if row[3]] == ["right"]
    assert harness.measure(case, Contender("ours", giving(2)), None, "cpu").failed


def test_peak_memory_counts_what_was_freed_again():
    with PeakMemory("cpu") as memory:
        np.ones(100_000_000, np.uint8)
    if memory.bytes is None:
        pytest.skip("this platform does not report it")
    assert memory.bytes == pytest.approx(100e6, rel=0.1)


def test_contenders_find_the_nearest_and_a_wrong_label_is_counted():
    inputs = nearest.make_inputs(1_500, 30, 8, "cpu")
    for contender in next(nearest.cases("cpu")).contenders:
        indices = np.array(contender.prepare(inputs, "cpu")().tolist())
        assert nearest.agreement(inputs, indices, "cpu") == "0 of 1,500 wrong"
        indices[-1, -1] = (indices[-1, -1] + 1) % 30
        with pytest.raises(harness.Disagreement, match="1 of 1,500 wrong"):
            nearest.agreement(inputs, indices, "cpu")


def test_contenders_encode_the_same_vectors():
    inputs = vlad.make_inputs(vlad.Shape(rows=900, width=8, pages=3, books=2, clusters=5), "cpu")
    ours, *others = (contender.prepare(inputs, "cpu")() for contender in next(vlad.cases("cpu")).contenders)
    for vectors in others:
        np.testing.assert_allclose(vectors.numpy(), ours, atol=1e-4)
