"""The headline accuracies and the breakdown, as tables of text for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from rennet.base.wording import points
from rennet.project.formats import read_json
from rennet.project.paths import DECOMPOSITION, Project

Json = dict[str, Any]


def headline_accuracies(project: Project, model: str, space: str) -> Json:
    """One setting's test, cross-validated and true top-1, each with its interval, or else None.

    Only the probe is cross-validated, so those figures are the probe's whatever the `model`.
    """
    folds = (project.read_metrics("cross_validation")["probe"] or {}).get(space, {})
    true = project.read_metrics("truth")["top1"].get(model, {}).get(space) or {}
    return {
        **project.read_metrics("evaluation")[model][space],
        **{f"cv_{key}": folds.get(key) for key in ("top1", "top1_low", "top1_high")},
        "true_top1": true.get("value"),
        **{f"true_top1_{end}": true.get(end) for end in ("low", "high")},
    }


def accuracy_table(project: Project, model: str, space: str) -> pl.DataFrame:
    """A row for each way to measure `model` in `space`, and then in its cleansed arm."""
    scores, rows = project.read_metrics("evaluation")[model], list[tuple[str, ...]]()
    cleansed = "cleansed" in scores and project.read_metrics("cleanse")["removed"]
    classes = project.read_metrics("split")["classes"]
    for setting in dict.fromkeys([space, "cleansed" if cleansed else space]):
        title = f"{model}, {setting}"
        if classes["canonical"] < classes["raw"]:
            title += f", {classes['raw' if setting == 'raw' else 'canonical']:,} classes"
        rows.append((title, "", "", "", ""))
        rows += _measures(project, model, setting)
    columns = ["Accuracy", "top-1", "95% interval", "macro recall", "largest-class guess"]
    return pl.DataFrame(rows, columns, orient="row")


def _measures(project: Project, model: str, space: str) -> Iterator[tuple[str, ...]]:
    truth, folds = project.read_metrics("truth"), project.read_metrics("cross_validation")

    def row(name: str, scores: Json) -> tuple[str, ...]:
        top1 = _share(scores["top1"], scores["top1_low"], scores["top1_high"])
        return name, *top1, f"{scores['macro_recall']:.1%}", f"{scores['largest_class_top1']:.1%}"

    tested = truth["test_images"]
    yield row(f"  on {tested:,} test images", project.read_metrics("evaluation")[model][space])
    if true := truth["top1"].get(model, {}).get(space):
        name = f"  true, from {truth['answers']:,} of {tested:,} checked"
        yield name, *_share(true["value"], true["low"], true["high"]), "", ""
    if model == "probe" and space in (folds["probe"] or {}):
        yield row(f"  cross-validated on {folds['images']:,}", folds["probe"][space])


def _share(value: float, low: float, high: float) -> tuple[str, str]:
    return f"{value:.1%}", "exact" if low == high else f"{low:.1%} to {high:.1%}"


def steps_table(project: Project, model: str) -> pl.DataFrame:
    """The steps of `model`'s breakdown that change something, with each estimate of their gains.

    The cross-validated gains are shown for the probe's steps, and the true ones given answers.
    """
    analysis = read_json(project / DECOMPOSITION).get(model, {})
    merges = bool(analysis.get("merged_classes"))
    steps = [step for step in analysis.get("breakdown", []) if _changes(step, merges)]
    if not steps:
        return pl.DataFrame()
    estimates = {
        "on test": steps,
        "cross-validated": project.read_metrics("cross_validation")["breakdown"] or [],
        "true": project.read_metrics("truth")["breakdown"].get(model, []),
    }
    first = analysis["breakdown"][0]
    columns = {
        "Where the points came from": [", ".join(first["before"]), *map(_name, steps)],
        "top-1": [f"{first['top1'] - first['gain']['value']:.1%}"]
        + [f"{step['top1']:.1%}" for step in steps],
    }
    for title, estimated in estimates.items():
        gains = {_ends(step): step["gain"] for step in estimated}
        if any(cells := ["", *(_gain(gains.get(_ends(step))) for step in steps)]):
            columns[title] = cells
    return pl.DataFrame(columns)


def cross_validated_verdict(project: Project) -> str:
    """Name the probe's steps that cross-validation shows to be a gain or a loss."""
    folds = project.read_metrics("cross_validation")
    changing = [step for step in folds["breakdown"] or [] if _gain_varies(step["gain"])]
    if not changing:
        return ""
    clear = [step for step in changing if step["gain"]["clear"]]
    named = ", ".join(f"{_name(s).strip()} ({points(s['gain']['value'])})" for s in clear)
    outcome = f"these steps are clear: {named}" if clear else "no step is a clear gain or loss"
    return f"For the probe, cross-validated on {folds['images']:,} images, {outcome}."


def _gain_varies(gain: Json) -> bool:
    return bool(gain["low"] or gain["high"])


def _name(step: Json) -> str:
    names = {"model": f"model: {step['after'][0]}", "cleaner data": "cleansing"}
    names["scoring"] = "scoring in merged labels"
    return f"  {names.get(step['source'], step['source'])}"


def _changes(step: Json, merges: bool) -> bool:
    if step["source"] in ("model", "scoring", "retraining"):
        return merges or step["source"] == "model" or bool(step["gain"]["value"])
    return any(step["images"][key] for key in ("removed", "added", "relabelled"))


def _ends(step: Json) -> tuple[str, ...]:
    return *step["before"], *step["after"]


def _gain(gain: Json | None) -> str:
    if not gain:
        return ""
    # A true gain's first interval is about these test images alone, unlike those beside it.
    kind = "population_" if "population_low" in gain else ""
    low, high = gain[f"{kind}low"], gain[f"{kind}high"]
    return f"{points(gain['value'])} [{points(low)}, {points(high)}]"
