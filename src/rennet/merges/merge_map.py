"""The merge map: the user's own merges, and what the name rule applies or proposes besides."""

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
MERGE_MAP = pl.Schema(
    dict.fromkeys(["raw", "canonical", "rule", "kind", "origin", "cleaned", "proposed"], pl.String)
)

# As alike as "chedar" and "cheddar" (0.92), but not as "lime" and "lemon" (0.44).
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
    """`table` has the columns of `MERGE_MAP`. `unused` are the user's names that no label has."""

    table: pl.DataFrame
    unused: list[str]


class _Home(NamedTuple):
    """A label's class, the step of the rule that gave it, and whose word it rests on."""

    canonical: str
    rule: str
    origin: str


def build_merges(
    labels: Sequence[str],
    eligible: Collection[str],
    catalog: Sequence[Sequence[str]],
    users: Sequence[UserMerge],
    params: Canonicalize,
    unseen: Collection[str] = (),
) -> Merges:
    """One row per label. Each entry of `catalog` holds the names of one thing.

    The rule applies to the `unseen` labels too, but learns nothing from them.
    """
    labels = sorted(labels)
    seen = [label for label in labels if label not in unseen]
    known = (name for entry in catalog for name in entry)
    rule = learn_rule(seen, eligible, known, params, unseen)
    chosen, unused = _match(users, labels)
    _refuse_chains(chosen)
    opposed = _false_aliases(labels, signs_differ)
    proposed = applied = _homes(labels, chosen, rule, opposed)
    if params.accept == "safe":
        apart = opposed | _false_aliases(labels, accents_differ)
        applied = _homes(labels, chosen, rule.safe(), apart)
    return Merges(_table(applied, proposed, chosen, rule, catalog), unused)


def pending_merges(merge_map: pl.DataFrame) -> pl.DataFrame:
    """The rows whose label would join another class, `proposed`, if all proposals were accepted."""
    joins = pl.col("canonical").n_unique().over("proposed") > 1
    # A class that others would be merged into stays where it is, whatever its spelling.
    is_base = (pl.col("cleaned") == pl.col("proposed")) | (pl.col("rule") == "user")
    bases = pl.col("canonical").filter(is_base).n_unique().over("proposed")
    return merge_map.filter(joins, ~is_base.any().over("canonical") | (bases > 1))


def _homes(
    labels: Sequence[str], chosen: dict[str, UserMerge], rule: NameRule, apart: set[str]
) -> dict[str, _Home]:
    """Each label's class: the user's, or else the rule's. The labels in `apart` are left alone."""
    spellings = _spellings(chosen)
    classes = {label: spellings[label_key(merge.canonical)] for label, merge in chosen.items()}
    # A proposal joins the user's class of that name, or else follows the label of that name.
    named = {rule.key(name): name for name in spellings.values()}
    mapped = {rule.key(label): name for label, name in classes.items()}
    known = mapped | named

    homes = {}
    for label in labels:
        plain = rule.key(label)
        if label in chosen:
            # A proposal that the user has taken into their own map is confirmed.
            origin = chosen[label].origin.replace("rule", "user")
            homes[label] = _Home(classes[label], "user", origin)
        elif label in apart:
            name = spellings.get(label_key(label))
            homes[label] = _Home(name or label, "whole_name", "user" if name else "rule")
        elif plain in named:
            # The user merged others into this label, unless another spelling of it has the row.
            homes[label] = _Home(named[plain], "whole_name", "rule" if plain in mapped else "user")
        else:
            base, step = rule.apply(label)
            key = tuple(base.split()) if tokenize(base) else (base,)
            homes[label] = _Home(known.get(key, base), step, "rule")
    sizes = Counter(home.canonical for home in homes.values())
    alone = (label for label, home in homes.items() if sizes[home.canonical] == 1)
    return homes | {one: _Home(one, "whole_name", "rule") for one in alone if one not in chosen}


