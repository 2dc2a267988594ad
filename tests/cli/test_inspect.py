import json

import numpy as np
from PIL import Image

from tests.command_line import run
from tests.test_pages import saved
from writerid_fast.studies.demo.hands import Hand
from writerid_fast.views.inspection import COUNTED, LEFT_OUT


def pixels_of(file, colour):
    return (np.asarray(Image.open(file)) == colour).all(axis=2)


def test_each_page_gets_a_picture_and_its_turn(tmp_path, rng):
    page = Hand.random(rng).write_page(rng)
    page[:, :6] = 20
    for name, pixels in {"a/1.png": page, "b/1.png": np.rot90(page), "blank.png": np.full((99, 99), 200, "u1")}.items():
        saved(tmp_path / "scans" / name, pixels)
    (tmp_path / "scans/cut.png").write_bytes(b"\x89PNG")
    result = run("inspect", tmp_path / "scans", "-o", tmp_path / "out", "--json")
    upright, sideways, blank, cut = json.loads(result.stdout)

    assert result.exit_code == 3 and cut["picture"] is None and cut["problem"].startswith("unreadable")
    assert (upright["turn"], sideways["turn"], upright["problem"]) == (0, 90, None)
    assert blank["problem"].startswith("no writing") and len(list((tmp_path / "out").iterdir())) == 3
    counted, left_out = (pixels_of(upright["picture"], colour)[: len(page)] for colour in (COUNTED, LEFT_OUT))
    assert counted[page > 200].mean() < 0.001 and counted[:, 6:][page[:, 6:] < 100].mean() > 0.98
    assert left_out[:, :6].all() and not counted[:, :6].any()
    np.testing.assert_array_equal(pixels_of(sideways["picture"], COUNTED)[: len(page)], counted)


def test_it_replaces_its_own_pictures_and_nothing_else(tmp_path, rng):
    page = Hand.random(rng).write_page(rng, 300, 200)
    scan, precious = (saved(tmp_path / name, page) for name in ("a.png", "a.png.inspect.png"))
    before = precious.read_bytes()
    for _ in range(2):
        assert "a.png-2.inspect.png" in run("inspect", scan.parent, "-o", tmp_path).stdout
    assert precious.read_bytes() == before and len(list(tmp_path.iterdir())) == 3
