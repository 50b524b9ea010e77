"""Browse, Junk and Map in Chromium. Each checks the tables, and the ledger of the next run."""

import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import rennet
from helpers import ledger_of, read_files, set_params
from planted_project import plant
from rennet import RennetError
from rennet.project.paths import CLEANSE, FEATURES, Project
from rennet.review import browsing
from rennet.review.browsing.ranking import Order
from rennet.review.saved import SavedCalls
from rennet.review.session import Session
from reviewing import pick, press, reviewing, run_stages, saved, settle


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return plant(tmp_path_factory.mktemp("planted") / "project")


@pytest.fixture
def project(planted, tmp_path):
    return shutil.copytree(planted, tmp_path / "project")


def tiles(page, which=""):
    within = "dialog[open]" if page.locator("dialog[open] .grid").count() else ".view:not([hidden])"
    return page.locator(f"{within} .tile[data-path]{which}")


def paths_in(page, which=""):
    """The paths of the tiles that are drawn, in the grid's order."""
    settle(page)
    expect(page.locator(".tile:empty:visible")).to_have_count(0)
    script = "all => all.sort((a, b) => a.dataset.place - b.dataset.place).map(t => t.dataset.path)"
    return tiles(page, which).evaluate_all(script)


def tile(page, path):
    return tiles(page, f'[data-path="{path}"]')


def next_run(project, *stages):
    run_stages(project, "filter", *stages, "split")
    return {row["path"]: row for row in ledger_of(project).to_dicts()}


def unwanted(project):
    return set(ledger_of(project).filter(pl.col("reason") == "filtered")["path"])


def in_test(project):
    ledger = ledger_of(project).drop_nulls("scene")
    return set(ledger.filter((pl.col("fate") == "test").any().over("scene"))["path"])


class Calls:
    """The page's calls, with images named by their paths."""

    def __init__(self, project):
        self.session = Session(Project(project))
        self.__dict__.update({call.__name__: call for call in browsing.calls(self.session)})

    def cards(self, **where):
        ids = np.frombuffer(self.browse_ids(where, Order()).body, "<i4")
        return {card["path"]: card for card in self.browse_cards(ids.tolist())}

    def decide(self, action, *paths, **more):
        ids = [self.cards()[path]["id"] for path in paths]
        return self.browse_decide("browse", action, ids, **more)


def test_the_grid_scrolls_to_the_end_of_all_but_the_test_images(project, page):
    hidden = in_test(project)
    shown = [path for path in ledger_of(project)["path"] if path not in hidden]
    with reviewing(project, page, "browse"):
        expect(page.locator(".counts")).to_contain_text(f"{len(shown)} images · {len(hidden)} hid")
        seen = paths_in(page)
        assert len(seen) < len(shown) / 2
        for _ in range(5):
            press(page, *["PageDown"] * 3)
            seen += paths_in(page)
        assert list(dict.fromkeys(seen)) == shown
        expect(tile(page, shown[-1])).to_be_in_viewport()


def test_facets_and_sorts_narrow_and_order_the_grid_and_survive_a_reload(project, page):
    table = pl.read_csv(Project(project).archive / "metadata.csv")
    kept = ledger_of(project).filter(fate="train", label="<b>feta")["path"].implode()
    wanted = table.filter(pl.col("file_name").is_in(kept), source="flickr")["file_name"].to_list()
    with reviewing(project, page, "browse"):
        menus = [("Class", "<b>feta"), ("Fate", "train"), ("More filters", "column:source")]
        for menu, value in [*menus, ("source", "flickr"), ("Sort by", "column:rank")]:
            page.get_by_label(menu, exact=True).select_option(value)
            settle(page)
        assert paths_in(page) == wanted[::-1]
        page.get_by_role("button", name="Highest first").click()
        settle(page)
        page.reload()
        expect(page.locator(".counts")).to_contain_text(f"{len(wanted)} of")
        assert paths_in(page) == wanted
        assert page.locator(".tile b").count() == 0


def test_a_range_is_dropped_at_once_undone_as_one_step_and_takes_no_other_image(project, page):
    before = read_files(project / "curation")["filter_labels.csv"]
    with reviewing(project, page, "browse?label=comté&fate=kept"):
        chosen = paths_in(page)[2:9]
        for undoing in (True, False):
            tile(page, chosen[0]).click()
            tile(page, chosen[-1]).click(modifiers=["Shift"])
            page.get_by_role("button", name="Drop", exact=True).dblclick()
            expect(tiles(page, ":has-text('will drop')")).to_have_count(7)
            assert saved(project, "filter_labels.csv", "path", "keep", "teach") == [
                (path, "no", "no") for path in chosen
            ]
            if undoing:
                press(page, "u")
                expect(tiles(page, ":has-text('will drop')")).to_have_count(0)
                assert (project / "curation/filter_labels.csv").read_bytes() == before
    next_run(project)
    assert unwanted(project) == set(chosen)


