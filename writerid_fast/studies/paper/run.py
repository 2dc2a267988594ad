"""Chooses the trials, runs those that have no result yet, and keeps the report up to date."""

import logging
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from ...descriptors.torch_extra import require_torch
from ...kernels.runtime import threads as kernel_threads
from ...kernels.runtime.devices import Device, resolve
from ...pages import is_unreadable
from ...pages.datasets import CLAMM16, CLAMM17
from ...progress import Progress, silent
from ...training.gpu_start import plain_reductions
from .experiment import Experiment, cutting
from .page_sets import PathLike, Source, Split, script_split, writer_split
from .report import Report
from .rows import CLASS_COUNTS, Row, all_rows, chosen_rows
from .trials import Results, Trial

logger = logging.getLogger(__name__)

Pair = tuple[PathLike, PathLike]
KEPT_BYTES = 4 << 30
_NEEDS = {"binary": "training and test pages", "grey": "grey pages", "scripts": "a set of script types"}


@dataclass(frozen=True)
class Reproduction:
    """`markdown` is what tables.md holds. `failures` gives the reason for each row that was tried in vain."""

    markdown: str
    results: Results
    failures: dict[str, str]

    @property
    def any_unreadable(self) -> bool:
        left_out = (result.left_out | result.left_out_of_training for result in self.results.values())
        return any(is_unreadable(problem) for pages in left_out for problem in pages.values())


def reproduce(
    output: PathLike,
    pages: Pair | None = None,
    *,
    grey: Pair | None = None,
    scripts: Pair | None = None,
    labels: tuple[Source, Source] = (None, None),
    script_labels: tuple[Source, Source] = (None, None),
    rows: Sequence[str] | None = None,
    class_counts: Sequence[int] = CLASS_COUNTS,
    settings: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    kept_bytes: int = KEPT_BYTES,
    progress: Progress = silent,
) -> Reproduction:
    """Run the paper's rows, and write tables.md, results.json and classes.png. Each pair is (training, test).

    `rows` are names of rows, numerals of tables, or "plot"; by default, all for which there are pages. `settings`,
    such as "schedule.max_patches=1e6", go to every row. Calls that differ only in `rows` may share `output`, at once
    or in turn, and the report shows the results of all.
    """
    wanted, place = chosen_rows([rows] if isinstance(rows, str) else rows or (), class_counts), resolve(device)
    recipes = {row: row.recipe(settings) for row in all_rows(class_counts)}
    if any(recipe.rescans for recipe in recipes.values()):
        raise ValueError("the paper has no rescans, so they cannot be set here")
    if any(recipes[row].has_network for row in wanted):
        require_torch()
    if find_spec("matplotlib") is None:
        raise RuntimeError("the plot needs matplotlib: install writerid-fast with its extra `paper`")
    splits, folder = _splits(pages, grey, scripts, labels, script_labels), Path(output) / "stages"
    if lacking := [f"{row.name} needs {need}" for row in wanted if (need := _lacks(row, splits))]:
        if len(lacking) == len(wanted):
            raise ValueError("; ".join(lacking))
        logger.warning("Not run: %s", "; ".join(lacking))
    folder.mkdir(parents=True, exist_ok=True)
    trials = [Trial(row, recipes[row], splits[row.pages], seed, folder) for row in recipes if not _lacks(row, splits)]
    report = Report(Path(output), trials, splits, {row.name: _lacks(row, splits) for row in recipes}, settings)
    with kernel_threads.limit(threads), place.current(), plain_reductions(place):
        failures = _run(
            [trial for trial in trials if not rows or trial.row in wanted], report, place, kept_bytes, progress
        )
    return Reproduction(*report.write(), failures)


def _splits(
    pages: Pair | None,
    grey: Pair | None,
    scripts: Pair | None,
    labels: tuple[Source, Source],
    script_labels: tuple[Source, Source],
) -> dict[str, Split]:
    if not (pages or grey or scripts):
        raise ValueError("give a pair of folders, with training and test pages")
    splits = {kind: writer_split(*pair, *labels) for kind, pair in (("binary", pages), ("grey", grey)) if pair}
    if pages and splits["binary"].test.benchmark in (CLAMM16, CLAMM17):  # Their labels are no writers.
        splits["scripts"] = splits.pop("binary")
    return splits | ({"scripts": script_split(*scripts, *script_labels)} if scripts else {})


def _lacks(row: Row, splits: dict[str, Split]) -> str | None:
    if row.pages not in splits:
        return _NEEDS[row.pages]
    if row.recipe().targets == "writers" and splits[row.pages].train.labels is None:
        return "the training pages' writers"
    return None


def _run(trials: list[Trial], report: Report, device: Device, room: int, progress: Progress) -> dict[str, str]:
    """Work that another process holds is put off to the end, and by then it is often done."""
    groups: defaultdict[tuple[Path, str], list[Trial]] = defaultdict(list)
    cuttings = list(dict.fromkeys(map(cutting, trials)))
    for trial in sorted(trials, key=lambda trial: cuttings.index(cutting(trial))):
        groups[trial.descriptors, trial.row.pages].append(trial)
    queue = deque((group, False) for group in groups.values())
    failures: dict[str, str] = {}
    experiments: dict[tuple[object, ...], Experiment] = {}
    while queue:
        group, waits = queue.popleft()
        first, names = group[0], ", ".join(trial.row.name for trial in group)
        try:
            with FileLock(first.descriptors.with_suffix(".lock"), timeout=-1 if waits else 0):
                if not (unfinished := [trial for trial in group if trial.result is None]):
                    logger.info("Already done: %s", names)
                    continue
                logger.info("Running %s", ", ".join(trial.row.name for trial in unfinished))
                if cutting(first) not in experiments:  # Only one at a time keeps its patches.
                    experiments = {cutting(first): Experiment(first, device, room, progress)}
                    if device.is_cuda:  # torch cannot use what CuPy's pool holds.
                        device.xp.get_default_memory_pool().free_all_blocks()
                experiments[cutting(first)].run(unfinished)
        except Timeout:
            logger.info("Another process is working on %s; this one will come back to that", names)
            queue.append((group, True))
        except (ValueError, RuntimeError, MemoryError) as error:  # One row's failure is no reason to lose the others.
            logger.error("Could not run %s: %s", names, error)
            logger.debug("The traceback:", exc_info=True)
            failures |= {trial.row.name: str(error) for trial in group if trial.result is None}
        report.write()
    return failures
