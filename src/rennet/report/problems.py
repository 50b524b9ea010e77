"""The problems of an archive: those that Rennet removed, and those that remain."""

from dataclasses import dataclass

import polars as pl

from rennet.archive.inventory import UNLABELLED
from rennet.archive.manifests.reading import SUFFIXES
from rennet.report.facts import FEW_IMAGES, Facts

LEAKS, WRONG_LABELS, UNLEARNT = "Leaks", "Wrong labels", "Labels that can't be learnt"
OFF_TOPIC, COPIES, CONFLICTS = "Off-topic images", "Copies", "Label conflicts"
UNWANTED, UNUSABLE, SMALL_CLASSES = "Unwanted images", "Unusable files", "Small classes"
UNREADABLE = ("cannot_open", "empty_file", "damaged_image", "too_large")


@dataclass(frozen=True)
class Problem:
    """`share` is that of the images, test images or classes that it concerns, mended or not."""

    title: str
    share: float
    text: str


def find_problems(facts: Facts) -> list[Problem]:
    """Every problem that concerns anything, the largest share first."""
    of_files = _off_topic, _unwanted, _copies, _conflicts, _unusable
    finders = _leaks, _wrong_labels, *of_files, _small_classes
    problems = [problem for finder in finders if (problem := finder(facts)).text]
    return sorted(problems, key=lambda problem: -problem.share)


def describe_removed_leaks(facts: Facts) -> list[str]:
    """Say how the archive's own test and val sets leaked, if they did."""
    sentences = []
    for fate in ("test", "val"):
        if len(leaks := facts.removed_leaks.filter(fate=fate)):
            ways = {"a group" if kind == "group" else "a copy" for kind in leaks["kind"]}
            sentences.append(
                f"{len(leaks):,} of the archive's own {facts.split['images'][fate]:,} {fate} "
                f"images had {' or '.join(sorted(ways))} in another split."
            )
    return [*sentences, "The images there were dropped."] if sentences else []


def _leaks(facts: Facts) -> Problem:
    sentences, shares = describe_removed_leaks(facts), []
    for fate in ("test", "val"):
        total, left = facts.split["images"][fate], facts.remaining_leaks(fate)
        shares.append((len(facts.removed_leaks.filter(fate=fate)) + left) / total)
        if left:
            sentences.append(f"{left:,} of {total:,} {fate} images still leak from train.")
    return Problem(LEAKS, max(shares), " ".join(sentences))


def _wrong_labels(facts: Facts) -> Problem:
    if not facts.truth["learnt"]:
        text = "No classifier predicts the labels better than chance, so none can be judged."
        return Problem(UNLEARNT, 1.0, text)
    removed = facts.cleanse["removed"] if facts.cleanse["ran"] else 0
    wrong, judged = map(sum, zip(*facts.wrong_labels.values(), strict=True))
    sentences = []
    if removed:
        training = facts.cleanse["images"]
        sentences.append(f"{removed:,} of {training:,} training images are left out as doubtful.")
    if round(wrong):
        which = "other labels" if removed else "labels" if facts.cleanse["ran"] else "test labels"
        sentences.append(f"About {wrong:,.0f} of the {judged:,} {which} may be wrong.")
    return Problem(WRONG_LABELS, (removed + wrong) / (removed + judged), " ".join(sentences))


def _off_topic(facts: Facts) -> Problem:
    dropped, suspects = facts.dropped("off_topic"), facts.split["suspects"]
    sentences = [f"{_of_files(facts, dropped)} dropped."] if dropped else []
    if suspects:
        sentences.append(f"{suspects:,} of the {facts.kept:,} that are kept may be off topic.")
    return Problem(OFF_TOPIC, (dropped + suspects) / facts.split["files"], " ".join(sentences))


def _unwanted(facts: Facts) -> Problem:
    return _dropped(facts, UNWANTED, facts.dropped("filtered"), "by you or by the filter")


def _copies(facts: Facts) -> Problem:
    # A copy of a pinned image has one of these reasons too, though it never leaked.
    copies = pl.col("reason").str.contains("^(duplicate$|copy_of_)")
    leaked = pl.col("detail").is_in(facts.removed_leaks["path"].implode())
    return _dropped(facts, COPIES, len(facts.ledger.filter(copies, ~leaked)), "as copies of others")


def _conflicts(facts: Facts) -> Problem:
    count = facts.dropped("label_conflict", "placeholder")
    return _dropped(facts, CONFLICTS, count, "because one photograph lies under several classes")


def _unusable(facts: Facts) -> Problem:
    unlabelled = [reason for reason in UNLABELLED if reason != "left_out"]
    count = facts.dropped(*UNREADABLE, *unlabelled, "not_an_image", "low_quality")
    is_table = pl.any_horizontal(pl.col("path").str.ends_with(suffix) for suffix in SUFFIXES)
    count -= len(facts.ledger.filter(is_table, reason="not_an_image"))
    return _dropped(facts, UNUSABLE, count, "as unreadable, unlabelled or of low quality")


def _dropped(facts: Facts, title: str, count: int, why: str) -> Problem:
    text = f"{_of_files(facts, count)} dropped {why}." if count else ""
    return Problem(title, count / facts.split["files"], text)


def _of_files(facts: Facts, count: int) -> str:
    return f"{count:,} of {facts.split['files']:,} files {'was' if count == 1 else 'were'}"


def _small_classes(facts: Facts) -> Problem:
    """Labels are dropped before merging, so those count among the raw classes."""
    sizes, lost = facts.class_sizes, facts.lost_classes
    labels = facts.split["classes"]["raw"] + lost
    sentences = [f"{lost:,} of {labels:,} labels had too few images to keep."] if lost else []
    thin, untested = pl.col("train") < FEW_IMAGES, pl.col("test") == 0
    for lacking, words in (
        (thin, f"under {FEW_IMAGES} training images"),
        (untested, "no test image"),
    ):
        if count := len(sizes.filter(lacking)):
            verb = "has" if count == 1 else "have"
            sentences.append(f"{count:,} of {len(sizes):,} classes {verb} {words}.")
    share = max(lost / labels, len(sizes.filter(thin | untested)) / len(sizes))
    return Problem(SMALL_CLASSES, share, " ".join(sentences))
