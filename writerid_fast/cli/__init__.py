"""The `writerid-fast` command: arguments, progress and exit codes.

Each command imports its machinery when it runs, so that `--help` and a wrong call answer at once.
"""

import atexit
import gc
from typing import Annotated

import typer

from . import (
    adapt,
    aggregate,
    classify,
    compare,
    demo,
    embed,
    encode,
    evaluate,
    group,
    hands,
    identify,
    index,
    info,
    inspect,
    reproduce,
    review,
    search,
    strokes,
    train,
)
from .terminal import reporting

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    *(demo.demo, index.index, search.search, identify.identify, group.group, hands.hands, index.label, index.remove),
    *(compare.compare, review.review, inspect.inspect, index.upgrade),
    *(adapt.adapt, train.train, encode.encode, evaluate.evaluate, embed.embed, aggregate.aggregate),
    *(reproduce.reproduce, strokes.strokes, info.info),
):
    app.command()(command)
app.add_typer(classify.app, name="classify")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("writerid-fast"))
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show details, and a failure's traceback.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the pages that one hand wrote. Start with `writerid-fast demo`."""
    context.with_resource(reporting(verbose))


def main() -> None:
    atexit.register(gc.freeze)  # Otherwise Python spends a quarter of a second on Numba's objects as it ends.
    app(prog_name="writerid-fast")
