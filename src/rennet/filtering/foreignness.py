"""Measure how foreign each image is to its archive, with no labels of junk.

Three kinds of evidence are added up, each in units of the archive's own spread:

- the angle to the nearest class's centre. It need not be the image's own class, so a wrong label
  is no evidence, and the images that leave are not simply those that a model would get wrong;
- how much more the image looks like a logo, text or another kind than like the archive's usual one;
- a ridge probe, trained on the first two, which finds what the most foreign images have in common.

Distance to the nearest neighbours is not used, since junk comes in clusters of look-alikes. The
constants were chosen on the development sets in docs/measurements.md.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from rennet.base.arrays import Bools, Floats, Ints
from rennet.numerics.neighbours import SEEN, nearest, unit
from rennet.numerics.slicing import on_one_core, stack_slices
from rennet.numerics.sums import sum_by
from rennet.numerics.whitening import Whitening

# The least spreads, in radians and in logits. Without them, an archive of very similar images would
# lose those that differ only a little.
LEAST_ANGLE, LEAST_LOGIT = 0.08, 1.5
# The probe learns to predict which images have more evidence than SUSPECT. Its output, from 0 to 1,
# counts PROBE_WEIGHT times. RIDGE is a share of the features' total variance.
SUSPECT, PROBE_WEIGHT, RIDGE = 4.0, 15.0, 0.02
# With evidence of TYPICAL, an image counts half in its class's centre. With CLEAR, it is foreign.
TYPICAL, CLEAR = 3.0, 8.5
# A photograph within this angle of a class's centre shows that kind of thing, even if the archive
# is so narrow that it stands out, as an apple in a hand does among shelves of apples.
NEAR = 0.7
# A class of this many images sets its own baseline, at this quantile of its evidence. So a real
# class of logos is no junk, unlike the logos that fill most of another class.
LEAST_CLASS, BASELINE = 3, 0.25
# If more than this share is foreign, and is not shown to ignore the classes, it may be a second
# style that the user wants, such as sketches beside photographs.
MOST_FOREIGN = 0.25
# Foreign photographs may be a part of their class, as cartons are of a class "not an apple". That
# takes this many, this share of the class, and this many times the share of a typical other class.
LEAST_PART, PART_SHARE, PART_RATIO = 10, 0.08, 10
# So few will do, if they are this share of all that is foreign in the archive.
LEAST_SOLE_PART, SOLE_SHARE = 4, 0.8
NEIGHBOURS, ROUNDS, BLOCK = 10, 2, 4096
# Where an exact search would be slow, each image is compared with this many. Its neighbours only
# weight it, so they need not be the very nearest.
ROUGHLY_SEEN = 5000


@dataclass(frozen=True)
class Foreignness:
    """Each image's `evidence` of being foreign.

    `spared` counts the foreign images that may be wanted. The evidence in their classes was lowered
    until none of them is clear.
    """

    evidence: Floats
    spared: int


@on_one_core
def measure_foreignness(
    vectors: Floats, classes: Ints, logits: Floats | None, photographs: Bools
) -> Foreignness:
    """Measure distinct images, whose features are the float32 unit `vectors`.

    `classes` are numbered from 0, and `logits` are (images, kinds). `photographs` says which images
    may have come from a camera, unlike a logo or a drawing.
    """
    agreement = _agreement(vectors, classes)
    # A cluster of junk that is spread over the classes disagrees with its neighbours' labels. It
    # must not define what is usual, even where it is the largest cluster.
    trust = np.square(agreement + 0.1)
    trust = (trust / np.median(trust)).clip(max=1)
    if logits is None:
        logits = np.zeros((len(vectors), 2), np.float32)
    usual_kind = int(np.bincount(logits.argmax(axis=1), trust).argmax())
    probe = _LeaveOneOutProbe(vectors)

    by_kind = _above_class(_kind_odds(logits, usual_kind, trust) / LEAST_LOGIT, classes)
    typical = usual = trust * (expit(2 - 2 * by_kind) + 1e-3)
    # A tight cluster in one class would draw that class's centre to itself. So the first centres
    # lean to the images that are nearest to the rest of the archive.
    typical = typical * (expit(2 - 2 * _remoteness(vectors, classes, typical)) + 1e-3)
    for _ in range(ROUNDS):
        odds = _kind_odds(logits, usual_kind, usual)
        by_kind = _above_class(_standardize(odds, usual, LEAST_LOGIT), classes)
        angles = _angles(vectors, classes, typical)
        by_angle = _standardize(angles, usual, LEAST_ANGLE)
        # Looking very much like a photograph does not excuse being a photograph of something else.
        direct = _above_class(by_angle + by_kind.clip(-1), classes)
        learned = probe.predict(expit(direct - SUSPECT))
        evidence = direct + PROBE_WEIGHT * _above_class(_centred(learned, usual), classes)
        typical = trust * (expit(TYPICAL - evidence) + 1e-3)
        usual = trust * expit(CLEAR - evidence)

    most = TYPICAL + (CLEAR - TYPICAL) * (angles / NEAR) ** 4
    evidence = np.where(photographs & (angles < NEAR), np.minimum(evidence, most), evidence)
    foreign = evidence >= CLEAR
    if _is_second_style(foreign, classes, agreement):
        return _spare(evidence, [np.ones(len(classes), bool)])
    ordinary = photographs | (logits.argmax(axis=1) == usual_kind)
    return _spare(evidence, [classes == c for c in _varied_classes(foreign, classes, ordinary)])


def _agreement(vectors: Floats, classes: Ints) -> Floats:
    """The share of each image's nearest neighbours that have its class."""
    if not classes.any():
        return np.ones(len(classes))
    seen = SEEN if len(vectors) <= SEEN else ROUGHLY_SEEN
    neighbours = nearest(vectors, vectors, NEIGHBOURS + 1, seen)[:, 1:]
    return np.asarray((classes[neighbours] == classes[:, None]).mean(axis=1))


