import gzip
import json
import os
import shutil
import signal
import socket
import threading
import time
from email.utils import formatdate

import pytest

import writerid_fast as wf
from tests.collection.mishaps import forked
from tests.command_line import run
from tests.sources.library import Library, manifest
from tests.sources.material import alto, encoded, glossed, reading_order, writing, written, zipped
from writerid_fast.collection.indexing import adding
from writerid_fast.pages import UnreadablePageError, find_pages
from writerid_fast.pages.iiif import cache, http, image, presentation
from writerid_fast.streaming import map_pages

LABELS = ["Cover", "f. 9r", "f. 9v", "f. 10r", "-", "-", "a/b #1"]
NAMES = ["Cover", "f. 9r", "f. 9v", "f. 10r", "- (5)", "- (6)", "a-b no. 1"]


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(http, "FIRST_PAUSE", 0.002)
    with Library() as library:
        library.files["/book"] = manifest(library.base, LABELS)
        yield library
        library.shutdown()


@pytest.fixture
def offline(monkeypatch):
    """Fails the test if anything looks up a name or connects."""
    attempts = []

    def refuse(*arguments):
        attempts.append(arguments)
        raise AssertionError(arguments)

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not attempts


def problem_of(source):
    with pytest.raises(UnreadablePageError) as caught:
        next(find_pages(source)).read()
    return caught.value.cause


@pytest.mark.parametrize("version", [2, 3])
def test_a_book_is_indexed_from_a_troublesome_server(library, collection, version):
    library.files["/book"], library.seconds_a_reply = manifest(library.base, LABELS, version), 0.01
    library.faults = {
        "/book": [(302, {"Location": "/moved/book"})],
        "/0/full": [(307, {"Location": "/moved/image/0/full/4000,2000/0/default.jpg"})],
        "/1/full": ["cut", (500,)],
        "/2/": [(404,)] * 9,
        "/3/full": [(429, {"Retry-After": "0"})],
        "/4/full": [(403,)] * 9,
    }
    result = run("index", f"{library.base}/book", "-o", collection.path)
    assert result.exit_code == 3 and "5 pages, 1 document" in result.stdout
    assert "f. 9v: unreadable: the server answers 404" in result.stderr
    assert "- (5): unreadable: the server answers 403" in result.stderr
    assert library.most_connections == 2
    assert (collection["Cover"].document, collection["Cover"].link) == ("MS 1", f"{library.base}/view")

    library.faults, library.requests = {}, []
    assert collection.add(f"{library.base}/book").encoded == ["f. 9v", "- (5)"]
    assert sorted(library.images_asked()) == [f"/image/{number}/full/4000,2000/0/default.jpg" for number in (2, 4)]
    assert reading_order(collection) == [NAMES]
    assert abs(collection.read("f. 9r").astype(int) - writing(1, 1)).mean() < 4


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_holds_back_every_request_to_the_host(library, header):
    library.faults, library.seconds_a_reply = {"/0/info": [lambda: (429, {"Retry-After": header()})]}, 0.02
    assert not any(outcome.error for outcome in map_pages(len, f"{library.base}/book", "cpu"))
    refused = next(moment for path, moment in library.requests if "/0/info" in path)
    assert sum(refused < moment < refused + 1 for _, moment in library.requests) <= 2  # Those under way.


def test_a_host_that_stays_busy_or_wants_a_long_pause_is_left_alone(library):
    library.files["/long"], library.faults = manifest(library.base, range(1, 100)), {"/image": [(503,)] * 1000}
    errors = [outcome.error.cause for outcome in map_pages(len, f"{library.base}/long", "cpu")]
    assert len(errors) == 99 and "503" in errors[0] and "try again later" in errors[-1] and len(library.requests) < 30
    with Library() as other:
        other.faults = {"/": [(429, {"Retry-After": "7200"})]}
        assert "pause of 120 minutes" in problem_of(f"{other.base}/book")
        other.shutdown()


def test_downloading_goes_on_while_one_thread_computes(library):
    started, later_image, overlapped = threading.Event(), threading.Event(), []
    library.faults = {"/6/full": [lambda: started.wait(10) and later_image.set()]}

    def compute(page):
        started.set()
        overlapped.append(later_image.wait(10))

    list(map_pages(compute, f"{library.base}/book", "cpu", threads=1))
    assert overlapped == [True] * 7


def test_a_killed_run_resumes_without_downloading_twice(library, collection):
    def add():
        adding.SECONDS_BETWEEN_COMMITS = 0
        collection.add(f"{library.base}/book", progress=lambda _, done, __: done == 3 and os.kill(os.getpid(), 9))

    assert forked(add) == -signal.SIGKILL
    added = collection.add(f"{library.base}/book")
    assert (added.unchanged, added.encoded) == (NAMES[:3], NAMES[3:])
    assert len(library.images_asked()) <= len(NAMES) + http.CONNECTIONS