def test_the_keyboard_selects_and_moves_and_never_decides_an_image_off_the_screen(project, page):
    page.set_viewport_size({"width": 390, "height": 700})
    with reviewing(project, page, "browse?label=comté&fate=kept"):
        first = paths_in(page)[:3]
        press(page, "ArrowRight")
        page.locator(".grid").evaluate("grid => grid.scrollTop = 900")
        press(page, "d")
        expect(page.locator("#status")).to_contain_text("Select some images")
        press(page, "Home", "Shift+ArrowRight", "Shift+ArrowRight")
        page.keyboard.press("m")
        pick(page, "BRIE")
        expect(tiles(page, ":has-text('will move to brie')")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert saved(project, "filter_labels.csv", "path") == []
    assert saved(project, "labels.csv", "path", "new_label") == [(path, "brie") for path in first]
    ledger = next_run(project)
    assert {(ledger[p]["label"], ledger[p]["reason"]) for p in first} == {("brie", "relabelled")}


def test_the_enlarged_view_has_the_history_and_the_neighbours_and_puts_back(project, page):
    features = (
        ledger_of(project).drop_nulls("group").join(Project(project).read(FEATURES), on="md5")
    )
    features = features.filter(~pl.col("path").is_in(in_test(project)))
    vectors = features["features"].to_numpy().astype(float)
    cosines = vectors @ vectors[features["path"].index_of("<b>feta/alien.jpg")]
    nearest = features["path"][np.argsort(-cosines)].to_list()
    with reviewing(project, page, "browse?reason=off_topic"):
        tile(page, "<b>feta/alien.jpg").dblclick()
        expect(page.locator("dialog .history")).to_contain_text("foreign to the rest")
        neighbours = page.locator("dialog .neighbours button")
        expect(neighbours).to_have_count(12)
        assert neighbours.evaluate_all("all => all.map(one => one.title)") == nearest[1:13]
        press(page, "k")
        expect(page.locator("dialog .facts")).to_contain_text("will come back")
        press(page, "s")
        assert paths_in(page)[:20] == nearest[:20]
    assert next_run(project)["<b>feta/alien.jpg"]["fate"] != "dropped"


def test_a_rule_drops_just_what_its_preview_showed_and_the_hidden_images_it_counted(project, page):
    hidden = in_test(project)
    logos = {path for path in ledger_of(project)["path"] if "logo" in path}
    with reviewing(project, page, "browse?sort=off_topic&fate=kept"):
        tile(page, example := paths_in(page)[0]).click()
        page.keyboard.press("l")
        expect(page.locator("dialog .summary")).to_contain_text("would leave")
        expect(tiles(page).first).to_be_visible()
        script = "all => all.sort((a, b) => a.dataset.place - b.dataset.place).map(t => t.title)"
        offered = tiles(page).evaluate_all(script)
        tile(page, offered[len(logos - hidden) - 2]).click(modifiers=["Shift"])
        tile(page, spared := offered[1]).click()
        marked = set(tiles(page, "[aria-selected=true]").evaluate_all(script))
        assert marked == logos - hidden - {example, spared}
        counted = int(page.locator("dialog button.drop").inner_text().split()[1])
        assert saved(project, "filter_labels.csv", "path") == []
        page.keyboard.press("Enter")
        expect(tiles(page, ":has-text('will drop')")).to_have_count(len(marked) + 1)
    next_run(project)
    assert unwanted(project) - hidden == marked | {example}
    assert len(unwanted(project)) == counted
    assert set() < unwanted(project) & hidden <= logos


def test_junk_proposes_the_planted_cluster_and_then_goes_on(project, page):
    with reviewing(project, page, "junk"):
        press(page, "n")
        cluster = paths_in(page, "[aria-selected=true]")
        assert len(cluster) >= 8
        assert all("logo" in path for path in cluster)
        tile(page, cluster[0]).click()
        press(page, "d")
        assert cluster[0] in (left := paths_in(page))
        assert not set(cluster[1:]) & set(left)
    next_run(project)
    assert unwanted(project) == set(cluster[1:])


def test_a_lasso_on_the_map_selects_the_images_inside_it(project, page):
    calls = Calls(project)
    cards = calls.cards(fate="kept")
    logos = [path for path in cards if "logo" in path]
    places = np.frombuffer(calls.map_places().body, "<f4").reshape(-1, 2)
    with reviewing(project, page, "map"):
        expect(page.locator(".legend button")).to_have_count(5)
        page.get_by_label("Colour by").select_option("off_topic")
        expect(page.locator(".legend")).to_have_text("0.010.31")
        box = page.locator(".scatter canvas").last.bounding_box()
        corner, size = np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])
        points = corner + 14 + places[[cards[path]["id"] for path in logos]] * (size - 28)
        (left, top), (right, bottom) = points.min(axis=0) - 6, points.max(axis=0) + 6
        page.mouse.move(left, top)
        page.mouse.down()
        for x, y in ((right, top), (right, bottom), (left, bottom)):
            page.mouse.move(x, y)
        page.mouse.up()
        expect(page.locator("#view-map .selected")).to_have_text(f"{len(logos)} selected")
        page.get_by_role("button", name="Drop", exact=True).click()
        expect(page.locator("#view-map .counts")).to_have_text(f"{len(cards) - len(logos)} images")
    next_run(project)
    assert unwanted(project) == set(logos)


