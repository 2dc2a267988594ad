"""From local descriptors to page vectors. The estimators load on first use, since they bring scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .vlad import VLAD
    from .whitening import Whitening

__all__ = ["VLAD", "Whitening"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{name.lower()}", __name__), name)
