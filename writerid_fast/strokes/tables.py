"""The study's results as Markdown tables."""

from collections.abc import Mapping, Sequence

from ..markdown import markdown_table
from .experiments import SWEPT_METHODS, Experiment, Score
from .methods import METHODS

LEGEND = (
    "Accuracy in percent: mean ± standard deviation over the draws of training samples. "
    "† marks a method that stopped at its limit of rounds, unconverged, on at least one draw."
)


def method_table(results: Mapping[Experiment, Sequence[Score]]) -> str:
    """Every method at each experiment's headline component count."""
    rows = [["Components", *(str(experiment.headline) for experiment in results)]]
    for method in METHODS:
        rows.append([method, *(_cell(scores, method, experiment.headline) for experiment, scores in results.items())])
    return markdown_table(["Method", *(experiment.name for experiment in results)], rows)


def count_table(scores: Sequence[Score]) -> str:
    """One experiment's decompositions at every component count."""
    counts = sorted({score.n_components for score in scores})
    rows = ([str(count), *(_cell(scores, method, count) for method in SWEPT_METHODS)] for count in counts)
    return markdown_table(["Components", *SWEPT_METHODS], rows)


def locality_table(measures: Mapping[str, Mapping[str, float]]) -> str:
    rows = ([name, *(f"{value:.1f}" for value in measure.values())] for name, measure in measures.items())
    return markdown_table(["Images", "Radius (px)", "In one piece (%)", "Its length (px)", "Its width (px)"], rows)


def _cell(scores: Sequence[Score], method: str, count: int) -> str:
    score = next(score for score in scores if (score.method, score.n_components) == (method, count))
    return f"{score.mean:.1f} ± {score.spread:.1f}{' †' if score.unconverged else ''}"
