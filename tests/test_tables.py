"""Tables as catalogues and spreadsheets give them. No column may be taken for another."""

import io
import sys
import tracemalloc

import openpyxl
import pytest

import writerid_fast as wf
from tests.command_line import run
from tests.test_pages import saved, scribble
from writerid_fast.cli.rows import print_csv
from writerid_fast.pages.labels import LabelSource, ListedPage

PAGES = ["1.jpg", "2.jpg", "9.jpg", "10.jpg"]


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return tmp_path / "labels.csv"

    return write


def for_a_collection(path, **columns):
    return LabelSource(path, **columns).read(list(map(ListedPage.of, PAGES)))


@pytest.mark.parametrize("header", ['"","file","writer"', "page,file,writer", "Nr,Bild,writer", "no,page,writer"])
def test_row_numbers_are_not_file_names(table, header):
    path = table(f"{header}\n1,9.jpg,Bede\n2,10.jpg,Bede\n")
    assert wf.read_labels(path, PAGES).labels == [None, None, "Bede", "Bede"]
    with pytest.raises(ValueError, match="no row has both"):
        wf.read_labels(path, PAGES[:2])


def test_two_columns_that_name_other_pages_are_listed(table):
    path = table("nr,scan,writer\n1,9,Bede\n2,10,Bede\n")
    with pytest.raises(ValueError, match="which column names the pages.*1 nr, 2 scan, 3 writer"):
        wf.read_labels(path, PAGES)
    assert wf.read_labels(path, PAGES, page_column="scan").labels == [None, None, "Bede", "Bede"]


def test_an_empty_column_of_writers_gives_none(table):
    path = table("file,writer,shelfmark\n1.jpg,,MS 1\n2.jpg,,MS 2\n")
    assert wf.read_labels(path, PAGES).labels == [None] * 4
    assert for_a_collection(path) == ([None] * 4, ["MS 1", "MS 2", None, None])


@pytest.mark.parametrize("header", ["file,copyist,script", "file,copyist,shelfmark"])
def test_a_script_or_shelfmark_is_never_the_writer(table, header):
    path = table(f"{header}\n1.jpg,Ada,A\n2.jpg,Bede,A\n")
    for read in for_a_collection, lambda path: wf.read_labels(path, PAGES):
        with pytest.raises(ValueError, match="1 file, 2 copyist"):
            read(path)
    assert for_a_collection(path, label_column="copyist")[0][:2] == ["Ada", "Bede"]


def test_each_kind_of_label_takes_its_own_column(table):
    path = table("file,script,writer\n1.jpg,Uncial,Ada\n")
    assert [LabelSource(path, kind=kind).labels(PAGES).labels[0] for kind in ("writer", "class")] == ["Ada", "Uncial"]
    with pytest.raises(ValueError, match="which column holds the labels"):
        for_a_collection(table("file,script\n1.jpg,Uncial\n"))


def test_clamm17s_test_table(table, tmp_path):
    path = table("ICDAR_CLAMM;FILE_NAME;Script_type_ICDAR2017;DATE_ICDAR\nTask_1_3;1.tif;5;11\nTask_1_3;2.tif;2;9\n")
    assert wf.read_labels(path, PAGES).labels == ["5", "2", None, None]
    for seed in 1, 2:
        saved(tmp_path / f"ICDAR2017_CLaMM_task1_task3/{seed}.tif", scribble(seed))
    path.rename(tmp_path / "ICDAR2017_CLaMM_task1_task3/@ICDAR2017_CLaMM_task1_task3.csv")
    assert wf.open_dataset(tmp_path / "ICDAR2017_CLaMM_task1_task3").labels() == ["5", "2"]


def test_another_code_page_is_read_when_named_and_else_refused(table, tmp_path):
    path = table("file;writer\n1.jpg;Łukasz\n2.jpg;Łukasz\n", "cp1250")
    with pytest.raises(ValueError, match=r"line 2 is not utf-8.*--encoding"):
        wf.read_labels(path, PAGES)
    with pytest.raises(ValueError, match="no encoding called"):
        wf.read_labels(path, PAGES, encoding="polish")
    for seed in 1, 2:
        saved(tmp_path / f"in/{seed}.jpg", scribble(seed))
    for command in ["index", "-o", tmp_path / "c"], ["evaluate"]:
        assert run(*command, tmp_path / "in", "--labels", path, "--encoding", "cp1250").exit_code == 0
    assert wf.Collection.open(tmp_path / "c")["1.jpg"].writer == "Łukasz"


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet("Hands")
    for row in ["Hands of 1914"], [], ["file", "writer", "year"], [1, "Zoé", 1914], ["2.jpg", 12.0], ["9.jpg", None, 3]:
        sheet.append(row)
    book.save(path := tmp_path / "labels.xlsx")
    assert wf.read_labels(path, PAGES).labels == ["Zoé", "12", None, None]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(ValueError, match="the sheets Hands, Hands Copy all name pages"):
        wf.read_labels(path, PAGES)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"no intact \.xlsx"):
        wf.read_labels(path, PAGES)


@pytest.mark.parametrize("header", ["file,writer,note", "Datei,Schreiber,Notiz"])
def test_one_long_note_costs_memory_in_proportion(table, header):
    rows = [f"{number}.jpg,Ada,{'a b ' * 50_000 * (number == 7)}" for number in range(5_000)]
    path = table("\n".join([header, *rows]))
    tracemalloc.start()
    labels = wf.read_labels(path, PAGES, label_column=2).labels
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert labels == ["Ada"] * 4 and peak < 250 * path.stat().st_size


def test_redirected_csv_is_utf_8_with_single_line_ends_on_windows(monkeypatch):
    windows = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", windows)
    print_csv(["writer"], [["Łukasz"]])
    windows.flush()
    assert windows.buffer.getvalue() == "writer\r\nŁukasz\r\n".encode()
