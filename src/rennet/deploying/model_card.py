"""The model card: how to run the export, how good it is, and what it was made from."""

import hashlib
import json
import re
from contextlib import suppress

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.errors import RennetError, printable
from rennet.base.workers import core_count
from rennet.deploying.findings import ExportedModel
from rennet.deploying.licences import pretrained_parts
from rennet.numerics.statistics import share_interval
from rennet.numerics.temperature import calibration_error
from rennet.project.code_digests import installed_version
from rennet.project.git import run_tool
from rennet.project.paths import LEDGER, METRICS, Project
from rennet.split.units import independent_units, with_units
from rennet.training.choosing import has_merged_labels
from rennet.training.confidence import FALSE_ALARMS
from rennet.training.serving import Served

RUNNING = """\
## Run it

```sh
pip install onnxruntime pillow numpy
python predict.py photo.jpg
```

It prints each image's path, label and probability, separated by tabs, and takes folders too.
`--unknown` adds a fourth column. In Python, `predict.Model().predict(path)` returns the label, the
probability and `unknown`."""
GRAPH = """\
`model.onnx` (opset 18) takes upright RGB pixels of any size, as uint8 of
(images, height, width, 3), in {inputs}.
It does its own resizing, cropping and normalisation.

| output | is |
|---|---|
| `probabilities` | (images, classes), in the order of `classes.csv`. {calibrated} |"""
UNKNOWN = """\
| `unknown` | True if the image is like none of the classes. |
| `unknown_score` | The distance to the nearest class. `unknown` is true above {threshold:.4f}. |

`unknown` is set to be true for {share:.0%} of images like the project's own. It can miss a new
class that resembles the known ones."""
FORMULAS = "In `classes.csv`, a label that starts with `=`, `+`, `-` or `@` follows an apostrophe."


def write_model_card(
    project: Project,
    served: Served,
    arm: pl.DataFrame,
    test_probs: Floats,
    exported: ExportedModel,
    inputs: list[str],
) -> str:
    """The export's README. The `arm`'s targets and `test_probs` are in the exported classes."""
    merged = served.class_map or has_merged_labels(project, served.description)
    kinds = {"probe": "a linear probe on frozen features", "zero_shot": "a zero-shot classifier"}
    test = arm.filter(fate="test")
    labels = test["target"].cast(pl.Enum(served.classes)).to_physical().to_numpy()
    right, units = test_probs.argmax(axis=1) == labels, _units(project, test)
    sections = [
        f"# An image classifier of {exported.classes:,} classes",
        f"This is {_code(exported.cell)}, "
        f"{kinds.get(served.description['model'], 'a fine-tuned network')}, in "
        f"{'canonical' if merged else 'raw'} labels. Rennet {installed_version()} exported it.",
        RUNNING,
        _graph(served, inputs),
        "## Accuracy",
        _accuracy(test_probs, labels, right, units, exported.rounding is not None),
        "\n".join(exported.describe()),
        "## Size and speed",
        f"The model takes {exported.megabytes:,.1f} MB. On the {core_count()} CPU cores that "
        f"exported it, predict.py gave its first answer after {exported.seconds_to_start:.1f} s, "
        f"and then took {1000 * exported.seconds_per_image:,.0f} ms per image, with decoding.",
        "## Data",
        _data(project, arm),
        "## Licences",
        _licences(served),
        "## Classes",
        _by_class(served.classes, arm, test_probs.argmax(axis=1), labels, units),
    ]
    return "\n\n".join(sections) + "\n"


def _graph(served: Served, inputs: list[str]) -> str:
    names = " and ".join(f"`{name}`" for name in inputs)
    each = f"each of {names}: one for each network, and the same image serves for all"
    old = "Not calibrated, and there is no `unknown`: an earlier Rennet trained this model."
    calibrated = "Calibrated on held-out images." if served.confidence else old
    text = GRAPH.format(inputs=each if inputs[1:] else names, calibrated=calibrated)
    if confidence := (served.probe or served).confidence:
        text += "\n" + UNKNOWN.format(share=FALSE_ALARMS, threshold=confidence.threshold)
    if served.probe:
        probe = _code(served.probe.folder.name)
        text += f"\nIt comes from the encoders of {probe}, which the graph holds too."
    return f"{text}\n\n{FORMULAS}"


