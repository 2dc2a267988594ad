"""Times every public interface beside its peers, and writes docs/sweep.md and its charts."""

import argparse
import re
import sys
import time
from pathlib import Path

from writerid_fast.kernels.runtime import threads
from writerid_fast.kernels.runtime.devices import cuda_problem

from . import machine, page
from .new_process import ROOT
from .results import Sheet
from .rows import all_rows
from .workers import AVX2_ONLY, measure_rows


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add(
        "--only",
        nargs="+",
        default=[""],
        metavar="REGEX",
        help="the rows whose 'interface: variant' matches one of these",
    )
    add("--skip", nargs="+", default=[], metavar="REGEX", help="but not those that match one of these")
    add("--avx2", action="store_true", help="hold ours and the peers to AVX2")
    add("--workers", type=int, help="processes that compile and check at once; default: 1, or on a GPU most cores")
    add("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER", help="where the page and the results are kept")
    add("--list", action="store_true", help="print the rows' names and stop")
    add("--redraw", action="store_true", help="write the page from the stored results, and time nothing")
    options = parser.parse_args()
    options.names = [
        name
        for name in all_rows(options.device)
        if any(re.search(text, name) for text in options.only) and not any(re.search(t, name) for t in options.skip)
    ]
    if not options.names:
        parser.error(f"no row on {options.device} matches {options.only}; --list shows them all")
    if options.device == "cuda" and not (options.list or options.redraw) and (problem := cuda_problem()):
        parser.error(problem)
    return options


def measure(options: argparse.Namespace, folder: Path) -> bool:
    """Stores each result as it comes. Returns whether any row failed."""
    device, started, failed = options.device, time.perf_counter(), False
    sheet = Sheet(machine.hardware(device, options.avx2), device, machine.software())
    if sheet.path(folder).exists():
        sheet.results = Sheet.read(sheet.path(folder)).results
    workers = options.workers or (max(1, threads.count() - 2) if device == "cuda" else 1)
    for result in measure_rows(options.names, device, workers, AVX2_ONLY if options.avx2 else {}):
        sheet.results[result.name] = result
        sheet.write(folder, list(all_rows(device)))
        print(f"{time.perf_counter() - started:4.0f} s  {page.line(result)}", flush=True)
        failed |= result.failed
    return failed


def main() -> int:
    options = parse()
    if options.list:
        print("\n".join(options.names))
        return 0
    folder = options.docs / "sweep-results"
    failed = not options.redraw and measure(options, folder)
    page.write([Sheet.read(path) for path in sorted(folder.glob("*.jsonl"))], options.docs)
    return failed


if __name__ == "__main__":
    sys.exit(main())
