"""The merge map: the user's own merges, and the name rule's proposals for the other labels."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.config import Canonicalize
from rennet.core.labels import label_key
from rennet.core.names import NameRule, Tokens, learn_rule, tokenize

MERGE_MAP = pl.Schema(
    dict.fromkeys(["raw", "canonical", "rule", "kind", "origin", "cleaned"], pl.String)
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
    rule = learn_rule(seen, eligible, (name for entry in catalog for name in entry), params)
    chosen, unused = _match(users, labels)
    _refuse_chains(chosen)
    spellings = _spellings(chosen)
    classes = {label: spellings[label_key(merge.canonical)] for label, merge in chosen.items()}
    # A proposal joins the user's class of that name, or else follows the label of that name.
    named = {rule.key(name): name for name in spellings.values()}
    mapped = {rule.key(label): name for label, name in classes.items()}
    homes = mapped | named

    rows = []
    for label in labels:
        if label in chosen:
            # A proposal that the user has taken into their own map is confirmed.
            origin = chosen[label].origin.replace("rule", "user")
            rows.append((label, classes[label], "user", origin))
            continue
        plain = rule.key(label)
        if plain in named:
            # The user merged others into this label, unless another spelling of it has the row.
            rows.append((label, named[plain], "whole_name", "rule" if plain in mapped else "user"))
            continue
        base, step = rule.apply(label)
        name = tuple(base.split()) if tokenize(base) else (base,)
        rows.append((label, homes.get(name, base), step, "rule"))
    return Merges(_table(rows, chosen, rule, catalog), unused)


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
    rows = [
        (raw, spellings[label_key(chosen[raw].canonical)], "user", chosen[raw].origin)
        if raw in chosen
        else (raw, spellings.get(label_key(raw), raw), "whole_name", "user")
        for raw in classes
    ]
    return Merges(_table(rows, chosen, learn_rule(classes, [], [], Canonicalize()), []), unused)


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
    rows: Sequence[tuple[str, str, str, str]],
    chosen: dict[str, UserMerge],
    rule: NameRule,
    catalog: Sequence[Sequence[str]],
) -> pl.DataFrame:
    """From (raw, canonical, rule, origin), adding each class's kind and each cleaned name."""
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
    table = [
        (raw, name, step, kinds.get(name), origin, " ".join(rule.key(raw)))
        for raw, name, step, origin in rows
    ]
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
