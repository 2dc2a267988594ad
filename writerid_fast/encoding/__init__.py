"""From local descriptors to page vectors. The estimators load on first use, since they bring scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .exemplar_svm import ExemplarSVM as ExemplarSVM
    from .mixture import DiagonalMixture as DiagonalMixture
    from .mixture_encoders import FisherVectors as FisherVectors
    from .mixture_encoders import Supervectors as Supervectors
    from .vlad import VLAD as VLAD
    from .vlad import SumPooling as SumPooling
    from .whitening import Whitening as Whitening

_MODULE_OF = {
    "DiagonalMixture": "mixture",
    "ExemplarSVM": "exemplar_svm",
    "FisherVectors": "mixture_encoders",
    "SumPooling": "vlad",
    "Supervectors": "mixture_encoders",
    "VLAD": "vlad",
    "Whitening": "whitening",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
