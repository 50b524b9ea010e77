"""Score each training image out of fold, and estimate the chance that its label is wrong.

That chance is the image's doubt. The images of one scene with one label count as one example, with
their mean features: a scene is labelled rightly or wrongly as a whole, and a burst of thirty frames
should not get thirty votes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.progress import track
from rennet.cleansing.label_noise import Noise, fit_flips, fit_weights
from rennet.cleansing.least_squares import balance_scores, compact, ridge_penalty, sum_by
from rennet.numerics.slicing import slices
from rennet.numerics.whitening import Whitening

# Rounds of EM. Each refits the probes to the soft labels that the round before estimated.
ROUNDS = 3
# The largest size of an (examples, classes) array. Only the soft labels are held whole.
BLOCK = 1 << 22


@dataclass(frozen=True)
class Scores:
    """Class probabilities for the images in `rows`: `by_probe`, and from all evidence `together`.

    `doubt` is the probability that the label is not the true class.
    """

    rows: Ints
    by_probe: list[Floats]
    together: Floats
    doubt: Floats


def draw_folds(scenes: Ints, labels: Ints, count: int, random_keys: Floats) -> Ints:
    """Assign each image to one of `count` folds, stratified by label and keeping scenes whole.

    Scenes are sorted by label and then by `random_keys`, and dealt to the folds in turn.
    """
    _, first, scene_of = np.unique(scenes, return_index=True, return_inverse=True)
    rank = np.argsort(np.lexsort((random_keys[first], labels[first])))
    return np.asarray(rank[scene_of] % count)


def score_folds(
    features: Sequence[Floats],
    hints: Sequence[Floats],
    labels: Ints,
    classes: int,
    scenes: Ints,
    folds: Ints,
) -> Iterator[Scores]:
    """Score each fold with probes that were trained on the other folds.

    `features` has one array per encoder. `hints` are (images, classes) logits from another source,
    such as zero-shot similarity to the class names. Their weight is fitted like the probes'.
    """
    _, first, example_of = np.unique(
        scenes * classes + labels, return_index=True, return_inverse=True
    )
    sizes = np.bincount(example_of).astype(np.float32)[:, None]

    def by_example(values: Floats) -> Floats:
        return np.asarray(sum_by(values, example_of, len(first)) / sizes, np.float32)

    views = [compact(encoded) for encoded in features]
    means, hinted = list(map(by_example, views)), [_standardize(by_example(hint)) for hint in hints]
    for fold in track(np.unique(folds), len(np.unique(folds)), "Scoring folds"):
        in_training = folds[first] != fold
        probes = _Probes(means, hinted, in_training, labels[first][in_training], classes)
        together, alone = probes.fit()
        held_out = np.flatnonzero(folds == fold)
        for rows in (held_out[block] for block in blocks(len(held_out), classes)):
            examples = example_of[rows]
            by_image = probes.evidence([view[rows] for view in views], [])
            probs = together.probs(
                probes.evidence([mean[examples] for mean in means], [h[examples] for h in hinted])
            )
            # The probes can't recognise a class that they never saw, so its doubt is capped.
            max_doubt = np.where(np.isin(labels[rows], probes.labels), 1, together.rate)
            by_probe = [noise.probs(by_image[[i, -1]]) for i, noise in enumerate(alone)]
            doubt = together.doubt(probs, labels[rows]).clip(0, max_doubt)
            yield Scores(rows, by_probe, probs, doubt)
        del probes  # Free their memory before the next fold allocates more.


def score_rows(
    features: Sequence[Floats],
    hints: Sequence[Floats],
    labels: Ints,
    classes: int,
    scenes: Ints,
    fitted: Bools,
) -> Iterator[Scores]:
    """Score every row with probes that were trained on the rows `fitted`, less its own example."""
    keys = (scenes * (labels.max() + 1) + labels) * 2 + fitted
    _, first, example_of = np.unique(keys, return_index=True, return_inverse=True)
    sizes, in_training = np.bincount(example_of).astype(np.float32)[:, None], fitted[first]

    def by_example(values: Floats) -> Floats:
        return np.asarray(sum_by(values, example_of, len(first)) / sizes, np.float32)

    means = [by_example(compact(encoded, np.flatnonzero(fitted))) for encoded in features]
    hinted = [_standardize(by_example(hint), in_training) for hint in hints]
    probes = _Probes(means, hinted, in_training, labels[first][in_training], classes)
    noise, place = probes.fit()[0], np.cumsum(in_training) - 1
    for side in (True, False):
        chosen = np.flatnonzero(fitted == side)
        for rows in (chosen[block] for block in blocks(len(chosen), classes)):
            at = example_of[rows]
            probs = noise.probs(
                probes._left_out(place[at])
                if side
                else probes.evidence([mean[at] for mean in means], [h[at] for h in hinted])
            )
            own = labels[rows].clip(0, classes - 1)
            doubt = noise.doubt(probs, own)
            doubt = np.where(
                np.bincount(probes.labels)[own] > side, doubt, doubt.clip(0, noise.rate)
            )
            yield Scores(rows, [], probs, np.where(labels[rows] < classes, doubt, noise.rate))


class _Probes:
    """One ridge probe per encoder, trained on the examples that are `in_training` for a fold.

    Ridge regression gives exact leave-one-out scores in closed form. The noise model is fitted to
    those scores, on a random sample of the examples, and then corrects the labels for the next
    round.
    """

    def __init__(
        self,
        means: list[Floats],
        hints: list[Floats],
        in_training: Bools,
        labels: Ints,
        classes: int,
    ) -> None:
        self.labels = labels
        self.whiteners = [_fit_whitener(view[in_training]) for view in means]
        self.white = [
            whiten(view[in_training]) for whiten, view in zip(self.whiteners, means, strict=True)
        ]
        self.hints, self.training_rows = hints, np.flatnonzero(in_training)
        self.targets = np.eye(classes, dtype=np.float32)[labels]
        count = max(1000, BLOCK // 4 // classes)
        self.sample = np.sort(np.random.default_rng(0).permutation(len(labels))[:count])

    def fit(self) -> tuple[Noise, list[Noise]]:
        """Return the noise model for all of the evidence, and one for each probe alone."""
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
        by_probe = (evidence[[i, -1]] for i in range(len(self.white)))
        return noise, [
            fit_weights(start, probe_evidence, labels, flips) for probe_evidence in by_probe
        ]

    def evidence(self, views: list[Floats], hints: list[Floats]) -> Floats:
        """Stack the evidence on held-out rows: each probe's scores, the hints, log class sizes."""
        scores = (
            balance_scores(whiten(view) @ weight, self.sizes)
            for whiten, view, weight in zip(self.whiteners, views, self.weights, strict=True)
        )
        return self._stack(list(scores), hints)

    def _solve(self) -> None:
        """Fit each probe to the current soft labels."""
        self.sizes = self.targets.sum(axis=0)
        self.weights = [white.T @ self.targets for white in self.white]
        self.spreads = [float(scores.std()) + 1e-9 for scores in self._left_out_scores(self.sample)]

    def _left_out_scores(self, rows: Ints) -> Iterator[Floats]:
        """Yield each probe's leave-one-out scores for these training rows.

        A row is left out of the class means too, or its own label would raise its score.
        """
        targets, count = self.targets[rows], max(2, len(self.labels))
        other_sizes = self.sizes - targets
        for white, weight in zip(self.white, self.weights, strict=True):
            leverage = np.square(white[rows]).sum(axis=1, keepdims=True) + 1 / count
            fitted = white[rows] @ weight + self.sizes / count
            left_out = (fitted - leverage * targets) / (1 - leverage)
            yield balance_scores(left_out - other_sizes / (count - 1), other_sizes)

    def _left_out(self, rows: Ints) -> Floats:
        hints = [hint[self.training_rows[rows]] for hint in self.hints]
        return self._stack(list(self._left_out_scores(rows)), hints)

    def _stack(self, scores: list[Floats], hints: list[Floats]) -> Floats:
        scaled = [score / spread for score, spread in zip(scores, self.spreads, strict=True)]
        return np.stack(np.broadcast_arrays(*scaled, *hints, np.log1p(self.sizes)))

    def _correct(self, noise: Noise, sample_flips: Floats | None) -> None:
        """Replace the soft labels with the posterior probabilities of the true class."""
        for block in blocks(*self.targets.shape):
            rows = np.arange(len(self.labels))[block]
            flips = noise.flips.T[self.labels[rows]]
            if sample_flips is not None:
                flips[np.isin(rows, self.sample)] = sample_flips[np.isin(self.sample, rows)]
            joint = noise.joint(noise.probs(self._left_out(rows)), self.labels[rows], flips)
            self.targets[rows] = joint / joint.sum(axis=1, keepdims=True)


def _fit_whitener(rows: Floats) -> Callable[[Floats], Floats]:
    return partial(Whitening.fit(rows).apply, ridge=ridge_penalty(rows))


def _standardize(logits: Floats, fitted: Bools | slice = slice(None)) -> Floats:
    logits -= logits.mean(axis=1, keepdims=True)
    logits /= logits[fitted].std() + 1e-9
    return logits


def blocks(rows: int, classes: int) -> list[slice]:
    """Cut `rows` into slices whose (rows, classes) arrays hold at most `BLOCK` values."""
    return slices(rows, BLOCK // classes)
