"""Changes a recipe by text of the form FIELD=VALUE."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, Literal, get_args, get_origin, get_type_hints

from . import Contours, Recipe
from .schedule import Schedule

_PARTS = {"schedule": Schedule, "contours": Contours}
_TYPES = {name: kind for name, kind in get_type_hints(Recipe).items() if name != "schedule"} | {
    f"{part}.{name}": kind for part, owner in _PARTS.items() for name, kind in get_type_hints(owner).items()
}


def with_settings(recipe: Recipe, settings: Iterable[str]) -> Recipe:
    """The recipe after such settings as `depth=44`, `schedule.max_patches=1e6`, `contours.zooms=1,2`, `contours=none`.

    A new encoder brings its usual power, unless that is set too. A depth asks for the ResNet in place of a dense network.
    """
    changes = dict(map(_parse, settings))
    fields = asdict(recipe)
    if changes.get("encoder", recipe.encoder) != recipe.encoder:
        fields["power"] = None
    if "depth" in changes and recipe.descriptor == "dense":
        fields["descriptor"] = "resnet"
    for name, value in changes.items():
        part, _, field = name.partition(".")
        fields[part] = (fields[part] or {}) | {field: value} if field else value
    return Recipe.from_dict(fields)


def _parse(setting: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not equals or name not in _TYPES:
        raise ValueError(f"{setting!r} must be FIELD=VALUE, with one of the fields {', '.join(_TYPES)}")
    kind = _TYPES[name]
    if type(None) in get_args(kind):
        if text.lower() == "none":
            return name, None
        kind = get_args(kind)[0]
    convert, expected = _READERS[str if get_origin(kind) is Literal else kind]
    try:
        return name, convert(text)
    except (ValueError, KeyError):
        raise ValueError(f"{name} must be {expected}, not {text!r}") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _whole(text: str) -> int:
    if not (number := _finite(text)).is_integer():
        raise ValueError(text)
    return int(number)


_READERS: dict[Any, tuple[Callable[[str], Any], str]] = {
    str: (str, "text"),
    int: (_whole, "a whole number"),
    float: (_finite, "a number"),
    bool: (lambda text: {"true": True, "false": False}[text.lower()], "true or false"),
    tuple[float, ...]: (lambda text: tuple(map(_finite, text.split(","))), "numbers with commas between them"),
    Contours: (lambda text: {"default": asdict(Contours())}[text], "none or default"),
}
