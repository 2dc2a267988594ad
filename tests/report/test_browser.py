import io
import shutil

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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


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


def pixels(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB")).astype(int)


def test_pages_stand_side_by_side_with_marks_that_can_be_hidden(show, collection, tmp_path):
    page = show(collection.search(tmp_path / "query.png", top=2))
    assert all(page.evaluate(DECODE_ALL))
    left, right = page.locator("details[open] .page").all()
    assert left.bounding_box()["x"] + left.bounding_box()["width"] <= right.bounding_box()["x"]
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    for side in left, right:
        assert side.locator("rect").count() == 4
        assert (pixels(side) @ (1, 0, -1) > 40).any()  # Orange.
    page.uncheck("#marks")
    assert abs(pixels(left) @ (1, 0, -1)).max() < 40 and pixels(left).std() > 15  # Grey, and written on.

    assert not page.locator(".pair").last.is_visible()
    page.locator("summary").last.click()
    assert page.locator(".pair").last.is_visible()
    page.locator(".flag path").click(force=True)
    assert page.url.endswith("#section-1")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_names_and_labels_stay_text(show, collection, tmp_path):
    name = MARKUP.replace("/", "") + ".png"
    collection.add((tmp_path / "query.png").rename(tmp_path / name))
    labels = {page.name: MARKUP for page in collection.pages}
    collection.set_labels(labels, labels)
    page = show([*collection.search("ada/0.png"), *collection.identify(name)], title=MARKUP)
    assert page.title() == page.inner_text("h1") == page.inner_text(".legend") == MARKUP
    assert {name, MARKUP} <= set(page.locator("summary bdi").all_inner_texts())
    assert page.locator("script, img[src=x]").count() == 0
