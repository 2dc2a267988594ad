"""Writer identification from handwriting. Names load on first use, so importing the package is quick."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classify import ScriptClassifier as ScriptClassifier
    from .collection import Collection as Collection
    from .datasets import open_dataset as open_dataset
    from .encoding import VLAD as VLAD
    from .encoding import DiagonalMixture as DiagonalMixture
    from .encoding import ExemplarSVM as ExemplarSVM
    from .encoding import FisherVectors as FisherVectors
    from .encoding import SumPooling as SumPooling
    from .encoding import Supervectors as Supervectors
    from .encoding import Whitening as Whitening
    from .ica import FastICA as FastICA
    from .kmeans import MiniBatchKMeans as MiniBatchKMeans
    from .labels import read_labels as read_labels
    from .metrics import evaluate as evaluate
    from .model import Model as Model
    from .model import load_model as load_model
    from .network.embedder import Embedder as Embedder
    from .network.resnet import ResNet as ResNet
    from .own_descriptors import DescriptorEncoder as DescriptorEncoder
    from .pages import read_pages as read_pages
    from .paper.run import reproduce as reproduce
    from .ranking import rerank as rerank
    from .recipes import Contours as Contours
    from .recipes import Recipe as Recipe
    from .recipes.schedule import Schedule as Schedule
    from .report import write_report as write_report
    from .train import train as train

_MODULE_OF = {
    "Collection": "collection",
    "Contours": "recipes",
    "DiagonalMixture": "encoding",
    "DescriptorEncoder": "own_descriptors",
    "Embedder": "network.embedder",
    "ExemplarSVM": "encoding",
    "FastICA": "ica",
    "FisherVectors": "encoding",
    "MiniBatchKMeans": "kmeans",
    "Model": "model",
    "Recipe": "recipes",
    "ResNet": "network.resnet",
    "Schedule": "recipes.schedule",
    "ScriptClassifier": "classify",
    "SumPooling": "encoding",
    "Supervectors": "encoding",
    "VLAD": "encoding",
    "Whitening": "encoding",
    "evaluate": "metrics",
    "load_model": "model",
    "open_dataset": "datasets",
    "read_labels": "labels",
    "read_pages": "pages",
    "reproduce": "paper.run",
    "rerank": "ranking",
    "train": "train",
    "write_report": "report",
}
__all__ = list(_MODULE_OF)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `train` would otherwise hide the function `train`.
        if name == _MODULE_OF.get(name) and value is sys.modules.get(f"{__name__}.{name}"):
            return
        super().__setattr__(name, value)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("writerid-fast")
    if name == "kernels":
        return import_module(".kernels", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "kernels"]


sys.modules[__name__].__class__ = _Package