def _false_aliases(labels: Sequence[str], differ: Callable[[list[str]], bool]) -> set[str]:
    """Labels that are equal once normalised, and yet `differ`."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[tokenize(label)].append(label)
    return {label for same in spellings.values() if differ(same) for label in same}


def literal_merges(classes: Sequence[str], users: Sequence[UserMerge]) -> Merges:
    """The user's map with no proposals: a class that it leaves out keeps its own name."""
    chosen, unused = _match(users, classes)
    # Numbers on the two sides of a map count different things, so they form no chain.
    _refuse_chains({raw: merge for raw, merge in chosen.items() if not raw.isdecimal()})
    sources = Counter(merge.canonical for merge in chosen.values())
    if clash := [c for c in classes if c.isdecimal() and c not in chosen and sources[c] > 1]:
        raise RennetError(
            f"The map leaves class {clash[0]} out, and also numbers a merged class {clash[0]}.",
            f"Add the row {clash[0]},{clash[0]} if it belongs there, or name the merged classes.",
        )
    spellings = _spellings(chosen)
    homes = {
        raw: _Home(spellings[label_key(chosen[raw].canonical)], "user", chosen[raw].origin)
        if raw in chosen
        else _Home(spellings.get(label_key(raw), raw), "whole_name", "user")
        for raw in classes
    }
    rule = learn_rule(classes, [], [], Canonicalize())
    return Merges(_table(homes, homes, chosen, rule, []), unused)


def check_merges(users: Sequence[UserMerge], labels: Sequence[str]) -> None:
    """Raise what `build_merges` would, without running the name rule."""
    chosen, _ = _match(users, labels)
    _refuse_chains(chosen)
    classes = defaultdict(list)
    for merge in chosen.values():
        classes[label_key(merge.canonical)].append(merge)
    for merges in classes.values():
        _users_kind(merges)


def _spellings(chosen: dict[str, UserMerge]) -> dict[str, str]:
    """The user's canonical names, each as it was first spelled."""
    return {label_key(merge.canonical): merge.canonical for merge in reversed(chosen.values())}


def _table(
    applied: dict[str, _Home],
    proposed: dict[str, _Home],
    chosen: dict[str, UserMerge],
    rule: NameRule,
    catalog: Sequence[Sequence[str]],
) -> pl.DataFrame:
    """Both homes of each label, with its class's kind and its cleaned name."""
    members = defaultdict(list)
    for label, home in applied.items():
        members[home.canonical].append(label)
    synonyms = [{rule.plain(name) for name in entry} for entry in catalog]
    kinds = {
        canonical: _users_kind([chosen[label] for label in group if label in chosen])
        or _kind(group, rule, synonyms)
        for canonical, group in members.items()
        if len(group) > 1
    }
    table = []
    for raw, (name, step, origin) in applied.items():
        step = proposed[raw].rule if step == "whole_name" else step
        cleaned = " ".join(rule.key(raw))
        table.append((raw, name, step, kinds.get(name), origin, cleaned, proposed[raw].canonical))
    return pl.DataFrame(table, schema=MERGE_MAP, orient="row")


def _match(
    users: Sequence[UserMerge], labels: Sequence[str]
) -> tuple[dict[str, UserMerge], list[str]]:
    """Find each row's label, as it is spelled or, failing that, without accents and punctuation."""
    by_key = {label_key(label): [label] for label in labels} | {label: [label] for label in labels}
    by_tokens = defaultdict(list)
    for label in labels:
        by_tokens[tokenize(label) or (label,)].append(label)

    chosen: dict[str, UserMerge] = {}
    unmatched = []
    for merge in users:
        spelled = by_key.get(merge.raw) or by_key.get(label_key(merge.raw))
        found = spelled or by_tokens.get(tokenize(merge.raw), [])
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


def _refuse_chains(chosen: dict[str, UserMerge]) -> None:
    """With a → b and b → c, there is no telling whether a belongs with b."""
    by_key = {label_key(label): merge for label, merge in chosen.items()}
    for merge in chosen.values():
        onward = by_key.get(label_key(merge.canonical), merge)
        if label_key(onward.canonical) != label_key(merge.canonical):
            raise RennetError(
                f"{merge.where} maps {merge.raw!r} to {merge.canonical!r}, "
                f"which {onward.where} maps on to {onward.canonical!r}.",
                f"Map {merge.raw!r} to {onward.canonical!r} too, or to a name that is no label.",
            )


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
    names = {rule.key(label) for label in group}
    same = len(names) == 1 or any(names <= entry for entry in synonyms)
    return "alias" if same else "coarsening"
