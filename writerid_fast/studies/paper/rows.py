"""The paper's tables as data: each row's recipe, and the figures that the paper gives for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ...recipes import RECIPES, Recipe
from ...recipes.settings import with_settings

CLASS_COUNTS = (2, 10, 100, 1_000, 10_000)
BASELINE = "m-vlad"


@dataclass(frozen=True)
class Row:
    """A named recipe with some `settings`, as `train --set` takes them, and the pages that it runs on.

    With `per_codebook`, the scores are the means of those that its codebooks reach one by one.
    """

    name: str
    settings: tuple[str, ...] = ()
    base: str = "paper"
    pages: Literal["binary", "grey", "scripts"] = "binary"
    per_codebook: bool = False

    def recipe(self, shared: Sequence[str] = ()) -> Recipe:
        """`shared` settings go to every row, but give way to the row's own."""
        return replace(with_settings(with_settings(RECIPES[self.base], shared), self.settings), name=self.name)


class Line(NamedTuple):
    """A row under its title in one table. Lines without a row are other people's results."""

    title: str
    row: str | None
    published: tuple[float, ...] = ()


class Table(NamedTuple):
    number: str
    title: str
    metrics: tuple[str, ...]
    lines: tuple[Line, ...]


_ONE_CODEBOOK = "n_codebooks=1", "whitening=none"
_ROWS = (
    Row(BASELINE),
    Row("m-vlad400", ("n_components=400",)),
    Row("vlad", ("whitening=none",), per_codebook=True),
    Row("sum", ("encoder=sum", *_ONE_CODEBOOK)),
    Row("fisher", ("encoder=fisher", *_ONE_CODEBOOK)),
    Row("supervector", ("encoder=supervector", *_ONE_CODEBOOK)),
    Row("m-vlad-intra", ("encoder=vlad-intra",)),
    Row("m-vlad-gmp", ("encoder=vlad-gmp",)),
    Row("writers-lenet", ("targets=writers", "descriptor=lenet")),
    Row("writers-resnet", ("targets=writers",)),
    Row("depth-44", ("depth=44",)),
    Row("ratio-1", ("max_ratio=1",)),
    Row("binary-sift", ("keypoints=sift",)),
    Row("exemplar-svm", base="paper-best"),
    Row("sift-fisher", base="sift-fisher"),
    Row("zernike-vlad", base="zernike-vlad"),
    Row("grey-r-sift", ("patches=grey",), pages="grey"),
    Row("grey-sift", ("patches=grey", "keypoints=sift"), pages="grey"),
    Row("scripts", ("patches=grey",), pages="scripts"),
)

_SHORT = "top1", "map"
TABLES = (
    Table(
        "I",
        "writers as targets",
        ("top1", "p2", "p3", "p4", "map"),
        (
            Line("Writers (LeNet)", "writers-lenet", (66.22, 57.10, 48.71, 41.70, 44.89)),
            Line("Writers (ResNet)", "writers-resnet", (67.36, 58.38, 49.81, 42.85, 46.11)),
        ),
    ),
    Table(
        "II",
        "encodings",
        _SHORT,
        (
            Line("Cl-S + Sum", "sum", (63.9, 42.6)),
            Line("Cl-S + FV", "fisher", (76.9, 57.6)),
            Line("Cl-S + SV", "supervector", (83.4, 63.7)),
            Line("Cl-S + VLAD", "vlad", (82.6, 63.6)),
            Line("Cl-S + m-VLAD", BASELINE, (88.3, 74.1)),
            Line("Cl-S + m-VLAD400", "m-vlad400", (87.6, 73.2)),
            Line("Cl-S + m-VLAD, intra-normalised (not in the paper)", "m-vlad-intra"),
            Line("Cl-S + m-VLAD, generalised max pooling (not in the paper)", "m-vlad-gmp"),
        ),
    ),
    Table(
        "III",
        "feature learning",
        _SHORT,
        (
            Line("Cl-S (baseline)", BASELINE, (88.3, 74.1)),
            Line("Cl-S (L = 44)", "depth-44", (88.2, 74.3)),
            Line("Cl-S (ratio 1.0)", "ratio-1", (87.3, 72.4)),
        ),
    ),
    Table(
        "IV",
        "sampling",
        _SHORT,
        (
            Line("Cl-S (baseline: binary, R-SIFT)", BASELINE, (88.3, 74.1)),
            Line("Cl-S (binary, SIFT)", "binary-sift", (88.6, 74.8)),
            Line("Cl-S (grey, R-SIFT)", "grey-r-sift", (87.1, 71.6)),
            Line("Cl-S (grey, SIFT)", "grey-sift", (87.7, 72.3)),
        ),
    ),
    Table(
        "V",
        "against the baselines",
        ("top1", "hard2", "hard3", "hard4", "soft5", "soft10", "p2", "p3", "p4", "map"),
        (
            Line("SIFT + FV", "sift-fisher", (81.4, 63.8, 46.2, 27.7, 87.6, 89.3, 74.0, 66.7, 59.0, 62.2)),
            Line("C-Zernike + m-VLAD", "zernike-vlad", (86.0, 71.4, 56.8, 37.7, 90.3, 91.7, 79.9, 73.6, 66.4, 69.2)),
            Line("Cl-S", "binary-sift", (88.6, 77.1, 64.7, 46.8, 92.2, 93.4, 83.8, 78.9, 72.3, 74.8)),
            Line("Cl-S + E-SVM-FE", "exemplar-svm", (88.9, 78.6, 67.5, 49.1, 92.7, 93.8, 84.8, 80.5, 74.0, 76.2)),
        ),
    ),
    Table(
        "VI",
        "script types",
        ("top1",),
        (
            Line("DeepScript", None, (76.5,)),
            Line("FRDC-OCR", None, (79.8,)),
            Line("NNML", None, (83.8,)),
            Line("FAU", None, (83.9,)),
            Line("Cl-S + SVM", "scripts", (84.1,)),
        ),
    ),
)


def class_rows(counts: Iterable[int]) -> list[Row]:
    """The plot's rows besides the baseline."""
    if any(count < 2 for count in counts):
        raise ValueError(f"a network needs at least 2 classes to tell apart, unlike in {list(counts)}")
    return [Row(f"classes-{count}", (f"n_classes={count}",)) for count in sorted(set(counts))]


def all_rows(counts: Iterable[int]) -> list[Row]:
    return [*_ROWS, *class_rows(counts)]


def chosen_rows(names: Iterable[str], counts: Sequence[int]) -> list[Row]:
    """A name is a row's, a table's numeral, or "plot"."""
    rows = all_rows(counts)
    members = {row.name: [row.name] for row in rows}
    members |= {table.number: [line.row for line in table.lines if line.row] for table in TABLES}
    members["plot"] = [BASELINE, *(row.name for row in class_rows(counts))]
    chosen = set()
    for name in names:
        if name not in members:
            raise ValueError(f"{name!r} is not one of {', '.join(members)}")
        chosen.update(members[name])
    return [row for row in rows if row.name in chosen]
