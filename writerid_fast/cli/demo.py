"""`writerid-fast demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from .options import Device, Seed, Threads
from .terminal import notices, progress_bars, results


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder for the pages and the picture.")
    ] = Path("writerid-demo"),
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Draw pages in synthetic hands, and match them with the bundled model. Needs no download."""
    notices.print("Drawing pages in synthetic hands. The first run also compiles the kernels.")
    from ..studies.demo import run_demo

    with progress_bars() as progress:
        matches, scores = run_demo(output, seed=seed, device=device, threads=threads, progress=progress)
    table = Table("Query", "Best match", "Second", "Third", box=box.SIMPLE_HEAD)
    for query, found in matches.items():
        cells = [
            Text(f"{match.similarity:5.2f} {match.page}{' *' * match.same_hand}", "green" if match.same_hand else "dim")
            for match in found
        ]
        table.add_row(query, *cells)
    results.print(table)
    print("* is the query's own hand. Each hand wrote three pages, and the model has seen no synthetic writing.")
    print(f"mAP {scores['map']:.1f}, top-1 {scores['top1']:.1f} over {scores['queries']} queries")
    print(f"The pages and their matches are in {output / 'matches.png'}. Next, try:")
    print(" ", shlex.join(["writerid-fast", "evaluate", f"{output}/pages"]))
