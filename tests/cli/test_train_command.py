import cv2
import pytest
from typer.testing import CliRunner

import writerid_fast as wf
from tests.test_paper_recipes import PAGES, SMALL, WRITERS
from writerid_fast.cli import app


def train(folder, *options):
    return CliRunner().invoke(app, ["train", str(folder), "-o", str(folder / "model"), "--device", "cpu", *options])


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
