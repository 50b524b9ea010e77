"""The project's report, in a real browser."""

import re

import polars as pl
import pytest

from helpers import AWKWARD, ledger_of, metrics
from reporting import OVERFLOWING, captions, open_report, section


@pytest.fixture
def report(finished, page, tmp_path):
    return open_report(page, finished / "data/report.html", tmp_path)


def test_the_first_screen_is_the_answer_that_the_terminal_gave(finished, report):
    report.set_viewport_size({"width": 1280, "height": 720})
    first = report.locator("section").first
    box = first.bounding_box()
    assert box["y"] + box["height"] < 720

    closing = (finished / "data/summary.txt").read_text("utf-8").replace("`", "").lower()
    problems, accuracy, steps = first.locator(".panel").all()
    said = [first.locator(".title"), *problems.locator("li").all(), *steps.locator("li").all()]
    said = [part.inner_text().lower() for part in [*said, accuracy.locator(".note")]]
    assert len(said) > 4 and all(sentence in closing for sentence in said), said
    summary = metrics(finished, "summary")
    top1, low, high = (f"{summary[f'top1{end}']:.1%}" for end in ("", "_low", "_high"))
    assert (
        accuracy.locator(".figure").inner_text().startswith(f"{top1}\n95% interval {low} to {high}")
    )
    assert re.search(rf"model is (the )?{summary['model']}, chosen on val", accuracy.inner_text())
    assert report.locator("h2").all_inner_texts()[-1] == "The paper's tables"


def test_the_counts_are_the_ledgers_and_a_sample_says_where_the_rest_are(finished, report):
    ledger, files = ledger_of(finished), section(report, "Files")
    reasons = ledger.filter(fate="dropped")["reason"].value_counts().rows()
    expected = [f"{n} dropped: {reason.replace('_', ' ')}" for reason, n in reasons]
    expected += [f"{len(ledger.filter(fate=fate))} {fate}" for fate in ("train", "val", "test")]
    assert sorted(files.locator("h3").all_inner_texts()) == sorted(expected)
    trained = len(ledger.filter(fate="train"))
    assert f"A random 8 of {trained}. All are listed in data/ledger.parquet." in files.inner_text()
    sources = set(re.findall(r"All are listed in (\S*)\.", report.locator("body").inner_text()))
    assert len(sources) > 2 and all((finished / source).is_file() for source in sources)


def test_no_sample_shows_a_test_image(finished, report):
    tested = set(ledger_of(finished).filter(fate="test")["path"])
    for title in ("Files", "Off topic", "Filter and quality", "Copies and scenes", "Merges"):
        shown = {lines[-1] for lines in captions(section(report, title))}
        assert shown and not shown & tested, title


def test_a_dropped_copy_stands_beside_the_one_that_was_kept(finished, report):
    better = dict(ledger_of(finished).filter(reason="duplicate")["path", "detail"].rows())
    strip = section(report, "Files").locator(".strip", has_text="dropped: duplicate")
    pairs = [captions(box) for box in strip.locator(".set").all()]
    assert pairs and all(better[dropped[-1]] == kept[-1] for dropped, kept in pairs)


def test_classes_pairs_and_confident_mistakes_are_those_of_the_predictions(finished, report):
    space = metrics(finished, "mistakes")["space"]
    predictions = pl.read_parquet(finished / "data/cv_predictions.parquet").filter(space=space)
    right = pl.col("target") == pl.col("predicted")
    rows = section(report, "Results by class").locator("tr:has(td)").all_inner_texts()
    shown = {cells[0]: (cells[1], cells[3]) for cells in (row.split("\t") for row in rows)}
    by_class = predictions.group_by("target").agg(pl.len(), right.mean().alias("top1")).rows()
    assert shown == {name: (str(count), f"{top1:.1%}") for name, count, top1 in by_class}

    wrong = predictions.filter(~right).sort("probability", descending=True)
    label, predicted, path = captions(section(report, "Confident mistakes"))[0]
    assert (label, path) == wrong["target", "path"].row(0)
    assert predicted.startswith(f"→ {wrong['predicted'][0]}, ")
    mistaken, *examples = (
        section(report, "Confused pairs").locator(".sets").first.locator(".set").all()
    )
    assert {lines[-1] for lines in captions(mistaken)} <= set(wrong["path"])
    assert {lines[-1] for lines in captions(examples[0])} <= set(predictions.filter(right)["path"])


def test_every_picture_is_drawn_and_names_its_file(finished, report):
    assert report.evaluate("[...document.images].every(one => one.naturalWidth > 0)")
    for title in ("Filter and quality", "Copies and scenes", "Label conflicts", "Wrong labels"):
        assert section(report, title).locator(".tiles img").count() > 1, title
    assert {lines[-1] for lines in captions(report)} <= set(ledger_of(finished)["path"])
    charts = report.locator(".chart h3").all_inner_texts()
    assert {"The learning curve", "Scores", "Validation curves, first seed"} <= set(charts)


def test_a_merges_gain_has_its_interval_and_one_merged_class_has_no_null(finished, report):
    merges = section(report, "Merges")
    assert re.search(r"merged labels\t\S+\t\S+ to \S+\t\d+\t\d+\t(yes|no)", merges.inner_text())
    assert re.fullmatch(r"\.\./x: [-+]\d+ of \d+ test images", merges.locator("h3").inner_text())
    nulls = pl.read_csv(finished / "data/result_tables/nulls.csv")
    assert set(nulls["merges"]) == {"permute-all", "the real map"}


def test_no_code_is_unexplained_and_only_the_model_is_called_probe(report):
    report.locator("pre").evaluate("params => params.remove()")
    text = re.sub(r"\S*[/.]\w\S*", "", report.locator("body").inner_text())  # Files and params.
    assert set(re.findall(r"\w+_\w+|`", text)) <= {"open_clip_torch", "true_label", "washed_out"}
    ablation = section(report, "The paper's tables").locator("table").last.inner_text()
    assert "ridge, test" in ablation and "probe" not in ablation


def test_the_ablations_accuracies_are_rounded_once(finished):
    tested = metrics(finished, "split")["images"]["test"]
    for name, column in (("criteria", "probe_test"), ("table2", "top1")):
        shares = pl.read_csv(finished / f"data/result_tables/{name}.csv")[column][1:]
        assert all(
            share == pytest.approx(round(share * tested) / tested, abs=1e-12) for share in shares
        )


def test_labels_stay_text(report):
    text = report.locator("body").inner_text()
    assert all(name in text for name in [*AWKWARD, "../x", "<b>page.jpg"]) and "'=1+1" not in text
    assert report.locator("img:not([src^='data:']), b, script").count() == 0


def test_a_phone_needs_no_sideways_scrolling_but_for_the_papers_tables(report):
    report.set_viewport_size({"width": 390, "height": 800})
    assert report.evaluate("document.documentElement.scrollWidth") <= 390
    for title in ("Checks", "Accuracy", "Results by class", "More images"):
        assert not section(report, title).locator(".scroller").evaluate_all(OVERFLOWING), title


def test_every_column_fits_a_printed_page(report):
    report.emulate_media(media="print")
    report.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins.
    assert not report.locator(".scroller").evaluate_all(OVERFLOWING)
    assert report.evaluate("document.documentElement.scrollWidth") <= 700
