import numpy as np
import pytest
from PIL import Image

import writerid_fast as wf

MARKUP = """</title></svg><script>document.title = 'ran'</script><img src=x>"'&amp; =1+1"""
DECODE_ALL = """() => Promise.all([...document.querySelectorAll('image, img')].map(element => {
    const image = new Image();
    image.src = element.getAttribute('href') ?? element.src;
    return image.decode().then(() => true, () => false);
}))"""


@pytest.fixture
def show(browser, collection, tmp_path):
    """Opens a report of the answers, offline. It must load nothing else and cause no message."""
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    file = tmp_path / "report.html"

    def open_report(results, **options):
        wf.write_report(file, collection, results, **options)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [file.as_uri()]


def test_letter_forms_stand_in_columns_in_the_scans_colour_and_can_be_saved(show, collection, tmp_path, drawn):
    Image.fromarray((drawn[0][2][..., None] * (1, 0.9, 0.7)).astype(np.uint8)).save(tmp_path / "yellowed.png")
    page = show(collection.search(tmp_path / "yellowed.png", top=2, region=(100, 150, 500, 280)))
    assert all(page.evaluate(DECODE_ALL))
    rows = page.locator("details[open] .forms").first.locator("tr[class]").all()
    assert [row.locator("th bdi").last.inner_text() for row in rows[1:]] == ["ada", "bede"]
    boxes = [row.locator("img").first.bounding_box() for row in rows]
    assert len({box["x"] for box in boxes}) == 1 and boxes[0]["width"] > 150
    places = [[*map(int, place.split(","))] for place in rows[0].locator("small").all_inner_texts()]
    assert len(places) == 6 and all(x >= 100 and y >= 150 for x, y, _, _ in places)  # On the page, not in the region.

    with page.expect_download() as download:
        rows[0].locator("img").first.click()
    assert download.value.suggested_filename.endswith("yellowed_png@{},{},{},{}.jpg".format(*places[0]))
    red, _, blue = np.asarray(Image.open(download.value.path())).mean(axis=(0, 1))
    assert blue / red == pytest.approx(0.7, abs=0.05)

    assert not page.locator(".forms").last.is_visible()
    page.locator("summary").last.click()
    assert page.locator(".forms").last.is_visible()
    page.locator(".flag path").click(force=True)
    assert page.url.endswith("#section-1")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_books_strip_is_coloured_by_hand(show, collection):
    collection.set_labels(documents={page.name: "book" for page in collection.pages})
    page = show(collection.hand_changes())
    bars = page.locator(".strip .bar i").evaluate_all("bars => bars.map(bar => getComputedStyle(bar).backgroundColor)")
    assert bars[0] == bars[1] != bars[2] == bars[3]
    assert page.locator(".strip img").count() == 4 and all(page.evaluate(DECODE_ALL))


def test_names_and_labels_stay_text(show, collection, tmp_path):
    name = MARKUP.replace("/", "") + ".png"
    collection.add((tmp_path / "query.png").rename(tmp_path / name))
    labels = {page.name: MARKUP for page in collection.pages}
    collection.set_labels(labels, labels)
    page = show([*collection.search("ada/0.png"), *collection.identify(name)], title=MARKUP)
    assert page.title() == page.inner_text("h1") == page.inner_text(".legend bdi") == MARKUP
    assert {name, MARKUP} <= set(page.locator("summary bdi").all_inner_texts())
    assert page.locator("script, img[src=x]").count() == 0
