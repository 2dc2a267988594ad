"""`--recipe` and `--set`."""

from typing import Annotated

import typer

from ..recipes import RECIPES, Recipe, get_recipe
from ..recipes.settings import with_settings

RecipeName = Annotated[str | None, typer.Option(help=f"One of {', '.join(RECIPES)}.", show_default="default")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Change a field of the recipe, such as depth=44. Repeatable."),
]


def chosen_recipe(name: str | Recipe | None, settings: list[str] | None) -> Recipe:
    if isinstance(name, str) and name not in RECIPES:
        raise typer.BadParameter(f"must be one of {', '.join(RECIPES)}, not {name!r}", param_hint="--recipe")
    try:
        return with_settings(get_recipe(name or "default"), settings or ())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--set") from error