def test_the_cache_is_bounded_and_keeps_what_was_used_last(library, cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 4 * len(encoded(writing(1), "jpeg")))
    first, *others = find_pages(f"{library.base}/book")
    for page in others:
        for each in first, page:
            each.read()
        assert sum(file.stat().st_size for file in cache_folder.iterdir()) <= cache.MAX_BYTES
    assert len(library.images_asked()) == 7 > len(list(cache_folder.iterdir()))


def test_stored_pages_outlive_the_cache(library, collection, cache_folder):
    collection.add(f"{library.base}/book")
    shutil.rmtree(cache_folder)
    assert len(collection.upgrade().encoded) == 7 and collection.read("Cover").shape == (300, 600)


def test_a_reply_that_is_no_image_is_not_kept(library):
    library.faults = {"/0/full": [(200, {}, b"<html>Please log in")]}
    assert "not an image" in problem_of(f"{library.base}/book")
    assert next(find_pages(f"{library.base}/book")).read().shape == (300, 600)


def test_the_plain_image_serves_where_the_service_is_refused_but_not_where_it_fails(library):
    library.faults = {"/0/info": [(200, {}, b"<html>")], "/1/info": [(500,)] * 5}
    library.faults["/plain"] = [(200, {}, encoded(writing(1), "jpeg"))] * 2
    assert [outcome.error is None for outcome in map_pages(len, f"{library.base}/book", "cpu")][:3] == [
        True,
        False,
        True,
    ]


def test_canvases_and_archives_are_queries(library, collection, tmp_path):
    collection.add(f"{library.base}/book")
    library.files["/other"] = manifest(library.base, ["new"], first=20)
    archive = zipped(tmp_path / "a.zip", {"1.png": encoded(writing(1, 3))})
    canvas, member = collection.search([f"{library.base}/other", archive])
    assert canvas.query == "new" and len(canvas.matches) == 7 and member.matches[0].page == "f. 10r"


def test_a_new_order_costs_no_download_and_a_removed_canvas_returns_by_number(library, collection):
    collection.add(book := f"{library.base}/book")
    collection.remove("Cover")
    library.files["/book"]["items"].reverse()
    library.requests.clear()
    assert not collection.add(book).encoded and reading_order(collection) == [NAMES[:0:-1]]
    assert [path for path, _ in library.requests] == ["/book"]
    assert collection.add(f"{book}#7").encoded == ["Cover"]


def test_collections_hold_documents_and_may_be_paged_nested_or_circular(library, collection):
    library.files |= {
        "/top": {"@type": "sc:Collection", "first": "page1"},
        "/page1": {"@type": "sc:Collection", "manifests": [{"@id": "a"}, {"@id": "gone"}], "next": "page2"},
        "/page2": {"@type": "sc:Collection", "collections": [{"@id": "top"}, {"@id": "inner"}], "next": "page1"},
        "/inner": {"type": "Collection", "items": [{"type": "Collection", "items": [{"id": "b"}, {"id": "a"}]}]},
        "/a": manifest(library.base, ["1r", "1v"], 2, "A"),
        "/b": manifest(library.base, ["1r"], 3, "B", first=2),
    }
    added = collection.add(f"{library.base}/top")
    assert reading_order(collection) == [["A/1r", "A/1v"], ["B/1r"]] and list(added.left_out) == [
        f"{library.base}/gone"
    ]


def test_two_manifests_with_the_same_labels_stay_apart(library, collection):
    for number, name in enumerate("abc"):
        library.files[f"/{name}"] = manifest(library.base, ["1r"], title="Psalter" if number else "Hours", first=number)
    collection.add(f"{library.base}/a")
    collection.add([f"{library.base}/b", f"{library.base}/c"])
    assert reading_order(collection) == [["1r"], ["b/Psalter/1r"], ["c/Psalter/1r"]]


