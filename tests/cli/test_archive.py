"""One folder with every kind of odd page, through the real commands."""

import json
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.cli.test_commands import run
from tests.test_pages import PAGE, saved, scribble
from tests.test_pdf import grey_image, pdf_bytes
from writerid_fast.model.page_vectors import PageVectors

BINARY = np.uint8(255) * (PAGE > 128)
OTHER = scribble(1)


def turned(path):
    exif = Image.Exif()
    exif[274] = 6
    saved(path, np.rot90(PAGE), exif=exif)


def pyramid(path):
    with tifffile.TiffWriter(path) as tiff:
        for step in 1, 2, 4:
            tiff.write(PAGE[::step, ::step], tile=(32, 32), subfiletype=int(step > 1))


def in_mode(mode, **options):
    return lambda path: saved(path, Image.fromarray(PAGE).convert(mode), **options)


SAME_AS_GREY = {
    "lzw.tif": in_mode("RGB", compression="tiff_lzw"),
    "tiled.tif": lambda path: tifffile.imwrite(path, PAGE, tile=(64, 64), bigtiff=True, byteorder="<"),
    "pyramid.tif": pyramid,
    "cmyk.tif": in_mode("CMYK"),
    "palette.png": in_mode("P"),
    "lossless.jp2": in_mode("L"),
    "lossless.webp": in_mode("RGB", lossless=True),
    "scan.pdf": lambda path: path.write_bytes(pdf_bytes([grey_image(PAGE)], "240 0 0 160 0 0 cm /I0 Do")),
    "16-bit.png": lambda path: saved(path, PAGE * np.uint16(257)),
    "12-in-16.tif": lambda path: saved(path, np.rint(PAGE * (4095 / 255)).astype(np.uint16)),
    "transparent.png": lambda path: saved(path, np.dstack([0 * PAGE, 255 - PAGE])),
    "turned.png": turned,
    "turned.tif": turned,
    "microfilm.png": lambda path: saved(path, 255 - PAGE),
    "lettre à Noé.PNG": in_mode("L"),
    "a/1.png": in_mode("L"),
    "book.tif": in_mode("L", save_all=True, append_images=[Image.fromarray(OTHER)]),
}
SAME_AS_BINARY = {
    "g4.tif": lambda path: saved(path, BINARY > 0, compression="group4"),
    "binarised.JPG": lambda path: saved(path, BINARY, quality=75),
    "book.pdf": lambda path: saved(path, BINARY > 0, save_all=True, append_images=[Image.fromarray(OTHER > 128)]),
}
NO_WRITING = {
    "blank.png": np.full((200, 300), 240, np.uint8),
    "noise.png": np.random.default_rng(0).integers(256, size=(200, 300), dtype=np.uint8),
    "tiny.png": PAGE[10:30, 10:30],
    "bed.png": np.pad(np.full((200, 300), 240, np.uint8), 60, constant_values=15),
}
UNREADABLE = {"cut.jpg": "truncated", "empty.tif": "empty", "pipe.png": "regular", "dangling.png": "no such file"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    pytest.importorskip("pypdfium2")
    folder = tmp_path_factory.mktemp("archive")
    for name, write in (SAME_AS_GREY | SAME_AS_BINARY).items():
        write(folder / name)
    for name, page in (NO_WRITING | {"grey.png": PAGE, "binary.png": BINARY, "b/1.png": OTHER}).items():
        saved(folder / name, page)
    os.truncate(saved(folder / "cut.jpg", PAGE), 3000)
    os.mkfifo(folder / "pipe.png")
    (folder / "dangling.png").symlink_to("nowhere")
    for name in "empty.tif", "Thumbs.db", "._grey.png", "phone.dng":
        (folder / name).touch()
    return folder


@pytest.fixture(scope="module")
def encoded(archive, quick_model):
    result = run("encode", archive, "-o", archive / "out.npz", "--model", quick_model)
    stored = PageVectors.load(archive / "out.npz")
    return result, dict(zip(stored.pages, stored.vectors, strict=True)), stored.left_out


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        *((name, "grey.png") for name in SAME_AS_GREY),
        *((name, "binary.png") for name in SAME_AS_BINARY),
        ("book.tif#2", "b/1.png"),
    ],
)
def test_the_form_of_a_file_does_not_change_its_vector(encoded, name, plain):
    _, vectors, _ = encoded
    np.testing.assert_array_equal(vectors[name], vectors[plain])
    assert vectors["grey.png"] @ vectors["b/1.png"] < 0.9


