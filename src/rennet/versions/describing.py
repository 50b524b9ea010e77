"""Say in words what changed in the data, the params and the decisions."""

import io
import re
from collections.abc import Iterator

import polars as pl
from rich.table import Table

from rennet.base.errors import printable, some
from rennet.report.text import plain_console, plain_table
from rennet.versions.comparison import Diff
from rennet.versions.describing_models import describe_models
from rennet.versions.image_changes import CHANGES

MOST_ROWS = 20


def describe(diff: Diff) -> str:
    """The whole comparison as plain text, the same whatever the terminal."""
    title = f"From {diff.old} to {diff.new}".replace("The workspace", "the workspace")
    sections = [[title, *diff.notes], _images(diff), _labels(diff), _settings(diff)]
    if diff.models:
        sections.append(describe_models(diff.models))
    console = plain_console(text := io.StringIO())
    for section in sections:
        for part in section:
            is_text = isinstance(part, str)
            console.print(printable(str(part)) if is_text else part, soft_wrap=is_text)
        console.print()
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" +\n", "\n", text.getvalue())).rstrip()


def _images(diff: Diff) -> Iterator[str | Table]:
    images = diff.images
    if images.is_empty():
        yield "No image changed."
        return
    counts = {change: len(images.filter(change=change)) for change in CHANGES}
    yield f"Images: {', '.join(f'{n:,} {change}' for change, n in counts.items() if n)}."
    yield _by_class(diff, [change for change, count in counts.items() if count])
    sizes = (f"{split} {before:,} to {after:,}" for split, before, after in diff.splits.rows())
    yield f"Kept: {', '.join(sizes)}."
    steps = pl.format("from {} to {}", "before", "after")
    arrivals = images.filter(pl.col("after").str.starts_with("dropped"), change="added")
    for opening, kinds in (
        ("Moved", images.filter(change="moved").select(steps)),
        ("Added, but dropped", arrivals["after"].to_frame()),
        ("Dropped", images.filter(change="dropped")["after"].to_frame()),
        ("Restored, after being dropped as", images.filter(change="restored")["before"].to_frame()),
    ):
        if len(kinds):
            yield f"{opening}: {_tally(kinds.to_series().str.strip_prefix('dropped: '))}."
    if replaced := images.filter(pl.col("path").is_duplicated(), change="removed")[
        "path"
    ].to_list():
        yield f"Replaced by other bytes, and so counted as removed too: {some(replaced, 3)}."


def _tally(kinds: pl.Series) -> str:
    counts = kinds.rename("kind").value_counts().sort("count", "kind", descending=[True, False])
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.rows())


def _by_class(diff: Diff, changes: list[str]) -> Table:
    rows = diff.by_class
    if len(rows) > MOST_ROWS + 1:
        rest = rows.slice(MOST_ROWS)
        others = rest.sum().with_columns(label=pl.lit(f"{len(rest):,} more classes"))
        rows = pl.concat([rows.head(MOST_ROWS), others])
    table = plain_table("Class", "kept", *changes)
    for row in rows.iter_rows(named=True):
        cells = {change: f"{row[change]:,}" if row[change] else "" for change in changes}
        if "relabelled" in cells:
            flows = {"in": row["relabelled"], "out": row["relabelled_away"]}
            cells["relabelled"] = ", ".join(f"{n:,} {way}" for way, n in flows.items() if n)
        label = "(no label)" if row["label"] is None else printable(row["label"])
        table.add_row(label, f"{row['before']:,} to {row['after']:,}", *cells.values())
    return table


def _labels(diff: Diff) -> Iterator[str]:
    if len(diff.renamed_labels):
        yield f"Labels that were renamed, joined or divided: {_steps(diff.renamed_labels, 'to')}."
    merged = diff.merges.filter(pl.col("after") != pl.col("label"))
    if len(merged):
        yield f"Merged: {_steps(merged['label', 'after'], 'into')}."
    if parted := diff.merges.filter(pl.col("after") == pl.col("label"))["label"].to_list():
        yield f"No longer merged: {some(parted)}."
    for left_out, opening in ((True, "newly leaves {} out of"), (False, "lets {} back into")):
        if paths := diff.cleansing.filter(left_out=left_out)["path"].to_list():
            count = "1 image" if len(paths) == 1 else f"{len(paths):,} images"
            yield f"Cleansing {opening.format(count)} training: {some(paths, 3)}."


def _steps(pairs: pl.DataFrame, word: str, most: int = 5) -> str:
    listed = ", ".join(f"{start!r} {word} {end!r}" for start, end in pairs.head(most).rows())
    return listed + (f" and {len(pairs) - most:,} more" if len(pairs) > most else "")


def _settings(diff: Diff) -> Iterator[str]:
    if diff.params.is_empty() and diff.decisions.is_empty():
        yield "No param or decision changed."
    if len(diff.params):
        yield "Params:"
    for param, before, after in diff.params.fill_null("(no such param)").rows():
        yield f"  {param}: {before} -> {after}"
    if len(diff.decisions):
        yield "Decisions:"
    for table, *counts in diff.decisions.rows():
        kinds = zip(counts, diff.decisions.columns[1:], strict=True)
        said = ", ".join(f"{count:,} {kind}" for count, kind in kinds if count)
        yield f"  {table}: {said or 'changed, but one version is no readable table'}"
