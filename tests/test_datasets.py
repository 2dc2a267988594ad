"""Small made-up copies of the benchmarks' layouts."""

import json

import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf
from tests.command_line import run
from writerid_fast.studies.demo.hands import Hand

CVL_TEXTS = {"0001": "1234678", "0052": "12346", "0053": "12346"}
CVL_PAGES = [f"{writer}-{text}" for writer, texts in CVL_TEXTS.items() for text in texts]


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(folder / name)
    return folder


def test_historical_wi_by_its_names_or_by_a_list(tmp_path):
    folder = make(tmp_path / "color", "1/1001-IMG_MAX_116403.jpg", "2/1001-IMG_MAX_7.jpg", "2/7-3-IMG_MAX_8.jpg")
    dataset = wf.open_dataset(folder)
    assert (dataset.benchmark.name, dataset.labels()) == ("Historical-WI", ["1001", "1001", "7"])
    (tmp_path / "labels.txt").write_text("1001-IMG_MAX_116403 1\n1001-IMG_MAX_7 2\n7-3-IMG_MAX_8 2\n")
    assert dataset.labels(tmp_path / "labels.txt") == ["1", "2", "2"]


@pytest.mark.parametrize("header", ["", "FILENAME,ID\n", "FILENEMA,ID\n"])
def test_hisir19_finds_the_table_of_its_part(tmp_path, header):
    make(tmp_path, "wi_comp_19_test/11.jpg", "wi_comp_19_test/12.jpg", "wi_comp_19_validation/0_280.jpg")
    with pytest.raises(ValueError, match="HisIR19's table"):
        wf.open_dataset(tmp_path / "wi_comp_19_test").labels()
    (tmp_path / "wi_comp_19_test_ground_truth.csv").write_text(f"{header}11.jpg,5\n12.jpg,5\n")
    (tmp_path / "wi_comp_19_validation_ground_truth.csv").write_text(f"{header}0_280.jpg,0\n")
    assert wf.open_dataset(tmp_path / "wi_comp_19_test").labels() == ["5", "5"]
    assert wf.open_dataset(tmp_path / "wi_comp_19_validation").labels() == ["0"]


def test_cvl_cropped_is_split_by_writer(tmp_path):
    make(tmp_path, *(f"cvl-database-cropped-1-1/{page}-cropped.tif" for page in CVL_PAGES))
    assert wf.open_dataset(tmp_path, "train").labels() == ["0001"] * 7
    assert wf.open_dataset(tmp_path, "test").labels() == ["0052"] * 5 + ["0053"] * 5
    assert len(wf.open_dataset(tmp_path).pages) == 17


def test_the_full_cvl_gives_only_its_pages(tmp_path):
    for page in CVL_PAGES:
        part = tmp_path / ("trainset" if page.startswith("0001") else "testset")
        make(part, f"pages/{page}.tif", f"lines/{page[:4]}/{page}-0.tif", f"words/{page[:4]}/{page}-0-0-The.tif")
    assert wf.open_dataset(tmp_path, "train").labels() == ["0001"] * 7
    assert wf.open_dataset(tmp_path / "testset", "test").labels() == ["0052"] * 5 + ["0053"] * 5
    assert len(wf.open_dataset(tmp_path).labels()) == 17


@pytest.mark.parametrize(
    ("folder", "table", "name"),
    [
        ("CLaMM_Training_Data_Set", "@CLaMM-filelist.csv", "CLaMM16"),
        ("renamed", "@CLaMM_task1.csv", "CLaMM16"),
        ("ICDAR2017_CLaMM_Training", "labels.csv", "CLaMM17"),
    ],
)
def test_clamm_reads_the_table_among_its_pages(tmp_path, folder, table, name):
    make(tmp_path / folder, "IRHT_P_000001.tif", "IRHT_P_000002.tif")
    rows = "IRHT_P_000001.tif;Humanistic_Cursive;12\r\nIRHT_P_000002.tif;Humanistic_cursive ;13\r\n"
    (tmp_path / folder / table).write_text(f"FILENAME;SCRIPT_TYPE;DATE_TYPE\r\n{rows}")
    dataset = wf.open_dataset(tmp_path)
    assert (dataset.benchmark.name, dataset.labels()) == (name, ["Humanistic_Cursive"] * 2)


def test_other_folders_are_no_benchmark(tmp_path):
    assert wf.open_dataset(make(tmp_path / "own", "ada-1.png", "001_1.tif")).benchmark is None
    assert wf.open_dataset(make(tmp_path / "hands", "ada/001_1.tif", "bede/001_1.tif")).benchmark is None


def test_evaluate_takes_icdar_2013_as_it_comes(tmp_path, rng):
    for writer in ("001", "002"):
        hand = Hand.random(rng)
        for number in (1, 2):
            Image.fromarray(hand.write_page(rng, 300, 160)).save(tmp_path / f"{writer}_{number}.tif")
    result = run("evaluate", tmp_path, "--json")
    assert json.loads(result.stdout)["queries"] == 4
    assert "4 pages of ICDAR 2013" in result.stderr


def test_evaluate_takes_bare_vectors_with_a_label_a_line(tmp_path):
    vectors, labels = tmp_path / "v.npy", tmp_path / "labels.txt"
    np.save(vectors, [[1, 0], [0, 1], [1, 0.1], [-1, 0]])
    labels.write_text("a\n\na\nb\n")
    scores = json.loads(run("evaluate", vectors, "--labels", labels, "--json").stdout)
    assert (scores["map"], scores["queries"]) == (100, 2)
    labels.write_text("a\nN/A\na\nN/A\n")
    assert json.loads(run("evaluate", vectors, "--labels", labels, "--json").stdout)["queries"] == 2
    assert run("evaluate", vectors).exit_code == 2
    labels.write_text("writer\na\nb\na\nb\n")
    assert "4 vectors, but has 5 lines" in run("evaluate", vectors, "--labels", labels).stderr