def test_encode_takes_a_manifest_from_a_file_and_resumes(library, tmp_path, model_path):
    file = written(tmp_path, {"manifest": json.dumps(library.files["/book"])}) / "manifest"
    results = [run("encode", file, "-o", tmp_path / "out.npz", "--model", model_path).stdout for _ in range(2)]
    assert "7 pages" in results[0] and "7 unchanged" in results[1] and len(library.images_asked()) == 7


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, {}, b"<!DOCTYPE html>"), "web page"),
        ((200, {}, b'{"type": "Manif'), "JSON is broken"),
        ((200, {}, b"[" * 100_000), "JSON is broken"),
        ((200, {}, b'{"name": "package"}'), "no IIIF manifest"),
        ((200, {}, b'{"type": "Manifest", "items": 7}'), "no canvases"),
        ((200, {}, b'{"type": "Manifest", "items": [{"items": "x"}]}'), "no image"),
        ((200, {}, json.dumps({"type": "Manifest", "items": [{}] * 50_001}).encode()), "limit of 50,000 pages"),
        ((200, {}, json.dumps({"type": "Collection", "items": [{}] * 10_001}).encode()), "limit of 10,000 members"),
        ((200, {}, b"[" + b"0," * 2_000_000), "limit of 2,000,000 values"),
        ((200, {"Content-Length": 10**9}), "limit of 30 MB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(31 * 10**6), 1)), "limit of 30 MB"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b"x"), "compressed more than once"),
        ((302, {"Location": "/book"}), "redirects more than"),
        ((302, {"Location": "ftp://127.0.0.1/book"}), "no http or https address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_manifest_is_named_with_the_cause(library, reply, cause):
    library.faults = {"/book": [reply] * 20}
    assert cause in problem_of(f"{library.base}/book")


def test_collections_nest_only_so_deep(library):
    library.files = {f"/{depth}": {"type": "Collection", "items": [str(depth + 1)]} for depth in range(20)}
    assert "limit of 10 levels" in problem_of(f"{library.base}/0")


def test_a_manifest_leads_only_to_addresses_and_into_its_own_folder(library, tmp_path):
    outside = (
        written(tmp_path, {"outside.png": encoded(writing(1)), "in/sub/a b.png": encoded(writing(2))}) / "outside.png"
    )
    (tmp_path / "in/link.png").symlink_to(outside)
    ids = ["sub/a%20b.png", "../outside.png", "%2e%2e/outside.png", "link.png", str(outside), outside.as_uri()]
    document = {"@type": "sc:Manifest", "sequences": {"canvases": [{"images": {"resource": name}} for name in ids]}}
    document["related"], library.files["/local"] = "javascript:alert(1)", document
    file = written(tmp_path / "in", {"m.json": json.dumps(document)}) / "m.json"
    packed = zipped(tmp_path / "in/a.zip", {"m.json": json.dumps(document), "sub/a b.png": encoded(writing(2))})
    for source, readable in (file, ["1"]), (packed / "m.json", ["1"]), (f"{library.base}/local", []):
        assert [outcome.name for outcome in map_pages(len, source, "cpu") if not outcome.error] == readable
    assert next(find_pages(file)).place.link is None


def info(profile, width=6000, height=9000, version=2, **facts):
    return {
        "@context": f"http://iiif.io/api/image/{version}/context.json",
        "profile": profile,
        "width": width,
        "height": height,
    } | facts


@pytest.mark.parametrize(
    ("service", "size"),
    [
        (info("level1", version=3), "2000,"),
        (info("level2", 1000, 1500, 3), "max"),
        (info(["level2.json"], 1000, 1500), "full"),
        (info(["level1.json", {"maxWidth": 1500}]), "1000,"),
        (info("level1", version=3, maxWidth=5000, maxHeight=900), "600,"),
        (info("level1", version=3, maxArea=1_500_000), "1000,"),
        (info(["level0.json", {"supports": ["sizeByW"]}]), "2000,"),
        (
            info("level0", sizes=[{"width": width, "height": width * 3 // 2} for width in (6000, 3000, 1500)]),
            "3000,4500",
        ),
        (info("level0", sizes=[{"width": 100, "height": 150}]), "full"),
        (info(["level0", {"maxWidth": 150}], sizes=[{"width": 100, "height": 150}]), "100,150"),
        (info("level0", version=3), "max"),
        (info("level1", "wide", None), "full"),
    ],
)
def test_the_size_is_one_that_the_service_must_give(service, size):
    assert next(image.requests_for(service)) == f"full/{size}/0/default.jpg"


def test_without_an_address_nothing_connects(tmp_path, collection, offline):
    xml = '<!DOCTYPE alto SYSTEM "http://127.0.0.1/alto.dtd">' + alto()
    files = {"1.png": encoded(glossed()), "1.xml": xml, "manifest.json": json.dumps(manifest("http://127.0.0.1", "a"))}
    zipped(written(tmp_path / "scans", files) / "export.zip", files)
    assert len(collection.add(tmp_path / "scans").encoded) == 2
    assert wf.Collection.open(collection.path).search(writing(1))[0].matches


PAGES = {
    "artic-manifest": 2, "biblissima-manifest": 22, "bl-manifest": 20, "body-choice": 19, "europeana": 1, "ghent": 1,
    "iiif-fixture-manifest": 1, "manifest-l0": 24, "nlw-manifest": 12, "sbb-test": 17, "stanford-manifest": 2,
    "villanova-manifest": 2, "wikimedia-proxy": 1, "accompanying-canvas": 0, "bodleian": 1, "ocean-liners": 1,
    "start-canvas": 5, "paginated-collection": 0,
}  # fmt: skip
MEMBERS = {"biblissima-collection": 12, "wellcome-collection": 4}


def test_real_manifests_are_counted_and_nothing_is_fetched(data_folder, offline):
    files = {file.stem: str(file) for file in data_folder.glob("exports/iiif/*/*.json")}
    assert {name: len(presentation.members_of(presentation.load(files.pop(name))[0])) for name in MEMBERS} == MEMBERS
    assert {name: sum(bool(page.place.container) for page in find_pages(file)) for name, file in files.items()} == PAGES
    assert "limit of 10,000 members" in problem_of(files["paginated-collection"])
