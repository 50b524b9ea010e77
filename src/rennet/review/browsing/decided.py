"""What `curation/` says of each image now, which may be newer than the last run."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import polars as pl

from rennet.copies.copy_fixes import copy_decisions, parse_copy_fixes
from rennet.curation.decisions import TABLES, Change
from rennet.curation.editing import with_rows
from rennet.curation.files import read_optional
from rennet.filtering.example_rules import Rule, first_matches, rules_of
from rennet.filtering.filter_labels import labels_by_md5, parse_filter_labels, with_md5s
from rennet.filtering.subset import OVERRULED
from rennet.project.fates import KEPT
from rennet.project.paths import COPY_FIXES, FILTER_LABELS, LABEL_FIXES
from rennet.review.browsing import features
from rennet.review.browsing.catalog import catalog
from rennet.review.run import Run
from rennet.split.label_fixes import parse_label_fixes, with_label_fixes

# The reasons that a `yes` in the filter's table lifts, and those that need a decision on the label.
FILTER_REASONS = ["off_topic", "filtered", "low_quality"]
LABEL_REASONS = ["label_conflict", "placeholder", "in_many_user_groups", "wrong_label", "cleansed"]


class Decided:
    """The user's tables, parsed and matched to a run's files."""

    def __init__(self, run: Run, tables: Mapping[str, bytes]) -> None:
        self.run, self.tables = run, tables
        labels = parse_filter_labels(tables[FILTER_LABELS], FILTER_LABELS)
        self.labels = with_md5s(labels, run.ledger)
        self.answers = labels_by_md5(self.labels, run.ledger)
        self.given_answers = run.once(_given_answers)
        self.rules = rules_of(self.labels)
        self.fixes = parse_label_fixes(tables[LABEL_FIXES], LABEL_FIXES)
        self.pairs = copy_decisions(parse_copy_fixes(tables[COPY_FIXES], COPY_FIXES), run.ledger)

    @staticmethod
    def now(run: Run) -> "Decided":
        """Read the tables. They are parsed again only if they have changed."""
        names = FILTER_LABELS, LABEL_FIXES, COPY_FIXES
        tables, last = {name: read_optional(run.project, name) for name in names}, run.once(_last)
        if (decided := last.get("read")) is None or decided.tables != tables:
            last["read"] = decided = Decided(run, tables)
        return decided

    def after(self, changes: Sequence[Change]) -> "Decided":
        """What would be decided if `changes` were saved."""
        tables = dict(self.tables)
        for change in changes:
            if change.rows or change.deleted:
                name = change.table
                tables[name] = with_rows(tables[name], TABLES[name], change.rows, change.deleted)
        return Decided(self.run, tables)

    @cached_property
    def matches(self) -> pl.DataFrame:
        """The images that match a rule."""
        known = self.run.once(_matches_by_rule)
        for rule in self.rules:
            if rule not in known:
                known[rule] = self.run.once(features.likeness).matches(rule)
        return first_matches(known[rule] for rule in self.rules)

    @cached_property
    def files(self) -> pl.DataFrame:
        """The catalog's files, with what is decided about each.

        - `decision` is keep, move, drop, like (a rule drops it), copy (it was moved to a class that
          has its photograph), undone (the last run used a decision that is gone), or null.
        - `pending` is whether the next run will change the file's fate or label for that.
        - `stays` is whether it will then be in the data set.
        - `spared` is whether no rule can drop it.
        """
        files = self.run.once(catalog).files
        by_folder = files.select("path", "md5", "group", label="folder")
        fixed = with_label_fixes(by_folder, self.fixes).select("fixed", "true_label")
        files = files.hstack(fixed).join(self.matches, on="md5", how="left", maintain_order="left")
        answer = pl.col("md5").replace_strict(self.answers, default=None, return_dtype=pl.Boolean)
        files = files.with_columns(
            answer=pl.when(pl.col("group").is_not_null()).then(answer),
            separated=pl.col("path").is_in(self._separated(files).implode()),
        )
        spared = pl.any_horizontal(
            pl.col("answer", "true_label").is_not_null(),
            pl.col("md5").is_in(list(self.given_answers)),
            pl.col("given").eq_missing("test"),
            pl.col("group").is_null(),
        )
        apart = [md5 for pair, (same, _) in self.pairs.items() if not same for md5 in pair]
        files = _with_twins(files.with_columns(spared=spared), apart).with_columns(
            decision=_decision()
        )
        leaves = pl.col("decision").is_in(["drop", "like", "copy"]).fill_null(False)
        pending = pl.when(leaves).then(KEPT).otherwise(_returns_or_moves(leaves)).fill_null(False)
        files = files.with_columns(pending=pending)
        return files.with_columns(stays=~leaves & (KEPT | pl.col("pending")))

    @cached_property
    def shown(self) -> pl.DataFrame:
        """The `files` that may be shown. A row's number is its id."""
        return self.files.drop_nulls("id")

    def _separated(self, files: pl.DataFrame) -> pl.Series:
        """The paths of the duplicates that the user has told apart from the copy that stays."""
        apart = ["".join(pair) for pair, (same, _) in self.pairs.items() if not same]
        duplicates = files.filter(reason="duplicate").select("path", "md5", "detail")
        pairs = duplicates.join(files.select(detail="path", kept="md5"), on="detail")
        pair = pl.min_horizontal("md5", "kept") + pl.max_horizontal("md5", "kept")
        return pairs.filter(pair.is_in(apart))["path"]


