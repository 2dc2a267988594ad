"""Writes the results that there are as Markdown tables, as JSON and as a plot."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from ...markdown import markdown_table
from ...pages.datasets import CLAMM16, HISTORICAL_WI
from ...storage.atomic import replacing
from .page_sets import Split
from .rows import BASELINE, TABLES, Line, Table
from .trials import Result, Results, Trial

PLOT = "classes.png"
_PAPERS_SETS = {"binary": HISTORICAL_WI, "grey": HISTORICAL_WI, "scripts": CLAMM16}
_SET_TITLES = {"binary": "Binarised", "grey": "Grey", "scripts": "Script types"}
_HEADINGS = {"top1": "Top-1", "map": "mAP"} | {f"p{top}": f"p@{top}" for top in (2, 3, 4)}


@dataclass
class Report:
    """`lacking` says, for every row, what it would need in order to run, or None."""

    folder: Path
    trials: Sequence[Trial]
    splits: Mapping[str, Split]
    lacking: Mapping[str, str | None]
    settings: Sequence[str]
    _drawn: object = None

    def write(self) -> tuple[str, Results]:
        """Reading and writing under one lock, so that an older report never replaces a newer one."""
        with FileLock(self.folder / "stages" / "report.lock"):
            results = {trial.row.name: result for trial in self.trials if (result := trial.result)}
            recipes = {trial.row.name: trial.recipe for trial in self.trials}
            records = {name: asdict(result) | {"recipe": asdict(recipes[name])} for name, result in results.items()}
            markdown = "\n\n".join(self._sections(results)) + "\n"
            for name, text in (("tables.md", markdown), ("results.json", json.dumps(records, indent=2))):
                with replacing(self.folder / name) as unfinished:
                    unfinished.write_text(text, "utf-8")
            self._plot(results)
        return markdown, results

    def _sections(self, results: Results) -> Iterable[str]:
        yield from self._preamble()
        for table in TABLES:
            yield f"### Table {table.number}: {table.title}"
            yield from self._table(table, results)
        if points := _class_sweep(results):
            yield "### Surrogate classes"
            rows = [[f"{count:,}", *(f"{scores[name]:.1f}" for name in ("top1", "map"))] for count, scores in points]
            yield markdown_table(["Classes", "Top-1", "mAP"], rows)
            yield f"![mAP against the number of surrogate classes]({PLOT})"
        yield from self._notes(results)

    def _preamble(self) -> Iterable[str]:
        rows = [
            [_SET_TITLES[kind], *(f"`{part.folder.resolve().name}`, {len(part.pages):,}" for part in split)]
            for kind, split in self.splits.items()
        ]
        yield markdown_table(["Pages", "Training", "Test"], rows)
        recipe, seed = self.trials[0].recipe, self.trials[0].seed
        most = recipe.schedule.max_patches
        budget = f"{recipe.schedule.max_epochs} epochs" + (f" and {most:,} patches" if most else "")
        yield (
            f"Scores in percent, under the protocol `{recipe.protocol}`, from one run with seed {seed}. Each network "
            f"trains for at most {budget} ({recipe.schedule.policy}, batches of {recipe.schedule.batch_size:,})."
        )
        if self.settings:
            yield f"Every recipe has {', '.join(f'`{setting}`' for setting in self.settings)}."
        for benchmark in dict.fromkeys(_PAPERS_SETS[kind] for kind in self.splits if self._is_papers(kind)):
            sizes = {len(split.test.pages) for split in self.splits.values() if split.test.benchmark is benchmark}
            caveat = f" They are for all {benchmark.test_pages:,} test pages, and so do not compare with ours."
            yield f"The paper's figures for {benchmark.name} are in brackets." + caveat * (
                sizes != {benchmark.test_pages}
            )

    def _is_papers(self, kind: str) -> bool:
        return kind in self.splits and self.splits[kind].test.benchmark is _PAPERS_SETS[kind]

    def _table(self, table: Table, results: Results) -> Iterable[str]:
        kinds = ["scripts"] if table.number == "VI" else ["binary", "grey"]
        compares = any(map(self._is_papers, kinds))
        lines = [line for line in table.lines if line.row or compares]
        rows = [[line.title, *_cells(line, table.metrics, results.get(line.row or ""), compares)] for line in lines]
        headings = [_HEADINGS.get(name) or f"{name[:4].title()}-{name[4:]}" for name in table.metrics]
        yield markdown_table(["Method", *headings], rows)
        if absent := [line.row for line in lines if line.row and line.row not in results]:
            reasons = (f"`{row}`" + (f" (needs {self.lacking[row]})" if self.lacking[row] else "") for row in absent)
            yield f"Not run: {', '.join(reasons)}."
        for result in (results[line.row] for line in lines if line.row and line.row in results):
            if result.c is not None:
                yield f"The SVMs' C is {result.c:g}."
            if result.confusion:
                rows = [[truth, *map(str, answers.values())] for truth, answers in result.confusion.items()]
                yield markdown_table(["True type \\ answer", *result.confusion], rows)

    def _notes(self, results: Results) -> Iterable[str]:
        done = [(trial, results[trial.row.name]) for trial in self.trials if trial.row.name in results]
        fewer = [
            f"`{trial.row.name}` {result.classes:,}"
            for trial, result in done
            if trial.recipe.targets == "clusters" and result.classes not in (None, trial.recipe.n_classes)
        ]
        if fewer:
            yield f"Too few keypoints for the classes asked for, so there are fewer: {', '.join(fewer)}."
        if missed := [f"`{trial.row.name}` {len(result.left_out)}" for trial, result in done if result.left_out]:
            yield f"Test pages that could not be encoded, and count as misses: {', '.join(missed)}."

    def _plot(self, results: Results) -> None:
        from .plot import plot_classes

        points = _class_sweep(results)
        if not points:
            (self.folder / PLOT).unlink(missing_ok=True)  # It showed other pages or settings.
            return
        levels = {title: results[row].scores["map"] for title, row, _ in TABLES[0].lines if row and row in results}
        published = (5_000, TABLES[2].lines[0].published[-1]) if self._is_papers("binary") else None
        if (points, levels) != self._drawn:
            plot_classes({count: scores["map"] for count, scores in points}, levels, published, self.folder / PLOT)
            self._drawn = points, levels


def _cells(line: Line, metrics: Sequence[str], result: Result | None, compares: bool) -> list[str]:
    ours = [f"{result.scores[name]:.1f}" if result else "-" for name in metrics]
    if not (compares and line.published):
        return ours
    printed = (f"{figure:.2f}".removesuffix("0") for figure in line.published)
    return [f"{cell} ({figure})" for cell, figure in zip(ours, printed, strict=True)]


def _class_sweep(results: Results) -> list[tuple[int, dict[str, float]]]:
    """By the number of classes that each network really had."""
    swept = (result for name, result in results.items() if name == BASELINE or name.startswith("classes-"))
    return sorted({result.classes or 0: result.scores for result in swept}.items())
