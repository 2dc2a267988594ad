"""The rows, a module for each kind of interface. Listing them is cheap: libraries load inside inputs and contenders."""

from functools import cache
from importlib import import_module

from ..row import Row

GROUPS = (
    "search",
    "products",
    "images",
    "clustering",
    "decompositions",
    "encoders",
    "ranking",
    "model",
    "collection",
    "commands",
)


@cache
def all_rows(device: str) -> dict[str, Row]:
    return {row.name: row for group in GROUPS for row in import_module(f".{group}", __name__).rows(device)}
