"""The field's benchmarks, as they are distributed: which files are their pages, and where their labels are."""

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from . import Page, find_pages
from .labels import LabelSource

logger = logging.getLogger(__name__)

SPLITS = ("train", "test")
_CVL_TRAINING_TEXTS = {"7", "8"}  # Only the training writers copied these.


@dataclass(frozen=True)
class Benchmark:
    """Either `folder` matches the name of its folder or of the table in it, or `page` those of most of its pages.

    The first kind comes with a table of labels. In the second, a page's name begins with its writer.
    """

    name: str
    test_pages: int
    folder: str = ""
    page: str = ""

    def describes(self, folder: Path, pages: list[Page]) -> bool:
        if self.folder:
            names = [folder.name, *(table.name for table in _tables(folder))]
            return any(re.match(self.folder, name, re.IGNORECASE) for name in names)
        names = [PurePosixPath(page.name).name for page in pages]
        fitting = sum(bool(re.fullmatch(self.page, name)) for name in names)
        return 2 * fitting > len(names) == len(set(names))  # Where a name repeats, the folders mean something.


HISTORICAL_WI = Benchmark("Historical-WI", 3_600, page=r"\d+-(\d+-)?IMG_MAX_\d+\.\w+")
CLAMM16 = Benchmark("CLaMM16", 1_000, folder="(@|ICFHR2016_)?CLaMM[-_](Training|filelist|task1)")
CLAMM17 = Benchmark("CLaMM17", 2_000, folder="@?ICDAR2017_CLaMM")
CVL = Benchmark("CVL", 1_415, page=r"\d{4}-\d(-cropped)?\.tif")
BENCHMARKS = (
    HISTORICAL_WI,
    CLAMM17,
    CLAMM16,
    Benchmark("HisIR19", 20_000, folder="wi_comp_19"),
    CVL,
    Benchmark("ICDAR 2013", 1_000, page=r"\d{3}_[1-4]\.tif"),
)


@dataclass(frozen=True)
class Dataset:
    """Pages, the benchmark that they belong to, and the table of labels that came with it."""

    pages: list[Page]
    benchmark: Benchmark | None = None
    table: Path | None = None

    def labels(
        self,
        source: LabelSource | str | os.PathLike[str] | None = None,
        *,
        page_column: str | int | None = None,
        label_column: str | int | None = None,
        encoding: str | None = None,
    ) -> list[str | None]:
        """Each page's label, from what `read_labels` takes. By default from the benchmark's table or file names."""
        chosen = LabelSource.of(source, page_column=page_column, label_column=label_column, encoding=encoding)
        if self.benchmark in (CLAMM16, CLAMM17):
            chosen = replace(chosen, kind="class")
        if chosen.source is None and self.benchmark is not None:
            if self.benchmark.folder and self.table is None:
                raise ValueError(f"{self.benchmark.name}'s table of labels is not in its folder or beside it; name it")
            if self.table is None:
                logger.info("Taking each page's writer from the number that begins its file name")
                return [_writer_of(page.name) for page in self.pages]
            logger.info("Reading the labels from %s", self.table)
        return replace(chosen, source=chosen.source or self.table).labels(self.pages).labels


def open_dataset(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], split: str | None = None) -> Dataset:
    """The pages in files or folders. One folder may be a benchmark's, as it was unpacked.

    `split`, "train" or "test", chooses from CVL's folders, which hold both. Other sets have a folder for each.
    """
    if split not in (None, *SPLITS):
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    is_one_folder = len(given) == 1 and given[0].is_dir()
    pages = list(find_pages((is_one_folder and _cvl_page_folders(given[0], split)) or given))
    if not pages:
        raise ValueError(f"there are no images in {', '.join(map(str, given))}")
    if not is_one_folder:
        return Dataset(pages)
    folder = Path(os.path.commonpath([os.path.dirname(page.file) for page in pages if page.file]))
    benchmark = next((benchmark for benchmark in BENCHMARKS if benchmark.describes(folder, pages)), None)
    if benchmark is None:
        return Dataset(pages)
    if benchmark is CVL and split:
        pages = _cvl_split(pages, split)
    logger.info("%s: %d pages of %s", given[0], len(pages), benchmark.name)
    return Dataset(pages, benchmark, _label_table(folder) if benchmark.folder else None)


def _writer_of(name: str) -> str | None:
    number = re.match(r"\d+(?=[-_])", PurePosixPath(name).name)
    return number[0] if number else None


def _cvl_page_folders(folder: Path, split: str | None) -> list[Path]:
    """The full database keeps images of each line and word beside those of the pages."""
    parts = [folder, *(folder / f"{name}set" for name in SPLITS if split in (None, name))]
    return [part / "pages" for part in parts if all((part / name).is_dir() for name in ("pages", "lines", "words"))]


def _cvl_split(pages: list[Page], split: str) -> list[Page]:
    """A folder with only one kind of writer has been split already."""
    texts = [PurePosixPath(page.name).name.partition("-")[2][:1] for page in pages]
    writers = [_writer_of(page.name) for page in pages]
    training = {writer for writer, text in zip(writers, texts, strict=True) if text in _CVL_TRAINING_TEXTS}
    if not 0 < len(training) < len(set(writers)):
        return pages
    return [page for page, writer in zip(pages, writers, strict=True) if (writer in training) == (split == "train")]


def _label_table(folder: Path) -> Path | None:
    """The only one in the folder, or else the only one beside it that is named after the same part of the set."""
    parts = re.findall("test|task1|val|train", folder.name.lower())
    beside = [table for table in _tables(folder.parent) if any(part in table.name.lower() for part in parts)]
    return next((tables[0] for tables in (_tables(folder), beside) if len(tables) == 1), None)


def _tables(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*.csv") if not file.name.startswith(".")]
