"""The review page as a user meets it: the real command, and a real browser."""

import csv
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import psutil
import pytest
from PIL import Image

import writerid_fast as wf
from writerid_fast.collection.store.catalogue import Catalogue
from writerid_fast.studies.demo.hands import Hand

pytest.importorskip("flask")
expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = """=1+1 "'></textarea><script>document.title = 'ran'</script><img src=x>"""


@contextmanager
def reviewing(folder):
    command = [Path(sys.executable).with_name("writerid-fast"), "review", folder, "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


@pytest.fixture(scope="module")
def undecided(tmp_path_factory, drawn):
    """A book: pages 1 and 2 in one hand, 3 in both, 4 and 5 in the second, and 6 a few words of the first."""
    folder, (first, second) = tmp_path_factory.mktemp("review"), drawn
    (folder / "book").mkdir()
    pages = [*first[:2], np.vstack([first[2], second[2]]), *second[:2], first[2][35:85, :200]]
    for number, page in enumerate(pages, start=1):
        Image.fromarray(page).save(folder / "book" / f"{number}.png", compress_level=1)
    wf.Collection.create(folder / "undecided", device="cpu").add(folder / "book")
    return folder / "undecided"


@pytest.fixture
def library(undecided, tmp_path):
    return wf.Collection.open(shutil.copytree(undecided, tmp_path / "library"), "cpu")


@pytest.fixture(scope="module")
def address(undecided):
    """For tests that decide nothing."""
    with reviewing(undecided) as address:
        yield address


@pytest.fixture
def page(browser):
    """It must meet no error of its script, and ask no other host."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(("data:", "http://127.0.0.1:")) or faults.append(request))
    yield page
    page.close()
    assert not faults


def decide(page, action, *arguments):
    with page.expect_navigation():
        action(*arguments)
    expect(page.locator("#message")).to_be_visible()


def drag_over_the_lower_half(page):
    sheet = page.locator("#sheet").bounding_box()
    page.mouse.move(sheet["x"] + 5, sheet["y"] + sheet["height"] / 2)
    page.mouse.down()
    page.mouse.move(sheet["x"] + sheet["width"] - 5, sheet["y"] + sheet["height"] - 5)
    page.mouse.up()
    expect(page.locator("#answers h2")).to_have_text("The rectangle")


def writers(library):
    return {page.name: page.writer for page in library.pages if page.writer}


def test_a_book_is_a_strip_whose_pages_show_their_segments_and_ink(page, address):
    page.goto(address)
    hands = page.locator(".strip .bar").all_inner_texts()
    assert len(hands) == 6 and hands[0] == hands[1] != hands[3] == hands[4]
    page.locator(".strip a").nth(2).click()
    assert {"a", "b"} == set(page.locator(".segment text").all_text_contents())

    whole = page.locator("#sheet").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator("#sheet").bounding_box()["width"] == pytest.approx(1.6 * whole, rel=0.01)
    with page.expect_response("**/ink?*") as ink:
        page.keyboard.press("i")
    expect(page.locator("#ink")).to_be_visible()
    assert ink.value.body().startswith(b"\x89PNG")


def test_a_rectangle_finds_its_hand_and_opens_as_letter_forms_beside_a_rival(page, address):
    page.goto(f"{address}page?name=3.png")
    drag_over_the_lower_half(page)
    assert page.locator("#answers td").first.inner_text() in ("4.png", "5.png")
    with page.expect_navigation():
        page.keyboard.press("1")
    query, match, rival = page.locator(".forms").first.locator("th > bdi").all_inner_texts()
    assert query.startswith("3.png@") and match in ("4.png", "5.png") and rival in ("1.png", "2.png")
    assert page.locator(".forms img").count() == 36
    assert all(int(place.split(",")[1]) >= 438 for place in page.locator(".side-0 small").all_inner_texts())


def test_decisions_outlast_the_server_hold_for_the_collection_and_can_be_undone(page, library):
    with reviewing(library.path) as address:
        for name, writer in ("1.png", "Ada"), ("4.png", MARKUP):
            page.goto(f"{address}hand?name={name}")
            page.get_by_label("Writer").fill(writer)
            decide(page, page.keyboard.press, "Enter")
        page.goto(f"{address}page?name=3.png")
        drag_over_the_lower_half(page)
        expect(page.locator("#answers .verdict")).to_contain_text(f"Written by {MARKUP}")
        decide(page, page.get_by_role("button", name=MARKUP).click)
        page.get_by_label("Note").fill(MARKUP)
        decide(page, page.get_by_text("Save the note").click)
        page.goto(f"{address}page?name=2.png")
        decide(page, page.get_by_text("A new hand").click)
        page.goto(f"{address}page?name=6.png")
        decide(page, page.get_by_text("It has no writing").click)

    [region] = [stored for stored in library.pages if stored.part_of]
    assert region.writer == MARKUP and region.box[1] == pytest.approx(440, abs=3) and "6.png" not in library
    groups = {name: group.writer for group in library.group() for name in group.pages}
    assert [groups[f"{number}.png"] for number in (1, 2, 4, 5)] == ["Ada", "Scribe A", MARKUP, MARKUP]

    with reviewing(library.path) as address:
        page.goto(f"{address}page?name=3.png")
        assert page.get_by_label("Note").input_value() == page.locator(".region text").text_content() == MARKUP
        assert page.locator("main script, img[src=x]").count() == 0
        page.goto(f"{address}decisions")
        with page.expect_download() as download:
            page.keyboard.press("e")
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            rows = {row["page"]: row for row in csv.DictReader(file)}
        assert rows["3.png"]["note"] == rows[region.name]["writer"] == f"'{MARKUP}"
        assert (rows["1.png"]["writer"], rows["6.png"]["no_writing"]) == ("Ada", "True")

        decide(page, page.keyboard.press, "u")
        assert "6.png" in library
        before = writers(library)
        page.goto(f"{address}hand?name=2.png")
        page.get_by_label("Another hand").select_option(index=0)
        decide(page, page.get_by_text("Merge with it").click)
        assert writers(library)["2.png"] == "Ada"
        decide(page, page.keyboard.press, "u")
        assert writers(library) == before


def test_a_page_that_leaves_the_middle_of_a_hand_takes_no_other_along(tmp_path, rng):
    hand, library = Hand.random(rng), wf.Collection.create(tmp_path / "library", device="cpu")
    (tmp_path / "book").mkdir()
    for number in range(7):
        Image.fromarray(hand.write_page(rng, 500, 260)).save(tmp_path / "book" / f"{number}.png", compress_level=1)
    library.add(tmp_path / "book")
    with reviewing(library.path) as address:
        httpx.post(f"{address}give", data={"name": "3.png", "writer": "Bede"}, trust_env=False).raise_for_status()
    library.upgrade()
    assert [(group.writer, len(group.pages)) for group in library.group()] == [("Scribe A", 6), ("Bede", 1)]


def test_doubtful_cases_go_by_keyboard_and_a_busy_collection_loses_no_decision(page, library):
    with reviewing(library.path) as address, ExitStack() as other_process:
        page.goto(address)
        with page.expect_navigation():
            page.keyboard.press("d")
        name = page.inner_text("h1")
        assert name in ("3.png", "6.png") and page.locator(".forms img").count()

        other_process.enter_context(Catalogue(library.path).sole_writer())
        page.keyboard.press("n")
        expect(page.locator("#message")).to_contain_text("Not saved: another process is changing")
        assert not writers(library)
        other_process.close()
        decide(page, page.get_by_role("button", name="Try again").click)
        assert page.inner_text("h1") != name
    assert [name] in [group.pages for group in library.group() if group.writer]


def test_a_missing_image_is_said_in_the_page(page, address, undecided):
    file = undecided.with_name("book") / "2.png"
    away = file.rename(file.with_suffix(".away"))
    try:
        for view in "page?name=2.png", "compare?name=1.png&with=2.png":
            page.goto(address + view)
            expect(page.locator(".problem")).to_have_text("Its file has been moved or deleted.")
    finally:
        away.rename(file)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_requests_without_the_token_or_from_other_sites_are_refused(address, undecided, method):
    def status(start, **headers):
        view = "image?name=1.png" if method == "GET" else "note"
        form = {"name": "1.png", "note": "refused"}
        return httpx.request(method, start + view, headers=headers, data=form, trust_env=False).status_code

    root, port = address.rsplit("/", 2)[0], urlsplit(address).port
    assert status(f"{root}/") == status(f"{root}/{'é' * 32}/") == status(f"{address[:-2]}/") == 403
    assert status(address, Host=f"other.example:{port}") == 403
    for origin in "http://other.example", "null", "http://127.0.0.1":
        assert status(address, Origin=origin) == 403
    assert not wf.Collection.open(undecided).decisions()


@pytest.mark.parametrize("view", ["image", "thumbnail", "ink", "page", "matches"])
def test_no_file_is_served_but_the_collections_pages(address, undecided, view):
    other = shutil.copy(undecided.with_name("book") / "1.png", undecided.with_name("other.png"))
    answers = [
        httpx.get(address + view, params={"name": name}, trust_env=False).status_code
        for name in ("1.png", str(other), "../other.png", "catalogue.sqlite")
    ]
    assert answers == [200, 404, 404, 404]


@pytest.mark.parametrize("box", ["1,2,3", "a,b,c,d", "-1,0,9,9", "9000,0,9,9"])
def test_a_wrong_rectangle_is_explained(address, box):
    answer = httpx.get(f"{address}matches", params={"name": "1.png", "box": box}, trust_env=False)
    assert answer.is_client_error and ("rectangle" in answer.text or "region" in answer.text)


def test_it_listens_on_the_loopback_address_only(address):
    port, children = urlsplit(address).port, psutil.Process().children()
    listening = [each.laddr for child in children for each in child.net_connections() if each.status == "LISTEN"]
    assert [own for own in listening if own.port == port] == [("127.0.0.1", port)]
