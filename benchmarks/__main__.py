"""Prints ours, the reference and the peers side by side."""

import argparse
import sys

from writerid_fast.kernels.runtime.devices import cuda_problem

from . import table
from .harness import case_names, load_cases
from .isolation import run_contender, run_limits


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(case_names())}; default: all")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--shape", default="", metavar="TEXT", help="only the cases whose shape contains this")
    parser.add_argument("--first", action="store_true", help="only the first case of each name")
    parser.add_argument("--skip", action="append", default=[], metavar="TEXT", help="leave out peers so named")
    parser.add_argument("--ours", action="store_true", help="leave out the reference and all peers")
    options = parser.parse_args()
    device = options.device
    if unknown := set(options.names) - set(case_names()):
        parser.error(f"no benchmark is named {', '.join(unknown)}; there are {', '.join(case_names())}")
    if device == "cuda" and (problem := cuda_problem()):
        parser.error(problem)
    chosen = [
        (name, number, case)
        for name in options.names or case_names()
        for number, case in enumerate(load_cases(name, device)[: 1 if options.first else None])
        if options.shape in case.shape
    ]
    if not chosen:
        parser.error(f"no case on {device} has a shape that contains {options.shape!r}")

    limits, failed = run_limits(device), False
    body: list[list[str]] = []
    for name, number, case in chosen:
        results = []
        for position, contender in enumerate(case.contenders):
            if position and (options.ours or any(text in contender.name for text in options.skip)):
                continue
            result = run_contender(name, number, position, device)
            print(f"{name}: {case.shape}: {contender.name}: {result}", file=sys.stderr, flush=True)
            results.append((contender, result))
            failed |= result.failed
        body += table.rows(name, case, results, limits)
    print(f"{limits}\n\n{table.markdown(body)}")
    return failed


if __name__ == "__main__":
    sys.exit(main())
