"""`writerid-fast reproduce`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..studies.paper.rows import CLASS_COUNTS, all_rows, chosen_rows
from .label_options import Encoding, LabelColumn, PageColumn, labels_option
from .options import Device, Seed, Threads
from .terminal import EXIT_FAILED, EXIT_SOME_UNREADABLE, notices, progress_bars


def _pair(about: str, **checks: Any) -> Any:
    return typer.Option(metavar="TRAIN TEST", exists=True, help=about, **checks)


def reproduce(
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The folder for results and stages.")],
    train: Annotated[Path | None, typer.Argument(exists=True, file_okay=False, help="The training pages.")] = None,
    test: Annotated[Path | None, typer.Argument(exists=True, file_okay=False, help="The test pages.")] = None,
    grey: Annotated[tuple[Path, Path] | None, _pair("Grey or colour pages, for Table IV.", file_okay=False)] = None,
    scripts: Annotated[tuple[Path, Path] | None, _pair("Pages of script types, for Table VI.", file_okay=False)] = None,
    train_labels: Annotated[str | None, labels_option("The training writers")] = None,
    test_labels: Annotated[str | None, labels_option("The test writers")] = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    script_labels: Annotated[tuple[Path, Path] | None, _pair("The tables of script types.", dir_okay=False)] = None,
    rows: Annotated[
        str | None, typer.Option(help="Rows, tables (I to VI) or 'plot', with commas between.", show_default="all")
    ] = None,
    classes: Annotated[str, typer.Option(help="The plot's class counts.")] = ",".join(map(str, CLASS_COUNTS)),
    budget: Annotated[
        int | None, typer.Option(min=1, help="Patches that each network sees.", show_default="the recipes'")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Change every row's recipe. Repeatable.")
    ] = None,
    keep: Annotated[float, typer.Option(min=0, max=1e6, help="Gigabytes of patches to keep on the device.")] = 4,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Write the paper's Tables I to VI and its plot, for your pages. If it is interrupted, the same command continues."""
    if (train is None) != (test is None) or not (train or grey or scripts):
        raise typer.BadParameter("give a folder of training pages and one of test pages", param_hint="TRAIN TEST")
    shared = [*(settings or ()), *([f"schedule.max_patches={budget}"] if budget else ())]
    names = None if rows is None else [name.strip() for name in rows.split(",")]
    try:
        counts = [int(count) for count in classes.split(",")]
        chosen_rows(names or (), counts)
        for row in all_rows(counts):
            row.recipe(shared)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--rows, --classes or --set") from error
    from ..pages.labels import LabelSource
    from ..studies.paper.run import reproduce as run

    writers = partial(LabelSource, page_column=page_column, label_column=label_column, encoding=encoding)
    types = [LabelSource(table, encoding=encoding) for table in script_labels or (None, None)]

    with progress_bars() as progress:
        done = run(
            output,
            (train, test) if train and test else None,
            grey=grey,
            scripts=scripts,
            labels=(writers(train_labels), writers(test_labels)),
            script_labels=(types[0], types[1]),
            rows=names,
            class_counts=counts,
            settings=shared,
            seed=seed,
            device=device,
            threads=threads,
            kept_bytes=round(keep * 2**30),
            progress=progress,
        )
    print(done.markdown, end="")
    notices.print(f"Wrote {output / 'tables.md'}")
    if done.failures:
        notices.print(f"Error: these rows failed: {', '.join(done.failures)}", style="red")
        raise typer.Exit(EXIT_FAILED)
    if done.any_unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
