"""A trained model, its file, and the loop from pages to vectors."""

from .model import BUNDLED_MODEL, EncodedPage, Model, load_model

__all__ = ["BUNDLED_MODEL", "EncodedPage", "Model", "load_model"]
