"""Scoring one model in the raw and the canonical label space."""

from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.gain.outputs import Outputs


@dataclass(frozen=True)
class Accuracy:
    """Accuracies as fractions. `macro_recall` is the mean over the classes that have an image."""

    top1: float
    top5: float
    macro_recall: float

    @staticmethod
    def of(ranks: Ints, labels: Ints) -> "Accuracy":
        images, hits = np.bincount(labels), np.bincount(labels, weights=ranks == 0)
        recall = np.mean(hits[images > 0] / images[images > 0])
        return Accuracy(float(np.mean(ranks == 0)), float(np.mean(ranks < 5)), float(recall))


def pool(probs: Floats, canonical_of: Ints, how: np.ufunc = np.add) -> Floats:
    """Sum each image's probabilities within each canonical class, in float64.

    `probs` is (images, raw classes). `canonical_of[c]` is the canonical class of raw class `c`,
    and every canonical class has a member. With `np.maximum`, take the largest in place of the sum.

    >>> pool(np.array([[0.25, 0.375, 0.375]]), np.array([0, 1, 0]))
    array([[0.625, 0.375]])
    """
    _, first, sizes = np.unique(canonical_of, return_index=True, return_counts=True)
    pooled: Floats = probs.take(first, axis=1).astype(np.float64)
    if len(merged := np.flatnonzero(sizes > 1)):  # `reduceat` is slow on a class of one member.
        order = np.argsort(canonical_of, kind="stable")
        members = probs.take(order[sizes[canonical_of[order]] > 1], axis=1)
        starts = sizes[merged].cumsum() - sizes[merged]
        pooled[:, merged] = how.reduceat(members, starts, axis=1, dtype=np.float64)
    return pooled


def rank_of(probs: Floats, classes: Ints) -> Ints:
    """Return the rank of each image's given class, with 0 best. Ties go to the lowest index."""
    given = probs[np.arange(len(probs)), classes][:, None]
    earlier = np.arange(probs.shape[1]) < classes[:, None]
    ranks: Ints = ((probs > given) | ((probs == given) & earlier)).sum(axis=1)
    return ranks


def ranks_in(outputs: Outputs, classes: Ints) -> Ints:
    """`rank_of`, a block at a time."""
    return np.concatenate([rank_of(probs, classes[rows]) for rows, probs in outputs.blocks()])


def rank_spaces(
    raw: Outputs | None, retrained: Outputs | None, labels: Ints, canonical_of: Ints
) -> dict[str, Ints]:
    """Return the rank of each image's true class in each label space that the models allow.

    `argmax_mapped` maps the raw predictions to canonical classes, so its rank is that of the best
    raw class with the right canonical class. `rescored` ranks the canonical classes by their summed
    probabilities. `labels` are raw.
    """
    truth = canonical_of[labels]
    parts: dict[str, list[Ints]] = {}
    for rows, probs in raw.blocks() if raw else ():
        best_member = np.where(canonical_of == truth[rows, None], probs, -np.inf).argmax(axis=1)
        parts.setdefault("raw", []).append(rank_of(probs, labels[rows]))
        parts.setdefault("argmax_mapped", []).append(rank_of(probs, best_member))
        parts.setdefault("rescored", []).append(rank_of(pool(probs, canonical_of), truth[rows]))
    if retrained:
        parts["retrained"] = [ranks_in(retrained, truth)]
    return {space: np.concatenate(ranks) for space, ranks in parts.items()}
