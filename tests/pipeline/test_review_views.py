"""The check of the test set, the list of decisions, and merges of any class, in Chromium."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect

from helpers import ledger_of, metrics
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output, write_table
from rennet.project.paths import MERGE_MAP, TRUTH_QUEUE, Project
from rennet.review.session import Session
from reviewing import cards, current, pick, press, reviewing, run_stages, saved, settle


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


def classes_of(root):
    run_stages(root, "canonicalize")
    return dict(read_merge_map(root / MERGE_MAP)["raw", "canonical"].iter_rows())


def answer(page, *names):
    for name in names:
        page.get_by_role("combobox").fill(name)
        press(page, "Enter")


def test_true_labels_are_asked_blind_and_give_the_interval_of_the_next_run(project, page):
    queue = read_output(project / TRUTH_QUEUE, ["path", "md5", "label"])
    labels, replies = queue["label"].to_list(), []
    page.on("response", lambda reply: "/api/truth" in reply.url and replies.append(reply))
    with reviewing(project, page, "truth"):
        margin = page.locator(".margin")
        expect(page.locator(".interval")).to_contain_text("every 5 answers", timeout=90_000)
        assert queue["md5"][0] in page.locator(".stage img").get_attribute("src")
        press(page, "Enter")  # No class is chosen beforehand.
        assert saved(project, "truth.csv", "true_label") == []
        answer(page, *labels[:4], "none of")
        expect(margin).to_contain_text("after 5 answers")
        first = margin.inner_text()

        answer(page, "チーズ", *labels[6:9])
        page.wait_for_load_state("networkidle")
        assert margin.inner_text() == first and "%" not in page.inner_text(".stage")
        press(page, "Control+z")
        expect(page.locator(".stage h2")).to_have_text(f"Test image 9 of {len(queue)}")
        answer(page, *labels[8:15])
        expect(margin).to_contain_text("after 15 answers")
        last = margin.inner_text()
        sent = page.content() + "".join(reply.text() for reply in replies)
        assert ".jpg" not in sent and '"value"' not in sent

        page.get_by_role("button", name="Show the estimate").click()
        estimate = page.locator(".estimate").inner_text()
    given = [*labels[:4], "none of the classes", "チーズ", *labels[6:15]]
    assert saved(project, "truth.csv", "md5", "true_label") == [
        *zip(queue["md5"][:15], given, strict=True)
    ]
    run_stages(project, "truth")
    truth = metrics(project, "truth")
    found = truth["top1"][metrics(project, "summary")["model"]][Project(project).params.label_space]
    assert (truth["design"], truth["none_of_the_classes"]) == ("queue", 1)
    assert all(f"{found[key]:.1%}" in estimate for key in ("value", "low", "high"))
    assert last.startswith(f"±{50 * (found['high'] - found['low']):.1f} points")
    assert float(last[1:].split()[0]) < float(first[1:].split()[0])


def test_the_last_true_label_ends_the_queue_and_is_changed_from_decisions(project, page):
    queue = read_output(project / TRUTH_QUEUE, ["path", "md5", "label"])
    by_hand = queue.select("path", true_label="label").head(-1)
    write_table(project / "curation/truth.csv", by_hand)
    with reviewing(project, page, "truth"):
        press(page, "-", "-", "0")
        expect(page.locator(".stage h2")).to_have_text("Done")
        assert saved(project, "truth.csv", "true_label")[len(by_hand) :] == [("?",)]
        press(page, "6")
        row = page.locator(".rows li", has_text=f"Test image {len(queue)}")
        expect(row.locator("img")).to_have_count(0)
        assert ".jpg" not in page.inner_text(".rows")
        row.get_by_role("button", name="Change…").click()
        expect(page.locator(".stage .chip")).to_have_text("You said: Can't tell")
        answer(page, queue["label"][-1])
        expect(page.locator(".margin")).to_contain_text("±0.0 points", timeout=90_000)
    assert saved(project, "truth.csv", "true_label") == [(label,) for label in queue["label"]]


def test_any_saved_decision_is_listed_and_can_be_changed_or_deleted(project, page):
    """The tables are as a person wrote them before this server started."""
    shown = Session(Project(project)).run().images.filter(fate="train", label="チーズ")["path"]
    dropped, moved, pinned, first, second = shown.sort()[:5]
    tested = ledger_of(project).filter(fate="test")["path"][0]
    tables = {
        "filter_labels.csv": f"path;keep;why\n{dropped};no;blurry\n{moved};;\n",
        "labels.csv": f"path,right,new_label\n{moved},no,\n",
        "copies.csv": f"path,other_path,same\n{first},{second},yes\n",
        "split.csv": pl.DataFrame(
            {"path": [tested, pinned], "split": ["test", "train"]}
        ).write_csv(),
    }
    for name, text in tables.items():
        (project / "curation" / name).write_text(text, encoding="utf-8")

    def change(table, about, choice):
        row = page.locator(".rows li", has_text=table).filter(has_text=about)
        row.get_by_role("button", name=choice, exact=True).click()

    with reviewing(project, page, "decisions"):
        counts = ["All 7", "Filter 1", "Labels 1", "Copies 1", "Merges 2", "Test set 0", "Pins 2"]
        expect(page.locator(".tables button")).to_have_text(counts)
        expect(page.locator(".overview a").first).to_contain_text("1 decided")
        expect(page.locator(".overview a").first).to_be_in_viewport(ratio=1)
        expect(page.locator(".rows li", has_text=tested).locator("img")).to_have_count(0)
        change("filter_labels.csv", dropped, "Keep")
        settle(page)
        change("curation/labels.csv", moved, "Move to…")
        pick(page, "=1")
        settle(page)
        for arguments in (
            ("copies.csv", first, "Different"),
            ("split.csv", pinned, "Pin in val"),
            ("merges.csv", "lone", "Keep apart"),
        ):
            change(*arguments)
            settle(page)
        assert saved(project, "split.csv", "split") == [("test",), ("val",)]

        page.get_by_role("searchbox").fill("PIN IN")
        expect(page.locator(".rows li")).to_have_count(2)
        press(page, "Escape", "d", "d")
        assert saved(project, "split.csv", "split") == []
        press(page, "u")
        assert saved(project, "split.csv", "path") == [(tested,)]
        (project / "curation/split.csv").write_text("path,split\n")
        press(page, "d")
        expect(page.locator("#status.error")).to_contain_text("has changed since")

    text = (project / "curation/filter_labels.csv").read_text(encoding="utf-8")
    assert text == tables["filter_labels.csv"].replace(";no;", ";yes;")
    assert saved(project, "copies.csv", "same") == [("no",)]
    assert classes_of(project)["lone"] == "lone"
    run_stages(project, "split")
    assert ledger_of(project).filter(path=moved)["label", "reason"].row(0) == ("=1+1", "relabelled")


def test_a_table_that_cannot_be_read_is_named_and_the_others_are_still_listed(project, page):
    (project / "curation/labels.csv").write_text("path,right\n<<<<<<< HEAD\n")
    with reviewing(project, page, "decisions"):
        expect(page.locator(".errors")).to_contain_text("labels.csv, line 2 is a conflict marker")
        expect(page.locator(".rows li")).to_have_count(2)


def test_a_merged_class_is_merged_whole_into_another_and_one_undo_takes_it_back(project, page):
    before = (project / "curation/merges.csv").read_bytes()
    with reviewing(project, page, "merges"):
        for undo in (True, False):
            page.keyboard.press("m")
            pick(page, "../x")
            pick(page, "=1+1")
            settle(page)
            expect(current(page).locator("h2")).to_have_text("007 → =1+1")
            if undo:
                press(page, "u")
                assert (project / "curation/merges.csv").read_bytes() == before
                expect(cards(page).filter(has_text="007 → =1+1")).to_have_count(0)
    classes = classes_of(project)
    assert {raw for raw in classes if classes[raw] == "=1+1"} == {"007", "lone", "=1+1"}


def test_a_proposal_that_was_rejected_is_accepted_after_the_next_run(project, page):
    with reviewing(project, page, "merges"):
        expect(current(page).locator("h2")).to_have_text("dark チーズ → チーズ")
        press(page, "n")
    assert classes_of(project)["dark チーズ"] == "dark チーズ"
    with reviewing(project, page, "merges"):
        card = cards(page).filter(has_text="dark チーズ → チーズ")
        expect(card.locator(".decided")).to_have_text("Keep apart")
        card.locator("h2").click()
        press(page, "c")
    assert classes_of(project)["dark チーズ"] == "チーズ"
    assert saved(project, "merges.csv", "raw", "kind")[-1] == ("dark チーズ", "coarsening")
