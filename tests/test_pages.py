import os
import sys
import unicodedata

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

import writerid_fast as wf
from writerid_fast.pages import NoWritingError, PageError, UnreadablePageError, find_pages, limits, single_page
from writerid_fast.pages.polarity import dark_on_light
from writerid_fast.streaming import map_pages
from writerid_fast.writing import find_writing


def scribble(seed=0, height=160, width=240, ink=30, paper=225):
    """Lines of loops, as dark and as thick as handwriting."""
    rng = np.random.default_rng(seed)
    image = Image.new("L", (width, height), paper)
    for y in range(10, height - 25, 30):
        for x in range(8, width - 20, 17):
            box = (x, y, x + rng.integers(8, 16), y + rng.integers(10, 22))
            ImageDraw.Draw(image).arc(box, start := rng.integers(360), start + 260, fill=ink, width=3)
    return np.array(image)


PAGE = scribble()


def saved(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


def only_page(path):
    [page] = wf.read_pages(path)
    assert page.dtype == np.uint8
    return page


def names(inputs):
    return [page.name for page in find_pages(inputs)]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "P", {}),
        ("a.png", "RGBA", {}),
        ("a.tif", "CMYK", {}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.tif", "F", {}),
        ("a.jp2", "L", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.bmp", "L", {}),
    ],
)
def test_formats_give_the_same_page(tmp_path, name, mode, options):
    path = saved(tmp_path / name, Image.fromarray(PAGE).convert(mode), **options)
    np.testing.assert_array_equal(only_page(path), PAGE)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_any_depth_stored_in_16_bits(tmp_path, bits, suffix):
    deep = np.rint(PAGE * ((2**bits - 1) / 255)).astype(np.uint16)
    np.testing.assert_array_equal(only_page(saved(tmp_path / f"a{suffix}", deep)), PAGE)


@pytest.mark.parametrize("options", [{}, {"irreversible": True, "mct": 1}, {"offset": (3, 3), "tile_size": (99, 99)}])
def test_jpeg_2000_has_the_pixels_that_pillow_gives(tmp_path, capfd, rng, options):
    path = saved(tmp_path / "a.jp2", rng.integers(256, size=(70, 90, 3), dtype=np.uint8), **options)
    with Image.open(path) as image:
        np.testing.assert_array_equal(only_page(path), image.convert("L"))
    assert not capfd.readouterr().err


def test_a_book_past_the_limit_of_pages_is_refused(tmp_path, monkeypatch):
    book = saved(tmp_path / "book.tif", PAGE, save_all=True, append_images=[Image.fromarray(PAGE)] * 2, big_tiff=True)
    np.testing.assert_array_equal(list(wf.read_pages(book)), [PAGE] * 3)
    monkeypatch.setattr(limits, "MAX_PAGES_IN_A_FILE", 2)
    with pytest.raises(UnreadablePageError, match="limit of 2 pages"):
        next(wf.read_pages(book))


