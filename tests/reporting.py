"""Reading the report in a browser, and drawing the specs of `dvc plots`."""

import json

import polars as pl
import vl_convert

from helpers import run

OVERFLOWING = "boxes => boxes.filter(b => b.scrollWidth > b.clientWidth).map(b => b.innerText)"


def open_report(page, report, folder):
    """Open it alone in another folder, as when it has been mailed."""
    (folder / "mailed.html").write_bytes(report.read_bytes())
    page.goto((folder / "mailed.html").as_uri())
    return page


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def captions(part):
    """The visible lines of each caption. The last is the file's path."""
    return [text.split("\n") for text in part.locator("figcaption").all_inner_texts()]


def drawn_plots(project):
    """Render every spec, check that it draws each row of its table, and return the tables."""
    shown = json.loads(run(project, "dvc", "plots", "show", "--json"))
    assert "errors" not in shown and len(shown["data"]) == 6
    tables = {}
    for name, [plot] in shown["data"].items():
        tables[name] = table = pl.read_csv(project / name, infer_schema=False)
        scene = vl_convert.vegalite_to_scenegraph(plot["content"])["scenegraph"]
        # Rennet's templates give each row a point. DVC's own draws one line in two layers.
        own = name.startswith("data/plots/")
        drawn = sum(_drawn(scene, "symbol")) if own else max(_drawn(scene, "line"))
        assert drawn == len(table) > 0, name
    return tables


def _drawn(node, mark):
    if node.get("role") == "mark" and node["marktype"] == mark:
        yield sum(None not in (item.get("x"), item.get("y")) for item in node["items"])
    for child in node.get("items", []):
        yield from _drawn(child, mark)
