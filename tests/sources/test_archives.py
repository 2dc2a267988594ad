import io
import shutil
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.command_line import run
from tests.sources.material import alto, encoded, glossed, reading_order, writing, written, zipped
from writerid_fast.pages import UnreadablePageError, find_pages
from writerid_fast.storage import archives

METS = """<mets xmlns="http://www.loc.gov/METS/" xmlns:xlink="http://www.w3.org/1999/xlink"><fileSec><fileGrp>
<file><FLocat xlink:href="recto.png"/></file><file><FLocat xlink:href="1.png"/></file></fileGrp></fileSec></mets>"""
EXPORT = {"1.png": encoded(glossed()), "1.xml": alto(), "recto.png": encoded(writing(1, 1)), "METS.xml": METS}


def book(kind):
    first, second = (Image.fromarray(writing(1, seed)) for seed in range(2))
    first.save(file := io.BytesIO(), kind, save_all=True, append_images=[second], compression="tiff_lzw")
    return file.getvalue()


def test_an_archive_has_the_names_and_pixels_of_its_folder(tmp_path):
    tifffile.imwrite(floats := io.BytesIO(), writing(2) / 255)
    files = {"a/Münster.png": EXPORT["1.png"], "b.tif": book("tiff"), "c.pdf": book("pdf"), "d.tif": floats.getvalue()}
    files |= {"__MACOSX/a/x.png": b"", "a/._x.png": b"", "notes.txt": b""}
    pairs = list(
        zip(find_pages(zipped(tmp_path / "a.ZIP", files)), find_pages(written(tmp_path / "b", files)), strict=True)
    )
    assert len(pairs) == 6
    for packed, plain in pairs:
        assert packed.name == plain.name
        np.testing.assert_array_equal(packed.read(), plain.read())


def test_an_export_is_one_document_in_its_own_order(tmp_path, collection):
    export = zipped(tmp_path / "export.zip", EXPORT)
    assert collection.add(export).encoded == ["1.png", "recto.png"]
    assert reading_order(collection) == [["recto.png", "1.png"]] and collection["1.png@margin"].document == "export.zip"
    np.testing.assert_array_equal(collection.read("1.png"), glossed())
    assert not (tmp_path / "export").exists() and not collection.add(export / "1.png").encoded

    collection.set_labels({"1.png@margin": "Glossator"})
    shutil.unpack_archive(export, tmp_path / "export")
    export.unlink()
    assert not collection.add(tmp_path / "export").encoded
    assert collection["1.png@margin"].writer == "Glossator" and len(collection.pages) == 3


def test_archives_in_a_folder_are_read_unless_they_lie_unpacked(tmp_path, caplog):
    written(tmp_path, {"b/1.png": EXPORT["1.png"]})
    for name in "a.zip", "b.zip":
        zipped(tmp_path / name, {"../../1.png": EXPORT["1.png"]})
    assert [page.name for page in find_pages(tmp_path)] == ["a.zip/1.png", "b/1.png"] and "b.zip" in caplog.text


def encrypted(path):
    data = bytearray(zipped(path, EXPORT).read_bytes())
    data[data.rindex(b"PK\1\2") + 8] |= 1
    path.write_bytes(data)


def altered(path):
    path.write_bytes(zipped(path, {"1.png": b"x" * 99}, zipfile.ZIP_STORED).read_bytes().replace(b"xx", b"yy"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (encrypted, "encrypted"),
        (altered, "damaged"),
        (lambda path: path.write_bytes(zipped(path, EXPORT).read_bytes()[:5000]), "truncated"),
        (lambda path: zipped(path, {"inner.zip": b""}), "within an archive"),
        (lambda path: zipped(path, {"a/" * 51 + "1.png": b""}), "nested"),
        (lambda path: zipped(path, {"1.png": b"x"}, zipfile.ZIP_BZIP2), "another method"),
        (lambda path: zipped(path, {"1.png": bytes(1_000_001)}), "limit of 1 MB"),
        (lambda path: zipped(path, {f"{number}.png": bytes(900_000) for number in range(9)}), "100 times its size"),
        (lambda path: zipped(path, {f"{number}.txt": b"" for number in range(3000)}), "list of files"),
    ],
)
def test_a_bad_archive_is_named_with_the_cause(tmp_path, monkeypatch, make, cause):
    for limit, value in {"MAX_MEMBER_BYTES": 10**6, "FREE_BYTES": 2 * 10**6, "MAX_DIRECTORY_BYTES": 10**5}.items():
        monkeypatch.setattr(archives, limit, value)
    make(tmp_path / "bad.zip")
    [page] = find_pages(tmp_path / "bad.zip")
    with pytest.raises(UnreadablePageError, match=cause):
        page.read()


def test_a_bad_archive_costs_nothing_that_is_stored(tmp_path, collection):
    collection.add(zipped(tmp_path / "a.zip", EXPORT), "names")
    before = collection.pages
    encrypted(tmp_path / "a.zip")
    result = run("index", tmp_path / "a.zip", "-o", collection.path)
    assert result.exit_code == 3 and "a.zip: unreadable: the archive is encrypted" in result.stderr
    assert collection.pages == before and len(before) == 3