def _is_second_style(foreign: Bools, classes: Ints, agreement: Floats) -> bool:
    """Whether the foreign images are many, and their classes are unknown or follow their looks."""
    if foreign.mean() <= MOST_FOREIGN:
        return False
    chance = (np.bincount(classes) / len(classes))[classes[foreign]].mean()
    return bool(not classes.any() or agreement[foreign].mean() - chance > 0.2 * (1 - chance))


def _varied_classes(foreign: Bools, classes: Ints, ordinary: Bools) -> Ints:
    """The classes with far more foreign images than the others, most of them of an `ordinary` kind.

    A scrape's junk turns up under most of its queries. Without labels, there is one class. A class
    that is mostly foreign is a rare one, too mislabelled to set its own baseline. One that is too
    small to set it counts whatever its kind, if all of it is foreign.
    """
    counts, sizes = np.bincount(classes, foreign), np.bincount(classes)
    shares = counts / sizes
    typical = np.quantile(shares, 0.5, method="lower") if len(shares) > 1 else 0
    least = np.clip(SOLE_SHARE * counts.sum(), LEAST_SOLE_PART, LEAST_PART)
    many = (counts >= least) & (shares >= max(PART_SHARE, PART_RATIO * typical))
    of_kind = np.bincount(classes, foreign & ordinary) > counts / 2
    tiny = (sizes < LEAST_CLASS) & (of_kind | (counts == sizes))
    return np.flatnonzero(((many | (shares > 0.5)) & of_kind) | tiny)


def _spare(evidence: Floats, parts: list[Bools]) -> Foreignness:
    """Scale the evidence in each of `parts` until it is below `CLEAR`, which keeps its order."""
    lowered = evidence.copy()
    for part in parts:
        lowered[part] *= (CLEAR - 0.1) / evidence[part].max()
    return Foreignness(lowered, int((evidence >= CLEAR).sum() - (lowered >= CLEAR).sum()))


