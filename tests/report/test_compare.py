import json

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from tests.command_line import run


@pytest.fixture
def book(tmp_path, drawn):
    """Two pages by one hand, one by another, and a blank one."""
    first, *rest = map(Image.fromarray, [*drawn[0][:2], drawn[1][0], np.full((300, 300), 255, np.uint8)])
    first.save(tmp_path / "book.tif", save_all=True, append_images=rest)
    return tmp_path / "book.tif"


def test_the_json_and_the_report_give_the_same_pairs(book, drawn, tmp_path):
    result = run("compare", f"{book}#1", f"{book}#2", "--json", "--html", tmp_path / "r.html")
    answer, text = json.loads(result.stdout), (tmp_path / "r.html").read_text(encoding="utf-8")
    assert list(answer) == ["probability", "pairs"] and len(answer["pairs"]) == 12
    assert answer["probability"] == pytest.approx(wf.load_model().same_hand(*drawn[0][:2]), abs=1e-4)
    for pair in answer["pairs"]:
        assert list(pair) == ["first", "second"]
        assert all("<small>{},{},{},{}</small>".format(*box) in text for box in pair.values())


def test_the_verdict_is_in_words(book):
    assert "robably one hand" in run("compare", f"{book}#1", f"{book}#2").stdout
    assert "robably different hands" in run("compare", f"{book}#1", f"{book}#3").stdout


@pytest.mark.parametrize(
    ("second", "code", "words"),
    [("", 2, "pages"), ("#5", 2, "pages"), ("#4", 1, "#4: no writing"), ("x", 1, "no such")],
)
def test_what_is_no_written_page_is_refused(book, second, code, words):
    result = run("compare", f"{book}#1", f"{book}{second}")
    assert (result.exit_code, result.stdout) == (code, "") and words in result.stderr
