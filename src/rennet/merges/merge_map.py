"""Build the merge map from the user's own merges and the name rule."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key
from rennet.config import Canonicalize
from rennet.merges.name_rule import NameRule, learn_rule
from rennet.merges.name_words import Tokens, accents_differ, signs_differ, tokenize

# `canonical` is the class that applies, and `proposed` the one under `canonicalize.accept: all`.
MERGE_MAP_SCHEMA = pl.Schema(
    dict.fromkeys(["raw", "canonical", "rule", "kind", "origin", "cleaned", "proposed"], pl.String)
)

# The least similarity at which a name that matches no label is taken for a typo. "chedar" and
# "cheddar" score 0.92, and "lime" and "lemon" 0.44.
TYPO_LIKENESS = 0.8


@dataclass(frozen=True)
class UserMerge:
    """One row of the user's map. `where` names its file and line."""

    raw: str
    canonical: str
    kind: str | None
    where: str
    origin: str = "user"


@dataclass(frozen=True)
class Merges:
    """The merge map as a `table`. `unused` are the names in the user's map that match no label."""

    table: pl.DataFrame
    unused: list[str]


class _Assignment(NamedTuple):
    """A label's class, the step of the rule that gave it, and who decided (`origin`)."""

    canonical: str
    rule: str
    origin: str


def build_merges(
    labels: Sequence[str],
    eligible: Collection[str],
    catalog: Sequence[Sequence[str]],
    user_merges: Sequence[UserMerge],
    params: Canonicalize,
    unseen: Collection[str] = (),
) -> Merges:
    """Build the merge map, with one row per label.

    The rule counts common endings over the `eligible` labels. Each entry of `catalog` holds the
    names of one thing. The rule applies to the `unseen` labels too, but learns nothing from them.
    """
    labels = sorted(labels)
    seen = [label for label in labels if label not in unseen]
    catalog_names = (name for entry in catalog for name in entry)
    rule = learn_rule(seen, eligible, catalog_names, params, unseen)
    user_merge_of, unused = _match(user_merges, labels)
    _refuse_chains(user_merge_of)
    opposites = _false_aliases(labels, signs_differ)
    proposed = applied = _assign_classes(labels, user_merge_of, rule, opposites)
    if params.accept == "safe":
        never_merged = opposites | _false_aliases(labels, accents_differ)
        applied = _assign_classes(labels, user_merge_of, rule.safe(), never_merged)
    return Merges(_table(applied, proposed, user_merge_of, rule, catalog), unused)


def merges_of_archive(
    images: pl.DataFrame,
    catalog: Sequence[Sequence[str]],
    user_merges: Sequence[UserMerge],
    params: Canonicalize,
    min_images: int,
) -> Merges:
    """`build_merges` for `images`, which have a `label`, the filter's `keep`, and `given`.

    The rule learns nothing from the archive's own test set.
    """
    outside_test = images.filter(pl.col("given").ne_missing("test"))
    folders = outside_test.group_by("label").agg(kept=pl.sum("keep")).sort("label")
    eligible = folders.filter(pl.col("kept") >= min_images)["label"].to_list()
    labels = images["label"].unique().to_list()
    only_in_test = set(labels) - set(folders["label"])
    return build_merges(labels, eligible, catalog, user_merges, params, only_in_test)


def pending_merges(merge_map: pl.DataFrame) -> pl.DataFrame:
    """The rows whose label would move to another class if all proposals were accepted."""
    joins = pl.col("canonical").n_unique().over("proposed") > 1
    # The class that the others would join does not move itself, even if its name would be
    # respelled.
    is_base = (pl.col("cleaned") == pl.col("proposed")) | (pl.col("rule") == "user")
    bases = pl.col("canonical").filter(is_base).n_unique().over("proposed")
    return merge_map.filter(joins, ~is_base.any().over("canonical") | (bases > 1))


