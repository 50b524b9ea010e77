"""Is the true accuracy right? `python benchmarks/true_accuracy.py CIFAR10N CHEESE [SPLITS DRAWS]`

CIFAR10N has images/ and labels.csv, with the columns image, true, majority, one_worker and worst.
CHEESE has a folder per class. A fifth of its labels are shuffled, and CIFAR images are its junk.
Each case has SPLITS random test sets, and each of those DRAWS queues, from other random numbers.
The model is a probe on the `embed` features. The gain is that of training it on cleansed labels.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from rennet.accuracy.true_accuracy import Corrector, JudgedTest
from rennet.accuracy.truth_answers import Answers
from rennet.accuracy.truth_estimate import estimate_mean
from rennet.accuracy.truth_sample import find_sample, queue_order, strata_of
from rennet.cleansing.evidence import computed_evidence, judge_labels
from rennet.config import Params
from rennet.encoders.encoder import embed_images
from rennet.numerics.logistic import fit_path, merit
from rennet.project.checked_files import LocalFile

PARAMS = Params(archive=".")


def load(paths, labels, truths):
    files = [LocalFile.at(path) for path in paths]
    md5s = [file.md5 for file in files]
    images = pl.DataFrame({"md5": md5s, "label": labels, "true": truths})
    images = images.unique("md5", keep="first", maintain_order=True)
    sources = dict(zip(md5s, files, strict=True))
    return images, computed_evidence(images, embed_images(sources, PARAMS.embed), sources, PARAMS)


def cases(cifar, cheese):
    """Each case's name, images, evidence and size, and the power that sharpens its posterior."""
    table = pl.read_csv(cifar / "labels.csv", infer_schema=False)
    paths = [cifar / "images" / f"{name}.jpg" for name in table["image"]]
    images, evidence = load(paths, table["true"], table["true"])
    for labels in ("majority", "one_worker", "worst"):
        for size in (1500, 5000):
            yield f"{labels}, {size:,}", images.with_columns(label=table[labels]), evidence, size, 1

    rng, photographs = np.random.default_rng(0), sorted(cheese.glob("*/*"))
    names = np.array([path.parent.name for path in photographs])
    given = np.where(rng.random(len(names)) < 0.2, rng.permutation(names), names)
    junk = len(names) // 8
    labels, truths = [*given, *rng.choice(names, junk)], [*names.tolist(), *[None] * junk]
    images, evidence = load(photographs + paths[:junk], list(map(str, labels)), truths)
    yield "Cheese", images, evidence, len(images), 1
    yield "Cheese, overconfident", images, evidence, len(images), 8


