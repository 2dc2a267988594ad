"""The whole command, on a few tiny synthetic pages and a tiny budget."""

import json
import shutil
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import writerid_fast as wf
from tests.command_line import run
from tests.gpu import CUDA
from writerid_fast import writing
from writerid_fast.kernels.runtime import threads
from writerid_fast.model.batching import Pooling
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.studies.paper import experiment, rows
from writerid_fast.training.run import Run

TINY = ["depth=8", "n_samples=400", "n_classes=6", "n_clusters=3", "schedule.batch_size=32", "schedule.max_patches=96"]
TINY += ["schedule.learning_rate=0.05", "schedule.validation_patches=16", "min_class_size=10"]
WRITERS, PAGES_EACH = 4, 2


@pytest.fixture(autouse=True)
def one_thread():
    """On batches this small, torch's threads mostly wait for each other."""
    with threads.limit(1):
        yield


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Named as Historical-WI's pages are. The two script types are a writer's first page and second page."""
    folder, rng = tmp_path_factory.mktemp("pages"), np.random.default_rng(0)
    for part, first in (("train", 1), ("test", 100)):
        (folder / part).mkdir()
        types = []
        for writer in range(first, first + WRITERS):
            hand = Hand.random(rng)
            for number in range(PAGES_EACH):
                name = f"{writer}-IMG_MAX_{number}.png"
                Image.fromarray(hand.write_page(rng, 260, 140)[20:, 20:-20]).save(folder / part / name)
                types.append(f"{name};{('Uncial', 'A|<b>')[number]}")
        (folder / f"{part}.csv").write_text("\n".join(types))
    return folder


@pytest.fixture
def lab(drawn, tmp_path, monkeypatch):
    """Runs rows on a copy of the pages, and counts the costly steps of the latest call."""
    folder, calls = shutil.copytree(drawn, tmp_path / "pages"), []

    def counting(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(name) or original(*args, **kwargs))

    def reproduce(*names, settings=(), output="out", **options):
        calls.clear()
        pages, settings = (folder / "train", folder / "test"), [*TINY, *settings]
        return wf.reproduce(tmp_path / output, pages, rows=names, settings=settings, device="cpu", **options)

    for owner, name in ((writing, "find_writing"), (Run, "learn_descriptor"), (Pooling, "__call__")):
        counting(owner, name)
    return SimpleNamespace(reproduce=reproduce, calls=calls, folder=folder)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_one_command_writes_every_table_and_the_plot(drawn, tmp_path, device):
    pair = drawn / "train", drawn / "test"
    call = ["reproduce", *pair, "--grey", *pair, "--scripts", *pair, "-o", tmp_path, "--classes", "2,4"]
    call += ["--device", device, *(f"--set={setting}" for setting in TINY)]
    result = run("--verbose", *call)
    assert result.exit_code == 0, result.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results) == [row.name for row in rows.all_rows([2, 4])]
    assert all(row["scores"]["queries"] == WRITERS * PAGES_EACH and not row["left_out"] for row in results.values())
    assert all(row["device"].startswith(device) for row in results.values())
    classes = {"classes-2": 2, "m-vlad": 6, "writers-lenet": WRITERS, "sift-fisher": None}
    assert {name: results[name]["classes"] for name in classes} == classes
    assert [sum(answers.values()) for answers in results["scripts"]["confusion"].values()] == [WRITERS, WRITERS]
    assert [results[name]["dimensions"] for name in ("sum", "vlad", "fisher", "m-vlad")] == [64, 192, 384, 7]
    assert results["zernike-vlad"]["scores"]["map"] > 50  # Chance is 37.
    assert result.stdout == (tmp_path / "tables.md").read_text()
    assert all(text in result.stdout for text in ("Table VI", "(74.1)", "do not compare", "A\\|&lt;b>"))
    assert "Not run" not in result.stdout and "DeepScript" not in result.stdout
    assert Image.open(tmp_path / "classes.png").width > 500
    again = run(*call)
    assert again.stdout == result.stdout and "Running" not in again.stderr


@pytest.mark.parametrize("name", ["exemplar-svm", "sift-fisher"])
def test_a_row_scores_as_the_model_that_its_recipe_trains(lab, monkeypatch, name):
    ranked, evaluate = [], experiment.PageVectors.evaluate
    monkeypatch.setattr(
        experiment.PageVectors, "evaluate", lambda self, writers: ranked.append(self) or evaluate(self, writers)
    )
    lab.reproduce(name)
    [row] = rows.chosen_rows([name], [])
    model = wf.train(lab.folder / "train", row.recipe(TINY), device="cpu", labels="names")
    np.testing.assert_allclose(ranked[0].vectors, model.encode(sorted((lab.folder / "test").iterdir())), atol=1e-4)


def test_only_the_lines_of_a_layout_file_count(lab):
    line = '<TextLine HPOS="0" VPOS="0" WIDTH="2" HEIGHT="2"/>'
    (lab.folder / "test" / "100-IMG_MAX_0.xml").write_text(f"<alto><Page><TextBlock>{line}</TextBlock></Page></alto>")
    assert list(lab.reproduce("sift-fisher").results["sift-fisher"].left_out) == ["100-IMG_MAX_0.png"]


def test_pages_are_cut_once_if_they_fit_and_give_the_same_scores_if_not(lab):
    kept = lab.reproduce("m-vlad", "sum", "classes-2")
    assert (lab.calls.count("find_writing"), lab.calls.count("learn_descriptor")) == (2 * WRITERS * PAGES_EACH, 2)
    assert lab.calls.count("__call__") == 5  # A batch for each row's test pages, and for two rows' training pages.
    assert lab.reproduce("m-vlad", output="small", kept_bytes=1).results["m-vlad"] == kept.results["m-vlad"]
    assert lab.calls.count("find_writing") == 3 * WRITERS * PAGES_EACH - 1


def test_only_what_a_change_leaves_valid_is_reused(lab):
    assert "`fisher`" in lab.reproduce("sum").markdown.partition("Not run")[2]
    assert list(lab.reproduce("vlad").results) == ["vlad", "sum"] and "learn_descriptor" not in lab.calls
    assert list(lab.reproduce("vlad", settings=["power=0.9"]).results) == ["vlad", "sum"]  # Sum has its own power.
    assert "__call__" in lab.calls and "learn_descriptor" not in lab.calls

    Image.new("L", (200, 100), 255).save(lab.folder / "test" / "100-IMG_MAX_0.png")
    changed = lab.reproduce("sum")
    assert list(changed.results) == ["sum"] and "learn_descriptor" not in lab.calls
    assert list(changed.results["sum"].left_out) == ["100-IMG_MAX_0.png"] and changed.results["sum"].scores["map"] <= 75
    for change in ({"seed": 1}, {"settings": ["max_ratio=0.95"]}):
        assert lab.reproduce("sum", **change).results and "learn_descriptor" in lab.calls
    (lab.folder / "train" / "1-IMG_MAX_0.png").write_bytes(b"")
    assert lab.reproduce("vlad", "m-vlad").any_unreadable and "learn_descriptor" in lab.calls


def test_an_interrupted_row_keeps_its_pages_and_a_failed_one_spares_the_others(lab, monkeypatch):
    def fail(*arguments):
        raise MemoryError("no room")

    expected = lab.reproduce("sift-fisher", output="whole").results
    with monkeypatch.context() as patch:
        patch.setattr(experiment.Experiment, "_score", fail)
        assert lab.reproduce("sift-fisher", "sum").failures == {"sum": "no room", "sift-fisher": "no room"}
    assert lab.reproduce("sift-fisher").results == expected and not lab.calls


def test_a_row_that_another_process_holds_is_left_for_last(lab, tmp_path, caplog):
    lab.reproduce("sum", output="other")
    [checkpoint] = (tmp_path / "other" / "stages").glob("*.checkpoint")
    (tmp_path / "out" / "stages").mkdir(parents=True)
    lock = FileLock(tmp_path / "out" / "stages" / checkpoint.with_suffix(".lock").name, thread_local=False)
    holder = threading.Thread(target=lock.acquire)  # filelock refuses to wait for a lock that its own thread took.
    holder.start()
    holder.join()
    [finished] = (tmp_path / "other" / "stages").glob("sum-*.json")
    other = threading.Timer(0.2, lambda: (shutil.copy(finished, tmp_path / "out" / "stages"), lock.release()))
    done = lab.reproduce("sum", "sift-fisher", progress=lambda *_: other.ident or other.start())
    assert list(done.results) == ["sum", "sift-fisher"] and lab.calls.count("learn_descriptor") == 1


def test_clamm_alone_gives_table_vi_beside_the_competition(lab):
    pair = [lab.folder / name for name in ("CLaMM_Training_Data_Set", "CLaMM_task1")]
    for folder, part in zip(pair, ("train", "test")):
        (lab.folder / part).rename(folder)
        table = (lab.folder / f"{part}.csv").read_text()
        for page in folder.iterdir():
            page.rename(page.with_name(f"IRHT_{page.name}"))
        (folder / "@CLaMM.csv").write_text("\n".join(f"IRHT_{line}" for line in table.splitlines()))
    done = wf.reproduce(lab.folder / "out", pair, settings=TINY, device="cpu")
    assert list(done.results) == ["scripts"]
    assert all(text in done.markdown for text in ("| FAU | - (83.9) |", "(84.1)", "`m-vlad` (needs training and test"))


def test_test_pages_never_reach_the_training(lab, caplog):
    shutil.copy(lab.folder / "test" / "100-IMG_MAX_0.png", lab.folder / "train" / "9-IMG_MAX_0.png")
    assert "`train`, 8" in lab.reproduce("sift-fisher").markdown and "9-IMG_MAX_0.png" in caplog.text
    with pytest.raises(ValueError, match="not in .*test"):
        wf.reproduce(lab.folder / "out", (lab.folder / "test", lab.folder / "test"))


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--rows VII", 2, "m-vlad400"),
        ("--classes 1,5", 2, "at least 2"),
        ("--set depth=9", 2, "6n + 2"),
        ("--rows VI", 1, "scripts needs a set of script types"),
    ],
)
def test_a_wrong_call_fails_before_any_work(drawn, tmp_path, options, code, message):
    result = run("reproduce", drawn / "train", drawn / "test", "-o", tmp_path / "out", *options.split())
    assert result.exit_code == code and not (tmp_path / "out").exists()
    assert message in " ".join(result.stderr.replace("│", "").split())
