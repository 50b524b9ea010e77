"""Score each training image out of fold, and estimate the chance that its label is wrong.

That chance is the image's doubt. The images of one scene with one label count as one example, with
their mean features: a scene is labelled rightly or wrongly as a whole, and a burst of thirty frames
should not get thirty votes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.progress import track
from rennet.cleansing.calibration import Calibration, true_class_probs
from rennet.cleansing.class_tables import BLOCK, ByRow, OnDemand, blank_probs, blocks, held_if_small
from rennet.cleansing.first_fit import Signal, find_signal, fit_first
from rennet.cleansing.label_noise import Noise, fit_flips, fit_weights
from rennet.cleansing.least_squares import balance_scores, compact, ridge_penalty, sum_by
from rennet.numerics.whitening import Whitening

# Rounds of EM. Each refits the probes to the soft labels that the round before estimated.
ROUNDS = 3
# Only the first round's scores owe nothing to their own label. Later, a label has swayed other soft
# labels, and the probes grow sure of their own mistakes. So the rate may grow only by this factor.
MOST_GROWTH = 2.5


@dataclass(frozen=True)
class Scores:
    """Class probabilities for the images in `rows`: `by_probe`, and from all evidence `together`.

    `doubt` is the probability that the label is not the true class. The labels were not `learnt`
    if the probes did no better than chance, and then none is doubted.
    """

    rows: Ints
    by_probe: list[Floats]
    together: Floats
    doubt: Floats
    learnt: bool


def draw_folds(scenes: Ints, labels: Ints, count: int, random_keys: Floats) -> Ints:
    """Assign each image to one of `count` folds, stratified by label and keeping scenes whole.

    Scenes are sorted by label and then by `random_keys`, and dealt to the folds in turn.
    """
    _, first, scene_of = np.unique(scenes, return_index=True, return_inverse=True)
    rank = np.argsort(np.lexsort((random_keys[first], labels[first])))
    return np.asarray(rank[scene_of] % count)


def score_folds(
    features: Sequence[Floats],
    hints: Sequence[ByRow],
    labels: Ints,
    classes: int,
    scenes: Ints,
    folds: Ints,
) -> Iterator[Scores]:
    """Score each fold with probes that were trained on the other folds.

    `features` has one array per encoder. `hints` are (images, classes) logits from another source,
    such as zero-shot similarity to the class names. Their weight is fitted like the probes'.
    """
    examples = _Examples(scenes * classes + labels)
    views = [compact(encoded) for encoded in features]
    means = [examples.mean(view) for view in views]
    everything = np.ones(len(examples.first), bool)
    hinted = [examples.standard_mean(hint, classes, everything) for hint in hints]
    # Whether there is noise, and its rate, come from all the examples. Folds that disagreed on them
    # would give doubts that can't be compared.
    probes = _Probes(means, hinted, everything, labels[examples.first], classes)
    signal = probes.signal()
    rate = probes.fit(signal.noisy).rate
    del probes
    for fold in track(np.unique(folds), len(np.unique(folds)), "Scoring folds"):
        in_training = folds[examples.first] != fold
        probes = _Probes(means, hinted, in_training, labels[examples.first][in_training], classes)
        model = replace(probes.fit(signal.noisy), rate=rate)
        alone = probes.each_alone()
        for rows in blocks(np.flatnonzero(folds == fold), classes):
            at = examples.of_row[rows]
            by_image = probes.evidence([view[rows] for view in views], [])
            by_probe = [noise.probs(by_image[[i, -1]]) for i, noise in enumerate(alone)]
            probs = model.noise.probs(
                probes.evidence([mean[at] for mean in means], [hint[at] for hint in hinted])
            )
            doubt = model.doubt(probs, labels[rows], *probes.support(labels[rows]))
            yield Scores(rows, by_probe, probs, doubt, signal.learnt)
        del probes  # Free their memory before the next fold allocates more.


def score_rows(
    features: Sequence[Floats],
    hints: Sequence[ByRow],
    labels: Ints,
    classes: int,
    scenes: Ints,
    fitted: Bools,
) -> Iterator[Scores]:
    """Score every row with probes that were trained on the rows `fitted`, less its own example.

    A label from `classes` on has no fitted row, and gets the doubt of an average label.
    """
    examples = _Examples((scenes * (labels.max() + 1) + labels) * 2 + fitted)
    in_training = fitted[examples.first]
    means = [examples.mean(compact(encoded, np.flatnonzero(fitted))) for encoded in features]
    hinted = [examples.standard_mean(hint, classes, in_training) for hint in hints]
    probes = _Probes(means, hinted, in_training, labels[examples.first][in_training], classes)
    signal = probes.signal()
    model, place = probes.fit(signal.noisy), np.cumsum(in_training) - 1
    for was_fitted in (True, False):
        for rows in blocks(np.flatnonzero(fitted == was_fitted), classes):
            at, own = examples.of_row[rows], labels[rows].clip(0, classes - 1)
            probs = model.noise.probs(
                probes.left_out(place[at])
                if was_fitted
                else probes.evidence([mean[at] for mean in means], [hint[at] for hint in hinted])
            )
            doubt = model.doubt(probs, own, *probes.support(own, place[at] if was_fitted else None))
            doubt = np.where(labels[rows] < classes, doubt, model.rate)
            yield Scores(rows, [], probs, doubt, signal.learnt)


class _Examples:
    """The rows with one key are one example. `first` has each example's first row."""

    def __init__(self, keys: Ints) -> None:
        _, self.first, self.of_row = np.unique(keys, return_index=True, return_inverse=True)
        self._sizes = np.bincount(self.of_row)
        self._sorted = np.argsort(self.of_row, kind="stable")
        self._starts = np.cumsum(self._sizes) - self._sizes

    def mean(self, values: Floats) -> Floats:
        means = sum_by(values, self.of_row, len(self._sizes))
        means /= self._sizes[:, None].astype(np.float32)
        return np.asarray(means, np.float32)

    def standard_mean(self, logits: ByRow, classes: int, fitted: Bools) -> ByRow:
        """Each example's mean `logits`, centred and scaled as suits the examples `fitted`.

        Each class is centred too, since some names match every image better.
        """

        def centred(examples: Ints) -> Floats:
            sizes = self._sizes[examples]
            place = np.repeat(np.arange(len(examples)), sizes)
            nth = np.arange(len(place)) - (np.cumsum(sizes) - sizes)[place]
            sums = sum_by(
                logits[self._sorted[self._starts[examples][place] + nth]], place, len(sizes)
            )
            means = np.asarray(sums / sizes[:, None], np.float32)
            return np.asarray(means - means.mean(axis=1, keepdims=True))

        table = held_if_small(OnDemand(centred), len(fitted), classes)
        moments = np.zeros((2, classes))
        for rows in blocks(np.flatnonzero(fitted), classes):
            block = table[rows].astype(np.float64)
            moments += block.sum(axis=0), np.square(block).sum(axis=0)
        mean, square = moments / fitted.sum()
        spread = max(float((square - mean**2).mean()), 0) ** 0.5 + 1e-9
        return OnDemand(lambda rows: (table[rows] - mean.astype(np.float32)) / spread)


