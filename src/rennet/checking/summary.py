"""What `rennet check` prints: the state of the data, what was skipped, and the one next step."""

import json
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rennet.archive.manifests.columns import is_label_name
from rennet.audit.shortcuts import LEAST_SCENES, Shortcut
from rennet.base.errors import printable, some
from rennet.base.wording import counted
from rennet.checking.destinations import Destinations
from rennet.checking.findings import Findings
from rennet.config import Params
from rennet.filtering.subset import SUSPECT_SCORE
from rennet.project.locations import Location, lies_in
from rennet.report.facts import HARD_OR_WRONG, commonest_mistake, is_unexplained
from rennet.report.reasons import REASONS
from rennet.report.text import FILE_WIDTH

# In a project, `wrong_label` is the user's own verdict.
WHY = REASONS | {"wrong_label": "its label is probably wrong"}
LEAKS = {
    "copy": "have a copy in another split",
    "group": "share one of your groups with another split",
    "scene": "share a scene with another split",
}
IN_SMALL_CLASS = pl.n_unique("scene").over("class") < LEAST_SCENES


@dataclass(frozen=True)
class Summary:
    """The `headline`, a list of sentences under each heading, the outputs, and the next step.

    The step is a sentence, and may be followed by `commands`.
    """

    headline: str
    lists: dict[str, list[str]]
    written: list[str]
    step: str
    commands: list[str]

    def __str__(self) -> str:
        def wrapped(text: str, first: str = "", rest: str = "") -> str:
            wrapper = textwrap.TextWrapper(
                FILE_WIDTH, first, rest, break_long_words=False, break_on_hyphens=False
            )
            return wrapper.fill(printable(text))

        parts = [[wrapped(self.headline)]]
        for heading, lines in self.lists.items():
            parts.append([f"{heading}:", *(wrapped(line, "  ", "    ") for line in lines)])
        parts.append(list(map(printable, self.written)))
        parts.append([wrapped(f"Next: {self.step}"), *(f"  {printable(c)}" for c in self.commands)])
        return "\n\n".join("\n".join(part) for part in parts if part)


def summarise(
    findings: Findings, given: Location, params: Params, merges: Path | None, to: Destinations
) -> Summary:
    table, images = findings.table, findings.images
    classes = images.filter("keep")["class"].drop_nulls().n_unique()
    others = len(table) - len(images)
    headline = (
        f"Keep {images['keep'].sum():,} of {counted(len(images), 'image')}"
        + (f", in {counted(classes, 'class', 'classes')}" if classes else "")
        + (f". Files that are no readable image: {others:,} of {len(table):,}." if others else ".")
    )
    lists = {
        "To drop": list(_dropped(findings)),
        "Also found": [*_held_out(images, findings.blind), *_remaining(findings)],
        "Shortcuts that a model may learn": list(map(describe_shortcut, findings.shortcuts or [])),
        "Not checked": list(_skipped(findings)),
    }
    written = [f"Each file has a row in {to.out}."] if to.out else []
    written += [f"The pictures are in {to.report}."] if to.report else []
    lists = {heading: lines for heading, lines in lists.items() if lines}
    return Summary(headline, lists, written, *_next_step(findings, given, params, merges, to))


def describe_shortcut(shortcut: Shortcut) -> str:
    name, auroc, usual, elsewhere = shortcut.classes.row(0)
    return (
        f"{shortcut.trait.capitalize()} alone predicts the class: "
        f"{some(shortcut.classes['class'])}. In {name!r} it is typically {usual}, and elsewhere "
        f"{elsewhere} (cross-validated AUROC {auroc:.2f}; chance is 0.50)."
    )


def _dropped(findings: Findings) -> Iterator[str]:
    """A line for each reason, the commonest first."""
    counts = findings.table["reason"].drop_nulls().value_counts()
    for reason, count in counts.sort("count", "reason", descending=[True, False]).iter_rows():
        yield f"{count:,} of {counted(len(findings.table), 'file')}, {reason}: {WHY[reason]}."
    wrong = findings.images.filter(reason="wrong_label")
    yield from commonest_mistake(wrong["class"], wrong["suggested"])


def _held_out(images: pl.DataFrame, blind: bool) -> Iterator[str]:
    """What is wrong with the archive's own val and test sets, which keep their images."""
    for split in ("test", "val"):
        own = images.filter(split=split)
        total = f"of {len(own):,} {split}"
        for kind, words in LEAKS.items():
            if count := len(own.filter(leak=kind)):
                fate = f"The images there are {'kept' if kind == 'scene' else 'dropped'}."
                yield f"Leak: {count:,} {total} images {words}. {fate}"
        if not blind and len(judged := own.filter("keep").drop_nulls("doubt")):
            wrong = len(own.filter(spared="wrong_label"))
            stay = " They are kept, since dropping them would flatter a model." if wrong else ""
            yield f"{wrong:,} of {len(judged):,} {split} labels are probably wrong.{stay}"
        if count := len(own.filter(spared="off_topic")):
            yield f"{count:,} {total} images are off topic, and are kept."
        if count := own.filter("keep").select((~pl.col("group").is_first_distinct()).sum()).item():
            yield f"{count:,} {total} images repeat another one there, and are kept."


