"""The page that both reports share, on planted names and pictures."""

import numpy as np
import pytest
from PIL import Image

from helpers import encode, picture
from rennet.project.checked_files import LocalFile
from rennet.report.page import layout
from rennet.report.page.blocks import Strip, Text, Tile

HEBREW, ARABIC, LONG = "גבינה צהובה", "جبنة بيضاء", "a very long name " * 15
TILES = [
    Tile("a", f"{HEBREW}/{ARABIC}/1.jpg", [f"{HEBREW} → {ARABIC}, 45%"]),
    Tile("a", f"{LONG}/the end.jpg", [LONG, "→ brie, 90%"]),
    Tile("a", "x/\u202egpj.exe", []),
]
# How far from the left each of some words starts, in an element's text.
LEFT_EDGES = """(element, words) => words.map(word => {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
    while (!texts.nextNode().data.includes(word));
    range.setStart(texts.currentNode, texts.currentNode.data.indexOf(word));
    range.setEnd(texts.currentNode, range.startOffset + word.length);
    return range.getBoundingClientRect().left;
})"""


def rendered(folder, image, tiles):
    (folder / "a.png").write_bytes(encode(image, "PNG"))
    sections = {"First": [Text("Run `rennet pin`.")], "Pictures": [Strip("Some", tiles)]}
    return layout.render_page("x", sections, lambda _: [LocalFile.at(folder / "a.png")])


@pytest.fixture
def shown(page, tmp_path):
    (tmp_path / "page.html").write_text(rendered(tmp_path, picture(0, (800, 600)), TILES), "utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    return page


def test_a_picture_is_enlarged_by_click_or_keyboard_and_closed_by_escape(shown):
    image = shown.locator("figure img").first
    small = image.bounding_box()["width"]
    image.click()
    assert image.bounding_box()["width"] > 3 * small
    assert image.evaluate("one => one.naturalWidth") > 2 * small
    shown.keyboard.press("Escape")
    assert image.bounding_box()["width"] == small
    shown.locator("figure button").first.press("Enter")
    assert image.bounding_box()["width"] > 3 * small


def test_right_to_left_names_reverse_nothing(shown):
    figure = shown.locator("figure").first
    figure.locator("img").click()  # So that each line is wide enough not to wrap.
    for line, words in ((".line", [HEBREW, "→", ARABIC, "45"]), (".path", [HEBREW, ARABIC, "1."])):
        edges = figure.locator(line).evaluate(LEFT_EDGES, words)
        assert edges == sorted(edges)
    assert shown.locator("figcaption").last.inner_text() == r"x/\u202egpj.exe"


def test_a_long_name_hides_nothing_and_is_whole_when_enlarged(shown):
    figure = shown.locator("figure").nth(1)
    caption = figure.locator("figcaption")
    _, predicted, path = caption.inner_text().split("\n")
    assert predicted == "→ brie, 90%" and path.endswith("/the end.jpg") and "…" in path
    assert caption.evaluate("one => one.scrollHeight <= one.clientHeight")
    figure.locator("img").click()
    assert caption.inner_text().endswith(TILES[1].path)


def test_the_theme_follows_the_system_but_paper_stays_light(shown):
    def lightness(**media):
        shown.emulate_media(**media)
        colours = "[getComputedStyle(document.body)].flatMap(s => [s.backgroundColor, s.color])"
        return [int(colour[4:].split(",")[0]) > 128 for colour in shown.evaluate(colours)]

    assert lightness(color_scheme="dark") == [False, True]
    assert lightness(color_scheme="light") == [True, False]
    assert lightness(color_scheme="dark", media="print") == [True, False]


def test_many_pictures_of_noise_stay_within_the_pages_size(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8))
    page = rendered(tmp_path, noise, [Tile("a", "a.png", [])] * 1000)
    assert page.count("data:image/jpeg") == 1000 and len(page) < 8.5e6
