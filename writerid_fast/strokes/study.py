"""The whole study on one data set: its experiments, its components, and a report with pictures."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

from ..progress import Progress, silent
from . import pictures, tables
from .components import DECOMPOSITIONS
from .datasets import Dataset
from .experiments import PREPARATIONS, Experiment, convergence_failures, plan_experiments, run_experiment
from .locality import measure_locality


def run_study(
    dataset: Dataset,
    output: str | Path,
    *,
    counts: Sequence[int] = (),
    draws: int = 3,
    seed: int = 0,
    progress: Progress = silent,
) -> str:
    """Write report.md, scores.json and the pictures into the folder `output`. Returns the report's main tables."""
    if any(count < 1 for count in counts):
        raise ValueError(f"component counts must be at least 1, not {list(counts)}")
    output = Path(output)
    output.mkdir(parents=True, exist_ok=True)
    experiments = plan_experiments(dataset, counts)
    results = {one: run_experiment(dataset, one, draws=draws, seed=seed, progress=progress) for one in experiments}
    records = {experiment.name: [asdict(score) for score in scores] for experiment, scores in results.items()}
    (output / "scores.json").write_text(json.dumps(records, indent=1))
    pictures.accuracy_curves(results).savefig(output / "accuracy.png")

    summary = ["## Recognition", tables.method_table(results), tables.LEGEND]
    if dataset.kind == "characters":
        summary += _describe_components(dataset, experiments[-1], output, seed)
    details = ["## Component counts"]
    for experiment, scores in results.items():
        details += [f"### {experiment.name}", tables.count_table(scores)]
    details += ["## Pictures", *(f"![{file.stem}]({file.name})" for file in sorted(output.glob("*.png")))]
    (output / "report.md").write_text("\n\n".join([f"# {dataset.kind.title()}", *summary, *details, ""]), "utf-8")
    return "\n\n".join(summary)


def _describe_components(dataset: Dataset, experiment: Experiment, output: Path, seed: int) -> Iterator[str]:
    train, _ = dataset.draw(experiment.n_classes, experiment.per_class, seed)
    # How large a component is depends on how many share the image, so a smaller count is shown too.
    counts = sorted({max(1, experiment.headline // 4), experiment.headline})
    for preparation, count in product(("plain", "thinned"), counts):
        characters = PREPARATIONS[preparation](dataset.samples[train])
        decompositions, measures = {}, {"The characters": measure_locality(characters)}
        for name, decompose in DECOMPOSITIONS.items():
            with convergence_failures() as failures:
                decompositions[name] = decompose(characters, count, seed)
            measures[f"{name} †" if failures else name] = measure_locality(decompositions[name].images)
        pictures.component_sheets(decompositions).savefig(output / f"components-{preparation}-{count}.png")
        if count == experiment.headline:
            pictures.rebuilt_character(characters, decompositions).savefig(output / f"rebuilt-{preparation}.png")
        yield f"## Shape of {count} components of {len(train)} {preparation} characters"
        yield tables.locality_table(measures)
