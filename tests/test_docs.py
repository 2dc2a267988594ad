"""The manual is true: its examples run, its links resolve, and it names all that is public and nothing else.

docs/development.md says how to write an example.
"""

import dataclasses
import json
import re
import shutil
from contextlib import suppress

import pytest
from threadpoolctl import threadpool_limits

import writerid_fast as wf
from tests.command_line import run
from tests.manual import checks, inputs
from tests.manual.checks import ROOT
from tests.manual.pages import Page
from tests.manual.running import run_examples
from writerid_fast.cli.recipe_options import chosen_recipe
from writerid_fast.recipes import RECIPES

PAGES = {path.name: Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
ALL_CODE = "\n".join(page.code for page in PAGES.values())
SOURCES = [
    f"/{path.relative_to(ROOT)}"
    for top in ("benchmarks", "kernels", "tests", "writerid_fast")
    for path in (ROOT / top).rglob("*.*")
]
# What an example leaves to the reader.
LOOK_LIKE_COMMANDS = {"writerid-fast classifier"}  # a key in a file's metadata
FOR_THE_PACKAGE = {"outcomes", "state"}  # methods that only other layers call
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


@pytest.fixture(scope="module")
def made_up_inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        inputs.cut_budgets(patch)
        inputs.write_inputs(folder)
        yield folder


def check_without_running(page):
    checks.check_names(page.code)
    for code in set(page.inline_code) - LOOK_LIKE_COMMANDS:
        checks.check_command(code)
        with suppress(SyntaxError):  # Most inline code is no Python.
            checks.check_calls(code)
    for example in page.examples:
        for command in example.commands:
            checks.check_command(command)
        if example.language == "python":
            checks.check_calls(example.code)


def missing(names, code=ALL_CODE):
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:X varies in only")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.examples])
def test_the_examples_run(name, made_up_inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made_up_inputs, tmp_path / "inputs"))
    with threadpool_limits(1):  # On inputs this small, OpenMP's threads only wait for each other.
        run_examples(PAGES[name])


@each_page
def test_the_commands_and_functions_shown_exist(page):
    check_without_running(page)


@each_page
def test_links_and_anchors_resolve(page):
    assert not page.broken_links()


@each_page
def test_the_source_files_named_exist(page):
    paths = [code for code in page.inline_code if re.fullmatch(r"[a-z_/]+(\.(py|cu|cuh|cpp|h)|/)", code)]
    sources = [path for path in paths if not path.endswith("/") or page.path.name == "architecture.md"]
    assert not [path for path in sources if not any(f"/{path}" in source for source in SOURCES)]


def test_the_options_named_exist():
    dask = [pytest.importorskip(f"distributed.cli.dask_{part}").main for part in ("scheduler", "worker")]
    known = {
        "--help",
        *(name for command in dask for option in command.params for name in option.opts + option.secondary_opts),
    }
    known.update(*(spellings for command in checks.commands().values() for spellings in command))
    for module in {found[1] for found in checks.BENCHMARK.finditer(ALL_CODE) if "--" in found[2]}:
        known.update(checks.OPTION.findall(checks.benchmark_parser(module).format_help()))
    named = [code for page in PAGES.values() for code in page.inline_code if code.startswith("--")]
    assert set(checks.OPTION.findall(" ".join(named))) <= known


def test_the_settings_shown_are_accepted():
    settings = re.findall(r"--set ([a-z_.]+=\S+)", ALL_CODE)
    settings += [code for code in PAGES["recipes.md"].inline_code if re.fullmatch(r"[a-z_.]+=\S+", code)]
    assert settings
    for setting in settings:
        chosen_recipe("paper", [setting])


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), ["README.md"]
    while waiting:
        reached.add(name := waiting.pop())
        waiting += {path.name for path, _ in PAGES[name].links} & (set(PAGES) - reached)
    assert reached == set(PAGES)


def test_every_public_name_is_documented():
    assert not missing(f"wf.{name}" for name in wf.__all__)
    assert not missing(wf.kernels.__all__, PAGES["kernels.md"].code)


