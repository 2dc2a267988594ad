import os
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.test_pages import PAGE, names, only_page, saved, scribble
from writerid_fast.pages import UnreadablePageError, find_pages, limits

WHOLE_PAGE = "240 0 0 160 0 0 cm /I0 Do"


def stream(entries, data):
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries.encode(), len(data), data)


def grey_image(pixels, width=None, height=None, more=""):
    size = f"/Width {width or pixels.shape[1]} /Height {height or len(pixels)}"
    entries = f"/Subtype /Image {size} /ColorSpace /DeviceGray /BitsPerComponent 8 /Filter /FlateDecode {more}"
    return stream(entries, zlib.compress(pixels.tobytes()))


def jpeg_image(data, colours="/DeviceRGB"):
    entries = f"/Subtype /Image /Width 240 /Height 160 /ColorSpace {colours} /BitsPerComponent 8 /Filter /DCTDecode"
    return stream(entries, data)


def pdf_bytes(objects, drawing, page="/MediaBox [0 0 240 160]", trailer=""):
    """A PDF of one page, which knows the objects as /I0, /I1, ... Their numbers begin at 5."""
    known = " ".join(f"/I{number} {number + 5} 0 R" for number in range(len(objects)))
    resources = f"/XObject << {known} >> /Font << /F << /Subtype /Type1 /BaseFont /Helvetica >> >>"
    bodies = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R {page} /Contents 4 0 R /Resources << {resources} >> >>".encode(),
        stream("", drawing.encode()),
        *objects,
    ]
    data, table = b"%PDF-1.4\n", f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, start=1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = f"trailer\n<< /Size {len(bodies) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(data)}\n%%EOF\n"
    return data + (table + end).encode()


@pytest.fixture
def pdfium():
    return pytest.importorskip("pypdfium2")


@pytest.fixture
def read(tmp_path, pdfium):
    def page_of(*contents, **options):
        (tmp_path / "a.pdf").write_bytes(pdf_bytes(*contents, **options))
        return only_page(tmp_path / "a.pdf")

    return page_of


@pytest.mark.parametrize(
    ("drawing", "box"),
    [
        ("57.6 0 0 38.4 0 0 cm /I0 Do", "0 0 57.6 38.4"),
        ("240.4 0 0 160.3 0 0 cm /I0 Do", "0 0 240 160"),
        ("1 g 0 0 595 842 re f q 40 40 520 760 re W n 480 0 0 320 50 400 cm /I0 Do Q", "0 0 595 842"),
        (f"q {WHOLE_PAGE} Q BT /F 12 Tf 9 9 Td (Digitised by the library) Tj ET", "0 0 240 160"),
        ("2400000 0 0 1600000 0 0 cm /I0 Do", "0 0 2400000 1600000"),
        ("240 1 -1 160 0 0 cm /I0 Do", "0 0 240 160"),
    ],
    ids=["300 dpi", "rounded box", "on a sheet", "with text", "huge box", "skewed"],
)
def test_a_scan_gives_its_own_pixels(read, drawing, box):
    np.testing.assert_array_equal(read([grey_image(PAGE)], drawing, f"/MediaBox [{box}]"), PAGE)


