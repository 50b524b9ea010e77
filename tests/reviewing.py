"""Serve the review page in this process, and drive it in a browser."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

import uvicorn

from rennet.curation.tables import read_table
from rennet.project.paths import Project
from rennet.review.server import make_app
from rennet.review.session import Session


@contextmanager
def serving(root):
    session = Session(Project(root))
    server = uvicorn.Server(uvicorn.Config(make_app(session), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        pool.submit(server.run, [listener])
        try:
            yield SimpleNamespace(address=address, session=session)
        finally:
            server.should_exit = True


@contextmanager
def reviewing(root, page, view):
    """Open a view. The page is left before its server stops, so that no request fails."""
    with serving(root) as server:
        page.goto(f"{server.address}#{view}")
        settle(page)
        try:
            yield server
        finally:
            page.goto("about:blank")


def settle(page):
    """Wait until the page has handled every key, click and scroll so far."""
    page.evaluate("""async () => {
        await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
        await (await import("/shell/turns.js")).inTurn(() => {});
    }""")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def pick(page, typed):
    """Choose the first match in the class picker, once that is open and empty."""
    page.locator("dialog[open] input:placeholder-shown").fill(typed)
    page.keyboard.press("Enter")


def cards(page):
    return page.locator(".view:not([hidden]) article")


def current(page):
    return page.locator(".view:not([hidden]) article[aria-current=true]")


def path_on(card):
    return card.locator(".note").inner_text().split(" · ")[0]


def saved(root, table, *columns):
    """These columns of each row of a table in curation/."""
    rows = read_table((root / "curation" / table).read_bytes(), table, [columns])
    return [tuple(row[column] for column in columns) for row in rows]


def run_stages(root, *names):
    for name in names:
        import_module(f"rennet.stages.{name}").run(Project(root))
