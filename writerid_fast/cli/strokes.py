"""`writerid-fast strokes`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Seed
from .terminal import notices, progress_bars


def strokes(
    data: Annotated[
        list[Path], typer.Argument(exists=True, help=".npz files, or folders with a folder of images or WAVs a class.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder for the reports and pictures.")
    ] = Path("writerid-strokes"),
    components: Annotated[
        list[int] | None, typer.Option(min=1, help="A component count to try instead of the usual range. Repeatable.")
    ] = None,
    draws: Annotated[int, typer.Option(min=1, help="Random choices of the training samples.")] = 3,
    seed: Seed = 0,
) -> None:
    """Study whether strokes are the independent components of characters, and compare ICA with other methods."""
    names = [path.resolve().stem for path in data]
    if len(set(names)) < len(names):
        raise typer.BadParameter(f"each data set needs a name of its own, but they are {names}", param_hint="DATA")
    try:
        from ..strokes import load_dataset, run_study
    except ModuleNotFoundError as error:
        raise RuntimeError(f"the study needs {error.name}: install writerid-fast with its extra `strokes`") from error

    datasets = [load_dataset(path) for path in data]
    for name, dataset in zip(names, datasets, strict=True):
        with progress_bars() as bars:
            tables = run_study(dataset, output / name, counts=components or (), draws=draws, seed=seed, progress=bars)
        print(f"# {name}\n\n{tables}\n")
        notices.print(f"Every table and picture is in {output / name / 'report.md'}")
