"""Each part of the package imports only from the parts below it, even within functions and for types."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
# From the top down. The parts on one line do not import each other.
LAYERS = """
    cli
    views
    collection studies
    training shards environment
    model
    encoding descriptors
    surrogates ranking strokes
    writing
    streaming estimators
    pages
    recipes storage progress markdown
    kernels
"""
DEPTHS = {part: depth for depth, line in enumerate(LAYERS.splitlines()) for part in line.split()}


def modules():
    """Each source file, and its path within the installed package."""
    for folder, prefix in (("writerid_fast", ()), ("kernels", ("kernels",))):
        for file in (ROOT / folder).rglob("*.py"):
            if (path := prefix + file.relative_to(ROOT / folder).with_suffix("").parts) != ("__init__",):
                yield file, path


def imported_parts(file, path):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            start = ["writerid_fast", *path[:-level]] if level else []
            for alias in node.names:
                package, *inner = ".".join(filter(None, [*start, module, alias.name])).split(".")
                if package in ("writerid_fast", "benchmarks", "tests"):
                    yield inner[0] if package == "writerid_fast" and inner else package


def test_every_part_has_a_layer():
    assert {path[0] for _, path in modules()} == DEPTHS.keys()


def test_imports_run_down_the_layers():
    def is_allowed(part, other):
        return other in DEPTHS and (other == part or DEPTHS[other] > DEPTHS[part])

    upwards = [
        f"{file.relative_to(ROOT)} imports {other}"
        for file, path in modules()
        for other in imported_parts(file, path)
        if not is_allowed(path[0], other)
    ]
    assert not upwards
