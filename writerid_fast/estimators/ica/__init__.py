"""Independent component analysis."""

from .estimator import FastICA

__all__ = ["FastICA"]