def test_bad_pages_are_named_and_the_rest_go_on(encoded):
    result, vectors, left_out = encoded
    assert result.exit_code == 3
    others = {"grey.png", "binary.png", "b/1.png", "book.tif#2", "book.pdf#2"}
    assert set(vectors) == {*SAME_AS_GREY, *SAME_AS_BINARY, *others}
    assert set(left_out) == {*NO_WRITING, *UNREADABLE}
    assert all(f"{name}: no writing" in result.stderr for name in NO_WRITING)
    assert all(cause in left_out[name] and f"{name}: unreadable" in result.stderr for name, cause in UNREADABLE.items())
    assert "1 .dng" in result.stderr


def test_a_collection_takes_the_same_pages_and_a_blank_matches_none(archive, encoded, quick_model):
    _, vectors, _ = encoded
    assert run("index", archive, "-o", archive / "collection", "--model", quick_model).exit_code == 3
    queries = archive / "scan.pdf", archive / "blank.png"
    scan, blank = json.loads(run("search", archive / "collection", *queries, "--top", 99, "--json").stdout)
    assert {"scan.pdf", *(match["page"] for match in scan["matches"])} == set(vectors)
    assert not blank["matches"]


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIB4B", width, height, 8, 6, 0, 0, 0)) + chunk(b"IDAT")


def write_oversized(folder, side):
    """Small files whose headers claim `side` x `side` pixels."""
    claims = {
        "jpg": ({}, ">HH", (160, 240), (side, side)),
        "jp2": ({}, ">II", (160, 240), (side, side)),
        "j2k": ({}, ">II", (240, 160), (side, side)),
        "bmp": ({}, "<II", (240, 160), (side, side)),
        "gif": ({}, "<HH", (240, 160), (side, side)),
        "webp": ({}, "<HH", (240, 160), (side, side)),
        "tif": ({}, "<IHHII", (240, 257, 4, 1, 160), (side, 257, 4, 1, side)),
        "lossless.webp": ({"lossless": True}, "<I", (239 | 159 << 14,), (side - 1 | side - 1 << 14,)),
    }
    for suffix, (options, layout, true, claimed) in claims.items():
        file = saved(folder / f"{side}.{suffix}", PAGE, **options)
        file.write_bytes(file.read_bytes().replace(struct.pack(layout, *true), struct.pack(layout, *claimed)))
    (folder / f"{side}.png").write_bytes(png_header(side, side))
    (folder / f"{side}.pgm").write_bytes(b"P5 %d %d 255 " % (side, side))
    (folder / f"{side}.pdf").write_bytes(pdf_bytes([grey_image(PAGE, side, side)], "9 0 0 9 0 0 cm /I0 Do"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_oversized_images_are_refused_and_40_megapixels_work_in_2_gb(tmp_path, quick_model):
    pytest.importorskip("pypdfium2")
    for side in 13_000, 16_383:  # Below and above Pillow's own limit.
        write_oversized(tmp_path, side)
    (tmp_path / "thread.png").write_bytes(png_header(1, 140_000_000))
    oversized = {file.name for file in tmp_path.iterdir()}
    saved(tmp_path / "large.tif", np.tile(PAGE, (40, 27)))
    capped = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh", sys.executable, "-P", "-c"]
    call = ["encode", tmp_path, "-o", tmp_path / "out.npz", "--model", quick_model, "--device", "cpu", "--threads", "2"]
    result = subprocess.run(
        [*capped, "from writerid_fast.cli import main; main()", *call],
        env=os.environ | {"OMP_NUM_THREADS": "2", "OPENCV_FOR_THREADS_NUM": "2"},  # Each thread reserves addresses.
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, "Warning" in result.stderr) == (3, False), result.stderr
    stored = PageVectors.load(tmp_path / "out.npz")
    assert stored.pages == ["large.tif"]
    assert {name for name, problem in stored.left_out.items() if "the limit of" in problem} == oversized
