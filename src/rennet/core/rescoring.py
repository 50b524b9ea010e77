"""Scoring one model in two label spaces, and telling that gain from the gain of retraining."""

from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats, Ints


@dataclass(frozen=True)
class Accuracy:
    """Fractions. `macro_recall` is the mean over the classes that have an image."""

    top1: float
    top5: float
    macro_recall: float


def marginalize(probs: Floats, canonical_of: Ints) -> Floats:
    """Sum each image's probabilities within each canonical class, in float64.

    `probs` is (images, raw classes). `canonical_of[c]` is the canonical class of raw class `c`.

    >>> marginalize(np.array([[0.25, 0.375, 0.375]]), np.array([0, 1, 0]))
    array([[0.625, 0.375]])
    """
    sums = np.zeros((int(canonical_of.max()) + 1, len(probs)))
    for raw, canonical in enumerate(canonical_of):
        sums[canonical] += probs[:, raw]
    return sums.T


def rank_of(probs: Floats, classes: Ints) -> Ints:
    """Where each image's given class stands, from 0. Ties go to the lowest index."""
    own = probs[np.arange(len(probs)), classes][:, None]
    earlier = np.arange(probs.shape[1]) < classes[:, None]
    ranks: Ints = ((probs > own) | ((probs == own) & earlier)).sum(axis=1)
    return ranks


def accuracy(probs: Floats, labels: Ints) -> Accuracy:
    return _from_ranks(rank_of(probs, labels), labels)


def argmax_mapped(probs: Floats, labels: Ints, canonical_of: Ints) -> Accuracy:
    """Translate the raw predictions: right at k if one of the top k is in the label's group."""
    truth = canonical_of[labels]
    best_member = np.where(canonical_of == truth[:, None], probs, -np.inf).argmax(axis=1)
    return _from_ranks(rank_of(probs, best_member), truth)


def rescored(probs: Floats, labels: Ints, canonical_of: Ints) -> Accuracy:
    """Predict the groups with the largest sums of probability. `labels` are raw."""
    return accuracy(marginalize(probs, canonical_of), canonical_of[labels])


def _from_ranks(ranks: Ints, labels: Ints) -> Accuracy:
    images, hits = np.bincount(labels), np.bincount(labels, weights=ranks == 0)
    return Accuracy(
        top1=float(np.mean(ranks == 0)),
        top5=float(np.mean(ranks < 5)),
        macro_recall=float(np.mean(hits[images > 0] / images[images > 0])),
    )
