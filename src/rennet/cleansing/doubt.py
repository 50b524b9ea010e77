"""Scoring each training image out of fold, and how likely its label is to be wrong.

A scene under one label is one example, with its frames' mean features: it is labelled rightly or
wrongly as a whole, and a burst of thirty frames should not get thirty votes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.progress import track
from rennet.cleansing.label_noise import Noise, fit_flips, fit_weights
from rennet.cleansing.least_squares import Whitener, compact, evened, sum_by
from rennet.numerics.slicing import slices

# Each round refits the probes to the labels as the round before corrected them.
ROUNDS = 3
# The most values of (examples, classes) in one array, bar the corrected labels.
BLOCK = 1 << 22


@dataclass(frozen=True)
class Scores:
    """For some `rows`: each probe's probabilities, and those of all the evidence together.

    `doubt` is the probability that the label is not the true class.
    """

    rows: Ints
    by_probe: list[Floats]
    together: Floats
    doubt: Floats


def draw_folds(scenes: Ints, labels: Ints, count: int, lots: Floats) -> Ints:
    """Each image's fold. Scenes are dealt round in the order of their labels, then their `lots`."""
    _, first, scene_of = np.unique(scenes, return_index=True, return_inverse=True)
    place = np.argsort(np.lexsort((lots[first], labels[first])))
    return np.asarray(place[scene_of] % count)


def score_folds(
    features: Sequence[Floats],
    hints: Sequence[Floats],
    labels: Ints,
    classes: int,
    scenes: Ints,
    folds: Ints,
) -> Iterator[Scores]:
    """Score each fold by probes that saw none of its labels. `features` has one array per encoder.

    `hints` are (images, classes) logits from elsewhere, such as the classes' names. They get the
    weight that they earn.
    """
    _, first, example_of = np.unique(
        scenes * classes + labels, return_index=True, return_inverse=True
    )
    sizes = np.bincount(example_of).astype(np.float32)[:, None]

    def by_example(values: Floats) -> Floats:
        return np.asarray(sum_by(values, example_of, len(first)) / sizes, np.float32)

    views = [compact(one) for one in features]
    means, hinted = list(map(by_example, views)), [_standard(by_example(one)) for one in hints]
    for fold in track(np.unique(folds), len(np.unique(folds)), "Scoring folds"):
        inside = folds[first] != fold
        probes = _Probes(means, hinted, inside, labels[first][inside], classes)
        together, alone = probes.fit()
        held = np.flatnonzero(folds == fold)
        for rows in (held[block] for block in blocks(len(held), classes)):
            examples = example_of[rows]
            by_image = probes.evidence([view[rows] for view in views], [])
            probs = together.probs(
                probes.evidence([one[examples] for one in means], [h[examples] for h in hinted])
            )
            # The probes can't recognise a class of which they have no example.
            most = np.where(np.isin(labels[rows], probes.labels), 1, together.rate)
            by_probe = [one.probs(by_image[[i, -1]]) for i, one in enumerate(alone)]
            yield Scores(rows, by_probe, probs, together.doubt(probs, labels[rows]).clip(0, most))
        del probes  # Before the next fold makes its own.


class _Probes:
    """One probe per encoder, on the examples `inside` a fold's training part.

    Least squares gives each example's score as if it had been left out, exactly and at no cost.
    Those scores fit the noise, and correct the labels for the next round.
    """

    def __init__(
        self, means: list[Floats], hints: list[Floats], inside: Bools, labels: Ints, classes: int
    ) -> None:
        self.labels = labels
        self.whiteners = [Whitener.of(one[inside]) for one in means]
        self.white = [white(one[inside]) for white, one in zip(self.whiteners, means, strict=True)]
        self.hints, self.inside = hints, np.flatnonzero(inside)
        self.targets = np.eye(classes, dtype=np.float32)[labels]
        count = max(1000, BLOCK // 4 // classes)
        self.sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:count])

    def fit(self) -> tuple[Noise, list[Noise]]:
        """The noise under all of the evidence, and under each probe alone."""
        classes, labels, flips = self.targets.shape[1], self.labels[self.sample], None
        noise = Noise.first_guess(len(self.white) + len(self.hints) + 1, classes)
        for number in range(1, ROUNDS + 1):
            self._solve()
            evidence = self._left_out(self.sample)
            noise = fit_weights(noise, evidence, labels, flips)
            earlier, earlier_flips = noise, flips
            noise, flips = fit_flips(noise, noise.probs(evidence), labels, flips)
            if number < ROUNDS:
                self._correct(earlier, earlier_flips)
        start = Noise(np.array([2.0, 0.5]), noise.rate, noise.flips)
        each = (evidence[[i, -1]] for i in range(len(self.white)))
        return noise, [fit_weights(start, one, labels, flips) for one in each]

    def evidence(self, views: list[Floats], hints: list[Floats]) -> Floats:
        """For rows outside: each probe's scores, the hints, and last the classes' sizes."""
        scores = (
            evened(white(view) @ weight, self.sizes)
            for white, view, weight in zip(self.whiteners, views, self.weights, strict=True)
        )
        return self._stack(list(scores), hints)

    def _solve(self) -> None:
        self.sizes = self.targets.sum(axis=0)
        self.weights = [white.T @ self.targets for white in self.white]
        self.spreads = [float(one.std()) + 1e-9 for one in self._left_out_scores(self.sample)]

    def _left_out_scores(self, rows: Ints) -> Iterator[Floats]:
        """The row is left out of the means too, or its own label would raise its score."""
        own, count = self.targets[rows], max(2, len(self.labels))
        others = self.sizes - own
        for white, weight in zip(self.white, self.weights, strict=True):
            leverage = np.square(white[rows]).sum(axis=1, keepdims=True) + 1 / count
            fitted = white[rows] @ weight + self.sizes / count
            yield evened((fitted - leverage * own) / (1 - leverage) - others / (count - 1), others)

    def _left_out(self, rows: Ints) -> Floats:
        hints = [one[self.inside[rows]] for one in self.hints]
        return self._stack(list(self._left_out_scores(rows)), hints)

    def _stack(self, scores: list[Floats], hints: list[Floats]) -> Floats:
        scaled = [one / spread for one, spread in zip(scores, self.spreads, strict=True)]
        return np.stack(np.broadcast_arrays(*scaled, *hints, np.log1p(self.sizes)))

    def _correct(self, noise: Noise, sample_flips: Floats | None) -> None:
        for block in blocks(*self.targets.shape):
            rows = np.arange(len(self.labels))[block]
            flips = noise.flips.T[self.labels[rows]]
            if sample_flips is not None:
                flips[np.isin(rows, self.sample)] = sample_flips[np.isin(self.sample, rows)]
            joint = noise.joint(noise.probs(self._left_out(rows)), self.labels[rows], flips)
            self.targets[rows] = joint / joint.sum(axis=1, keepdims=True)


def _standard(logits: Floats) -> Floats:
    logits -= logits.mean(axis=1, keepdims=True)
    logits /= logits.std() + 1e-9
    return logits


def blocks(rows: int, classes: int) -> list[slice]:
    return slices(rows, BLOCK // classes)
