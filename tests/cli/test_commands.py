import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from tests.command_line import run
from writerid_fast import recipes
from writerid_fast.model import BUNDLED_MODEL
from writerid_fast.model import file as model_file
from writerid_fast.studies import demo

TINY = replace(
    recipes.RECIPES["default"],
    contours=wf.Contours(count=200),
    n_samples=1000,
    n_classes=10,
    n_clusters=8,
    schedule=wf.Schedule(learning_rate=0.2, batch_size=128, max_patches=256),
)


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "HANDS", ("ada", "bede"))
        patch.setattr(demo, "load_model", lambda **options: wf.load_model(model, **options))
        return folder, run("demo", "-o", folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The bundled model with fewer patches a page, which is quicker."""
    bundled, path = model_file.read(BUNDLED_MODEL), tmp_path_factory.mktemp("model") / "model.safetensors"
    model_file.write(replace(bundled, recipe=replace(bundled.recipe, contours=wf.Contours(count=400))), path)
    return path


@pytest.fixture
def pages(demo_run, tmp_path):
    return shutil.copytree(demo_run[0] / "pages", tmp_path / "pages")


def test_demo_shows_matches(demo_run):
    folder, result = demo_run
    assert result.exit_code == 0
    assert all(text in result.stdout for text in ("bede-1.png", "bede-2.png *", "mAP"))
    assert "Encoding" in result.stderr
    assert (folder / "matches.png").exists()


def test_train_names_a_damaged_file_and_removes_its_checkpoint(pages, tmp_path, monkeypatch):
    monkeypatch.setitem(recipes.RECIPES, "default", TINY)
    (pages / "[red]torn.png").write_bytes(b"")
    result = run("train", pages, "-o", tmp_path / "new" / "m.safetensors")
    assert result.exit_code == 3
    assert "[red]torn.png" in result.stderr
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["m.safetensors"]


def test_encode_leaves_out_a_blank_page_without_failing(pages, model):
    Image.new("L", (300, 300), 255).save(pages / "blank.png")
    result = run("encode", pages, "-o", pages / "out.npz", "--model", model)
    assert result.exit_code == 0
    assert "blank.png: no writing" in result.stderr
    with np.load(pages / "out.npz") as stored:
        assert len(stored["pages"]) == 6
        np.testing.assert_array_equal(stored["vectors"][:1], wf.load_model(model).encode(pages / stored["pages"][0]))


def test_an_unreadable_page_is_a_miss_from_pages_and_from_their_vectors(pages, model):
    (pages / "ada-3.png").write_bytes((pages / "ada-3.png").read_bytes()[:2000])
    assert run("encode", pages, "-o", pages / "out.npz", "--model", model).exit_code == 3
    direct = run("evaluate", pages, "--model", model, "--json")
    stored = run("evaluate", pages / "out.npz", "--json")
    assert direct.exit_code == stored.exit_code == 3
    assert "file name" in direct.stderr
    report = json.loads(direct.stdout)
    assert report == json.loads(stored.stdout)
    assert (report["queries"], report["protocol"], report["model"]) == (
        6,
        "collection",
        wf.load_model(model).fingerprint,
    )
    assert report["top1"] <= 500 / 6
    assert "protocol train-only" in run("evaluate", pages / "out.npz", "--protocol", "train-only").stdout
    assert [entry["page"] for entry in report["left_out"]] == ["ada-3.png"]


def test_evaluate_takes_foreign_vectors_with_a_table_or_folders(tmp_path):
    vectors = tmp_path / "v.npz"
    np.savez(vectors, vectors=[[1, 0], [1, 0.1], [0, 1], [0.1, 1]], pages=["x/1.jpg", "x/2.jpg", "y/3.jpg", "y/4.jpg"])
    assert "100.0" in run("evaluate", vectors, "--labels", "folders").stdout
    (tmp_path / "t.csv").write_text("file,who,year\n1.jpg,a,1\n2.jpg,b,1\n3.jpg,a,2\n4.jpg,b,2\n")
    result = run("evaluate", vectors, "--labels", tmp_path / "t.csv", "--label-column", "who", "--json")
    assert json.loads(result.stdout)["top1"] == 0


def test_embedded_patches_give_the_pages_vectors(pages, model, tmp_path):
    loaded, files = wf.load_model(model), sorted(pages.iterdir())[:2]
    patches = [loaded.patches(file) for file in files]
    np.save(tmp_path / "p.npy", np.concatenate(patches))
    np.save(tmp_path / "p.offsets.npy", np.cumsum([0, *map(len, patches)]))
    call = ["embed", tmp_path / "p.npy", "-o", tmp_path / "out", "--model", model, "--shard"]
    assert run(*call, "1/2").stdout == ""
    np.testing.assert_array_equal(np.load(run(*call, "0/2").stdout.strip()), loaded.encode(files))


def test_info_describes_the_machine_and_a_model(model):
    assert "numba" in run("info").stdout
    assert json.loads(run("info", "--model", model, "--json").stdout)["model"]["recipe"]["depth"] == 8


@pytest.mark.parametrize(
    ("call", "code", "message"),
    [
        ("encode nowhere -o v.npz", 2, "nowhere"),
        ("encode empty -o page.png", 2, ".npz"),
        ("encode empty -o v.npz --device gpu", 2, "gpu"),
        ("train empty -o m --recipe best", 2, "paper"),
        ("embed bad.npz -o out --shard 2/2", 2, "i/n"),
        ("evaluate empty --labels none.csv", 2, "none.csv"),
        ("evaluate empty bad.npz", 2, "either"),
        ("train empty -o m", 1, "no images in empty"),
        ("encode empty -o v.npz", 1, "no images in empty"),
        ("encode empty -o v.npz --model bad.npz", 1, "bad.npz"),
        ("evaluate bad.npz", 1, "bad.npz"),
        ("strokes bad.npz", 1, "bad.npz"),
        ("info --device cuda:99", 1, "cuda:99"),
    ],
)
def test_a_wrong_call_or_a_failure_gets_a_message_and_its_exit_code(call, code, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.npz").write_text("text")
    result = run(*call.split())
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


def test_starting_loads_no_heavy_library():
    script = "import sys, writerid_fast.cli; assert not {'torch', 'numba', 'sklearn', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
