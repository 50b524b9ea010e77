"""The data of `dvc plots`. Every plot has rows in every project.

dvc.yaml can't leave a plot out of a project that has nothing for it. So what only some runs have,
such as a fine-tuning curve, is a further `panel` of a plot that all have. The templates
plots/intervals.json and plots/lines.json draw the two schemas below. Accuracies are percentages.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rennet.report.accuracies import settings_table, step_name
from rennet.report.facts import Json
from rennet.report.run import Run
from rennet.report.terms import NULLS, in_words

_ENDS = dict.fromkeys(["value", "low", "high"], pl.Float64)
INTERVALS = pl.Schema({"panel": pl.String, "name": pl.String, **_ENDS})
LINES = pl.Schema({"panel": pl.String, "line": pl.String, "x": pl.Float64, **_ENDS})
# More rows than this can't be read in one panel.
MOST_ROWS = 50
TOP1 = {end: 100 * pl.col(f"top1_{end}".removesuffix("_value")) for end in _ENDS}


def plot_tables(run: Run) -> dict[str, pl.DataFrame]:
    """Each plot's table, by its file's name."""
    return {
        "accuracy": _joined(_accuracy(run), INTERVALS),
        "gains": _joined(_gains(run), INTERVALS),
        "classes": _joined(_classes(run), INTERVALS),
        "curves": _joined(_curves(run), LINES),
        "scores": _joined(_scores(run), LINES),
    }


def _joined(panels: Iterator[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    table = pl.concat([schema.to_frame(), *panels], how="diagonal_relaxed").cast(schema)
    # DVC pastes the rows into a script, which a class named `</script>` would end.
    return table.with_columns(pl.col(pl.String).str.replace_all("<", "‹")).with_row_index("row")


def _panel(title: str, rows: pl.DataFrame, **columns: str | pl.Expr) -> pl.DataFrame:
    return rows.with_columns(panel=pl.lit(title)).select("panel", **columns)


def _accuracy(run: Run) -> Iterator[pl.DataFrame]:
    name = pl.format("{}, {}", "model", "setting")
    yield _panel("Trained models", settings_table(run.project), name=name, **TOP1)
    untrained = run.result_table("table2").filter(pl.col("model").str.starts_with("zero_shot"))
    if len(untrained):
        yield _panel("With no training", untrained, name=in_words("model"), **TOP1)


def _gains(run: Run) -> Iterator[pl.DataFrame]:
    folded = run.project.read_metrics("cross_validation")["breakdown"] or []
    steps = {
        f"{run.model}, on test": run.analysis.get("breakdown", []),
        "probe, cross-validated": folded,
    }
    for title, of_panel in steps.items():
        yield pl.DataFrame(_gain_row(title, step) for step in of_panel)
    if not any(steps.values()):
        yield pl.DataFrame({"panel": run.model, "name": "one arm, so no step", "value": 0.0})
    if len(merged := run.result_table("figure3b").head(MOST_ROWS)):
        title = "Each merged class's part of the scoring gain, on this test set alone"
        yield _panel(title, merged, name="canonical", value=100 * pl.col("gain"))
    if len(merged) > 1:
        yield _nulls(run.result_table("nulls"))


def _gain_row(title: str, step: Json) -> Json:
    ends = {end: 100.0 * step["gain"][end] for end in _ENDS}
    return {"panel": title, "name": step_name(step)} | ends


def _nulls(nulls: pl.DataFrame) -> pl.DataFrame:
    """The real map's gain, and the mean and middle 95% of each kind of random merge's."""
    gain, share = 100 * pl.col("gain"), pl.col("share_of_draws")
    is_real, below = share.sum() == 0, share.cum_sum()
    rows = (
        nulls.sort("merges", "gain")
        .group_by(name="merges", maintain_order=True)
        .agg(
            value=pl.when(is_real).then(gain.first()).otherwise((gain * share).sum()),
            low=gain.filter(below > 0.025).first(),
            high=gain.filter(below >= 0.975).first(),
        )
    )
    title = "The real merges against 95% of random ones"
    return rows.with_columns(pl.col("name").replace(NULLS), panel=pl.lit(title))


def _classes(run: Run) -> Iterator[pl.DataFrame]:
    def titled(title: str, which: str, rows: pl.DataFrame) -> tuple[str, pl.DataFrame]:
        cut = f": the {MOST_ROWS} {which} of {len(rows):,}" if len(rows) > MOST_ROWS else ""
        return title + cut, rows.head(MOST_ROWS)

    if len(scored := run.mistake_table("by_class")):
        title, rows = titled("Cross-validated top-1, %", "weakest", scored)
        yield _panel(title, rows, name="label", **TOP1)
    sizes = run.class_sizes.sort("train", "class")
    yield _panel(*titled("Training images", "smallest", sizes), name="class", value="train")


def _curves(run: Run) -> Iterator[pl.DataFrame]:
    if len(curve := run.mistake_table("learning_curve")):
        title = "Cross-validated top-1, %, by the number of training images"
        yield _panel(title, curve, line=pl.lit("probe"), x="training_images", **TOP1)
    if len(epochs := run.result_table("figure4")):
        top1 = 100 * pl.col("val_top1")
        yield _panel("Val top-1, %, by epoch", epochs, line="cell", x="epoch", value=top1)
    if curve.is_empty():
        first = settings_table(run.project).head(1).with_columns(x=run.split["images"]["train"])
        title = "Test top-1, %, by the number of training images"
        yield _panel(title, first, line="model", x="x", **TOP1)


def _scores(run: Run) -> Iterator[pl.DataFrame]:
    scores = {"off-topic": run.files["off_topic"], "filter": run.files["score"]}
    for name, values in scores.items():
        if values.count() or name == "off-topic":
            counts, edges = np.histogram(values.drop_nulls().to_numpy(), bins=20, range=(0, 1))
            bins = pl.DataFrame({"x": (edges[:-1] + edges[1:]) / 2, "value": counts})
            yield bins.with_columns(panel=pl.lit(f"Images by {name} score"), line=pl.lit(name))
