"""`rennet review` as a process, driven by keyboard in Chromium."""

import http.client
import json
import mimetypes
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit
from urllib.request import urlopen

import polars as pl
import pytest
from playwright.sync_api import expect

import reviewing
from helpers import ledger_of, metrics, read_files, run, stages_run
from rennet import RennetError
from rennet.project.paths import Project
from rennet.review.galleries import Galleries
from rennet.review.run import Run
from rennet.review.session import Session
from reviewing import cards, current, path_on, pick, run_stages, settle


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


@contextmanager
def serving(project, port=0):
    words = ["rennet", "review", "--port", str(port)]
    with subprocess.Popen(words, cwd=project, stdout=subprocess.PIPE, text=True) as it:
        try:
            it.address = re.search(r"http://\S+", it.stdout.readline())[0]
            yield it
        finally:
            it.kill()


@pytest.fixture
def server(project):
    with serving(project) as it:
        yield it


def post(server, name, **arguments):
    link = http.client.HTTPConnection(urlsplit(server.address).netloc, timeout=30)
    link.request(
        "POST", f"/api/{name}", json.dumps(arguments), {"Content-Type": "application/json"}
    )
    return json.load(link.getresponse())


def open_gallery(page, key, name):
    page.keyboard.press(key)
    page.locator(f"#view-{name} article[aria-current=true]").wait_for()
    settle(page)


def decide(page, key, said, typed=None):
    """Press a key on the current card, and return the card's title and path."""
    card = cards(page).nth(
        current(page).evaluate("one => [...one.parentNode.children].indexOf(one)")
    )
    page.keyboard.press(key)
    if typed:
        pick(page, typed)
    settle(page)
    expect(card.locator(".decided")).to_contain_text(said)
    return card.locator("h2").inner_text(), path_on(card)


def test_decisions_reach_the_ledger_despite_a_killed_server_and_exp_apply(project, server, page):
    run(project, "dvc", "exp", "save", "-n", "before")
    page.goto(f"{server.address}#filter")
    open_gallery(page, "1", "filter")
    _, unwanted = decide(page, "n", "Drop")
    open_gallery(page, "2", "labels")
    _, moved = decide(page, "e", "Move to チーズ", typed="チーズ")
    _, wrong = decide(page, "n", "Drop")
    _, right = decide(page, "y", "Label is right")
    open_gallery(page, "3", "copies")
    copies = current(page).locator("figcaption").all_inner_texts()
    assert "Now copies" in decide(page, "n", "Different")[0]
    frames = current(page).locator("figcaption").all_inner_texts()
    assert "Now one scene" in decide(page, "y", "Same photograph")[0]
    open_gallery(page, "4", "merges")
    assert decide(page, "a", "as alias")[0] == "dark チーズ → チーズ"
    server.kill()

    decided = {
        name: data for name, data in read_files(project / "curation").items() if "/" not in name
    }
    run(project, "dvc", "exp", "apply", "before")
    assert b"yes" not in (project / "curation/labels.csv").read_bytes()
    output = run(project, "dvc", "repro", "split")
    assert re.search("labels.csv.* after `dvc exp apply`", output)
    assert "embed" not in stages_run(output)
    assert decided.items() <= read_files(project / "curation").items()

    ledger = {row["path"]: row for row in ledger_of(project).to_dicts()}
    reasons = [ledger[path]["reason"] for path in (unwanted, moved, wrong, right)]
    assert reasons == ["filtered", "relabelled", "wrong_label", "confirmed"]
    assert ledger[moved]["label"] == "チーズ"
    assert [len({ledger[path]["group"] for path in pair}) for pair in (copies, frames)] == [2, 1]
    merged = pl.read_csv(project / "data/merge_map.csv").filter(raw="dark チーズ")
    assert merged["canonical", "kind", "origin"].row(0) == ("チーズ", "alias", "user")
    made = metrics(project, "split")["decisions"]["made"]
    assert made == {"filter": 1, "copies": 2, "labels": 3, "merges": 3}


def test_undo_refusals_and_fast_keys(project, server, page):
    before = read_files(project / "curation")
    page.goto(f"{server.address}#filter")
    open_gallery(page, "4", "merges")
    page.keyboard.press("e")
    pick(page, "<i>=x")
    page.get_by_role("button", name="Make a new class").click()
    expect(cards(page).locator(".decided").first).to_have_text("Merge into <i>=x")
    open_gallery(page, "1", "filter")
    page.keyboard.type("yn" * 12)
    settle(page)
    expect(cards(page).locator(".decided:not(:empty)")).to_have_count(24)
    labels = pl.read_csv(project / "curation/filter_labels.csv")
    assert labels["keep"].to_list() == ["yes", "no"] * 12 and labels["md5"].n_unique() == 24
    assert not labels["path"].str.starts_with("=").any()
    assert page.evaluate(
        "[...views.querySelectorAll('img')].every(one => one.src.includes('/images/'))"
    )

    page.keyboard.type("u" * 26)
    settle(page)
    expect(page.locator("#status")).to_contain_text("nothing to undo")
    assert before.items() <= read_files(project / "curation").items()
    expect(current(page).locator(".decided")).to_be_empty()
    refused = post(server, "decide", gallery="merges", item='["チーズ"]', key="m", text="チーズ")
    assert "can't be merged into itself" in refused["error"]
    assert (project / "curation/merges.csv").read_bytes() == before["merges.csv"]