def test_every_recipe_and_field_is_documented():
    fields = [field.name for part in (wf.Recipe, wf.Schedule, wf.Contours) for field in dataclasses.fields(part)]
    assert not missing([*RECIPES, *fields], PAGES["recipes.md"].code)


def test_every_command_is_listed_and_has_an_example_that_runs():
    names = [" ".join(words) for words in checks.commands() if words]
    assert not missing({name.split()[0] for name in names}, PAGES["command-line.md"].code)
    lines = [line for page in PAGES.values() for example in page.examples if example.runs for line in example.commands]
    assert not missing((f"writerid-fast {name}" for name in names), "\n".join(lines))


def test_every_option_is_documented():
    options = [spellings for command in checks.commands().values() for spellings in command]
    assert not [spellings for spellings in options if missing(spellings) == spellings]


def test_every_method_of_a_model_and_a_collection_is_documented():
    for kind, page in ((wf.Model, "python.md"), (wf.Collection, "collections.md")):
        assert not missing({name for name in vars(kind) if name[0] != "_"} - FOR_THE_PACKAGE, PAGES[page].code)


@pytest.mark.parametrize(
    "command",
    [
        "search library a.jpg",
        "identify library a.jpg",
        "group library --threshold 0.01",
        "group library --by document",
        "group library --by change --threshold 0.99",
        "evaluate scans --labels folders",
    ],
)
def test_every_json_key_is_documented(command, made_up_inputs, monkeypatch):
    monkeypatch.chdir(made_up_inputs)
    keys = set()
    json.loads(run(*command.split(), "--json").stdout, object_hook=keys.update)
    assert keys
    assert not missing(keys, PAGES["command-line.md"].code + PAGES["python.md"].code)


def test_the_architecture_names_every_part_of_the_package():
    parts = [path for path in (ROOT / "writerid_fast").iterdir() if not path.name.startswith(("_", "."))]
    names = [f"{path.name}/" if path.is_dir() else path.name for path in parts]
    assert not [name for name in names if name not in PAGES["architecture.md"].inline_code]


def page_of(text, folder):
    (folder / "page.md").write_text(text)
    return Page(folder / "page.md")


@pytest.mark.parametrize(
    "text",
    [
        "```python\nimport writerid_fast as wf\nwf.kernels.nearest([[0.0]], [[0.0]], k=3)\n```",
        "```python\nmodel.encode('a.jpg')\n```",
        "```sh\nwriterid-fast info --model absent.safetensors\n```",
        "```console\n$ writerid-fast search\n```",
        "```sh\nwriterid info\n```",
        "```\nwriterid-fast info\n```",
        "<!-- not run: -->\n```sh\nwriterid-fast search\n```",
    ],
)
def test_a_wrong_example_fails(text, tmp_path):
    with pytest.raises((AssertionError, NameError, ValueError)):
        run_examples(page_of(text, tmp_path))


@pytest.mark.parametrize(
    "language, code",
    [
        ("sh", "for gpu in 0 1; do writerid-fast embed a.npy -o out --shards $gpu/2 & done"),
        ("sh", "writerid-fast classify predict a b --labels c"),
        ("sh", "writerid-fast find a"),
        ("sh", "python -m benchmarks nearest --gpu"),
        ("sh", "python -m benchmarks farthest"),
        ("sh", "make everything"),
        ("sh", "pip install 'writerid-fast[gpu]'"),
        ("python", "wf.Collection.make('archive')"),
        ("python", "archive.add('scans', cluster=client)"),
    ],
)
def test_a_wrong_example_fails_though_it_is_not_run(language, code, tmp_path):
    page = page_of(f"<!-- not run: it needs a GPU -->\n```{language}\n{code}\n```", tmp_path)
    run_examples(page)
    with pytest.raises((AssertionError, AttributeError, TypeError)):
        check_without_running(page)


def test_a_broken_link_is_found(tmp_path):
    page = page_of("# One `b`, c\n[a](#one-b-c) [b](page.md#two) ![c](absent.png)", tmp_path)
    assert [link.rpartition("/")[2] for link in page.broken_links()] == ["page.md#two", "absent.png#"]
