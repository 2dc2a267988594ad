"""The manual is true: its examples run, its links resolve, and what it names exists.

docs/development.md says how to write an example. test_tutorial.py runs the tutorial, whose work is not cut short.
"""

import re
import shutil
from contextlib import suppress

import pytest
from threadpoolctl import threadpool_limits

from tests.manual import checks, inputs
from tests.manual.checks import ROOT
from tests.manual.pages import Page
from tests.manual.running import run_examples
from writerid_fast.cli.recipe_options import chosen_recipe

PAGES = {path.name: Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
ALL_CODE = "\n".join(page.code for page in PAGES.values())
SOURCES = [
    f"/{path.relative_to(ROOT)}"
    for top in ("benchmarks", "kernels", "tests", "writerid_fast")
    for path in (ROOT / top).rglob("*.*")
]
# What an example leaves to the reader.
LOOK_LIKE_COMMANDS = {"writerid-fast classifier"}  # a key in a file's metadata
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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:X varies in only")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.examples and name != "tutorial.md"])
def test_the_examples_run(name, made_up_inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made_up_inputs, tmp_path / "inputs"))
    with threadpool_limits(1):  # On inputs this small, OpenMP's threads only wait for each other.
        run_examples(PAGES[name])


@each_page
def test_the_commands_and_functions_shown_exist(page):
    check_without_running(page)


@pytest.mark.parametrize("page", [*PAGES.values(), Page(ROOT / "CHANGELOG.md")], ids=lambda page: page.path.name)
def test_links_and_anchors_resolve(page):
    assert not page.broken_links()


@each_page
def test_the_source_files_named_exist(page):
    paths = [code for code in page.inline_code if re.fullmatch(r"[a-z_/]+(\.(py|cu|cuh|cpp|h)|/)", code)]
    sources = [path for path in paths if not path.endswith("/") or page.path.name == "development.md"]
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
    settings += [code for code in PAGES["studies.md"].inline_code if re.fullmatch(r"[a-z_.]+=\S+", code)]
    assert settings
    for setting in settings:
        chosen_recipe("paper", [setting])


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), ["README.md"]
    while waiting:
        reached.add(name := waiting.pop())
        waiting += {path.name for path, _ in PAGES[name].links} & (set(PAGES) - reached)
    assert reached == set(PAGES)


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
