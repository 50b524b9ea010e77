"""The data set card: how to load the export, how it was made, and what is known about leaks."""

import json
import re
from typing import Any

from rennet.exporting.dataset import Dataset
from rennet.exporting.formats import MANIFEST
from rennet.project.code_digests import installed_version
from rennet.project.fates import SPLITS
from rennet.project.paths import OTHER_COLUMNS, Project
from rennet.report.reasons import REASONS

PATTERNS = {"imagefolder": "{}/**", "parquet": "{}-*.parquet", "webdataset": "{}-*.tar"}
# What JSON leaves as it is, and YAML refuses or takes for a line break.
NOT_YAML = r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]"
LOADING = {
    "imagefolder": """\
from torchvision.datasets import ImageFolder

# A class that a split lacks has an empty folder there, so the indices agree.
train = ImageFolder("train", allow_empty=True)""",
    "parquet": """\
from datasets import load_dataset

splits = load_dataset(".")  # train, val and test""",
    "webdataset": """\
from glob import glob

from webdataset import WebDataset

# With the check, a DataLoader fails if it has more workers than there are shards.
shards = WebDataset(sorted(glob("train-*.tar")), shardshuffle=100, empty_check=False)
train = shards.decode("pil").to_tuple("jpg", "cls")""",
    MANIFEST: """\
import csv

with open("manifest.csv", encoding="utf-8", newline="") as file:
    train = [row for row in csv.DictReader(file) if row["split"] == "train"]""",
}
ABOUT_FILES = """\
`classes.csv` gives each index's label, and `images.csv` each image's source.
Most images keep their bytes. Those that programs would open differently are encoded
again: rotated by EXIF, transparent, or in another format. So is any that Pillow refuses
by default, at half its width and height if it has over 179 megapixels."""
ABOUT_MANIFEST = """\
There are no images here. `manifest.csv` gives each one's `path` in the archive, its `label`,
its `split`, and its `group`: keep the images of a group together in any fold or new split.
Text that starts with `=`, `+`, `-` or `@` follows an apostrophe, so that no spreadsheet runs it.
Rennet reads it back with
`rennet init DIR --archive ARCHIVE --labels manifest.csv --group-column group`."""


def write_card(project: Project, dataset: Dataset, layout: str, labels: str) -> str:
    """The export's README. Labels appear only in its header, quoted, so none is read as markup."""
    split, audit = project.read_metrics("split"), project.read_metrics("audit")
    parts = {name: dataset.images.filter(split=name) for name in SPLITS}
    dropped = sorted(split["dropped"].items(), key=lambda item: -item[1])
    left_out = [(count, f"`{reason}`: {REASONS[reason]}") for reason, count in dropped]
    if dataset.cleansed is not None:
        left_out.append((dataset.cleansed, f"`cleansed`: {REASONS['cleansed']}"))
    if corrections := dataset.corrections:
        left_out.append((corrections.left_out, "its true label is none of the classes"))
    before_truth = ", before it got its true labels," if corrections else ""
    lines = [
        "---",
        _as_yaml(_header(dataset, layout)),
        "---",
        "",
        f"# An image data set of {len(dataset.classes):,} classes",
        "",
        f"Made by Rennet {installed_version()} from {split['files']:,} files, in {labels} labels.",
        *(["The images are synthetic."] if project.read_metrics("summary")["synthetic"] else []),
        *_labels(dataset, labels, split, _has_manifest(project)),
        "Rennet does not know the images' licences.",
        "",
        "| split | images | classes | scenes |",
        "|---|---|---|---|",
        *(
            f"| {name} | {len(part):,} | {part['label'].n_unique():,} "
            f"| {part['scene'].n_unique():,} |"
            for name, part in parts.items()
        ),
        "",
        f"The test set's digest{before_truth} is `{split['test_digest']}`.",
        ABOUT_MANIFEST if layout == MANIFEST else ABOUT_FILES,
        "",
        f"```python\n{LOADING[layout]}\n```",
        "",
        "## Steps",
        "",
        "Every file was decoded, filtered and searched for copies. Each raw label kept at most one",
        "copy of a photograph, and the split was drawn by scene, unless it was given.",
        *(["Each `user_group` lies in one split."] if _keeps_groups_apart(dataset) else []),
        "These were left out:",
        "",
        "| files | reason |",
        "|---|---|",
        *(f"| {count:,} | {reason} |" for count, reason in left_out),
        "",
        *_wrong_labels(dataset),
        "",
        "## Leaks",
        "",
        *_leaks(audit),
    ]
    return "\n".join(lines) + "\n"


