"""Ridge probes that correct their own labels, in turn with a model of the label noise."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.cleansing.calibration import Calibration, true_class_probs
from rennet.cleansing.class_tables import BLOCK, ByRow, blank_probs, blocks
from rennet.cleansing.first_fit import Signal, find_signal, fit_first
from rennet.cleansing.label_noise import Noise, fit_flips, fit_weights
from rennet.cleansing.least_squares import balance_scores, ridge_penalty
from rennet.cleansing.strays import Strays, find_strays
from rennet.numerics.whitening import Whitening

# Rounds of EM. Each refits the probes to the soft labels that the round before estimated.
ROUNDS = 3
# Only the first round's scores owe nothing to their own label. Later, a label has swayed other soft
# labels, and the probes grow sure of their own mistakes. So the rate may grow only by this factor.
MOST_GROWTH = 2.5
# Strays need no more attention if the noise model doubts this share of them as it is.
ENOUGH_FOUND = 0.75


class Probes:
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
        self.whiteners = [_fit_whitener(view[in_training]) for view in means]
        self.white = [
            whiten(view[in_training]) for whiten, view in zip(self.whiteners, means, strict=True)
        ]
        self.norms = [np.vecdot(white, white) for white in self.white]
        self.means, self.hints, self.training_rows = means, hints, np.flatnonzero(in_training)
        self.blocks = blocks(np.arange(len(labels)), classes)
        self.targets = blank_probs(len(labels), classes)
        self.doubts = np.zeros(len(labels))
        count = max(1000, BLOCK // 4 // classes)
        self.sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:count])
        self._start_from(labels, classes)

    def _start_from(self, labels: Ints, classes: int) -> None:
        self.labels, self.counts = labels, np.bincount(labels, minlength=classes)
        for rows in self.blocks:
            self.targets[rows] = (labels[rows, None] == np.arange(classes)).astype(np.float32)
        self._solve()

    def fit(self, known: Signal | None = None) -> tuple[Strays, Signal, Calibration]:
        """Fit the model for all of the evidence. If it misses the strays, move them and fit again.

        The labels are tested for noise, unless that is `known`.
        """
        given, classes = self.labels, len(self.counts)
        strays = find_strays(
            self._vectors, given, classes, lambda rows: self.left_out(rows)[:-1].sum(axis=0)
        )
        signal = known or self._signal()
        model, doubts = self._fit(signal.noisy), self.doubts[strays.labels != given]
        if not signal.learnt or (doubts >= 0.5).sum() >= ENOUGH_FOUND * len(doubts):
            return Strays(given, None), signal, model
        self._start_from(strays.labels, classes)
        signal = known or self._signal()
        return strays, signal, self._fit(signal.noisy)

    def _signal(self) -> Signal:
        evidence, labels = self.left_out(self.sample), self.labels[self.sample]
        return find_signal(evidence, len(self.white), labels, self._vectors(self.sample))

    def _vectors(self, rows: Ints) -> Floats:
        """The features of these training rows, from all encoders side by side."""
        return np.hstack([view[self.training_rows[rows]] for view in self.means])

    def _fit(self, noisy: bool) -> Calibration:
        labels = self.labels[self.sample]
        flips: Floats | None = None
        uncertainties = []
        for number in range(1, ROUNDS + 1):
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
            others, by_name = self.counts[labels] - 1, self._by_name(evidence)
            model = Calibration.fit(noise, float(np.mean(uncertainties)), others, by_name)
            if number < ROUNDS:
                self._correct(model, earlier, earlier_flips)
                self._solve()
        self._last_round = noise, evidence, flips, most_rate
        return model

    def _by_name(self, evidence: Floats) -> float:
        """Cohen's kappa between the best class by the probes, and that by the hints."""
        parts = evidence[: len(self.white)], evidence[len(self.white) : -1]
        probed, named = (part.sum(axis=0).argmax(axis=1) for part in parts)
        chance = np.bincount(named, minlength=len(self.counts))[probed].mean() / len(named)
        return float((np.mean(probed == named) - chance) / (1 - chance + 1e-9))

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