def _assign_classes(
    labels: Sequence[str],
    user_merge_of: dict[str, UserMerge],
    rule: NameRule,
    never_merged: set[str],
) -> dict[str, _Assignment]:
    """Give each label its class: the user's if there is one, or else the rule's.

    The rule is not applied to the labels in `never_merged`.
    """
    spellings = _spellings(user_merge_of)
    classes = {
        label: spellings[label_key(merge.canonical)] for label, merge in user_merge_of.items()
    }
    # If the rule's class has the name of one of the user's classes, the label joins that. If it has
    # the name of a label that the user has mapped, the label follows that one.
    class_by_name = {rule.key(name): name for name in spellings.values()}
    class_by_label = {rule.key(label): name for label, name in classes.items()}
    user_class_of = class_by_label | class_by_name

    assignments = {}
    for label in labels:
        plain = rule.key(label)
        if label in user_merge_of:
            # A proposal that the user has taken into their own map is confirmed.
            origin = user_merge_of[label].origin.replace("rule", "user")
            assignments[label] = _Assignment(classes[label], "user", origin)
        elif label in never_merged:
            name = spellings.get(label_key(label))
            assignments[label] = _Assignment(
                name or label, "whole_name", "user" if name else "rule"
            )
        elif plain in class_by_name:
            # This label has the name of one of the user's classes. That counts as the user's
            # decision, unless their row is about another spelling of the label.
            assignments[label] = _Assignment(
                class_by_name[plain], "whole_name", "rule" if plain in class_by_label else "user"
            )
        else:
            base, step = rule.apply(label)
            key = tuple(base.split()) if tokenize(base) else (base,)
            assignments[label] = _Assignment(user_class_of.get(key, base), step, "rule")
    sizes = Counter(assignment.canonical for assignment in assignments.values())
    alone = (label for label, assignment in assignments.items() if sizes[assignment.canonical] == 1)
    return assignments | {
        label: _Assignment(label, "whole_name", "rule")
        for label in alone
        if label not in user_merge_of
    }


def _false_aliases(labels: Sequence[str], differ: Callable[[list[str]], bool]) -> set[str]:
    """The labels that look like aliases once normalised, but that `differ` tells apart."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[tokenize(label)].append(label)
    return {label for same in spellings.values() if differ(same) for label in same}


def literal_merges(classes: Sequence[str], user_merges: Sequence[UserMerge]) -> Merges:
    """Apply only the user's map, without the name rule. Other classes keep their names."""
    user_merge_of, unused = _match(user_merges, classes)
    # Where classes are numbers, raw class 3 and canonical class 3 are unrelated, so they form no
    # chain.
    _refuse_chains({raw: merge for raw, merge in user_merge_of.items() if not raw.isdecimal()})
    sources = Counter(merge.canonical for merge in user_merge_of.values())
    if clash := [c for c in classes if c.isdecimal() and c not in user_merge_of and sources[c] > 1]:
        raise RennetError(
            f"The map leaves class {clash[0]} out, and also numbers a merged class {clash[0]}.",
            f"Add the row {clash[0]},{clash[0]} if it belongs there, or name the merged classes.",
        )
    spellings = _spellings(user_merge_of)
    assignments = {
        raw: _Assignment(
            spellings[label_key(user_merge_of[raw].canonical)], "user", user_merge_of[raw].origin
        )
        if raw in user_merge_of
        else _Assignment(spellings.get(label_key(raw), raw), "whole_name", "user")
        for raw in classes
    }
    rule = learn_rule(classes, [], [], Canonicalize())
    return Merges(_table(assignments, assignments, user_merge_of, rule, []), unused)


def _spellings(user_merge_of: dict[str, UserMerge]) -> dict[str, str]:
    """The user's canonical names, each as it was first spelled."""
    return {
        label_key(merge.canonical): merge.canonical for merge in reversed(user_merge_of.values())
    }


