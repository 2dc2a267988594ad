"""`writerid-fast classify fit`, `predict` and `score`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .label_options import Encoding, LabelColumn, PageColumn, labels_option
from .options import Device, Json, ModelFile, Seed, Threads, prepare_output
from .rows import Cell, Csv, check_one_format, print_csv, print_json, print_table
from .terminal import EXIT_SOME_UNREADABLE, plain
from .vector_input import PagesOrVectors, read_vectors

if TYPE_CHECKING:
    from ..model.page_vectors import PageVectors
    from ..studies.classify import Confusion

app = typer.Typer(no_args_is_help=True, help="Learn to tell script types apart, name a page's type, or score that.")

Classifier = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file that `classify fit` wrote.")]
Classes = Annotated[str | None, labels_option("The classes", "CLaMM's own table")]


@app.command()
def fit(
    pages: PagesOrVectors,
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The classifier file to write.")],
    labels: Classes = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    model: ModelFile = None,
    cost: Annotated[float | None, typer.Option("--c", help="The SVM's C.", show_default="by validation")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Fit a linear SVM to labelled pages, with C from stratified 5-fold validation."""
    if cost is not None and not 0 < cost < float("inf"):
        raise typer.BadParameter(f"must be positive, not {cost}", param_hint="--c")
    if any(path and path.resolve() == output.resolve() for path in (model, labels and Path(labels), *pages)):
        raise typer.BadParameter(f"{output} is one of the inputs", param_hint="--output")
    from ..kernels.runtime.threads import limit
    from ..pages.labels import LabelSource
    from ..studies.classify import ScriptClassifier

    prepare_output(output)
    options = LabelSource(labels, page_column, label_column, encoding=encoding, kind="class")
    encoded, classes = read_vectors(pages, options, model, device, threads)
    classifier = ScriptClassifier(C=cost, seed=seed)
    classifier.fingerprint = encoded.model
    with limit(threads):
        classifier.fit(encoded.vectors.astype("float32"), [classes[page] for page in encoded.pages]).save(output)
    validated = f", {classifier.validation_[classifier.C_]:.1f}% right in validation" if classifier.validation_ else ""
    print(plain(f"Wrote {output}: {len(classifier.classes_)} classes, C = {classifier.C_:g}{validated}"))
    _finish(encoded)


@app.command()
def predict(
    classifier: Classifier,
    pages: PagesOrVectors,
    model: ModelFile = None,
    as_json: Json = False,
    as_csv: Csv = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Name each page's class. The margin is its lead over the next best."""
    check_one_format(as_json, as_csv)
    from ..studies.classify import ScriptClassifier

    loaded = ScriptClassifier.load(classifier)
    encoded, _ = read_vectors(pages, None, model, device, threads, check_model=loaded.check_model)
    vectors = encoded.vectors.astype("float32")
    margins = loaded.decision_function(vectors)
    margins.sort(axis=1)
    rows: list[list[Cell]] = [
        [page, None, None, "no writing: its vector is zero"] if name is None else [page, name, lead, None]
        for page, name, lead in zip(
            encoded.pages, loaded.predict(vectors), (margins[:, -1] - margins[:, -2]).tolist(), strict=True
        )
    ]
    rows += [[page, None, None, problem] for page, problem in encoded.left_out.items()]
    header = ("page", "class", "margin", "problem")
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        (print_csv if as_csv else print_table)(header, rows)
    _finish(encoded)


@app.command()
def score(
    classifier: Classifier,
    pages: PagesOrVectors,
    labels: Classes = None,
    page_column: PageColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    model: ModelFile = None,
    as_json: Json = False,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Compare the answers with known classes: the accuracy and the confusion matrix."""
    from ..pages.labels import LabelSource
    from ..studies.classify import ScriptClassifier

    loaded = ScriptClassifier.load(classifier)
    options = LabelSource(labels, page_column, label_column, encoding=encoding, kind="class")
    encoded, classes = read_vectors(pages, options, model, device, threads, check_model=loaded.check_model)
    truth, missing = ([classes[page] for page in names] for names in (encoded.pages, encoded.left_out))
    confusion = loaded.confusion(encoded.vectors.astype("float32"), truth, missing)
    if as_json:
        scores = {name: getattr(confusion, name) for name in ("top1", "soft5", "pages", "classes")}
        scores |= {"confusion": confusion.counts.tolist(), "missed": confusion.missed.tolist()}
        print(json.dumps(scores | {"model": encoded.model, "left_out": encoded.problems}, indent=2))
    else:
        _print_matrix(confusion)
        print(f"{confusion.top1:.1f}% of {confusion.pages} pages are right, {len(encoded.left_out)} left out")
    _finish(encoded)


def _print_matrix(confusion: "Confusion") -> None:
    """Columns go by number, since a dozen names of scripts do not fit on a line."""
    numbers = [str(number) for number in range(1, len(confusion.classes) + 1)]
    rows = [
        [f"{number} {name}", *counts, missed or None]
        for number, name, counts, missed in zip(
            numbers, confusion.classes, confusion.counts.tolist(), confusion.missed.tolist(), strict=True
        )
    ]
    print_table(["true class \\ answer", *numbers, "left out"], rows)


def _finish(encoded: "PageVectors") -> None:
    if encoded.any_unreadable:
        raise typer.Exit(EXIT_SOME_UNREADABLE)
