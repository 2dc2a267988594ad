import pytest

import writerid_fast as wf

PAGES = ["1-a.jpg", "1-b.jpg", "2_c.tif"]


@pytest.fixture
def labels_from(tmp_path):
    def read(text, pages=PAGES, encoding="utf-8", **options):
        (tmp_path / "labels").write_bytes(text.encode(encoding))
        return wf.read_labels(tmp_path / "labels", pages, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1-a 1\n1-b 1\n2_c 2\n",
        "1-a.jpg   1\n1-b.jpg 1\n2_c.tif 2",
        "1-a.jpg,1\n1-b.jpg,1\n2_c.tif,2\n",
        "1,1-a.jpg\n1,1-b.jpg\n2,2_c.tif\n",
        "FILE_NAME;SCRIPT_TYPE\n1-a.jpg;1\n1-b.jpg;1 \n2_c.tif;2\n",
        "Bild;Schreiber\n1-a.png;1\n1-b.png;1\n2_c.png;2\n",
        "\ufeffHands of 1914\t\r\n\t\r\nfile\twriter\r\n1-a.jpg\t1\r\n\r\n1-b.jpg\t1\r\n2_c.tif\t2\r\n\t\r\n",
        'writer,note,path\n1,"torn, faded",scans/1-a.jpg\n1,,.\\1-b.jpg\n2,,C:\\scans\\2_c.tif\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_layouts(labels_from, caplog, text, encoding):
    assert labels_from(text.lstrip("\ufeff") if encoding == "utf-16" else text, encoding=encoding).labels == list("112")
    assert not caplog.text


def test_spaces_and_accents(labels_from):
    assert labels_from("à Noé.png Zoé\n", ["a\u0300 Noe\u0301.png"]).labels == ["Zoé"]


def test_spellings_of_one_class(labels_from):
    text = "1-a;Humanistic_Cursive\n1-b;Humanistic_cursive \n2_c;Uncial"
    assert labels_from(text).labels == ["Humanistic_Cursive", "Humanistic_Cursive", "Uncial"]


def test_columns_are_chosen_by_header_or_listed(labels_from):
    text = "shelfmark,image,copyist\nA,1-a.jpg,x\nB,1-b.jpg,x\nC,2_c.tif,y\n"
    with pytest.raises(ValueError, match="1 shelfmark, 2 image, 3 copyist"):
        labels_from(text)
    with pytest.raises(ValueError, match="no single column is called 'hand'"):
        labels_from(text, label_column="hand")
    assert labels_from(text, label_column="Copyist").labels == list("xxy")
    assert labels_from(text, page_column=2, label_column=1).labels == list("ABC")


def test_one_file_name_in_two_folders(labels_from):
    pages = ["a/1.jpg", "b/1.jpg"]
    assert labels_from("a/1.jpg,x\nscans/b/1,y", pages).labels == ["x", "y"]
    with pytest.raises(ValueError, match=r"could mean any of a/1\.jpg, b/1\.jpg"):
        labels_from("1.jpg,x", pages)


def test_nothing_is_dropped_in_silence(labels_from, caplog):
    result = labels_from("9-z.jpg,9\n1-a.jpg,1\n1-a.jpg,1\n2_c.tif,2\n2_c.tif,3\n")
    assert result.labels == ["1", None, None]
    assert (result.absent, result.unlabelled, result.conflicts) == (["9-z.jpg"], ["1-b.jpg"], {"2_c.tif": ["2", "3"]})
    assert all(name in caplog.text for name in ["9-z.jpg", "1-b.jpg", "2_c.tif"])


def test_a_files_label_serves_its_pages(labels_from):
    assert labels_from("b.tif,x\nb.tif#3,y", ["b.tif", "b.tif#2", "b.tif#3"]).labels == list("xxy")


@pytest.mark.parametrize(
    ("text", "expected"), [("b.tif,x\nb.tif#2,\nb.tif#3,?", ["x", None, None]), ("b.tif#1,x", ["x", None, None])]
)
def test_a_row_for_one_page_holds_for_just_that_page(labels_from, text, expected):
    assert labels_from(text, ["b.tif", "b.tif#2", "b.tif#3"]).labels == expected


@pytest.mark.parametrize("text", ["file,writer", "other.jpg,1", "1-a.jpg\n1-b.jpg"])
def test_a_table_that_labels_no_page_is_refused(labels_from, text):
    with pytest.raises(ValueError, match="no row has both"):
        labels_from(text)


def test_an_empty_table_is_called_empty(labels_from):
    with pytest.raises(ValueError, match="is empty"):
        labels_from("\r\n")


def test_invisible_differences_do_not_count(labels_from):
    pages = ["a 1.jpg", "b.jpg", "c.jpg", "d.jpg"]
    text = "a\u00a01.jpg,Zoe\u0301\n\ufeffb.jpg\0\0,Zo\u00e9\nc.jpg\u200b,12\nd.jpg,12.0"
    first, second, *numbers = labels_from(text, pages).labels
    assert first == second is not None
    assert numbers == ["12", "12"]


def test_placeholders_are_no_writer(labels_from, caplog):
    result = labels_from("1-a,#N/A\n1-b,?\n2_c,Unknown")
    assert (result.labels, result.unlabelled) == ([None, None, "Unknown"], PAGES[:2])
    assert "leave the cell empty" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,writer\n1-a,Smith, John\n1-b,Smith, Jane\n2_c,Bede", "'1-a' has more cells than the header"),
        ("file writer\n1-a Bede\n1-b John Smith\n2_c John Doe", "cut at 'John'"),
        ('1-a,Bede\n1-b,"Smith\n2_c,Bede', "quote before 'Smith' is not closed"),
    ],
)
def test_labels_are_never_cut_or_joined_in_silence(labels_from, text, message):
    with pytest.raises(ValueError, match=message):
        labels_from(text)


def test_folders_and_file_names():
    assert wf.read_labels("folders", ["ann/1.jpg", "bo/x/1.jpg", "2.jpg"]).labels == ["ann", "bo", None]
    assert wf.read_labels(None, [*PAGES, "3.tif#2"]).labels == list("1123")
    with pytest.raises(ValueError, match="several folders"):
        wf.read_labels(None, ["ann/1.jpg", "bo/1.jpg"])