def _table(
    applied: dict[str, _Assignment],
    proposed: dict[str, _Assignment],
    user_merge_of: dict[str, UserMerge],
    rule: NameRule,
    catalog: Sequence[Sequence[str]],
) -> pl.DataFrame:
    """Make the merge map's table from each label's applied class and its proposed one."""
    members = defaultdict(list)
    for label, assignment in applied.items():
        members[assignment.canonical].append(label)
    synonyms = [{rule.plain(name) for name in entry} for entry in catalog]
    kinds = {
        canonical: _users_kind([user_merge_of[label] for label in group if label in user_merge_of])
        or _kind(group, rule, synonyms)
        for canonical, group in members.items()
        if len(group) > 1
    }
    table = []
    for raw, (name, step, origin) in applied.items():
        step = proposed[raw].rule if step == "whole_name" else step
        cleaned = " ".join(rule.key(raw))
        table.append((raw, name, step, kinds.get(name), origin, cleaned, proposed[raw].canonical))
    return pl.DataFrame(table, schema=MERGE_MAP_SCHEMA, orient="row")


def _match(
    user_merges: Sequence[UserMerge], labels: Sequence[str]
) -> tuple[dict[str, UserMerge], list[str]]:
    """Match the user's rows to labels. Returns each label's row, and the names that match none.

    A name is matched as it is spelled or, failing that, without accents and punctuation.
    """
    by_key = {label_key(label): [label] for label in labels} | {label: [label] for label in labels}
    by_tokens = defaultdict(list)
    for label in labels:
        by_tokens[tokenize(label) or (label,)].append(label)

    user_merge_of: dict[str, UserMerge] = {}
    unmatched = []
    for merge in user_merges:
        spelled = by_key.get(merge.raw) or by_key.get(label_key(merge.raw))
        matches = spelled or by_tokens.get(tokenize(merge.raw), [])
        if len(matches) > 1:
            raise RennetError(
                f"{merge.where}: {merge.raw!r} could mean any of {some(matches)}.",
                "Spell it as the folder is spelled.",
            )
        if not matches:
            unmatched.append(merge)
            continue
        earlier = user_merge_of.setdefault(matches[0], merge)
        if label_key(earlier.canonical) != label_key(merge.canonical):
            raise RennetError(
                f"{merge.where} maps {merge.raw!r} to {merge.canonical!r}, "
                f"but {earlier.where} maps it to {earlier.canonical!r}.",
                "Keep one of the two rows.",
            )

    # A map may name labels that the archive lacks. But a name that is close to a label with no row
    # is probably a typo.
    without_row = {label_key(label): label for label in labels if label not in user_merge_of}
    for merge in unmatched:
        if near := difflib.get_close_matches(label_key(merge.raw), without_row, 1, TYPO_LIKENESS):
            meant = without_row[near[0]]
            raise RennetError(
                f"{merge.where}: no label is named {merge.raw!r}. Is it {meant!r}?",
                f"Correct the name, delete the row, or give {meant!r} a row of its own.",
            )
    return user_merge_of, [merge.raw for merge in unmatched]


def _refuse_chains(user_merge_of: dict[str, UserMerge]) -> None:
    """Raise if the user maps a → b and b → c, since it is unclear where a belongs."""
    by_key = {label_key(label): merge for label, merge in user_merge_of.items()}
    for merge in user_merge_of.values():
        onward = by_key.get(label_key(merge.canonical), merge)
        if label_key(onward.canonical) != label_key(merge.canonical):
            raise RennetError(
                f"{merge.where} maps {merge.raw!r} to {merge.canonical!r}, "
                f"which {onward.where} maps on to {onward.canonical!r}.",
                f"Map {merge.raw!r} to {onward.canonical!r} too, or to a name that no label has.",
            )


def _users_kind(merges: Sequence[UserMerge]) -> str | None:
    """The kind that the user gave one class, if any. Raises if its rows disagree."""
    stated = {merge.kind: merge for merge in merges if merge.kind}
    if len(stated) > 1:
        alias, coarsening = stated["alias"], stated["coarsening"]
        raise RennetError(
            f"{alias.where} calls {alias.canonical!r} an alias, "
            f"and {coarsening.where} a coarsening.",
            "A merged class has one kind: make the rows agree.",
        )
    return next(iter(stated), None)


def _kind(group: Sequence[str], rule: NameRule, synonyms: Sequence[set[Tokens]]) -> str:
    """`alias` if the labels have one cleaned name or are synonyms, and else `coarsening`."""
    names = {rule.key(label) for label in group}
    same = len(names) == 1 or any(names <= entry for entry in synonyms)
    return "alias" if same else "coarsening"
