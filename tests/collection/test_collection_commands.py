import csv
import io
import json
import os
import subprocess
import sys

import pytest

from tests.command_line import run
from tests.test_pages import saved, scribble


@pytest.fixture
def folder(collection, scans):
    collection.add(scans, "folders")
    return collection.path


def test_index_extends_and_names_what_it_cannot_read(tmp_path, scans, tiny_model):
    tiny_model.save(model := tmp_path / "tiny.safetensors")
    result = run("index", scans, "-o", tmp_path / "c", "--model", model, "--labels", "folders")
    assert result.exit_code == 0 and "6 pages, 2 documents, 2 writers (6 encoded)" in result.stdout
    (scans / "empty.png").touch()
    result = run("index", scans, "-o", tmp_path / "c")
    assert result.exit_code == 3 and "6 unchanged, 1 left out" in result.stdout and "empty.png" in result.stderr
    assert "5 pages" in run("remove", tmp_path / "c", "a/0.png").stdout


def test_json(folder):
    [found] = json.loads(run("search", folder, "a/0.png", "--top", 2, "--other-documents", "--json").stdout)
    assert found["query"] == "a/0.png" and [match["writer"] for match in found["matches"]] == ["b", "b"]
    assert {"page", "score"} < set(found["matches"][0])
    [answer] = json.loads(run("identify", folder, "a/0.png", "--region", "0,0,200,150", "--json").stdout)
    assert {"query", "writer", "confidence"} < set(answer) and answer["calibrated"] is False
    assert sum(len(group["pages"]) for group in json.loads(run("group", folder, "--json").stdout)) == 6
    [pair] = json.loads(run("group", folder, "--by", "document", "--json").stdout)
    assert (pair["first"], pair["second"]) == ("a", "b")


@pytest.mark.parametrize("command", [["search", "a/0.png"], ["identify", "a/0.png"], ["group"]])
def test_labels_stay_text(folder, tmp_path, command):
    (tmp_path / "labels.csv").write_text("".join(f"{b}/{n}.png;=[red]1,+1\n" for b in "ab" for n in range(3)))
    assert "6 changed" in run("label", folder, tmp_path / "labels.csv").stdout
    name, *queries = command
    assert "=[red]1,+1" in run(name, folder, *queries).stdout
    header, *rows = csv.reader(io.StringIO(run(name, folder, *queries, "--csv").stdout))
    assert rows and all(len(row) == len(header) and "'=[red]1,+1" in row for row in rows)


def test_failures(folder, scans):
    (scans / "empty.png").touch()
    for command in "search", "identify":
        for output in [], ["--csv"], ["--json"]:
            result = run(command, folder, scans / "empty.png", "a/0.png", *output)
            assert result.exit_code == 3 and "the file is empty" in result.stdout and "a/0.png" in result.stdout
    assert run("search", folder, "nothing.png").exit_code == run("search", scans, "a/0.png").exit_code == 1
    for wrong in ["--region", "1,2,3"], ["--json", "--csv"], ["--top", "0"]:
        assert run("search", folder, "a/0.png", *wrong).exit_code == 2


def test_search_loads_no_heavy_library(folder, tmp_path):
    script = (
        "import sys; from writerid_fast.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert not {'torch', 'sklearn', 'faiss'} & set(sys.modules)"
    )
    query = saved(tmp_path / "new.png", scribble(30))
    subprocess.run([sys.executable, "-c", script, "search", folder, query, "--device", "cpu"], check=True)


def test_a_pipe_among_the_queries_is_unreadable_and_not_waited_for(folder, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.png")
    result = run("search", folder, pipe, "--device", "cpu")
    assert result.exit_code == 3 and "not a regular file" in result.stdout