def merge_anew(project):
    """A run in which the merges into ../x are gone, so the cards have other positions."""
    (project / "curation/merges.csv").write_text("raw,canonical\n")
    run_stages(project, "canonicalize", "split")


@pytest.mark.parametrize("restart", [False, True])
def test_a_tab_left_open_saves_nothing_and_shows_the_new_run(project, server, page, restart):
    page.goto(f"{server.address}#filter")
    open_gallery(page, "1", "filter")
    open_gallery(page, "4", "merges")
    page.keyboard.press("ArrowRight")
    expect(current(page).locator("h2")).to_have_text("007 → ../x")
    page.wait_for_load_state("networkidle")
    merge_anew(project)
    with ExitStack() as servers:
        if restart:
            server.kill()
            server.wait()
            servers.enter_context(serving(project, urlsplit(server.address).port))
        press = (
            "for (const key of 'nnn') document.dispatchEvent(new KeyboardEvent('keydown', {key}))"
        )
        page.evaluate(press)
        expect(page.locator("#status.error")).to_contain_text("Not saved")
        expect(current(page).locator("h2")).to_have_text("dark チーズ → チーズ")
        assert (project / "curation/merges.csv").read_text() == "raw,canonical\n"
        decide(page, "y", "Merge into チーズ")
    assert pl.read_csv(project / "curation/merges.csv")["raw"].to_list() == ["dark チーズ"]


def test_a_card_keeps_its_name_in_a_new_run_and_none_is_decided_during_one(project):
    session = Galleries(Session(Project(project)))
    before = {card["title"]: card["id"] for card in session.items("merges", [])}
    merge_anew(project)
    after = {card["title"]: card["id"] for card in session.items("merges", [])}
    assert after and after.items() < before.items()
    with pytest.raises(KeyError):
        session.decide("merges", before["007 → ../x"], "n")
    (project / "data/ledger.parquet").unlink()
    with pytest.raises(RennetError, match="a run is under way"):
        session.decide("merges", after["dark チーズ → チーズ"], "n")
    assert (project / "curation/merges.csv").read_text() == "raw,canonical\n"


def test_two_servers_at_once_lose_no_decision_and_each_undoes_its_own(project, server):
    md5s = Run(Project(project)).images["md5"].unique().sort().to_list()[:60]

    def label(one, own):
        answers = [post(one, "decide", gallery="filter", item=md5, key="n") for md5 in own]
        return answers + [post(one, "undo") for _ in range(5)]

    with serving(project) as other, ThreadPoolExecutor() as pool:
        for answers in pool.map(label, (server, other), (md5s[:30], md5s[30:])):
            assert all("result" in answer for answer in answers)
    saved = pl.read_csv(project / "curation/filter_labels.csv")["md5"]
    assert sorted(saved) == md5s[:25] + md5s[30:55]


def test_the_pages_files_have_their_types_whatever_the_system_says(project, monkeypatch):
    """Some programs for Windows register .js as plain text, and then no browser runs it."""
    mimetypes.init()
    for suffix in (".js", ".css", ".html", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    with reviewing.serving(project) as server:
        paths = ("", "review.js", "shell/shell.css", "icon.svg")
        types = [urlopen(server.address + path).headers.get_content_type() for path in paths]
    assert types == ["text/html", "text/javascript", "text/css", "image/svg+xml"]


def test_it_serves_only_its_own_page_and_no_test_image(project, server):
    def status(path, body=None, **headers):
        link = http.client.HTTPConnection(urlsplit(server.address).netloc, timeout=10)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        link.request("POST" if body else "GET", path, body, named)
        return link.getresponse().status

    assert server.address.startswith("http://127.0.0.1:")
    ledger, as_json = ledger_of(project), {"Content_Type": "application/json"}
    train, test = (ledger.filter(fate=fate)["md5"][0] for fate in ("train", "test"))
    not_image = ledger.filter(reason="not_an_image")["md5"][0]
    assert [status(f"/images/{md5}") for md5 in (train, test, not_image)] == [200, 404, 404]
    asked = (train, test, not_image)
    assert [status(f"/test-images/{md5}") for md5 in asked] == [404, 200, 404]
    assert status(f"/test-images/{test}", Sec_Fetch_Site="cross-site") == 403
    assert {status(path) for path in ("/params.yaml", "/../server.py", "/images/../x")} == {404}

    body = f'{{"gallery": "filter", "item": "{train}", "key": "n"}}'
    assert status("/", Host="example.test") == 400
    assert status("/", Host="[::1]:8700", Origin="http://[::1]:8700") == 200
    assert status(f"/images/{train}", Sec_Fetch_Site="cross-site") == 403
    assert status("/api/decide", body, Origin="http://example.test", **as_json) == 403
    assert status("/api/decide", body, Content_Type="text/plain") == 415
    assert status("/api/decide", body.replace(train, test), **as_json) == 400
    assert status("/api/decide", "[1", **as_json) == 400
    assert (project / "curation/filter_labels.csv").read_text() == "path,keep\n"
    assert status("/api/decide", body, **as_json) == 200
    port = urlsplit(server.address).port
    assert "can't be used" in run(project, "rennet", "review", "--port", port, status=2)
