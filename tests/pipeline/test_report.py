import pytest

from helpers import AWKWARD, ledger_of, metrics


@pytest.fixture
def report(finished, page, tmp_path):
    """Alone in another folder, as when it has been mailed."""
    (tmp_path / "mailed.html").write_bytes((finished / "data/report.html").read_bytes())
    page.goto((tmp_path / "mailed.html").as_uri())
    return page


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def test_the_verdict_comes_first_and_the_counts_are_the_ledgers(finished, report):
    assert report.locator("section").first.inner_text().startswith("Verdict\n\nThe data set has")
    assert "resnet18.a1_in1k: " in report.locator("section").first.inner_text()
    top1 = metrics(finished, "evaluation")["resnet18.a1_in1k"]["rescored"]["top1"]
    assert f"{top1:.1%}" in report.locator("section").first.inner_text()
    ledger = ledger_of(finished)
    expected = [
        f"{n} dropped: {r}"
        for r, n in ledger.filter(fate="dropped")["reason"].value_counts().rows()
    ]
    expected += [f"{len(ledger.filter(fate=fate))} {fate}" for fate in ("train", "val", "test")]
    assert sorted(section(report, "Files").locator("h3").all_inner_texts()) == sorted(expected)
    assert (
        f"Showing 8 of {len(ledger.filter(fate='train'))}" in section(report, "Files").inner_text()
    )


def test_every_picture_and_chart_is_drawn(report):
    assert report.evaluate("[...document.images].every(one => one.naturalWidth > 0)")
    for title in (
        "Filter and quality",
        "Copies and scenes",
        "Label conflicts",
        "Cleansing",
        "Merges",
    ):
        assert section(report, title).locator(".tiles img").count() > 1, title
    assert report.locator("img.chart").count() == 8


def test_labels_stay_text(report):
    text = report.locator("body").inner_text()
    assert all(name in text for name in [*AWKWARD, "../x", "<b>page.jpg"]) and "'=1+1" not in text
    assert report.locator("img:not([src^='data:']), b, script").count() == 0


def test_a_phone_needs_no_sideways_scrolling(report):
    report.set_viewport_size({"width": 360, "height": 700})
    assert report.evaluate("document.documentElement.scrollWidth") <= 360