def _remaining(findings: Findings) -> Iterator[str]:
    kept = findings.images.filter("keep")
    train = kept.filter(pl.col("split").fill_null("train") == "train").drop_nulls("doubt")
    train = train.filter(~IN_SMALL_CLASS)
    expected = round(train["doubt"].sum())
    if not findings.blind and expected:
        which = "training labels" if kept["split"].is_not_null().any() else "labels"
        yield (
            f"About {expected:,} of the {len(train):,} {which} that are kept may still be wrong, "
            "by the sum of their doubts."
        )
    disputed = train["suggested"].count()
    if not findings.blind and is_unexplained(disputed, expected, len(train)):
        yield f"{disputed:,} of {len(train):,} kept images look like another class. {HARD_OR_WRONG}"
    suspects = kept.filter(pl.col("off_topic") >= SUSPECT_SCORE, pl.col("spared").is_null())
    if len(suspects):
        labels = suspects["label"].drop_nulls()
        where = ""
        if len(labels) and (most := labels.value_counts().sort("count", "label").row(-1))[1] > 1:
            where = f", {most[1]:,} of them in {most[0]!r}"
        yield f"{len(suspects):,} of {len(kept):,} kept images may be off topic{where}."
    if len(flags := kept["flags"].drop_nulls()):
        counts = flags.str.split(" ").explode().value_counts().sort("flags")
        listed = ", ".join(f"{count:,} {flag}" for flag, count in counts.iter_rows())
        yield f"{len(flags):,} of {len(kept):,} kept images have a quality flag: {listed}."
    if (table := findings.opened.unused_table) and kept["class"].drop_nulls().n_unique() > 1:
        yield f"The labels are the folders' names. To use {table.name}, give it with --labels."
    if len(rows := findings.opened.unmatched):
        where, image = rows["row", "image"].row(0)
        yield f"Rows that name no single file: {len(rows):,}, such as {image or ''!r} ({where})."


def _skipped(findings: Findings) -> Iterator[str]:
    images = findings.images.drop_nulls("group")
    classes = images["class"].drop_nulls().unique().sort()
    if ambiguity := findings.opened.ambiguity:
        yield f"What the folders stand for. {ambiguity.cause}"
    if len(classes) < 2:
        why = f"the only class is {some(classes)}" if len(classes) else "no image has a label"
        yield f"Wrong labels, label conflicts and shortcuts, since {why}."
    elif images["doubt"].is_null().all():
        yield "Wrong labels and shortcuts, since fewer than two classes have two scenes."
    elif findings.shortcuts is None:
        yield (
            f"Shortcuts, since fewer than two classes have {LEAST_SCENES} scenes. Wrong labels are "
            "seldom found with so few."
        )
    elif len(small := images.filter("keep").drop_nulls("class").filter(IN_SMALL_CLASS)):
        yield (
            f"Shortcuts in {small['class'].n_unique():,} of {len(classes):,} classes, which have "
            f"under {LEAST_SCENES} scenes. Wrong labels are seldom found there either."
        )
    if findings.blind:
        yield (
            "Wrong labels, since the encoders predict the labels no better than chance: the "
            "classes look alike, or many labels are wrong. The doubts say little, and drop nothing."
        )
    if len(classes) and (unlabelled := images["class"].null_count()):
        yield f"The labels of {unlabelled:,} of {len(images):,} images, which have none."


def _next_step(
    findings: Findings, given: Location, params: Params, merges: Path | None, to: Destinations
) -> tuple[str, list[str]]:
    """The step that helps most, and the commands that take it."""
    opened, options, file = findings.opened, _options(params, merges), params.manifest.file
    labels = ["--labels", file] if file else []
    again = ["rennet", "check", str(given), *(labels if file != str(given) else []), *options]
    again += ["--out", str(to.out or "check.csv"), "--report", str(to.report or "check.html")]
    sizes = findings.images.filter("keep")["class"].drop_nulls().value_counts()["count"]
    if opened.ambiguity:
        choices = opened.ambiguity.choices
        commands = [
            f"{shlex.join([*again, '--folders', roles])}  # {when}" for roles, when in choices
        ]
        return "say what the folders stand for, with one of these.", commands
    if roles := params.fingerprint.folders:
        again += ["--folders", json.dumps(roles, ensure_ascii=False)]
    if (table := opened.unused_table) and len(sizes) < 2:
        again += ["--labels", table.name]
        again += [] if any(map(is_label_name, table.cells.columns)) else ["--label-column", "NAME"]
        return f"check the labels too, which seem to be in {table.name}.", [shlex.join(again)]
    if not (to.out or to.report):
        return "list each file's fate, and see the pictures.", [shlex.join(again)]
    crossing = findings.images["reason"].str.starts_with("user_group_of_").sum()
    if crossing > findings.images["keep"].sum() / 2:
        return "split the images anew, with each of your groups in one split.", []
    if (sizes >= params.split.min_images).sum() < 2:  # Too few for a project.
        return (f"use the rows of {to.out} with keep true." if to.out else f"open {to.report}."), []
    home = Path()
    if isinstance(opened.location, Path) and lies_in(home, opened.location):
        home = opened.location.resolve().parent  # A project may not lie in its archive.
    init = ["rennet", "init", str(home / "my-project"), "--archive", str(opened.location)]
    init += labels + options
    return "make a project, to draw a leak-free split, review and train.", [shlex.join(init)]


def _options(params: Params, merges: Path | None) -> list[str]:
    """The options that `init` and `check` share, as the user gave them, apart from --labels."""
    words = ["--map", str(merges)] if merges else []
    for key, value in params.manifest.model_dump(exclude={"file", "automatic"}).items():
        values = (
            value if key == "leave_out" else [",".join(value) if key == "class_names" else value]
        )
        for text in filter(None, values):
            words += [f"--{key.replace('_', '-')}", text]
    return words
