"""The merge map: the user's own merges, and the name rule's proposals for the other labels."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.config import Canonicalize
from rennet.core.labels import label_key
from rennet.core.names import NameRule, Tokens, learn_rule, tokenize

MERGE_MAP = pl.Schema(dict.fromkeys(["raw", "canonical", "rule", "kind", "origin"], pl.String))

# As alike as "chedar" and "cheddar" (0.92), but not as "lime" and "lemon" (0.44).
TYPO_LIKENESS = 0.8


@dataclass(frozen=True)
class UserMerge:
    """One row of the user's map. `where` names its file and line."""

    raw: str
    canonical: str
    kind: str | None
    where: str


@dataclass(frozen=True)
class Merges:
    """`table` has the columns of `MERGE_MAP`. `unused` are the user's names that no label has."""

    table: pl.DataFrame
    unused: list[str]


def build_merges(
    labels: Sequence[str],
    eligible: Collection[str],
    catalog: Sequence[Sequence[str]],
    users: Sequence[UserMerge],
    params: Canonicalize,
) -> Merges:
    """One row per label. Each entry of `catalog` holds the names of one thing."""
    labels = sorted(labels)
    rule = learn_rule(labels, eligible, (name for entry in catalog for name in entry), params)
    chosen, unused = _match(users, labels)

    spellings: dict[str, str] = {}
    classes = {
        label: spellings.setdefault(label_key(merge.canonical), merge.canonical)
        for label, merge in chosen.items()
    }
    # A proposal joins the user's class of that name, or else follows the label of that name.
    named = {rule.plain(name) or (name,): name for name in spellings.values()}
    homes = {rule.plain(label) or (label,): name for label, name in classes.items()} | named

    rows = []
    for label in labels:
        if label in chosen:
            rows.append((label, classes[label], "user", "user"))
            continue
        base, step = rule.apply(label)
        name = tuple(base.split()) if tokenize(base) else (base,)
        namesake = step == "whole_name" and name in named
        rows.append((label, homes.get(name, base), step, "user" if namesake else "rule"))

    members = defaultdict(list)
    for label, canonical, _, _ in rows:
        members[canonical].append(label)
    synonyms = [{rule.plain(name) for name in entry} for entry in catalog]
    kinds = {
        canonical: _users_kind([chosen[label] for label in group if label in chosen])
        or _kind(group, rule, synonyms)
        for canonical, group in members.items()
        if len(group) > 1
    }
    table = [(raw, name, step, kinds.get(name), origin) for raw, name, step, origin in rows]
    return Merges(pl.DataFrame(table, schema=MERGE_MAP, orient="row"), unused)


def _match(
    users: Sequence[UserMerge], labels: Sequence[str]
) -> tuple[dict[str, UserMerge], list[str]]:
    """Find each row's label, as it is spelled or, failing that, without accents and punctuation."""
    by_key = {label_key(label): [label] for label in labels}
    by_tokens = defaultdict(list)
    for label in labels:
        by_tokens[tokenize(label) or (label,)].append(label)

    chosen: dict[str, UserMerge] = {}
    unmatched = []
    for merge in users:
        found = by_key.get(label_key(merge.raw)) or by_tokens.get(tokenize(merge.raw), [])
        if len(found) > 1:
            raise RennetError(
                f"{merge.where}: {merge.raw!r} could mean any of {some(found)}.",
                "Spell it as the folder is spelled.",
            )
        if not found:
            unmatched.append(merge)
            continue
        earlier = chosen.setdefault(found[0], merge)
        if label_key(earlier.canonical) != label_key(merge.canonical):
            raise RennetError(
                f"{merge.where} maps {merge.raw!r} to {merge.canonical!r}, "
                f"but {earlier.where} maps it to {earlier.canonical!r}.",
                "Keep one of the two rows.",
            )

    # A map may cover more than the archive. A near miss of a label that has no row is a typo.
    free = {label_key(label): label for label in labels if label not in chosen}
    for merge in unmatched:
        if near := difflib.get_close_matches(label_key(merge.raw), free, 1, TYPO_LIKENESS):
            raise RennetError(
                f"{merge.where}: no label is named {merge.raw!r}. Is it {free[near[0]]!r}?",
                f"Correct the name, delete the row, or give {free[near[0]]!r} a row of its own.",
            )
    return chosen, [merge.raw for merge in unmatched]


def _users_kind(merges: Sequence[UserMerge]) -> str | None:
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
    names = {rule.plain(label) or (label,) for label in group}
    same = len(names) == 1 or any(names <= entry for entry in synonyms)
    return "alias" if same else "coarsening"
