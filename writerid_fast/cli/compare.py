"""`writerid-fast compare`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from .html_report import Html, announce
from .options import Device, Json, ModelFile, Threads
from .rows import print_json, print_table

if TYPE_CHECKING:
    from ..pages import Page

OnePage = Annotated[str, typer.Argument(metavar="PAGE", help="An image file, or a page of a book as in book.pdf#12.")]


def compare(
    first: OnePage,
    second: OnePage,
    as_json: Json = False,
    html: Html = None,
    model: ModelFile = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Say how likely it is that two pages share a hand, and find the same letter forms on both."""
    from ..model import comparison, load_model
    from ..ranking.wording import in_words

    compared = comparison.compare(_page(first), _page(second), load_model(model, device, threads))
    if as_json:
        print_json(compared)
    else:
        rows = [[",".join(map(str, box)) for box in (pair.first, pair.second)] for pair in compared.pairs]
        print_table(("Letters on the first page (x,y,w,h)", "On the second"), rows, in_words(compared.probability))
    if html:
        from ..views import write_comparison

        write_comparison(html, compared)
        announce(html)


def _page(argument: str) -> "Page":
    from ..pages.find import find_pages, split_page_name

    file, number = (argument, None) if os.path.exists(argument) else split_page_name(argument)
    pages = list(find_pages(file))
    if number is None and len(pages) == 1:
        return pages[0]
    if number is None or not 1 <= number <= len(pages):
        raise typer.BadParameter(f"{file} holds {len(pages)} pages. Name one of them, as in {file}#1")
    return pages[number - 1]