DEEP = PAGE * np.uint16(257)
COLOUR = np.dstack([DEEP] * 3)
SAMPLES = {
    "planar": (np.stack([PAGE] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    "planar 16-bit": (np.stack([DEEP] * 3), {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw"}),
    "12-bit colour": (np.rint(COLOUR * (4095 / 65535)).astype(np.uint16), {"photometric": "rgb"}),
    "big-endian BigTIFF": (PAGE, {"bigtiff": True, "byteorder": ">"}),
    "big-endian 16-bit": (DEEP, {"byteorder": ">"}),
    "16-bit alpha": (np.dstack([0 * DEEP, ~DEEP]), {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
    "premultiplied": (np.dstack([0 * COLOUR, ~DEEP]), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
    "half floats": (np.float16(PAGE / 255), {}),
    "doubles": (PAGE / 255, {"byteorder": ">"}),
    "colour floats": (np.float32(COLOUR / 65535), {"photometric": "rgb"}),
    "negative floats": (np.float32(1 - PAGE / 255), {"photometric": "miniswhite"}),
    "turned": (np.rot90(COLOUR), {"photometric": "rgb", "extratags": [(274, "H", 1, 6)]}),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_any_layout_of_a_tiffs_samples_gives_the_same_pages(tmp_path, kind):
    samples, options = SAMPLES[kind]
    of_file = {name: value for name, value in options.items() if name in ("bigtiff", "byteorder")}
    with tifffile.TiffWriter(tmp_path / "a.tif", **of_file) as tiff:
        for _ in range(2):
            tiff.write(samples, **{name: value for name, value in options.items() if name not in of_file})
    np.testing.assert_array_equal(list(wf.read_pages(tmp_path / "a.tif")), [PAGE, PAGE])
    os.truncate(tmp_path / "a.tif", (tmp_path / "a.tif").stat().st_size - 2000)
    with pytest.raises(UnreadablePageError, match="truncated"):
        list(wf.read_pages(tmp_path / "a.tif"))


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".bmp", ".pdf"])
def test_oblong_pixels_are_made_square(tmp_path, suffix):
    page = only_page(saved(tmp_path / f"fax{suffix}", PAGE[::2], dpi=(200, 100)))
    assert page.shape == PAGE.shape and np.abs(page.astype(int) - PAGE).mean() < 12


@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
def test_oblong_pixels_of_a_turned_page(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    assert only_page(saved(tmp_path / f"a{suffix}", np.rot90(PAGE[::2]), dpi=(100, 200), exif=exif)).shape == PAGE.shape


def test_avif_and_heic(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(PAGE)).save(tmp_path / "a.heic", quality=95)
    saved(tmp_path / "a.avif", PAGE, quality=95)
    assert [np.abs(page.read().astype(int) - PAGE).mean() < 2 for page in find_pages(tmp_path)] == [True, True]
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadablePageError, match=r"writerid-fast\[heic\]"):
        only_page(tmp_path / "a.heic")


def test_floats_from_zero_to_one(tmp_path):
    np.testing.assert_array_equal(only_page(saved(tmp_path / "a.tif", (PAGE / 255).astype(np.float32))), PAGE)


def test_transparent_ground_is_white(tmp_path):
    black_ink = np.dstack([np.zeros_like(PAGE), 255 - PAGE])
    np.testing.assert_array_equal(only_page(saved(tmp_path / "a.png", black_ink)), PAGE)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_orientation_is_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    options = {"quality": 100} if suffix == ".jpg" else {}
    page = only_page(saved(tmp_path / f"a{suffix}", np.rot90(PAGE), exif=exif, **options))
    assert np.abs(page.astype(int) - PAGE).max() <= 2


def test_each_page_of_a_tiff_has_a_name_but_a_pyramid_is_one_page(tmp_path):
    pages = [scribble(seed) for seed in range(3)]
    book = saved(tmp_path / "book.tif", pages[0], save_all=True, append_images=map(Image.fromarray, pages[1:]))
    levels = [Image.fromarray(PAGE[::step, ::step]) for step in (2, 4)]
    saved(tmp_path / "pyramid.tif", PAGE, save_all=True, append_images=levels)
    assert names(tmp_path) == ["book.tif", "book.tif#2", "book.tif#3", "pyramid.tif"]
    np.testing.assert_array_equal([page.read() for page in find_pages(book)], pages)
    with pytest.raises(PageError, match=r"book\.tif.*several pages \(3\)"):
        single_page(book).read()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".jp2", ".webp"])
@pytest.mark.parametrize(("share", "cause"), [(0, "empty"), (0.6, "truncated")])
def test_cut_files_are_named_with_the_cause(tmp_path, suffix, share, cause):
    path = saved(tmp_path / f"cut{suffix}", PAGE)
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(UnreadablePageError, match=rf"cut\{suffix}: unreadable: the file is {cause}"):
        only_page(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_cut_book_never_loses_a_page_in_silence(tmp_path, compression):
    pages = [scribble(seed, 40, 40) for seed in range(3)]
    more = [Image.fromarray(page) for page in pages[1:]]
    book = saved(tmp_path / "book.tif", pages[0], save_all=True, append_images=more, compression=compression)
    for size in range(book.stat().st_size, 0, -13):
        os.truncate(book, size)
        outcomes = list(map_pages(np.copy, book, "cpu"))
        assert len(outcomes) >= 3 or outcomes[-1].error
        for outcome, page in zip(outcomes, pages, strict=False):
            assert outcome.error or np.array_equal(outcome.value, page), (size, outcome.name)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(UnreadablePageError, match="150 megapixels"):
        only_page(tmp_path / "huge.pgm")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_limit_is_ours_and_not_pillows(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 %d 10000 255 " % (limits.MAX_PIXELS // 10000 + 1))
    with pytest.raises(UnreadablePageError, match="150 megapixels"):
        only_page(tmp_path / "huge.pgm")


def test_folders_give_their_images_and_ignore_the_rest(tmp_path):
    wanted = ["a/1.JPG", "b/1.JPG", "b/lettre à Noé.png"]
    for name in [*wanted, "._1.jpg", ".cache/2.png", "a/@eaDir/1.JPG/thumb.jpg", "$RECYCLE.BIN/3.png"]:
        saved(tmp_path / name, PAGE)
    for name in ["Thumbs.db", "vectors.npz", "model.safetensors"]:
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [unicodedata.normalize("NFC", name) for name in names(tmp_path)] == wanted


def test_two_files_never_share_a_name(tmp_path, caplog):
    for name in ["x/a/1.png", "y/a/1.png", "y/a/2.png"]:
        saved(tmp_path / name, PAGE)
    assert names([tmp_path / "x/a", tmp_path / "y/a", tmp_path / "y/a/2.png"]) == ["x/a/1.png", "y/a/1.png", "2.png"]
    assert "more than once" in caplog.text


def test_wrong_inputs_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        names(tmp_path / "nowhere")
    with pytest.raises(ValueError, match=r"pages\[1\].*float64"):
        names([PAGE, PAGE / 255])
    with pytest.raises(ValueError, match=r"160, 240, 3"):
        names(np.dstack([PAGE] * 3))


@pytest.mark.parametrize(("ink", "paper", "margin"), [(0, 255, 0), (30, 225, 0), (20, 100, 0), (30, 225, 100)])
def test_polarity_follows_the_ink_and_not_the_brightness(ink, paper, margin):
    page = np.pad(scribble(ink=ink, paper=paper), margin, constant_values=10)
    assert dark_on_light(page) is page
    np.testing.assert_array_equal(dark_on_light(255 - page), page)


NOISE = np.random.default_rng(0).random((200, 300))


@pytest.mark.parametrize(
    "page",
    [
        np.full((200, 300), 255),
        np.zeros((200, 300)),
        np.zeros((0, 300)),
        PAGE[10:30, 10:30],
        220 + 20 * NOISE,
        255 * NOISE,
        255 * (NOISE > 0.02),
    ],
    ids=["white", "black", "empty", "tiny", "grain", "static", "specks"],
)
def test_pages_without_writing(page):
    with pytest.raises(NoWritingError):
        find_writing(dark_on_light(page.astype(np.uint8)))


def test_writing_is_found_under_noise():
    noisy = (PAGE + np.random.default_rng(0).normal(0, 15, PAGE.shape)).clip(0, 255).astype(np.uint8)
    assert len(find_writing(dark_on_light(noisy))[1]) > 50


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_files_of_every_format(data_folder):
    reference = only_page(data_folder / "formats/derived/reference_grey.png").astype(int)
    for page in find_pages(data_folder / "formats"):
        if "truncated" in page.name:
            with pytest.raises(UnreadablePageError, match="truncated"):
                page.read()
        elif page.name.startswith("derived"):
            assert np.abs(page.read() - reference).max() <= 1, page.name
        else:
            assert page.read().ndim == 2
