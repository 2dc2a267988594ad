"""A row on given pages, and the names under which its work is stored."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...model.file import ENCODING_VERSION
from ...recipes import Recipe
from ...recipes.stages import settings_of
from ...storage.atomic import replacing
from ...storage.checkpoint import UNSAVED
from .page_sets import Split
from .rows import Row


@dataclass(frozen=True)
class Result:
    """`scores` are in percent. `classes` is how many the network told apart, and `c` that of the row's SVMs."""

    scores: dict[str, float]
    dimensions: int
    classes: int | None
    c: float | None
    left_out: dict[str, str]
    left_out_of_training: dict[str, str]
    device: str
    confusion: dict[str, dict[str, int]] | None = None


@dataclass(frozen=True)
class Trial:
    """Its files are named by a hash of all that they depend on, so that other pages or settings never find them."""

    row: Row
    recipe: Recipe
    split: Split
    seed: int
    folder: Path

    @cached_property
    def descriptors(self) -> Path:
        """The checkpoint that the trials with the same local descriptors share."""
        settings = settings_of(self.recipe, "sample", "targets", "weights")
        writers = self.split.train.labels if self.recipe.targets == "writers" else None
        code = version("writerid-fast"), ENCODING_VERSION
        return self._file("descriptors", ".checkpoint", code, self.seed, settings, self.split.train.digests, writers)

    @cached_property
    def _result_file(self) -> Path:
        train, test = self.split
        known = train.labels if self.recipe.exemplar_svm or self.row.pages == "scripts" else None
        pages = [page.name for page in train.pages + test.pages], test.digests, test.labels, known
        return self._file(self.row.name, ".json", self.descriptors.name, self.row, self.recipe, pages)

    @property
    def result(self) -> Result | None:
        try:
            return Result(**json.loads(self._result_file.read_text()))
        except (FileNotFoundError, ValueError, TypeError):  # A damaged one is made again.
            return None

    def record(self, result: Result) -> None:
        with replacing(self._result_file) as unfinished:
            unfinished.write_text(json.dumps(asdict(result)))

    def _file(self, name: str, suffix: str, *depends_on: Any) -> Path:
        return self.folder / (UNSAVED.then(name, *depends_on).key.replace(":", "-") + suffix)


Results = Mapping[str, Result]
"""By the name of the row."""
