"""The tutorial works word for word in an empty folder, and prints what it shows."""

import re

from tests.manual.checks import ROOT
from tests.manual.pages import Page
from tests.manual.running import run_examples


def words_of(line):
    """Without what may differ between processors and terminals."""
    return re.sub(r"\d+%|─", "", line).split()


def test_the_tutorial_prints_its_transcripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = Page(ROOT / "docs" / "tutorial.md")
    printed = run_examples(page)
    transcripts = [example for example in page.examples if example.language == "console"]
    assert transcripts
    for example in transcripts:
        real = [words_of(line) for command in example.commands for line in printed[command].splitlines()]
        shown = [words_of(line) for line in example.code.splitlines() if not line.startswith("$ ")]
        assert [line for line in shown if line not in real] == []
    assert all((tmp_path / name).exists() for name in ("pictures", "pair.html", "hands.html"))