def test_a_colour_jpeg_gives_the_pixels_of_its_file(read, tmp_path):
    file = saved(tmp_path / "a.jpg", np.dstack([PAGE, PAGE // 2 + 99, PAGE // 3]))
    np.testing.assert_array_equal(read([jpeg_image(file.read_bytes())], WHOLE_PAGE), only_page(file))
    with pytest.raises(UnreadablePageError, match="truncated"):
        read([jpeg_image(file.read_bytes()[:3000])], WHOLE_PAGE)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "matrix",
    [
        *("240 0 0 160 0 0", "-240 0 0 160 240 0", "240 0 0 -160 0 160", "-240 0 0 -160 240 160"),
        *("0 240 160 0 0 0", "0 240 -160 0 160 0", "0 -240 160 0 0 240", "0 -240 -160 0 160 240"),
    ],
)
def test_a_scan_is_turned_and_cropped_as_a_viewer_shows_it(read, pdfium, tmp_path, matrix, degrees):
    page = read([grey_image(PAGE)], f"{matrix} cm /I0 Do", f"/MediaBox [10 20 130 150] /Rotate {degrees}")
    with pdfium.PdfDocument(tmp_path / "a.pdf") as document:
        np.testing.assert_array_equal(page, document[0].render(grayscale=True).to_numpy())


def test_a_scan_within_a_form(read):
    entries = "/Subtype /Form /BBox [0 0 999 999] /Matrix [0 1 -1 0 160 0] /Resources << /XObject << /I0 5 0 R >> >>"
    page = read(
        [grey_image(PAGE), stream(entries, WHOLE_PAGE.encode())], "2 0 0 2 0 0 cm /I1 Do", "/MediaBox [0 0 320 480]"
    )
    np.testing.assert_array_equal(page, np.rot90(PAGE))


@pytest.mark.parametrize("kind", ["/ColorSpace /DeviceGray /BitsPerComponent 1", "/ImageMask true"])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_a_fax_scan_keeps_its_polarity(read, tmp_path, caplog, kind, is_inverted):
    file = saved(tmp_path / "a.tif", (PAGE > 128) == is_inverted, compression="group4")
    with Image.open(file) as tiff:
        [start], [length] = tiff.tag_v2[273], tiff.tag_v2[279]
    coding = f"/Filter /CCITTFaxDecode /DecodeParms << /K -1 /Columns 240 >> {'/Decode [1 0]' * is_inverted}"
    image = stream(f"/Subtype /Image /Width 240 /Height 160 {kind} {coding}", file.read_bytes()[start : start + length])
    np.testing.assert_array_equal(read([image], WHOLE_PAGE), 255 * (PAGE > 128))
    assert not caplog.text


def test_ink_on_a_transparent_ground(read):
    page = read([grey_image(0 * PAGE, more="/SMask 6 0 R"), grey_image(255 - PAGE)], WHOLE_PAGE)
    np.testing.assert_array_equal(page, PAGE)


TINT = "[/Separation /Ink /DeviceGray << /FunctionType 2 /Domain [0 1] /C0 [1] /C1 [0] /N 1 >>]"
ALTERED = {
    "decode array": (255 - PAGE, "/DeviceGray /Decode [1 0]", WHOLE_PAGE),
    "soft mask": (0 * PAGE, "/DeviceGray /SMask 6 0 R", WHOLE_PAGE),
    "colour space": (255 - PAGE, TINT, WHOLE_PAGE),
    "cmyk": (Image.fromarray(PAGE).convert("CMYK"), "/DeviceCMYK", WHOLE_PAGE),
    "clip": (PAGE, "/DeviceGray", f"0 0 120 160 re W n {WHOLE_PAGE}"),
    "covered": (PAGE, "/DeviceGray", f"q {WHOLE_PAGE} Q 1 g 0 0 120 160 re f"),
    "askew": (PAGE, "/DeviceGray", "200 60 -40 133 30 -10 cm /I0 Do"),
}


@pytest.mark.parametrize("kind", ALTERED)
def test_an_image_that_the_page_alters_is_read_as_a_viewer_shows_it(read, pdfium, tmp_path, kind):
    pixels, colours, drawing = ALTERED[kind]
    objects = [jpeg_image(saved(tmp_path / "a.jpg", pixels, quality=95).read_bytes(), colours)]
    page = read(objects + [grey_image(255 - PAGE)] * ("SMask" in colours), drawing)
    with pdfium.PdfDocument(tmp_path / "a.pdf") as document:
        shown = document[0].render(grayscale=True).to_numpy().astype(int)
    assert np.abs(np.array(Image.fromarray(page).resize((240, 160), Image.Resampling.BOX)) - shown).mean() < 8


def test_a_scan_in_strips_is_joined_at_its_resolution(read):
    strips = "q 24 0 0 8 0 8 cm /I0 Do Q 24 0 0 8 0 0 cm /I1 Do"
    page = read([grey_image(PAGE[:80]), grey_image(PAGE[80:])], strips, "/MediaBox [0 0 24 16]")
    np.testing.assert_array_equal(page, PAGE)


@pytest.mark.parametrize(("side", "pixels"), [(72, 300), (7_200_000, 5000)])
def test_drawn_ink_is_rendered(read, side, pixels):
    page = read([], f"0 0 {side // 2} {side // 8} re f", f"/MediaBox [0 0 {side} {side // 8}]")
    assert page.shape[1] == pixels
    assert page.mean() == pytest.approx(127.5, abs=2)


def test_small_images_on_a_huge_page_are_refused_before_drawing(read):
    with pytest.raises(UnreadablePageError, match="150 megapixels"):
        read([grey_image(PAGE)], f"q {WHOLE_PAGE} Q {WHOLE_PAGE}", "/MediaBox [0 0 14400 14400]")


def test_pages_are_named_and_read_from_many_threads(tmp_path, pdfium, monkeypatch):
    pages = [scribble(seed) > 128 for seed in range(12)]
    book = saved(tmp_path / "b.pdf", pages[0], save_all=True, append_images=map(Image.fromarray, pages[1:]))
    assert names(tmp_path) == ["b.pdf", *(f"b.pdf#{number}" for number in range(2, 13))]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda page: page.read(), [*find_pages(book)] * 3))
    np.testing.assert_array_equal(found, 255 * np.array(pages * 3))
    monkeypatch.setattr(limits, "MAX_PAGES_IN_A_FILE", 11)
    with pytest.raises(UnreadablePageError, match="limit of 11 pages"):
        only_page(book)


def test_an_encrypted_file_is_named_as_such(read):
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >> /ID [(a) (a)]"
    with pytest.raises(UnreadablePageError, match="encrypted"):
        read([grey_image(PAGE)], WHOLE_PAGE, trailer=lock)


@pytest.mark.parametrize("share", [0.1, 0.6, 0.99])
def test_a_cut_file_is_refused(tmp_path, share):
    file = saved(tmp_path / "a.pdf", PAGE)
    os.truncate(file, int(share * file.stat().st_size))
    with pytest.raises(UnreadablePageError, match="truncated"):
        only_page(file)


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    [page] = find_pages(saved(tmp_path / "a.pdf", PAGE))
    with pytest.raises(UnreadablePageError, match=r"writerid-fast\[pdf\]"):
        page.read()
