"""Are strokes the independent components of handwriting? The study by Chepuri and Chimata, with their speech extension.

It needs the `strokes` extra.
"""

from .datasets import Dataset, load_dataset
from .experiments import Experiment, Score, run_experiment
from .locality import measure_locality
from .methods import METHODS
from .study import run_study

__all__ = [
    "METHODS",
    "Dataset",
    "Experiment",
    "Score",
    "load_dataset",
    "measure_locality",
    "run_experiment",
    "run_study",
]