def describe_cleansing(dataset: Dataset) -> str:
    total = len(dataset.images.filter(split="train")) + (dataset.cleansed or 0)
    return f"{dataset.cleansed:,} of {total:,} training images, whose label is probably wrong"


def _wrong_labels(dataset: Dataset) -> list[str]:
    """What was done about wrong labels, in each split."""
    lines = ["Train is not cleansed of wrong labels."]
    if dataset.cleansed is not None:
        lines = [f"Cleansing left out {describe_cleansing(dataset)}."]
    if dataset.corrections:
        lines.append(dataset.corrections.describe())
    unchecked = "val" if dataset.corrections else "val and test"
    return [*lines, f"Labels in {unchecked} are not cleansed, and some may be wrong."]


def _keeps_groups_apart(dataset: Dataset) -> bool:
    if "user_group" not in dataset.carried.columns:
        return False
    pairs = dataset.with_carried(dataset.images["key", "split"])["user_group", "split"].unique()
    return bool(pairs["user_group"].drop_nulls().is_unique().all())


def _header(dataset: Dataset, layout: str) -> dict[str, Any]:
    """The card's metadata, from which Hugging Face's `datasets` finds the splits and classes."""
    header: dict[str, Any] = {"task_categories": ["image-classification"]}
    if layout in PATTERNS:
        files = [{"split": split, "path": PATTERNS[layout].format(split)} for split in SPLITS]
        header["configs"] = [{"config_name": "default", "data_files": files}]
    if layout == "parquet":
        label = {"class_label": {"names": dataset.classes["label"].to_list()}}
        kinds = {"image": "image", "label": label}
        columns = ["image", "label", "label_name", "path", "md5", "scene"]
        columns += dataset.carried.drop("key").columns
        features = [{"name": name, "dtype": kinds.get(name, "string")} for name in columns]
        header["dataset_info"] = {"features": features}
    return header


def _as_yaml(header: dict[str, Any]) -> str:
    """Write the header as JSON, which all YAML versions read alike: a label `no` stays text."""
    text = json.dumps(header, ensure_ascii=False)  # YAML would not rejoin a surrogate pair.
    return re.sub(NOT_YAML, lambda match: f"\\u{ord(match[0]):04x}", text)


def _has_manifest(project: Project) -> bool:
    """Whether a table or a container's records described any file in the last run."""
    return (project / OTHER_COLUMNS).exists() and not project.read(OTHER_COLUMNS).is_empty()


def _labels(dataset: Dataset, labels: str, split: dict[str, Any], manifest: bool) -> list[str]:
    """Where the labels come from, judged by what was exported."""
    images, classes = dataset.images, len(dataset.classes)
    raw_labels = images["raw"].n_unique()
    if labels == "raw" and manifest:
        lines = ["Labels are those that came with the images."]
    elif labels == "raw":
        lines = ["Labels come from the names of the archive's folders."]
    elif raw_labels == classes:
        lines = ["Labels are canonical names, one for each raw label: none are merged."]
    else:
        lines = [
            f"Labels are canonical names: the archive's {raw_labels:,} raw labels were merged into "
            f"{classes:,} classes, which makes the task easier."
        ]
        if unconfirmed := split["unconfirmed_merges"]:
            lines.append(f"Merges that rest on names alone, unconfirmed: {unconfirmed:,}.")
    if relabelled := images["relabelled"].sum():
        origin = "the one that they came with" if manifest else "their folder's"
        lines.append(f"Images that were given another label than {origin}: {relabelled:,}.")
    return lines


def _leaks(audit: dict[str, Any]) -> list[str]:
    leaks = {split: audit["leaks"][split] for split in ("val", "test")}
    return [
        "A second search, independent of the split's, found these matches in the training set:",
        "",
        "| images of | with an exact copy | with an edited copy | with a shared scene |",
        "|---|---|---|---|",
        *(f"| {name} | {n['exact']} | {n['copy']} | {n['scene']} |" for name, n in leaks.items()),
        "",
        "It can miss heavy edits, and views of one scene that overlap little. It does not compare",
        "val with test, or either with the images that pretrained models have seen.",
    ]
