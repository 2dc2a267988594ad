from pathlib import Path

import numpy as np
import pytest
from lxml import etree

from tests.command_line import run
from tests.sources.material import HEIGHT, MAIN, MARGIN, WIDTH, alto, encoded, glossed, page_xml, writing, written
from writerid_fast.model.page_vectors import PageVectors
from writerid_fast.pages import UnreadablePageError, find_pages, layout
from writerid_fast.pages.layout import read_lines
from writerid_fast.pages.tagging import write_hands

SHAPE = HEIGHT, WIDTH
IMAGE = {"1.png": encoded(glossed())}


def lines_in(tmp_path, text, shape=SHAPE):
    return read_lines(written(tmp_path, {"1.xml": text}) / "1.xml", 0, shape)


@pytest.mark.parametrize(
    "text", [alto(), alto(scale=2.5, version=2), alto(version=3), page_xml(), page_xml(date="2013")]
)
def test_every_version_gives_the_same_lines_in_the_images_pixels(tmp_path, text):
    main, margin = lines_in(tmp_path, text, (2 * HEIGHT, 2 * WIDTH))
    assert (main.id, main.kind, margin.kind, margin.zone) == ("line0", "main", "margin", "zone1")
    np.testing.assert_allclose(margin.polygon, [(0, 600), (1200, 600), (1200, 960), (0, 960)], atol=0.01)


@pytest.mark.parametrize(
    ("types", "kinds"),
    [
        ([("MainZone#2",), ("MainZone", "InterlinearLine"), ("NumberingZone",), ("",)], "main interlinear other other"),
        ([("MainZone", "HeadingLine:rubric"), ("MainZone", "DropCapitalLine")], "main other"),
        ([("Title",), ("Commentary",), ("",)], "main main main"),
        ([("",), ("MarginTextZone",), ("StampZone",)], "main margin other"),
        ([("MarginTextZone",)], "main"),
    ],
)
def test_types_say_what_is_main_text(tmp_path, types, kinds):
    lines = lines_in(tmp_path, alto([(zone, MAIN, *line) for zone, *line in types]))
    assert [line.kind for line in lines] == kinds.split()


@pytest.mark.parametrize("place", ["1.xml", "alto/1.xml", "page/1.xml"])
def test_the_vector_comes_from_the_main_text(tmp_path, model, place):
    image = written(tmp_path, IMAGE | {place: page_xml()}) / "1.png"
    found, main, whole = model.encode([image, writing(1), glossed()])
    assert found @ main > whole @ main + 0.05
    [by_its_xml] = find_pages(tmp_path / place)
    [without] = find_pages(image, layout=False)
    np.testing.assert_array_equal(model.encode([by_its_xml, without]), [found, whole])


@pytest.mark.parametrize("text", [alto([]), "<record><title>Not a layout</title></record>"])
def test_xml_without_lines_leaves_the_choice_to_the_model(tmp_path, model, text):
    np.testing.assert_array_equal(*model.encode([written(tmp_path, IMAGE | {"1.xml": text}) / "1.png", glossed()]))


def test_a_folder_of_xml_is_matched_by_name_and_never_to_two_books(tmp_path):
    written(
        tmp_path,
        {f"scans/{book}/1.png": IMAGE["1.png"] for book in "ab"} | {f"xml/{book}/alto/1.xml": alto() for book in "ab"},
    )
    found = find_pages(tmp_path / "scans", tmp_path / "xml")
    assert [page.layout for page in found] == [str(tmp_path / "xml" / book / "alto/1.xml") for book in "ab"]
    with pytest.raises(ValueError, match="could belong to"):
        list(find_pages(tmp_path / "scans", written(tmp_path / "flat", {"1.xml": alto()})))
    with pytest.raises(ValueError, match="no ALTO or PAGE file"):
        list(find_pages(tmp_path / "scans", tmp_path / "scans"))


