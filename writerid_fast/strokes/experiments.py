"""The source's experiments as data, and the loop that scores every method on one of them."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..progress import Progress, silent
from .characters import blur, thin
from .datasets import Dataset, Kind
from .methods import METHODS, Recognizer
from .speech import log_spectrograms

logger = logging.getLogger(__name__)

PREPARATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": lambda samples: samples,
    "thinned": thin,
    "thinned-blurred": lambda samples: blur(thin(samples)),
    "waves": lambda samples: samples,
    "spectrograms": log_spectrograms,
}
# These run at every component count; the other methods only at the headline count.
SWEPT_METHODS = ("ICA", "Eigen", "SVD", "NMF")


@dataclass(frozen=True)
class Experiment:
    """Train on `per_class` samples of the first `n_classes`; compare all methods at `headline` components."""

    n_classes: int
    per_class: int
    preparation: str
    headline: int
    counts: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.n_classes} x {self.per_class}, {self.preparation}"

    def scaled_to(self, dataset: Dataset) -> "Experiment":
        """The nearest experiment that the data allows."""
        n_classes, per_class = min(self.n_classes, len(dataset.classes)), min(self.per_class, dataset.max_per_class)
        rank = min(n_classes * per_class - 1, PREPARATIONS[self.preparation](dataset.samples[:1]).size - 1)
        counts = tuple(count for count in self.counts if count <= rank)
        scaled = Experiment(n_classes, per_class, self.preparation, min(self.headline, rank), counts)
        if scaled != self:
            logger.warning("Too little data for %s: running %s, up to %d components", self.name, scaled.name, rank)
        return scaled


EXPERIMENTS: dict[Kind, tuple[Experiment, ...]] = {
    "characters": (
        Experiment(10, 5, "plain", 20, (5, 10, 30, 40)),
        Experiment(10, 5, "thinned", 20, (5, 10, 30, 40)),
        Experiment(44, 10, "thinned", 100, (10, 20, 50)),
        Experiment(44, 20, "thinned", 88, (11, 22, 44, 176)),
        Experiment(44, 20, "thinned-blurred", 88, (11, 22, 44)),
    ),
    "speech": (
        Experiment(9, 5, "waves", 30, (5, 10, 20)),
        Experiment(9, 9, "waves", 30, (5, 10, 20, 60)),
        Experiment(9, 5, "spectrograms", 30, (5, 10, 20)),
        Experiment(9, 9, "spectrograms", 30, (5, 10, 20, 60)),
    ),
}


@dataclass(frozen=True)
class Score:
    """One method's accuracy in percent on each draw, and on how many draws it stopped before converging."""

    method: str
    n_components: int
    accuracies: tuple[float, ...]
    unconverged: int

    @property
    def mean(self) -> float:
        return float(np.mean(self.accuracies))

    @property
    def spread(self) -> float:
        """The standard deviation over the draws."""
        return float(np.std(self.accuracies, ddof=1)) if len(self.accuracies) > 1 else 0.0


def plan_experiments(dataset: Dataset, counts: Sequence[int] = ()) -> list[Experiment]:
    """The source's experiments for this kind of data; `counts` replaces their ranges of component counts."""
    wanted = [replace(one, counts=tuple(counts) or one.counts) for one in EXPERIMENTS[dataset.kind]]
    return list({scaled.name: scaled for scaled in (one.scaled_to(dataset) for one in wanted)}.values())


def run_experiment(
    dataset: Dataset,
    experiment: Experiment,
    *,
    draws: int = 3,
    seed: int = 0,
    progress: Progress = silent,
) -> list[Score]:
    """Score every method on the same `draws` random choices of training samples. Test samples are never fitted."""
    if draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}")
    experiment = experiment.scaled_to(dataset)
    samples, labels = PREPARATIONS[experiment.preparation](dataset.samples), dataset.labels
    splits = [dataset.draw(experiment.n_classes, experiment.per_class, seed + draw) for draw in range(draws)]
    if len(splits[0][1]) == 0:
        raise ValueError(f"none of the classes {dataset.classes[: experiment.n_classes]} has a test sample")

    def attempt(recognizer: Recognizer, train: np.ndarray, test: np.ndarray) -> tuple[float, bool]:
        with convergence_failures() as failures:
            recognizer.fit(samples[train], labels[train])
            accuracy = 100 * float(np.mean(recognizer.predict(samples[test]) == labels[test]))
        return accuracy, bool(failures)

    trials = [
        (method, count)
        for count in sorted({experiment.headline, *experiment.counts})
        for method in (METHODS if count == experiment.headline else SWEPT_METHODS)
    ]
    scores = []
    for method, count in trials:
        outcomes = [attempt(METHODS[method](count, seed + draw), *split) for draw, split in enumerate(splits)]
        accuracies, unconverged = zip(*outcomes, strict=True)
        scores.append(Score(method, count, accuracies, sum(unconverged)))
        progress(experiment.name, len(scores), len(trials))
    return scores


@contextmanager
def convergence_failures() -> Iterator[list[str]]:
    """Collect convergence warnings, which the tables report, and pass every other warning on."""
    failures: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield failures
    for warning in caught:
        if issubclass(warning.category, ConvergenceWarning):
            failures.append(str(warning.message))
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
