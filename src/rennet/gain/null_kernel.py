"""A Numba kernel that scores one model under thousands of merge maps at once, for `nulls`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.progress import track
from rennet.base.workers import thread_map
from rennet.gain.outputs import Outputs
from rennet.numerics.slicing import slices

# The images that the kernel holds at once: at a thousand classes they fit a core's L2 cache.
LANES = 256
# More than half, by a margin for the rounding of a sum.
MOST = 0.51


@dataclass(frozen=True)
class Maps:
    """A batch of merge maps whose groups of raw classes have the same sizes.

    In map `m`, group `g` is `members[m, starts[g]:starts[g + 1]]`. A class stays unmerged if it is
    in no group, or if `merged[m, g]` is false for its group.
    """

    members: Ints
    starts: Ints
    merged: Bools


def always_right(outputs: Outputs, labels: Ints) -> Bools:
    """Which images are right under any map, since their label has most of the probability."""
    return np.concatenate(
        [
            probs[np.arange(len(probs)), labels[rows]] > MOST * probs.sum(axis=1)
            for rows, probs in outputs.blocks()
        ]
    )


def count_hits(outputs: Outputs, labels: Ints, maps: Maps, settled: Bools) -> dict[str, Ints]:
    """Count the images that are right under each map, as `rescored` and as `argmax_mapped`.

    The images that are `settled` count as right, and are not scored.
    """

    def tiles() -> Iterator[tuple[Floats, Ints]]:
        for rows, probs in outputs.blocks():
            unsettled = np.flatnonzero(~settled[rows])
            for lanes in slices(len(unsettled), LANES):
                yield probs[unsettled[lanes]], labels[rows][unsettled[lanes]]

    def score(tile: tuple[Floats, Ints]) -> Ints:
        probs, answers = tile
        columns = np.zeros((probs.shape[1], LANES), dtype=np.float32)
        columns[:, : len(probs)] = probs.T
        top = columns.argmax(axis=0).astype(np.int32)
        return _hits(columns, top, answers.astype(np.int32), maps.members, maps.starts, maps.merged)

    count = sum(-(-int((~settled[rows]).sum()) // LANES) for rows in outputs.slices())
    scored = track(thread_map(score, tiles()), count, "Scoring other merges")
    hits = sum(scored, np.full((2, len(maps.members)), settled.sum()))
    return {"rescored": hits[0], "argmax_mapped": hits[1]}


@numba.njit(cache=True, nogil=True)
def _hits(
    columns: Floats, top: Ints, labels: Ints, members: Ints, starts: Ints, merged: Bools
) -> Ints:
    """Count one tile's hits: a row for `rescored` and one for `argmax_mapped`, a column per map.

    `columns` is (classes, images), and `top` is each image's top raw class. Only merged columns
    need summing: no unmerged class can beat the top class, and if that is merged its group scores
    at least as much. So the winner is the top class or a group. A group is identified by its lowest
    member, which also breaks ties.
    """
    lanes = columns.shape[1]
    hits = np.zeros((2, len(members)), dtype=np.int64)
    name_of = np.arange(len(columns)).astype(np.int32)
    top_prob = np.array([columns[top[i], i] for i in range(lanes)], dtype=np.float32)
    total, best = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    winner = np.empty(lanes, np.int32)
    for m in range(len(members)):
        for i in range(lanes):
            best[i], winner[i] = top_prob[i], top[i]
        for g in range(len(starts) - 1):
            if not merged[m, g]:
                continue
            group = members[m, starts[g] : starts[g + 1]]
            name = np.int32(group[0])
            for member in group:
                name = min(name, np.int32(member))
            for member in group:
                name_of[member] = name
            first, second = columns[group[0]], columns[group[1]]
            for i in range(lanes):
                total[i] = first[i] + second[i]
            for at in range(2, len(group)):
                column = columns[group[at]]
                for i in range(lanes):
                    total[i] += column[i]
            for i in range(lanes):
                wins = (total[i] > best[i]) | ((total[i] == best[i]) & (name < winner[i]))
                winner[i] = name if wins else winner[i]
                best[i] = total[i] if wins else best[i]
        rescored = mapped = 0
        for i in range(len(labels)):
            truth = name_of[labels[i]]
            rescored += truth == winner[i]
            mapped += truth == name_of[top[i]]
        hits[0, m], hits[1, m] = rescored, mapped
        for at in range(members.shape[1]):
            name_of[members[m, at]] = members[m, at]
    return hits
