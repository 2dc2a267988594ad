"""Script types, or any other classes of pages, by a linear SVM on their vectors."""

from .classifier import ScriptClassifier
from .confusion import Confusion

__all__ = ["Confusion", "ScriptClassifier"]
