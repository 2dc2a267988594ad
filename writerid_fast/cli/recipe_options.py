"""`--recipe` and `--set`."""

from typing import Annotated

import typer

from ..recipes import RECIPES, Recipe
from ..recipes.settings import with_settings

RecipeName = Annotated[str, typer.Option(help=f"One of {', '.join(RECIPES)}.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Change a field of the recipe, such as depth=44. Repeatable."),
]


def chosen_recipe(name: str, settings: list[str] | None) -> Recipe:
    if name not in RECIPES:
        raise typer.BadParameter(f"must be one of {', '.join(RECIPES)}, not {name!r}", param_hint="--recipe")
    try:
        return with_settings(RECIPES[name], settings or ())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--set") from error