def _with_twins(files: pl.DataFrame, apart: list[str]) -> pl.DataFrame:
    """Add each moved image's `twin`: a copy of it that its new class already has, if any.

    An image has none if it is among the MD5s that the user has told `apart` from another.
    """
    moved = (pl.col("true_label") != pl.col("folder")) & ~pl.col("md5").is_in(apart)
    remains = ~pl.col("fixed") | (pl.col("true_label") == pl.col("folder"))
    twins = (
        files.join(files.filter(moved), on="group", how="semi")
        .filter(remains, pl.col("answer").ne_missing(False))
        .group_by("group", true_label="folder")
        .agg(twin=pl.col("path").sort_by(~KEPT, "path").first())
    )
    files = files.join(twins, on=["group", "true_label"], how="left", maintain_order="left")
    return files.with_columns(pl.when(moved).then("twin"))


def _decision() -> pl.Expr:
    wrong = pl.col("fixed") & pl.col("true_label").is_null()
    was_fixed = pl.col("reason").is_in(["relabelled", "wrong_label"])
    cases = {
        "drop": pl.col("answer").eq_missing(False) | wrong,
        "like": pl.col("rule").is_not_null() & ~pl.col("spared"),
        "copy": pl.col("twin").is_not_null(),
        "move": pl.col("true_label") != pl.col("folder"),
        "keep": pl.col("answer") | pl.col("fixed") | pl.col("separated"),
        "undone": OVERRULED | was_fixed,
    }
    return pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in cases.items())


def _returns_or_moves(leaves: pl.Expr) -> pl.Expr:
    reason, has_label = pl.col("reason"), pl.col("true_label").is_not_null()
    better_copy_stays = (KEPT & ~leaves).any().over("group", "folder")
    return pl.col("decision").is_not_null() & (
        (pl.col("decision") == "undone")
        | reason.is_in(FILTER_REASONS)
        | (has_label & reason.is_in([*LABEL_REASONS, "small_class"]) & _label_helps())
        | (has_label & KEPT & (pl.col("label") != pl.col("true_label")))
        | (
            (reason == "duplicate")
            & (pl.col("separated") | (pl.col("answer") & ~better_copy_stays))
        )
    )


def _label_helps() -> pl.Expr:
    """Only a move takes an image out of a small class."""
    return (pl.col("reason") != "small_class") | (pl.col("decision") == "move")


def _given_answers(run: Run) -> dict[str, bool]:
    return labels_by_md5(run.given_labels, run.ledger)


def _last(run: Run) -> dict[str, Decided]:
    return {}


def _matches_by_rule(run: Run) -> dict[Rule, pl.DataFrame]:
    return {}
