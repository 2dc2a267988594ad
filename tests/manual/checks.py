"""Compares code that is only shown or mentioned with the real commands and functions."""

import argparse
import ast
import inspect
import re
import runpy
import shlex
import tomllib
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from unittest import mock

import typer

import writerid_fast as wf
from benchmarks.harness import case_names
from writerid_fast.cli import app

ROOT = Path(__file__).parents[2]
USUAL_VARIABLES = {"archive": "Collection", "model": "Model"}
DOTTED_NAME = re.compile(r"(?<![\w./])(?:wf|kernels)(?:\.(?!md\b)\w+)+")
OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
BENCHMARK = re.compile(r"python -m (benchmarks[\w.]*)(.*)")
MAKE = re.compile(r"^(?:\w+=\S+ )*make ([\w-]+)")
PIP = re.compile(r"pip install (.*)")
# Lines that no test runs, in any block: they take minutes, need data or change the installation.
CHECKED_ONLY = (BENCHMARK, MAKE, PIP)


@cache
def commands():
    """Each command's options, each as its spellings, by the words after `writerid-fast`."""

    def walk(words, command):
        yield words, [parameter.opts for parameter in command.params if parameter.opts[0].startswith("-")]
        for name, inner in getattr(command, "commands", {}).items():
            yield from walk((*words, name), inner)

    return dict(walk((), typer.main.get_command(app)))


def check_command(line):
    """The line may be a synopsis, or part of a loop."""
    if found := re.search(r"(?:^|\s)writerid-fast (.*)", line):
        _check_ours(found[1].partition("#")[0])
    if found := BENCHMARK.search(line):
        _check_benchmark(*found.groups())
    if found := MAKE.search(line):
        assert f"\n{found[1]}:" in (ROOT / "Makefile").read_text(), f"no such target: {line}"
    if (found := PIP.search(line)) and (extras := re.search(r"\[(.*?)]", found[1])):
        declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(extras[1].split(",")) <= set(declared), f"no such extra: {line}"


def _check_ours(arguments):
    words = tuple(word for word in arguments.split() if not word.startswith("-"))
    name = next(words[:length] for length in (2, 1, 0) if words[:length] in commands())
    assert name or not words or words[0].isupper(), f"no such command: {arguments}"
    known = {"--help"}.union(*commands()[()], *commands()[name])
    assert set(OPTION.findall(arguments)) <= known, f"no such option: {arguments}"


class _Parsed(Exception):
    """Stops a benchmark as soon as it has built its parser."""


@cache
def benchmark_parser(module):
    def stop(parser):
        raise _Parsed(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_args", stop), mock.patch.dict("os.environ"):
        try:
            runpy.run_module(module, run_name="__main__")
        except _Parsed as parsed:
            return parsed.args[0]


def _check_benchmark(module, arguments):
    words = shlex.split(re.sub(r"[][]", "", arguments), comments=True)
    if not words:
        assert import_module(module)
        return
    try:
        options = benchmark_parser(module).parse_args(words)
    except SystemExit:
        raise AssertionError(f"{module} refuses {words}") from None
    if module == "benchmarks":
        assert set(options.names) <= {"NAME", *case_names()}, f"no such benchmark: {words}"


def public_object(dotted):
    """What `wf.Collection.open` or `kernels.nearest` names."""
    first, *rest = dotted.split(".")
    return reduce(getattr, rest, {"wf": wf, "kernels": wf.kernels}[first])


def check_names(code):
    for dotted in DOTTED_NAME.findall(code):
        public_object(dotted)


def check_calls(code):
    """Arguments must suit the function that is called: one of ours by name, or a method of a collection or model."""
    for call in (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)):
        if function := _called(ast.unparse(call.func)):
            inspect.signature(function).bind_partial(*call.args, **{word.arg: None for word in call.keywords})


def _called(dotted):
    owner, _, name = dotted.rpartition(".")
    if DOTTED_NAME.fullmatch(dotted):
        return public_object(dotted)
    if owner in USUAL_VARIABLES:
        return getattr(getattr(wf, USUAL_VARIABLES[owner]), name)
    return next((getattr(module, name) for module in (wf, wf.kernels) if dotted in module.__all__), None)
