"""`encode` when it is stopped, when the disk is full, and when it is run again."""

import os
import re
import signal
import subprocess
import sys
import tracemalloc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import writerid_fast as wf
from tests.cli.test_commands import run
from tests.test_pages import saved, scribble
from writerid_fast.model import EncodedPage, Model
from writerid_fast.model import file as model_file
from writerid_fast.model.page_vectors import PageVectors
from writerid_fast.model.resumable import encode_to_file
from writerid_fast.pages import find_pages
from writerid_fast.storage.checkpoint import Checkpoint

N_PAGES = 8
SIGNAL_WHILE_ENCODING = """
from writerid_fast.storage.checkpoint import Checkpoint
def save(self, key, arrays, save=Checkpoint.save):
    save(self, key, arrays)
    self.load(key)  # Waits until it is written.
    if len(self.keys) == 3:
        os.kill(os.getpid(), {})
Checkpoint.save = save
"""
KILL_WHILE_WRITING = "os.fsync = lambda file: os.kill(os.getpid(), 9)"
LIMIT_FILES = """
import resource, writerid_fast as wf
wf.load_model(sys.argv[-1]).encode(sys.argv[2] + "/0.png")  # Fills Numba's cache while there is room.
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
"""


@pytest.fixture
def call(tmp_path, quick_model):
    for seed in range(N_PAGES):
        saved(tmp_path / "pages" / f"{seed}.png", scribble(seed))
    return ["encode", tmp_path / "pages", "-o", tmp_path / "out" / "v.npz", "--model", quick_model]


@pytest.fixture
def encoded_names(monkeypatch):
    """Collects the pages that reach the model."""
    names, encode_pages = [], Model.encode_pages

    def spy(model, pages):
        for result in encode_pages(model, pages):
            names.append(result.name)
            yield result

    monkeypatch.setattr(Model, "encode_pages", spy)
    return names


def run_apart(setup, *call, **options):
    script = f"import os, sys\n{setup}\nfrom writerid_fast.cli import main\nmain()"
    command = [sys.executable, "-P", "-c", script, *map(str, call)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


def assert_current(call):
    _, pages, _, output, _, model = call
    stored = PageVectors.load(output)
    np.testing.assert_array_equal(stored.vectors, wf.load_model(model).encode([pages / name for name in stored.pages]))
    assert sorted([*stored.pages, *stored.left_out]) == sorted(file.name for file in pages.iterdir())
    assert os.listdir(output.parent) == [output.name]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("setup", "code", "last_line", "least_kept"),
    [
        (SIGNAL_WHILE_ENCODING.format(2), 130, "Interrupted", 3),
        (SIGNAL_WHILE_ENCODING.format(9), -9, "Encoding", 3),
        (KILL_WHILE_WRITING, -9, "Writing", N_PAGES - 1),
        (LIMIT_FILES, 1, r"Error: cannot write \S*v\.npz.* room", 0),
    ],
    ids=["Ctrl-C", "kill", "kill while writing", "full disk"],
)
def test_a_stopped_run_keeps_the_old_output_and_resumes(call, encoded_names, setup, code, last_line, least_kept):
    _, pages, _, output, *_ = call
    assert run("encode", pages / "0.png", *call[2:]).exit_code == 0
    earlier = output.read_bytes()
    stopped = run_apart(setup, *call, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert stopped.returncode == code, stopped.stderr
    assert re.match(last_line, stopped.stderr.splitlines()[-1])
    assert "Traceback" not in stopped.stderr
    assert output.read_bytes() == earlier
    encoded_names.clear()
    assert run(*call).exit_code == 0
    assert len(encoded_names) <= N_PAGES - 1 - least_kept
    assert_current(call)


def test_only_changed_pages_are_encoded_again(call, encoded_names):
    pages = call[1]
    saved(pages / "blank.png", np.full((99, 99), 255, np.uint8))
    saved(pages / "same size.bmp", scribble(20))
    (pages / "empty.png").touch()
    run(*call)
    before = (pages / "same size.bmp").stat()
    os.utime(saved(pages / "same size.bmp", scribble(21)), ns=(before.st_atime_ns, before.st_mtime_ns))
    saved(pages / "1.png", scribble(22))
    saved(pages / "new.png", scribble(23))
    (pages / "2.png").touch()
    (pages / "3.png").rename(pages / "renamed.png")
    (pages / "4.png").unlink()
    encoded_names.clear()
    result = run(*call)
    assert encoded_names == ["1.png", "empty.png", "new.png", "same size.bmp"]
    assert (result.exit_code, "blank.png: no writing" in result.stderr) == (3, True)
    assert "9 pages, 2 left out (6 unchanged)" in result.stdout
    assert_current(call)


@pytest.mark.parametrize("change", ["model", "flipped bit", "cut", "foreign"])
def test_an_output_that_cannot_be_trusted_is_not_reused(call, encoded_names, tmp_path, change):
    output = call[3]
    run(*call)
    data = bytearray(output.read_bytes())
    if change == "model":
        contents = model_file.read(call[5])
        call[5] = tmp_path / "other.safetensors"
        model_file.write(replace(contents, recipe=replace(contents.recipe, power=0.5)), call[5])
    elif change == "foreign":
        np.savez(output, other=[1])
    else:
        data[len(data) // 2] ^= 1
        output.write_bytes(data[:-99] if change == "cut" else data)
    assert run(*call).exit_code == 0
    assert len(encoded_names) == 2 * N_PAGES
    assert_current(call)


def test_a_second_run_on_one_output_is_refused(call):
    with closing(Checkpoint(f"{call[3]}.checkpoint")):
        result = run(*call)
    assert (result.exit_code, "in use by another run" in result.stderr) == (1, True)


def test_vectors_do_not_gather_in_memory(tmp_path, quick_model, monkeypatch):
    model, n_pages = wf.load_model(quick_model), 600
    for number in range(n_pages):
        (tmp_path / f"{number}.png").write_text(str(number))
    pages, _ = list(find_pages(tmp_path)), model.fingerprint

    def instant(pages):
        return (EncodedPage(page.name, np.ones(model.dimensions, np.float32), None) for page in pages)

    monkeypatch.setattr(model, "encode_pages", instant)
    tracemalloc.start()
    try:
        unchanged = [encode_to_file(model, pages, tmp_path / "v.npz").n_unchanged for _ in range(2)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert unchanged == [0, n_pages]
    assert peak < n_pages * model.dimensions * 4 / 3


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_results_that_cannot_be_written_are_a_failure():
    with open("/dev/full", "w") as full:
        result = run_apart("", "info", "--json", "--device", "cpu", stdout=full)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "No space left" in result.stderr
