"""Slips of the hand and the eye that the review page must not turn into wrong decisions."""

import shutil

import polars as pl
import polars.selectors as cs
import pytest
from playwright.sync_api import expect

from helpers import ledger_of, set_params
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output, write_table
from rennet.project.paths import MERGE_MAP, Project
from rennet.review.examples import trusted_examples
from rennet.review.run import MERGE_SUGGESTIONS
from reviewing import cards, current, path_on, pick, press, reviewing, run_stages, saved, settle

PHONE = {"width": 390, "height": 700}
VIEWS = ["filter", "labels", "copies", "merges", "truth", "decisions"]


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


@pytest.fixture
def cheeses(project):
    """Two classes get names with accents. The classifiers confuse COMTÉ with a third."""
    renamed = cs.string().str.replace_many({'a,"b"': "COMTÉ", "=1+1": "GRUYÈRE"})
    for name in ("files", "filtered", "groups", "ledger", "cleanse", "val_doubts"):
        table = Project(project).read(f"data/{name}.parquet")
        Project(project).write(f"data/{name}.parquet", table.with_columns(renamed))
    write_table(project / MERGE_MAP, read_output(project / MERGE_MAP, []).with_columns(renamed))
    suggestion = {"raw": "COMTÉ", "canonical": "<img src=x>", "origin": "confusions"}
    write_table(project / MERGE_SUGGESTIONS, pl.DataFrame([suggestion]))
    return project


def fate_of(root, path):
    return ledger_of(root).filter(path=path)["fate", "reason"].row(0)


def classes_of(root):
    return dict(read_merge_map(root / MERGE_MAP)["raw", "canonical"].iter_rows())


def go_to_card(page, title):
    cards(page).filter(has=page.get_by_role("heading", name=title, exact=True)).locator(
        "h2"
    ).click()
    expect(current(page).locator("h2")).to_have_text(title)


def test_after_scrolling_drop_takes_the_image_in_view_and_a_double_click_only_that(project, page):
    page.set_viewport_size(PHONE)
    with reviewing(project, page, "filter"):
        seen = cards(page).nth(4)
        seen.evaluate("card => card.scrollIntoView()")
        page.get_by_role("button", name="Drop").dblclick(delay=60)
        settle(page)
        path = path_on(seen)
        assert saved(project, "filter_labels.csv", "path", "keep") == [(path, "no")]
        expect(page.locator(".meter:visible")).to_contain_text("1 decided")
    run_stages(project, "filter", "split")
    assert fate_of(project, path) == ("dropped", "filtered")


def test_a_key_after_the_last_card_changes_nothing(project, page):
    with reviewing(project, page, "labels"):
        meter = page.locator(".meter:visible")
        expect(meter).to_contain_text("0 decided")
        left = int(meter.inner_text().split()[-2])
        press(page, *"y" * left, *"nnm")
        assert saved(project, "labels.csv", "right") == [("yes",)] * left and left > 0
        expect(page.get_by_role("heading", name="Done")).to_be_in_viewport()
        expect(meter).to_have_text(f"{left} decided · done")
        expect(page.get_by_role("button", name="Drop")).to_be_disabled()
        press(page, "ArrowLeft", "n")
        assert saved(project, "labels.csv", "right")[-2:] == [("yes",), ("no",)]


def test_after_a_new_split_no_image_that_is_now_in_test_is_served_or_decided(project, page):
    with reviewing(project, page, "filter") as server:
        before = set(server.session.run().images["md5"])
        page.wait_for_load_state("networkidle")
        set_params(project, split__seed=1)
        run_stages(project, "split")
        tested = set(ledger_of(project).filter(fate="test")["md5"])
        press(page, "n")
        expect(page.locator("#status.error")).to_contain_text("Not saved")
        assert saved(project, "filter_labels.csv", "keep") == []
        shown = page.locator("article img").evaluate_all("all => all.map(one => one.dataset.md5)")
        assert shown and tested.isdisjoint(shown)
        answers = (page.request.get(f"{server.address}images/{md5}") for md5 in before & tested)
        assert {answer.status for answer in answers} == {404}


def test_a_typo_makes_no_new_class_unless_the_user_says_so(cheeses, page):
    before = saved(cheeses, "merges.csv", "raw", "canonical")
    with reviewing(cheeses, page, "merges"):
        go_to_card(page, "COMTÉ → <img src=x>")
        # Letters that are typed before the dialog is there must not act as answers after it.
        page.evaluate(
            "for (const key of 'eyn') document.dispatchEvent(new KeyboardEvent('keydown', {key}))"
        )
        pick(page, "gruyerre")
        expect(page.get_by_role("dialog", name="A new class?")).to_contain_text("gruyerre")
        page.keyboard.press("Enter")  # A second, hasty Enter goes back.
        expect(page.locator("dialog[open] input")).to_have_value("gruyerre")
        assert saved(cheeses, "merges.csv", "raw", "canonical") == before
        page.locator("dialog[open] input").fill("hard cheese")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Make a new class").click()
        settle(page)
    run_stages(cheeses, "canonicalize")
    assert classes_of(cheeses)["COMTÉ"] == "hard cheese"


