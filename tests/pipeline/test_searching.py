"""Search by text and by example with the real encoder, in Python, a terminal and the page."""

import io

import polars as pl
import pytest
from playwright.sync_api import expect

import rennet
from helpers import encode, ledger_of, picture, run
from rennet.config import Embed
from rennet.encoders.encoder import embed_images, embed_texts
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project.checked_files import LocalFile
from rennet.project.paths import FEATURES, Project
from reviewing import reviewing

TEXT = "a blue picture"


def cosines(project, query):
    images = ledger_of(project).drop_nulls("group").join(Project(project).read(FEATURES), on="md5")
    scores = images["features"].to_numpy().astype(float) @ query.astype(float)
    return dict(zip(images["path"], scores, strict=True))


def test_a_text_finds_the_same_images_in_python_and_in_the_page(finished, page):
    found = rennet.search(TEXT, top=5, project=finished)
    expected = cosines(finished, embed_texts([TEXT], Embed())[0][0])
    assert found["score"].to_list() == pytest.approx([expected[p] for p in found["path"]], abs=5e-3)
    assert set(found["label"]) <= {'a,"b"', "dark チーズ"}  # Their tints are blue and cyan.
    with reviewing(finished, page, "browse"):
        page.get_by_label("Search by text").fill(TEXT)
        page.keyboard.press("Enter")
        for place, path in enumerate(found["path"]):
            tile = page.locator(f'.tile[data-place="{place}"]:has(.value)')
            expect(tile).to_have_attribute("data-path", path, timeout=120_000)


def test_an_example_finds_its_nearest_images_and_test_images_only_when_asked(finished, tmp_path):
    (example := tmp_path / "new.jpg").write_bytes(encode(picture(77, tint=(0.3, 1, 0.3))))
    in_float32 = embed_images({"new": LocalFile.at(example)}, Embed(), EncoderWeights())
    expected = cosines(finished, in_float32[0].astype("float32"))
    found = rennet.search(like=example, top=1000, with_test=True, project=finished)
    assert dict(found["path", "score"].iter_rows()) == pytest.approx(expected, abs=1e-3)
    assert found["score"].is_sorted(descending=True)

    tested = found.filter(fate="test")["path"][0]
    assert rennet.search(like=tested, with_test=True, project=finished)["path"][0] == tested
    output = run(finished, "rennet", "search", "--like", tested, "--top", "999", "--format", "csv")
    note, table = output.split("path,score", 1)
    listed = pl.read_csv(io.StringIO(f"path,score{table}"))
    assert "test" not in listed["fate"]
    assert note.startswith(f"{len(found) - len(listed)} images are left out")


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({}, "either a text or an example"),
        ({"text": " "}, "is blank"),
        ({"text": "a", "top": 0}, "top is 0"),
        ({"like": "nowhere.jpg"}, "has no file 'nowhere.jpg'"),
        ({"like": "007/<b>page.jpg"}, "not a readable image"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(finished, asked, error):
    with pytest.raises(rennet.RennetError, match=error):
        rennet.search(**asked, project=finished)