def test_a_move_to_the_class_of_its_copy_says_that_they_are_one_photograph(project, page):
    with reviewing(project, page, "browse?reason=label_conflict"):
        tile(page, "brie/both.jpg").click()
        page.keyboard.press("m")
        pick(page, "comte")
        expect(page.locator("dialog")).to_contain_text("and comté/both.jpg are one photograph")
        assert not (project / "curation/labels.csv").read_text().count("both")
        page.get_by_role("button", name="Save anyway").click()
        expect(page.locator("#status")).to_contain_text("Saved")
        expect(tile(page, "brie/both.jpg")).not_to_contain_text("will move")
    ledger = next_run(project)
    assert ledger["brie/both.jpg"]["fate"] == "dropped" != ledger["comté/both.jpg"]["fate"]


def test_keep_puts_back_what_it_says_and_gives_a_way_for_the_rest(project):
    calls = Calls(project)
    [cleansed] = Project(project).read(CLEANSE).filter(~pl.col("keep"))["path"]
    copy = min(calls.cards(reason="duplicate"))
    back = ["brie/alien.jpg", "brie/both.jpg", cleansed]
    answer = calls.decide("keep", *back, copy, "tiny/00.jpg", "brie/page.jpg")
    assert answer["said"] == "Put back 3 images"
    ways = ["Not a copy", "Mend the file", "split.min_images"]
    assert all(way in remark for way, remark in zip(ways, answer["remarks"], strict=True))
    calls.decide("separate", copy)
    assert calls.decide("move", "tiny/00.jpg", label="brie")["saved"]
    with pytest.raises(RennetError, match="no class 'tiny'"):
        calls.decide("move", "brie/both.jpg", label="tiny")
    pending = calls.cards(decision="pending")
    assert set(pending) == {*back, copy, "tiny/00.jpg"}
    assert all(card["stays"] for card in pending.values())

    ledger = next_run(project, "group")
    assert all(ledger[path]["fate"] != "dropped" for path in pending)
    assert ledger[cleansed]["reason"] == "confirmed"
    assert ledger["comté/both.jpg"]["reason"] == "label_conflict"


def test_no_copy_takes_a_dropped_images_place_and_the_drop_can_be_taken_back_later(project):
    calls = Calls(project)
    copy = min(calls.cards(reason="duplicate"))
    best = ledger_of(project).filter(path=copy)["detail"].item()
    assert "1 copy" in calls.decide("drop", best)["remarks"][0]
    next_run(project)
    assert unwanted(project) == {best, copy}
    calls = Calls(project)
    assert not calls.cards(decision="pending")
    calls.decide("keep", best)
    assert list(calls.cards(decision="pending")) == [best]
    assert next_run(project)[best]["fate"] != "dropped"


def test_dropping_a_spare_copy_leaves_the_one_that_stays(project):
    calls = Calls(project)
    answer = calls.decide("drop", *calls.cards(reason="duplicate"))
    assert not answer["saved"] and "already dropped" in answer["remarks"][0]
    calls.decide("keep", "brie/both.jpg")
    calls.decide("drop", "comté/both.jpg")
    assert next_run(project)["brie/both.jpg"]["fate"] != "dropped"


