"""The sweep reports truly. Nothing here asserts a speed."""

import re
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.sweep import page, reasons
from benchmarks.sweep.new_process import ROOT, run
from benchmarks.sweep.results import Result, Sheet, Timing
from benchmarks.sweep.row import Row, as_float64, cold
from benchmarks.sweep.rows import all_rows
from benchmarks.sweep.rows.images import calling
from benchmarks.sweep.trial import Trial


def test_no_cold_contender_pays_for_another_ones_library():
    code = "import sys; from benchmarks.sweep.rows import all_rows; all_rows('cpu'); print(*sys.modules)"
    loaded = run([sys.executable, "-c", code]).decode().split()
    assert not {"cv2", "faiss", "numba", "scipy", "sklearn", "torch"} & set(loaded)


@pytest.mark.parametrize(
    "interface", ["kernels.nearest, k=2", "kernels.ratio_filter", "kernels.project", "rerank, sgr"]
)
def test_peers_compute_what_ours_does(interface):
    result = Trial(all_rows("cpu")[f"{interface}: tiny"], "cpu").result
    assert result.peers and all(peer.agrees for peer in result.peers)


def test_a_peer_that_disagrees_or_breaks_is_no_rival():
    peers = {"wrong": np.negative, "broken": np.linalg.inv, "right": np.abs}
    row = Row("abs", "tiny", "", lambda: (np.ones((2, 3), np.float32),), partial(calling, np.abs))
    row = replace(row, peers={name: partial(calling, function) for name, function in peers.items()})
    result = Trial(as_float64(row), "cpu").time()
    assert result.rival.name == "right" and not result.failed
    assert replace(result, peers=result.peers[:2]).failed
    assert result.peers[1].problem == "failed: LinAlgError"
    np.testing.assert_array_equal(cold(row).ours((np.array([-1, 2]),), "cpu")(), [1, 2])


def test_every_reason_fits_a_row_and_every_stored_slower_row_has_one():
    for reason in reasons.REASONS:
        assert any(re.match(reason.rows, name) for name in all_rows("cpu")), reason.rows
    unknown = Result("sum", "usual", "", Timing(seconds=2.0), [Timing("quick", 1.0, True)])
    assert reasons.why_slower(unknown, "cpu") == reasons.UNEXPLAINED
    for sheet in map(Sheet.read, (ROOT / "docs" / "sweep-results").glob("*.jsonl")):
        slower = [result for result in sheet.results.values() if (result.ratio or 1) < 1]
        assert not [each.name for each in slower if reasons.why_slower(each, sheet.device) == reasons.UNEXPLAINED]


def test_a_partial_run_keeps_the_other_rows_and_the_text(tmp_path):
    def result(variant, ours):
        peers = [Timing("slow", 9.0, True, "equal"), Timing("quick", 3.0, True, "equal")]
        return Result("sum", variant, "2 x 3", Timing(seconds=ours), peers)

    first = Sheet("Box, 2 threads", "cpu", results={f"sum: {name}": result(name, 1.0) for name in ("tiny", "usual")})
    first.write(tmp_path, list(first.results))
    later = Sheet.read(first.path(tmp_path))
    later.results["sum: tiny"] = result("tiny", 6.0)
    (tmp_path / "sweep.md").write_text(f"Method\n{page.HEADING}stale")
    page.write([later], tmp_path)

    text = (tmp_path / "sweep.md").read_text()
    assert text.startswith("Method\n") and "stale" not in text
    assert "| `sum` | tiny | 2 x 3 | 6.00 s | quick | 3.00 s | **0.500x** | equal |" in text
    assert "| usual | 2 x 3 | 1.00 s | quick | 3.00 s | 3.00x | equal |" in text
    assert f"| `sum` (tiny) | {reasons.why_slower(later.results['sum: tiny'], 'cpu')} |" in text
    assert (tmp_path / re.search(r"\]\((.+\.png)\)", text)[1]).exists()
