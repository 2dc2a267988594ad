"""Writer identification from handwriting. Names load on first use, so importing the package is quick."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# Python started in a checkout finds this folder before the installed one, which alone holds `kernels`.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from .collection import Collection as Collection
    from .descriptors.embedder import Embedder as Embedder
    from .descriptors.resnet import ResNet as ResNet
    from .encoding import VLAD as VLAD
    from .encoding import DiagonalMixture as DiagonalMixture
    from .encoding import ExemplarSVM as ExemplarSVM
    from .encoding import FisherVectors as FisherVectors
    from .encoding import SumPooling as SumPooling
    from .encoding import Supervectors as Supervectors
    from .encoding import Whitening as Whitening
    from .estimators.ica import FastICA as FastICA
    from .estimators.kmeans import MiniBatchKMeans as MiniBatchKMeans
    from .model import Model as Model
    from .model import load_model as load_model
    from .model.comparison import compare as compare
    from .pages import read_pages as read_pages
    from .pages.datasets import open_dataset as open_dataset
    from .pages.labels import read_labels as read_labels
    from .ranking import rerank as rerank
    from .ranking.metrics import evaluate as evaluate
    from .recipes import Contours as Contours
    from .recipes import Recipe as Recipe
    from .recipes.schedule import Schedule as Schedule
    from .studies.classify import ScriptClassifier as ScriptClassifier
    from .studies.paper.run import reproduce as reproduce
    from .training.adapting import adapt as adapt
    from .training.own_descriptors import DescriptorEncoder as DescriptorEncoder
    from .training.pipeline import train as train
    from .views import write_comparison as write_comparison
    from .views import write_report as write_report

_MODULE_OF = {
    "Collection": "collection",
    "Contours": "recipes",
    "DescriptorEncoder": "training.own_descriptors",
    "DiagonalMixture": "encoding",
    "Embedder": "descriptors.embedder",
    "ExemplarSVM": "encoding",
    "FastICA": "estimators.ica",
    "FisherVectors": "encoding",
    "MiniBatchKMeans": "estimators.kmeans",
    "Model": "model",
    "Recipe": "recipes",
    "ResNet": "descriptors.resnet",
    "Schedule": "recipes.schedule",
    "ScriptClassifier": "studies.classify",
    "SumPooling": "encoding",
    "Supervectors": "encoding",
    "VLAD": "encoding",
    "Whitening": "encoding",
    "adapt": "training.adapting",
    "compare": "model.comparison",
    "evaluate": "ranking.metrics",
    "load_model": "model",
    "open_dataset": "pages.datasets",
    "read_labels": "pages.labels",
    "read_pages": "pages",
    "reproduce": "studies.paper.run",
    "rerank": "ranking",
    "train": "training.pipeline",
    "write_comparison": "views",
    "write_report": "views",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("writerid-fast")
    if name == "kernels":
        return import_module(".kernels", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "ResNet":
        import_module(".descriptors.torch_extra", __name__).require_torch()
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "kernels"]