def logo_rule(calls, examples):
    ids = [card["id"] for path, card in sorted(calls.cards().items()) if "logo" in path][:examples]
    calls.rule_save("browse", ids, calls.rule_preview(ids)["least"], [])


def test_a_rule_drops_pinned_images_too(project):
    rennet.pin(project)
    before = next_run(project)
    logo_rule(Calls(project), 3)
    after = next_run(project)
    changed = [path for path in before if before[path]["fate"] != after[path]["fate"]]
    assert len(changed) > 12 and all("logo" in path for path in changed)


def test_no_change_to_an_example_drops_images_that_were_never_shown(project):
    calls = Calls(project)
    decisions, table = SavedCalls(calls.session), "curation/filter_labels.csv"

    def change(choice, **more):
        return decisions.saved_change(
            table, decisions.saved_rows()["rows"][0]["id"], choice, **more
        )

    logo_rule(calls, 3)
    assert "whole rule" in change("Delete")["warning"]["note"]
    change("Delete", sure=True)
    assert saved(project, "filter_labels.csv", "path") == []
    logo_rule(calls, 1)
    change("Keep")
    change("Drop")
    next_run(project)
    assert len(unwanted(project)) == 1


def test_moving_all_of_a_class_that_can_be_seen_points_to_merges(project):
    calls = Calls(project)
    answer = calls.decide("move", *calls.cards(label="small"), label="brie")
    assert "none to train on" in answer["warning"]


def test_a_drop_that_would_cost_a_whole_class_is_saved_only_when_asked_again(project):
    calls = Calls(project)
    one = min(calls.cards(label="small"))
    assert "9 more images would be dropped" in calls.decide("drop", one)["warning"]
    assert saved(project, "filter_labels.csv", "path") == []
    assert calls.decide("drop", one, anyway=True)["saved"]
    assert sum(row["reason"] == "small_class" for row in next_run(project).values()) == 9 + 3


def test_an_encoder_without_text_says_so(project):
    set_params(project, embed__model="resnet18.a1_in1k")
    with pytest.raises(RennetError, match=r"takes no text\.\nSearch by example"):
        Calls(project).browse_ids({}, Order(text="a logo"))


def test_keep_leaves_a_saved_move_as_it_is(project):
    calls = Calls(project)
    [cleansed] = Project(project).read(CLEANSE).filter(~pl.col("keep"))["path"]
    other = next(name for name in ("brie", "comté") if not cleansed.startswith(name))
    assert "confirms that label" in calls.decide("keep", *calls.cards(fate="train"))["warning"]
    calls.decide("move", cleansed, label=other)
    assert calls.decide("keep", cleansed)["said"] == "Keep 1 image"
    assert next_run(project)[cleansed]["label"] == other


def test_a_move_is_still_listed_as_one_after_the_run(project):
    calls = Calls(project)
    calls.decide("move", min(calls.cards(label="comté", fate="val")), label="brie")
    next_run(project)
    [row] = SavedCalls(Session(Project(project))).saved_rows()["rows"]
    assert row["answer"]["said"] == "Move to brie"


def test_dropping_all_of_a_class_that_can_be_seen_says_what_is_left(project):
    set_params(project, split__min_images=2)
    calls = Calls(project)
    assert "hidden for the test set" in calls.decide("drop", *calls.cards(label="brie"))["warning"]


def test_dropping_one_side_of_a_conflict_asks_first_and_names_the_chosen_file(project):
    calls = Calls(project)
    assert "'brie/both.jpg' too" in calls.decide("drop", "comté/both.jpg")["warning"]
    calls.decide("drop", "comté/both.jpg", anyway=True)
    assert saved(project, "filter_labels.csv", "path")[0] == ("comté/both.jpg",)


def test_a_double_key_press_does_not_drop_the_next_cluster_unseen(project, page, monkeypatch):
    monkeypatch.setattr("rennet.filtering.junk.CLUSTER_SIZE", 4)
    with reviewing(project, page, "junk"):
        press(page, "n")
        cluster = paths_in(page, "[aria-selected=true]")
        page.evaluate(
            "for (const key of 'dd')"
            "document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
        )
        assert paths_in(page, "[aria-selected=true]") not in ([], cluster)
    assert {path for (path,) in saved(project, "filter_labels.csv", "path")} == set(cluster)