def _units(project: Project, test: pl.DataFrame) -> Ints:
    """Number the test images by the user's groups or by scene, as the run's intervals do."""
    pictures = with_units(project.read(LEDGER)).drop_nulls("scene")["md5", "scene", "unit"]
    return independent_units(
        test.join(pictures.unique("md5"), on="md5", how="left", maintain_order="left")
    )


def _accuracy(probs: Floats, labels: Ints, right: Bools, units: Ints, rounded: bool) -> str:
    if not len(labels):
        return "There are no test images, so the accuracy is not known."
    low, high = share_interval(right, units)
    return (
        f"Top-1 is **{right.mean():.1%}** (95% interval {low:.1%} to {high:.1%}) on "
        f"{len(labels):,} test images{', before rounding to int8' * rounded}. Their labels are as "
        "given, and some may be wrong.\n"
        f"The mean top probability is {probs.max(axis=1).mean():.1%}, and the expected calibration "
        f"error is {calibration_error(probs, labels):.3f}. "
        f"On so many images, chance alone can make that {min(1, 0.8 / len(labels) ** 0.5):.2f}."
    )


def _by_class(
    classes: list[str], arm: pl.DataFrame, predicted: Ints, labels: Ints, units: Ints
) -> str:
    trained = dict(arm.filter(fate="train")["target"].value_counts().iter_rows())
    lines = [
        "| index | label | training images | test images | recall | 95% interval | precision |",
        "|---|---|---|---|---|---|---|",
    ]
    for number, name in enumerate(classes):
        own, called = labels == number, predicted == number
        low, high = share_interval(called[own], units[own]) if own.any() else (0, 1)
        recall = f"{called[own].mean():.0%} | {low:.0%} to {high:.0%}" if own.any() else " | "
        precision = f"{own[called].mean():.0%}" if called.any() else ""
        counts = f"{trained.get(name, 0):,} | {np.count_nonzero(own):,}"
        lines.append(f"| {number} | {_code(name)} | {counts} | {recall} | {precision} |")
    return "\n".join(lines)


def _data(project: Project, arm: pl.DataFrame) -> str:
    train, val = (arm.filter(fate=fate)["md5", "target"] for fate in ("train", "val"))
    digest = hashlib.sha256(json.dumps(train.rows()).encode()).hexdigest()[:16]
    lines = [
        f"- {len(train):,} training images, whose MD5s and labels have the digest `{digest}`, and "
        f"{len(val):,} val images.",
        f"- The test set's digest is `{project.read_metrics('split')['test_digest']}`.",
    ]
    with suppress(RennetError):  # A copy of a project may have no git, or no commit.
        commit = run_tool(project.root, "git", "rev-parse", "HEAD")
        changed = run_tool(project.root, "git", "status", "--porcelain", "--", "dvc.lock")
        state = "This run was not yet committed, and follows" if changed else "The run is in"
        lines.append(f"- {state} the project's commit `{commit}`.")
    summarised = (project / METRICS / "summary.json").exists()
    if summarised and project.read_metrics("summary").get("synthetic"):
        lines.append("- The images are synthetic.")
    return "\n".join(lines)


def _licences(served: Served) -> str:
    parts = (
        part
        for cell in (served, served.probe)
        if cell
        for part in pretrained_parts(cell.description)
    )
    rows = [f"| {_code(name)} | {terms} |" for name, terms in dict.fromkeys(parts)]
    table = ["| pretrained weights | licence |", "|---|---|", *rows] if rows else []
    caveat = "Rennet does not know the licences of the images that any part was trained on."
    return "\n".join([*(table or ["The model holds no pretrained weights."]), "", caveat])


def _code(text: str) -> str:
    r"""A Markdown code span that is safe in a table, so that a user's label stays text.

    >>> print(_code("a|`b`"))
    `` a\|`b` ``
    """
    text = printable(text).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