class Trial:
    """One split of a case. `share` of its images are in test."""

    def __init__(self, images, evidence, size, power, seed, share):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(images))[:size]
        fitted, evidence = np.arange(size) >= share * size, evidence.rows(rows)
        images = images[rows].with_columns(
            **dict.fromkeys(["path", "scene", "unit"], "md5"),
            target="label",
            trusted=False,
            fate=pl.Series(np.where(fitted, "train", "test")),
        )
        judged = judge_labels(images, evidence, fitted, PARAMS.cleanse)
        if power != 1:
            sharp = judged.posterior**power
            judged = replace(judged, posterior=sharp / sharp.sum(axis=1, keepdims=True))
        self.test = test = JudgedTest(images, judged)
        # The queue of an earlier run, which had one encoder and half of the training images.
        earlier = replace(evidence, features={"embed": evidence.features["embed"]})
        earlier = judge_labels(images, earlier, fitted & (rng.random(size) < 0.5), PARAMS.cleanse)
        self.earlier_strata = strata_of(earlier.posterior[~fitted, 0])

        classes, targets = np.unique(images["label"].to_numpy(), return_inverse=True)
        features, scores = evidence.features["embed"], []
        val = np.arange(size) >= 0.85 * size
        for train in (fitted, fitted & judged.keep):
            train = train & ~val
            probes = fit_path(features[train], targets[train], len(classes), PARAMS.probe.c[:3])
            probe = max(probes, key=lambda probe: merit(probe.probs(features[val]), targets[val]))
            predicted = pl.Series(classes[probe.probs(features[~fitted]).argmax(axis=1)].tolist())
            scores.append(
                test.matrix(test.images.select("row", label=predicted, weight=1.0), "label")
            )
        answers = test.images.select("path", answered=True, canonical="true", raw="true")
        whole = Corrector(test, Answers(answers, 0), dict(enumerate(scores)))
        self.outcomes = whole.outcomes(scores[0]), whole.outcomes(scores[1] - scores[0])
        self.traits, self.labels = whole.traits, whole.labels
        self.reported = self.traits[:, 1]
        self.wrong_label = (test.images["true"].ne_missing(test.images["label"])).to_numpy()

    def users(self, lots, rng):
        """The images that each kind of user answers."""
        queue, size = queue_order(lots, self.test.strata), len(lots)
        for count in (1, 5, 10, 30, 100):
            yield str(count), queue[:count]
        yield "all but one", queue[:-1]
        yield "all", queue
        first = queue[:100]
        yield "skips 5", rng.permutation(first)[5:]
        hard = first[self.outcomes[0].observed[first] == 0]
        yield "skips 5 that the model gets wrong", np.setdiff1d(first, rng.permutation(hard)[:5])
        yield "random 30", rng.permutation(size)[:30]
        yield "random 100", rng.permutation(size)[:100]
        yield "only the model's mistakes", np.flatnonzero(self.reported == 0)
        yield "only wrong labels of 100", first[self.wrong_label[first]]
        yield "100, sorted by label", np.lexsort((lots, self.labels))[:100]
        yield "100 for another judge", queue_order(lots, self.earlier_strata)[:100]
        # A fifth of the test images came after the answers.
        yield "100 for another split", queue[rng.random(size) < 0.8][:100]

    def draw(self, rng):
        """Each user's error, coverage and width, for the accuracy and then for the gain."""
        lots = rng.random(len(self.labels))
        for user, rows in self.users(lots, rng):
            answered = np.isin(np.arange(len(lots)), rows)
            sample = find_sample(lots, self.test.strata, answered, self.traits, self.labels)
            results = []
            for outcomes in self.outcomes:
                truth, observed = outcomes.observed.mean(), outcomes.observed
                seen = replace(outcomes, observed=np.where(answered, observed, np.nan))
                found = estimate_mean(seen, sample)
                covered = found.low - 1e-9 <= truth <= found.high + 1e-9
                results += [found.value - truth, covered, found.high - found.low]
            yield user, results


def print_table(title, columns, rows):
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    splits, draws = map(int, sys.argv[3:5] or (8, 50))
    results, headline, rng = defaultdict(dict), {}, np.random.default_rng(0)
    for name, *case in cases(Path(sys.argv[1]), Path(sys.argv[2])):
        # Cheese is so small that 100 answers would be most of a usual test set.
        share = 0.4 if name.startswith("Cheese") else 0.15
        trials = [Trial(*case, seed, share) for seed in range(100, 100 + splits)]
        for trial in trials * draws:
            for user, result in trial.draw(rng):
                results[user].setdefault(name, []).append(result)
        errors = np.array(results["100"][name])[:, 0]
        means = np.mean(
            [(t.reported.mean(), t.outcomes[0].observed.mean()) for t in trials], axis=0
        )
        headline[name] = [
            *(f"{mean:.1%}" for mean in means),
            f"{100 * errors.mean():+.1f}",
            f"{100 * np.sqrt(np.mean(errors**2)):.1f}",
            f"{np.mean(abs(errors) <= 0.03):.1%}",
        ]
    columns = ["by given labels", "true", "bias", "RMS error", "within 3 points"]
    print_table("With the first 100 answers", columns, headline)
    for title, covered in (("accuracy", 1), ("gain", 4)):
        cells = {
            user: [
                "{:.1f}% ({:.0f})".format(*100 * np.mean(runs, axis=0)[covered : covered + 2])
                for runs in by_case.values()
            ]
            for user, by_case in results.items()
        }
        print_table(f"Coverage of the {title}'s interval (its width in points)", headline, cells)