def test_a_typed_merge_is_the_users_own_and_has_one_card_that_rejects_it(cheeses, page):
    with reviewing(cheeses, page, "merges"):
        go_to_card(page, "COMTÉ → <img src=x>")
        press(page, "y")
        assert saved(cheeses, "merges.csv", "raw", "origin")[-1] == ("COMTÉ", "confusions")
        go_to_card(page, "COMTÉ → <img src=x>")
        page.keyboard.press("e")
        pick(page, "gruyere")
        settle(page)
        titles = (
            cards(page).locator("h2").filter(has_text="È").or_(page.locator("h2:has-text('É')"))
        )
        expect(titles).to_have_text(["COMTÉ → GRUYÈRE"])
        page.wait_for_load_state("networkidle")
        run_stages(cheeses, "canonicalize", "split")
        merged = read_merge_map(cheeses / MERGE_MAP).filter(raw="COMTÉ")
        assert merged["canonical", "origin"].row(0) == ("GRUYÈRE", "user")

        page.reload()
        expect(titles).to_have_text(["COMTÉ → GRUYÈRE"])
        go_to_card(page, "COMTÉ → GRUYÈRE")
        press(page, "n")
    run_stages(cheeses, "canonicalize")
    assert classes_of(cheeses)["COMTÉ"] == "COMTÉ"


def test_move_to_finds_a_class_without_its_accents_and_can_be_cancelled(cheeses, page):
    with reviewing(cheeses, page, "labels"):
        path = path_on(current(page))
        page.keyboard.press("e")
        pick(page, "no such cheese")
        expect(page.locator("dialog[open] input")).to_have_value("no such cheese")
        page.get_by_role("button", name="Cancel").click()
        settle(page)
        assert saved(cheeses, "labels.csv", "new_label") == []
        page.keyboard.press("e")
        pick(page, "comte")
        settle(page)
    assert saved(cheeses, "labels.csv", "path", "new_label") == [(path, "COMTÉ")]
    run_stages(cheeses, "split")
    assert ledger_of(cheeses).filter(path=path)["label", "reason"].row(0) == ("COMTÉ", "relabelled")


def test_no_image_with_a_wrong_label_is_an_example_of_its_class(project, page):
    planted = ledger_of(project).filter(pl.col("path").str.contains(r"^<img src=x>/0[0-3]"))
    assert len(planted.filter(fate="train")) >= 2
    with reviewing(project, page, "labels") as server:
        rows = page.locator("figure", has_text="Label: <img src=x>")
        shown = rows.locator("img").evaluate_all("all => all.map(one => one.dataset.md5)")
        trusted = trusted_examples(server.session.run())["<img src=x>"]
    assert len(set(shown)) == 4 and set(shown) <= set(trusted)
    assert set(trusted).isdisjoint(planted["md5"])


def test_a_move_to_a_class_that_has_the_photograph_is_shown_as_the_drop_that_it_is(project, page):
    with reviewing(project, page, "labels") as server:
        path = path_on(current(page))
        copy = server.session.run().images.filter(label="チーズ", fate="train")["path"][0]
        pair = {"path": path, "other_path": copy, "same": "yes"}
        write_table(project / "curation/copies.csv", pl.DataFrame([pair]))
        warning = page.get_by_role("dialog", name="These are one photograph")
        for answer, rows in (("Cancel", []), ("Drop this copy", [(path, "チーズ")])):
            page.keyboard.press("e")
            pick(page, "チーズ")
            expect(warning.locator("figcaption")).to_have_text([path, copy])
            warning.get_by_role("button", name=answer).click()
            settle(page)
            assert saved(project, "labels.csv", "path", "new_label") == rows
        said = "Drop: チーズ already has this photograph"
        expect(cards(page).first.locator(".decided")).to_have_text(said)
        press(page, "6")
        expect(page.locator(".rows .chip").first).to_have_text(said)
    run_stages(project, "group", "split")
    assert fate_of(project, path) == ("dropped", "wrong_label")
    assert fate_of(project, copy)[0] != "dropped"


def test_every_view_fits_a_phone_survives_a_reload_and_shows_no_backtick(project, page):
    page.set_viewport_size(PHONE)
    small = """() => [...document.querySelectorAll("button, a, input, [role=option]")]
        .filter(one => one.offsetParent && Math.min(one.offsetWidth, one.offsetHeight) < 44)
        .map(one => one.outerHTML)"""
    widest = """() => Math.max(...[...document.querySelectorAll("body, .view, .scroller, .truth")]
        .map(one => one.scrollWidth))"""
    with reviewing(project, page, "filter"):
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            buttons = (page.get_by_role("button", name=name) for name in ("Keep", "Drop", "Undo"))
            assert len({one.evaluate("one => getComputedStyle(one).color") for one in buttons}) == 3
        press(page, "y")
        expect(page.locator("#status code")).to_have_text("dvc repro")
        for view in VIEWS:
            page.locator(f"#tab-{view}").click()
            settle(page)
            assert page.evaluate(small) == [] and page.evaluate(widest) <= PHONE["width"]
            assert "`" not in page.inner_text("body")
        page.wait_for_load_state("networkidle")
        page.reload()
        expect(page.locator("#tabs [aria-current]")).to_contain_text("Decisions")
        expect(page.locator(".rows li").first).to_be_visible()