def test_encode_says_that_it_uses_xml_and_follows_its_changes(tmp_path, model_path):
    scans, output = written(tmp_path / "scans", IMAGE | {"1.xml": alto()}), tmp_path / "out.npz"

    def encode(*options):
        result = run("encode", scans, "-o", output, "--model", model_path, *options)
        return "ALTO or PAGE files for 1 of 1" in result.stderr, "unchanged" in result.stdout, PageVectors.load(output)

    results = [encode(), encode(), encode("--no-layout")]
    written(scans, {"1.xml": alto([("MainZone", MARGIN)])})
    results.append(encode())
    assert [result[:2] for result in results] == [(True, False), (True, True), (False, False), (True, False)]
    assert len({result[2].vectors.tobytes() for result in results}) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (alto()[:300], "XML is broken"),
        ("", "empty"),
        ("<a>" * 1000, "XML is broken"),
        (alto().replace('HPOS="0"', 'HPOS="left"'), "no number"),
        (alto().replace('HPOS="0"', 'HPOS="nan"'), "limit"),
        (alto().replace(f'Page WIDTH="{WIDTH}"', 'Page WIDTH="300"'), "300 x 480, but the image is 600 x 480"),
        (alto() + " " * 200_000, "limit of 0 MB"),
        (alto([("MarginTextZone", MARGIN)] * 501), "500 zones"),
        (page_xml().replace('points="', 'points="' + "1,1 " * 10_000), "corners in a line"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_xml_is_named_with_the_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(layout, "MAX_XML_BYTES", 200_000)
    with pytest.raises(UnreadablePageError, match=f"1.xml: .*{cause}"):
        lines_in(tmp_path, text)


def test_xml_reads_no_other_file(tmp_path):
    written(tmp_path, {"secret.txt": "hidden", "outside.png": IMAGE["1.png"]})
    declaration = f'<!DOCTYPE alto [<!ENTITY e SYSTEM "{(tmp_path / "secret.txt").as_uri()}"><!ENTITY f "expanded">]>'
    folder = written(tmp_path / "in", {"1.xml": declaration + alto().replace("1.png", "&e;&f;")})
    with pytest.raises(UnreadablePageError, match="declares entities"):
        layout.parse(folder / "1.xml")
    [page] = find_pages(written(folder, {"2.xml": alto().replace("1.png", "../outside.png")}) / "2.xml")
    with pytest.raises(UnreadablePageError, match="does not lie beside it"):
        page.read()


@pytest.mark.parametrize("text", [alto(), alto().replace("Tags>", "Styles>"), page_xml()])
def test_hands_go_into_a_copy_and_replace_earlier_ones(tmp_path, text):
    before, source, first, second = lines_in(tmp_path, text), *(tmp_path / f"{number}.xml" for number in (1, 2, 3))
    write_hands(source, {"line0": "Old", "line1": "Old"}, first)
    write_hands(first, {"line1": "<B>; & co"}, second)
    root = etree.parse(second).getroot()
    main, margin = root.iter("{*}TextLine")
    if "PcGts" in text:
        assert margin.get("custom") == r"readingOrder {index:0;} hand {name:<B>\u003b & co;}"
    else:
        [tag] = root.xpath("//*[@TYPE='hand']")
        assert (tag.get("LABEL"), margin.get("TAGREFS")) == ("<B>; & co", f"L1 {tag.get('ID')}")
    assert "hand" not in str(main.attrib) and "Old" not in second.read_text() and source.read_text() == text
    assert [line.kind for line in read_lines(second, 0, SHAPE)] == [line.kind for line in before]
    with pytest.raises(ValueError, match="copy"):
        write_hands(source, {}, source)


def test_real_exports(data_folder):
    export = data_folder / "exports/escriptorium"
    for page in find_pages(export):
        shape = page.read().shape
        by_alto, by_page = page.lines(shape), read_lines(export / "page" / f"{page.file.stem}.xml", 0, shape)
        assert len(by_alto) == Path(page.layout).read_text().count("<TextLine ")
        assert [line.id for line in by_alto] == [line.id for line in by_page]
        np.testing.assert_allclose(by_alto[0].polygon, by_page[0].polygon)
    [file] = (data_folder / "exports/transkribus/page").iterdir()
    assert len(read_lines(file, 0, (2151, 1423))) == file.read_text().count("<TextLine ")
