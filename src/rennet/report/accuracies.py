"""The headline accuracies and the breakdown, as tables of text for the terminal and the report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from rennet.base.wording import points
from rennet.config import COMPARED
from rennet.project.formats import read_json
from rennet.project.paths import DECOMPOSITION, Project
from rennet.report.facts import Json
from rennet.report.terms import NAMES, setting_name

# The settings that a user may choose between, unlike the baselines and the controls.
CHOICES = ("raw", "rescored", "retrained", "cleansed")


@dataclass(frozen=True)
class Measure:
    """One way to measure a top-1 accuracy. `scores` has its other figures, if there are any."""

    name: str
    top1: float
    low: float
    high: float
    scores: Json | None = None

    @staticmethod
    def of(name: str, scores: Json) -> "Measure":
        return Measure(name, scores["top1"], scores["top1_low"], scores["top1_high"], scores)

    @property
    def interval(self) -> str:
        return "exact" if self.low == self.high else f"{self.low:.1%} to {self.high:.1%}"

    @property
    def interval_in_words(self) -> str:
        return self.interval if self.low == self.high else f"95% interval {self.interval}"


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


def describe_choice(project: Project) -> str:
    """Name the first model of metrics/evaluation.json, and say why it is first."""
    models = project.read_metrics("evaluation")
    if not project.params.probe.arms and len(models) > 1:
        models.pop("probe", None)  # It is then only a baseline, with no weights.
    first, *others = models
    said = f"The model is {'the probe' if first == 'probe' else first}"
    if not others:
        return f"{said}, the only one trained."
    if project.params.evaluate.model != "best_on_val":
        return f"{said}, the first that the params name, as evaluate.model asks."
    for space in COMPARED:
        if all(space in scores for scores in models.values()):
            val = {model: scores[space]["val_top1"] for model, scores in models.items()}
            rival = max(others, key=val.__getitem__)
            if val[first] >= val[rival]:
                return (
                    f"{said}, chosen on val, where it scores {val[first]:.1%} against "
                    f"{val[rival]:.1%} for {'the probe' if rival == 'probe' else rival}."
                )
            break
    return f"{said}, the first that the params name. No other can be compared with it on val."


def headline_measures(project: Project, model: str, space: str) -> list[Measure]:
    """The measures of `model` in `space`, and the test accuracy of its cleansed arm."""
    first, *cleansed = _settings(project, model, space)
    measures = list(_measures(project, model, first))
    if classes := _classes(project, first):
        measures[0] = replace(measures[0], name=f"{measures[0].name} in {classes}")
    for setting in cleansed:
        merged = _classes(project, setting) if first == "raw" else ""
        where = f", on the easier task of {merged} after merging" if merged else ""
        on_test = next(_measures(project, model, setting))
        measures.append(replace(on_test, name=f"on test with cleansing{where}"))
    return measures


def accuracy_table(project: Project, model: str, space: str) -> pl.DataFrame:
    """A row for each way to measure `model` in `space`, and then in its cleansed arm."""
    rows = list[tuple[str, ...]]()
    for setting in _settings(project, model, space):
        title = filter(None, [setting_name(model, setting), _classes(project, setting)])
        rows.append((", ".join(title), "", "", "", ""))
        for measure in _measures(project, model, setting):
            keys, scores = ("macro_recall", "largest_class_top1"), measure.scores
            more = (f"{scores[key]:.1%}" if scores else "" for key in keys)
            rows.append((f"  {measure.name}", f"{measure.top1:.1%}", measure.interval, *more))
    columns = ["Accuracy", "top-1", "95% interval", "macro recall", "largest-class guess"]
    return pl.DataFrame(rows, columns, orient="row")


def settings_table(project: Project) -> pl.DataFrame:
    """Each `model`'s test `top1` in each `setting`, with its interval."""
    return pl.DataFrame(
        {"model": model, "setting": NAMES[space]}
        | {key: scores[space][key] for key in ("top1", "top1_low", "top1_high")}
        for model, scores in project.read_metrics("evaluation").items()
        for space in [s for s in CHOICES if s in scores] or [next(iter(scores))]
    )


def _settings(project: Project, model: str, space: str) -> list[str]:
    has_arm = "cleansed" in project.read_metrics("evaluation")[model] and space != "cleansed"
    return (
        [space, "cleansed"] if has_arm and project.read_metrics("cleanse")["removed"] else [space]
    )


def _classes(project: Project, setting: str) -> str:
    """Count a setting's classes, if merges make that differ between settings."""
    classes = project.read_metrics("split")["classes"]
    if classes["canonical"] == classes["raw"]:
        return ""
    return f"{classes['raw' if setting == 'raw' else 'canonical']:,} classes"


def _measures(project: Project, model: str, space: str) -> Iterator[Measure]:
    truth, folds = project.read_metrics("truth"), project.read_metrics("cross_validation")
    tested = truth["test_images"]
    yield Measure.of(f"on {tested:,} test images", project.read_metrics("evaluation")[model][space])
    if true := truth["top1"].get(model, {}).get(space):
        name = f"true on those, from {truth['answers']:,} checked"
        yield Measure(name, true["value"], true["low"], true["high"])
    if model == "probe" and space in (folds["probe"] or {}):
        yield Measure.of(f"cross-validated on {folds['images']:,} images", folds["probe"][space])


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
        "Where the points came from": [_start(first), *(f"  {step_name(s)}" for s in steps)],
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
    named = ", ".join(f"{step_name(s)} ({_gain(s['gain'])})" for s in clear)
    outcome = f"these steps are clear: {named}" if clear else "no step is a clear gain or loss"
    said = f"For the probe, cross-validated on {folds['images']:,} images, {outcome}."
    if few := [s for s in changing if s not in clear and s["gain"]["low"] * s["gain"]["high"] > 0]:
        names = ", ".join(map(step_name, few))
        said += f" Too few predictions change to trust the interval of: {names}."
    return said


def _gain_varies(gain: Json) -> bool:
    return bool(gain["low"] or gain["high"])


def _start(step: Json) -> str:
    return setting_name(step["before"][0], step["before"][-1])


def step_name(step: Json) -> str:
    if step["before"][-1] == "one_encoder":
        return "better model: more encoders"
    names = {"model": f"model: {step['after'][0]}", "cleaner data": "cleansing"}
    names["scoring"] = "scoring in merged labels"
    return str(names.get(step["source"], step["source"]))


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
