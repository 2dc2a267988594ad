"""Two pages side by side: how likely they share a hand, and the letter forms to judge that by."""

from dataclasses import dataclass, field, replace
from functools import cache

from ..kernels.runtime.devices import Device
from ..pages import Page, PageInput, single_page
from ..streaming import map_selected
from .hands import Box
from .letter_forms import LetterForm, find_letters, same_forms
from .model import Model, load_model


@dataclass(frozen=True)
class Pair:
    """The same letters on both pages, each as (x, y, width, height) in its page's pixels."""

    first: Box
    second: Box


@dataclass(frozen=True)
class Comparison:
    """`probability` is that of one hand. The best of the `pairs` comes first."""

    probability: float
    pairs: list[Pair]
    pages: list[Page] = field(repr=False, compare=False)
    forms: list[list[LetterForm]] = field(repr=False, compare=False)


def compare(first: PageInput, second: PageInput, model: Model | None = None) -> Comparison:
    """With the bundled model, unless one is given. Raises a ValueError that names a page that is blank or unreadable."""
    model, pages = model or load_model(), [single_page(first), single_page(second, 1)]
    read_once, letters = [replace(page, read=cache(page.read)) for page in pages], []
    for _, found, error in map_selected(
        lambda page, selection: find_letters(page, model, selection),
        read_once,
        Device(),
        model.threads,
        invert_negatives=False,
    ):
        if error is not None:
            raise error
        letters.append(found)
    forms = same_forms(letters)
    return Comparison(model.same_hand(*read_once), [Pair(one.box, other.box) for one, other in forms], pages, forms)