def _quantile(values: Floats, weights: Floats, level: float) -> Floats:
    return np.asarray(np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf"))


def _centred(values: Floats, weights: Floats) -> Floats:
    return np.asarray(values - _quantile(values, weights, 0.5))


def _standardize(values: Floats, weights: Floats, least_spread: float) -> Floats:
    """Robust z-scores, from the weighted median and the range that holds the middle 68%."""
    spread = float(_quantile(values, weights, 0.84) - _quantile(values, weights, 0.16)) / 2
    return _centred(values, weights) / max(spread, least_spread)


def _above_class(values: Floats, classes: Ints) -> Floats:
    """Subtract each class's baseline from its values, where that is above 0."""
    sizes = np.bincount(classes)
    place = sizes.cumsum() - sizes + (BASELINE * (sizes - 1)).astype(int)
    baselines = values[np.lexsort((values, classes))][place].clip(0) * (sizes >= LEAST_CLASS)
    return np.asarray(values - baselines[classes])


def _kind_odds(logits: Floats, usual_kind: int, weights: Floats) -> Floats:
    """The log-odds of any other kind against the usual one, with each kind's median as its zero."""
    raised = _centred(logits, weights)
    odds = logsumexp(np.delete(raised, usual_kind, axis=1), axis=1) - raised[:, usual_kind]
    return _centred(odds, weights)


def _remoteness(vectors: Floats, classes: Ints, weights: Floats) -> Floats:
    """How much further each image is from the other classes' mean than its class's baseline."""
    if not classes.any():
        return np.zeros(len(classes))
    sums = sum_by(vectors, classes, classes.max() + 1, weights)
    others = unit(sums.sum(axis=0) - sums)
    cosines = stack_slices(
        lambda rows: np.vecdot(vectors[rows], others[classes[rows]]), len(classes), BLOCK
    )
    return _above_class(np.arccos(cosines.clip(-1, 1)), classes) / LEAST_ANGLE


def _angles(vectors: Floats, classes: Ints, weights: Floats) -> Floats:
    """Each image's angle to the nearest weighted class centre, which it is left out of.

    The archive's own centre counts as one image of every class, so that a class of one has one.
    """
    weights = weights.astype(np.float32)
    sums = sum_by(vectors, classes, classes.max() + 1, weights) + unit((weights @ vectors)[None])
    centres = unit(sums)

    def cosines(block: slice) -> Floats:
        part, own = vectors[block], classes[block]
        to_centres = part @ centres.T
        without_itself = unit(sums[own] - weights[block, None] * part)
        to_centres[np.arange(len(part)), own] = np.einsum("ij,ij->i", without_itself, part)
        return np.asarray(to_centres.max(axis=1), np.float64)

    return np.asarray(np.arccos(stack_slices(cosines, len(vectors), BLOCK).clip(-1, 1)))


class _LeaveOneOutProbe:
    """Ridge regression on the features, which predicts each image's target from the others'."""

    def __init__(self, vectors: Floats) -> None:
        whitening = Whitening.fit(vectors)
        self._vectors, self._mean = vectors, whitening.mean
        self._matrix = whitening.matrix(RIDGE * float(whitening.eigenvalues.sum()) + 1e-9)

        def leverage(rows: slice) -> Floats:
            return np.asarray(np.square((vectors[rows] - self._mean) @ self._matrix).sum(axis=1))

        self._leverage = stack_slices(leverage, len(vectors), BLOCK) + 1 / (len(vectors) + 1)

    def predict(self, targets: Floats) -> Floats:
        centred = (targets - targets.mean()).astype(np.float32)
        weights = self._matrix @ (centred @ self._vectors @ self._matrix)
        fitted = self._vectors @ weights - self._mean @ weights + targets.mean()
        return np.asarray((fitted - self._leverage * targets) / (1 - self._leverage).clip(1e-3))