class _Probes:
    """One ridge probe per encoder, trained on the examples that are `in_training` for a fold.

    Ridge regression gives exact leave-one-out scores in closed form. The noise model is fitted to
    those scores, on a random sample of the examples, and then corrects the labels for the next
    round.
    """

    def __init__(
        self,
        means: list[Floats],
        hints: list[ByRow],
        in_training: Bools,
        labels: Ints,
        classes: int,
    ) -> None:
        self.labels, self.counts = labels, np.bincount(labels, minlength=classes)
        self.whiteners = [_fit_whitener(view[in_training]) for view in means]
        self.white = [
            whiten(view[in_training]) for whiten, view in zip(self.whiteners, means, strict=True)
        ]
        self.norms = [np.vecdot(white, white) for white in self.white]
        self.hints, self.training_rows = hints, np.flatnonzero(in_training)
        self.blocks = blocks(np.arange(len(labels)), classes)
        self.targets = blank_probs(len(labels), classes)
        for rows in self.blocks:
            self.targets[rows] = (labels[rows, None] == np.arange(classes)).astype(np.float32)
        self.doubts = np.zeros(len(labels))
        count = max(1000, BLOCK // 4 // classes)
        self.sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:count])
        self.vectors = np.hstack([view[self.training_rows[self.sample]] for view in means])

    def signal(self) -> Signal:
        """Test the labels as they were given. Call it before `fit`, which corrects them."""
        self._solve()
        evidence, labels = self.left_out(self.sample), self.labels[self.sample]
        return find_signal(evidence, len(self.white), labels, self.vectors)

    def fit(self, noisy: bool) -> Calibration:
        """Return the model for all of the evidence."""
        labels = self.labels[self.sample]
        flips: Floats | None = None
        uncertainties = []
        for number in range(1, ROUNDS + 1):
            self._solve()
            evidence = self.left_out(self.sample)
            if number == 1:
                noise = fit_first(evidence, labels, noisy)
                most_rate = noise.rate * MOST_GROWTH
            else:
                noise = fit_weights(noise, evidence, labels, flips, most_rate)
            earlier, earlier_flips, probs = noise, flips, noise.probs(evidence)
            noise, flips = fit_flips(noise, probs, labels, flips)
            # Fitted flips explain some of the probes' own mistakes away, so every round counts.
            uncertainties.append(1 - float(probs.max(axis=1).mean()))
            model = Calibration.fit(noise, float(np.mean(uncertainties)), self.counts[labels] - 1)
            if number < ROUNDS:
                self._correct(model, earlier, earlier_flips)
        self._last_round = noise, evidence, flips, most_rate
        return model

    def each_alone(self) -> list[Noise]:
        """Return a noise model for each probe alone. Call it after `fit`."""
        noise, evidence, flips, most_rate = self._last_round
        start = Noise(np.array([2.0, 0.5]), noise.rate, noise.flips)
        labels, by_probe = self.labels[self.sample], ([i, -1] for i in range(len(self.white)))
        return [fit_weights(start, evidence[own], labels, flips, most_rate) for own in by_probe]

    def support(self, labels: Ints, left_out: Ints | None = None) -> tuple[Ints, Floats]:
        """Return how many training examples have each label, and the chance that all are wrong.

        That is taken to be the least of their doubts, since one wrong model can doubt them all.
        `left_out` has, for each of `labels`, a training row with that label that doesn't count.
        """
        ranked = np.append(self.doubts[np.lexsort((self.doubts, self.labels))], 1)
        first, others = (np.cumsum(self.counts) - self.counts)[labels], self.counts[labels]
        if left_out is not None:
            first, others = first + (ranked[first] == self.doubts[left_out]), others - 1
        return others, np.where(others > 0, ranked[first], 1)

    def evidence(self, views: list[Floats], hints: list[Floats]) -> Floats:
        """Stack the evidence on held-out rows: each probe's scores, the hints, log class sizes."""
        scores = (
            balance_scores(whiten(view) @ weight, self.sizes)
            for whiten, view, weight in zip(self.whiteners, views, self.weights, strict=True)
        )
        return self._stack(list(scores), hints)

    def _solve(self) -> None:
        """Fit each probe to the current soft labels."""
        self.sizes = np.zeros(len(self.counts), np.float32)
        self.weights = [np.zeros((white.shape[1], len(self.sizes)), "f4") for white in self.white]
        for rows in self.blocks:
            self.sizes += (targets := self.targets[rows]).sum(axis=0)
            for white, weight in zip(self.white, self.weights, strict=True):
                weight += white[rows].T @ targets
        self.spreads = [float(scores.std()) + 1e-9 for scores in self._left_out_scores(self.sample)]

    def _left_out_scores(self, rows: Ints) -> Iterator[Floats]:
        """Yield each probe's leave-one-out scores for these training rows.

        A row is left out of the class means too, or its own label would raise its score.
        """
        targets, count = self.targets[rows], max(2, len(self.labels))
        other_sizes = self.sizes - targets
        for white, weight, norms in zip(self.white, self.weights, self.norms, strict=True):
            leverage = norms[rows, None] + 1 / count
            fitted = white[rows] @ weight + self.sizes / count
            left_out = (fitted - leverage * targets) / (1 - leverage)
            yield balance_scores(left_out - other_sizes / (count - 1), other_sizes)

    def left_out(self, rows: Ints) -> Floats:
        """Stack the evidence on these training rows, each with itself left out."""
        hints = [hint[self.training_rows[rows]] for hint in self.hints]
        return self._stack(list(self._left_out_scores(rows)), hints)

    def _stack(self, scores: list[Floats], hints: list[Floats]) -> Floats:
        scaled = [score / spread for score, spread in zip(scores, self.spreads, strict=True)]
        return np.stack(np.broadcast_arrays(*scaled, *hints, np.log1p(self.sizes)))

    def _correct(self, model: Calibration, noise: Noise, sample_flips: Floats | None) -> None:
        """Replace the soft labels with the posterior probabilities of the true class.

        `model` gives each label's doubt, and the flips of `noise` share it among the other classes.
        """
        for rows in self.blocks:
            flips = noise.flips.T[self.labels[rows]]
            if sample_flips is not None:
                flips[np.isin(rows, self.sample)] = sample_flips[np.isin(self.sample, rows)]
            probs, labels = noise.probs(self.left_out(rows)), self.labels[rows]
            others = self.counts[labels] - 1
            doubt = model.doubt(probs, labels, others, unseen=(others == 0).astype(float))
            self.doubts[rows] = doubt
            self.targets[rows] = true_class_probs(probs * flips, labels, doubt)


def _fit_whitener(rows: Floats) -> Callable[[Floats], Floats]:
    return partial(Whitening.fit(rows).apply, ridge=ridge_penalty(rows))
