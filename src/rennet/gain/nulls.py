"""Compare a merge map's gain with those of random maps, a greedy map, and its own parts.

Both null distributions keep the real map's group sizes. `matched` shuffles the merged classes among
the groups, and `permute_all` fills the groups from all classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from rennet.base.arrays import Bools, Ints
from rennet.gain.outputs import Outputs


@dataclass(frozen=True)
class Null:
    """The null distribution of the gain. `histogram` pairs each gain with its count of draws."""

    mean: float
    sd: float
    p: float
    histogram: list[tuple[float, int]]


@dataclass(frozen=True)
class Comparisons:
    """Gains in top-1 over raw, for one model.

    `observed`, `matched` and `permute_all` hold one entry per rescoring rule. `three_way` and
    `greedy_test_informed` are under `argmax_mapped`, and the rest under `rescored`. `by_kind` is
    the gain of that kind's groups alone, and `by_group` what is lost by leaving one group out.
    """

    draws: int
    observed: dict[str, float]
    matched: dict[str, Null]
    permute_all: dict[str, Null]
    three_way: dict[str, float]
    greedy_test_informed: float
    by_kind: dict[str, float]
    by_group: list[float]


def compare_merges(
    outputs: Outputs,
    labels: Ints,
    groups: Sequence[Ints],
    kinds: Sequence[str],
    draws: int,
    seed: int,
) -> Comparisons:
    """Score the real map, its parts, and `draws` random maps for each null.

    `groups` holds the raw classes of each merged class, and `kinds` says whether each is an alias
    or a coarsening.
    """
    # It imports Numba, which is slow, and most stages import this module only through others.
    from rennet.gain.null_kernel import Maps, always_right, count_hits

    classes, images, count = outputs.values.shape[1], len(labels), len(groups)
    entries = np.concatenate([[], *groups]).astype(np.min_scalar_type(max(classes, 256)))
    starts = np.cumsum([0, *map(len, groups)])

    settled = always_right(outputs, labels)

    def hits(members: Ints, merged: Bools | None = None) -> dict[str, Ints]:
        merged = np.ones((len(members), count), dtype=bool) if merged is None else merged
        return count_hits(outputs, labels, Maps(members, starts, merged), settled)

    is_alias = np.array([kind == "alias" for kind in kinds], dtype=bool)
    whole = np.ones(count, dtype=bool)
    # Which groups are merged: none, all, the aliases, the coarsenings, then all but each one.
    parts = np.vstack([~whole, whole, is_alias, ~is_alias, ~np.eye(count, dtype=bool)])
    real = hits(np.tile(entries, (len(parts), 1)), parts)
    raw, merged, aliases, coarsenings, *without = real["rescored"].tolist()

    def nulls(members: Ints) -> dict[str, Null]:
        return {
            rule: _null((drawn - raw), int(real[rule][1]) - raw, images)
            for rule, drawn in hits(members).items()
        }

    rng = np.random.default_rng(seed)
    members = np.tile(entries, (draws, 1))
    matched = nulls(rng.permuted(members, axis=1, out=members))
    for row in members if count else ():
        row[:] = rng.choice(classes, len(entries), replace=False)
    permute_all = nulls(members)

    observed = {rule: (int(counts[1]) - raw) / images for rule, counts in real.items()}
    permute_all_mean, matched_mean = (
        permute_all["argmax_mapped"].mean,
        matched["argmax_mapped"].mean,
    )
    top = outputs.top()
    return Comparisons(
        draws=draws,
        observed=observed,
        matched=matched,
        permute_all=permute_all,
        three_way={
            "class_count": permute_all_mean,
            "frequent_entries": matched_mean - permute_all_mean,
            "specific_grouping": observed["argmax_mapped"] - matched_mean,
        },
        greedy_test_informed=greedy_recovery(top, labels, classes, np.diff(starts)) / images,
        by_kind={"alias": (aliases - raw) / images, "coarsening": (coarsenings - raw) / images},
        by_group=[(merged - hits_without) / images for hits_without in without],
    )


def _null(gained: Ints, observed: int, images: int) -> Null:
    values, counts = np.unique(gained, return_counts=True)
    return Null(
        mean=float(gained.mean() / images),
        sd=float(gained.std() / images),
        p=(1 + int((gained >= observed).sum())) / (1 + len(gained)),
        histogram=list(zip((values / images).tolist(), counts.tolist(), strict=True)),
    )


def greedy_recovery(top: Ints, labels: Ints, classes: int, sizes: Ints) -> int:
    """Count the errors that would vanish if the most confused classes were merged greedily.

    Groups of the given `sizes` are built largest first. Each starts with the most confused pair of
    unused classes, and then adds the unused class that is most confused with its members. This uses
    the test set's errors, and is a point of comparison but not an upper bound.
    """
    wrong = top != labels
    errors = coo_array((np.ones(wrong.sum(), int), (top[wrong], labels[wrong])), (classes, classes))
    confused = (errors + errors.T).tocsr()
    pairs = confused.tocoo()
    free, recovered = np.ones(classes, dtype=bool), 0
    for size in sorted(sizes, reverse=True):
        open_pairs = pairs.data * free[pairs.row] * free[pairs.col]
        if not open_pairs.any():
            break
        member, confusions = int(pairs.row[open_pairs.argmax()]), np.zeros(classes, dtype=int)
        for _ in range(size):
            recovered += int(confusions[member])
            free[member] = False
            row = slice(confused.indptr[member], confused.indptr[member + 1])
            confusions[confused.indices[row]] += confused.data[row]
            member = int(np.where(free, confusions, -1).argmax())
    return recovered
