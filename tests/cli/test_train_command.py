import cv2
import pytest

import writerid_fast as wf
from tests.command_line import run
from tests.test_paper_recipes import PAGES, SMALL, WRITERS


def train(folder, *options):
    return run("train", folder, "-o", folder / "model", "--device", "cpu", *options)


def test_settings_and_labels_reach_the_model(tmp_path):
    for number, pixels in enumerate(PAGES[:5]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), pixels)
    rows = "".join(f"{number}.png,{writer},{number}\n" for number, writer in enumerate(WRITERS[:5]))
    (tmp_path / "labels.csv").write_text(f"page,owner,shelf\n{rows}")
    settings = [f"--set={setting}" for setting in (*SMALL, "schedule.max_patches=64", "targets=writers")]
    labels = "--labels", str(tmp_path / "labels.csv"), "--label-column", "owner"
    assert train(tmp_path, "--recipe", "paper", *settings, *labels).exit_code == 0
    recipe = wf.load_model(tmp_path / "model", "cpu").recipe
    assert (recipe.targets, recipe.n_classes, recipe.depth) == ("writers", 3, 8)


@pytest.mark.parametrize(
    ("option", "message"), [("--set=depth=21", "6n"), ("--set=targets=writers", "--labels"), ("--labels=no", "a file")]
)
def test_a_wrong_call_is_refused_before_any_work(tmp_path, option, message):
    result = train(tmp_path, option)
    assert result.exit_code == 2 and message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["train", "classify fit"])
def test_a_forgotten_output_name_costs_no_scan(tmp_path, command):
    scans = [tmp_path / f"{number}.png" for number in range(3)]
    for scan, pixels in zip(scans, PAGES, strict=False):
        cv2.imwrite(str(scan), pixels)
    result = run(*command.split(), "-o", *scans)
    assert result.exit_code == 2 and "--output" in result.stderr
