"""Correct each model's accuracy, and each gain, by the true labels of some test images.

Every figure is the mean of a score that depends on an image's true class. The scores are held as a
sparse matrix of (test images, raw classes), and so are the beliefs about those classes. An image of
none of the classes has no belief in any, so every model is wrong about it.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from rennet.accuracy.truth_answers import Answers
from rennet.accuracy.truth_estimate import Outcomes, estimate_accuracy, estimate_gain, estimate_mean
from rennet.accuracy.truth_sample import find_sample, lots_of, queue_order, strata_of
from rennet.base.arrays import Floats
from rennet.cleansing.evidence import Judged, judge_labels, stored_evidence
from rennet.config import Evaluate
from rennet.project.fates import KEPT
from rennet.project.paths import Project
from rennet.split.label_fixes import FIXED_REASONS
from rennet.split.units import UNIT, with_units


def kept_images(ledger: pl.DataFrame, merge_map: pl.DataFrame) -> pl.DataFrame:
    """The kept images as `judge_labels` takes them, with canonical targets."""
    images = with_units(ledger).filter(KEPT).sort("label", "md5", "fate", "path")
    return images.select(
        *("path", "md5", "label", "fate", "scene"),
        unit=UNIT,
        target=pl.col("label").replace_strict(merge_map["raw"], merge_map["canonical"]),
        trusted=pl.col("reason").is_in(FIXED_REASONS),
    )


class JudgedTest:
    """The test rows of `images`, and what `judged` believes their true classes to be."""

    def __init__(self, images: pl.DataFrame, judged: Judged) -> None:
        tested = (images["fate"] == "test").to_numpy()
        self.images = images.filter(tested).with_row_index("row")
        self.classes = images["label", "target"].unique().sort("label").with_row_index("column")
        self.lots, self.learnt = lots_of(self.images["md5"]), judged.learnt
        likeliest, posterior = judged.likeliest[tested], judged.posterior[tested]
        self.strata = strata_of(posterior[:, 0])
        self.beliefs = self.spread(
            pl.DataFrame(
                {
                    "row": self.images["row"].gather(np.indices(likeliest.shape)[0].ravel()),
                    "target": pl.Series(judged.classes).gather(likeliest.ravel()),
                    "weight": posterior.ravel(),
                }
            )
        )

    def queue(self) -> pl.DataFrame:
        return self.images["path", "md5", "label"][queue_order(self.lots, self.strata)]

    def matrix(self, entries: pl.DataFrame, key: str) -> csr_array:
        """Put each entry's `weight` in its `row`, under each raw class that has its `key`."""
        cells = entries.join(self.classes["column", key], on=key, maintain_order="left_right")
        weights, rows, columns = (cells[name].to_numpy() for name in ("weight", "row", "column"))
        return csr_array((weights, (rows, columns)), (len(self.images), len(self.classes)))

    def spread(self, beliefs: pl.DataFrame) -> csr_array:
        """Turn beliefs in canonical classes (`row`, `target`, `weight`) into beliefs in raw ones.

        An image's own class means its own label. Any other is shared evenly among its members.
        """
        beliefs = beliefs.join(self.images["row", "target", "label"], ["row", "target"], "left")
        members = self.classes.group_by("target").len()
        others = beliefs.filter(pl.col("label").is_null()).join(members, on="target")
        shared = others.with_columns(pl.col("weight") / pl.col("len")).sort("row", "target")
        return self.matrix(beliefs.drop_nulls("label"), "label") + self.matrix(shared, "target")

    def scores(self, predictions: pl.DataFrame) -> dict[tuple[str, str], csr_array]:
        """By model and space, the share of seeds that are right, if an image is of each class."""
        twin = pl.int_range(pl.len())  # Pinned identical files share an MD5 and a label.
        rows = self.images.select("row", "md5", "label", twin=twin.over("md5", "label"))
        scores = {}
        for (model, space), part in predictions.group_by("model", "space", maintain_order=True):
            key = "label" if part["names"][0] == "raw" else "target"
            part = part.with_columns(twin=twin.over("seed", "md5", "label"))
            votes = part.join(rows, on=["md5", "label", "twin"]).select(
                "row", pl.col("predicted").alias(key), weight=1.0
            )
            scores[str(model), str(space)] = self.matrix(votes, key) / part["seed"].n_unique()
        return scores


def judged_test(project: Project, ledger: pl.DataFrame, merge_map: pl.DataFrame) -> JudgedTest:
    """Judge the test images' labels, with probes that are fitted on train and val."""
    images = kept_images(ledger, merge_map)
    fitted, evidence = (images["fate"] != "test").to_numpy(), stored_evidence(project, images)
    return JudgedTest(images, judge_labels(images, evidence, fitted, project.params.cleanse))


class Corrector:
    """Estimates the mean of any score from the answers. `scores` has every setting's."""

    def __init__(
        self, test: JudgedTest, answers: Answers, scores: Mapping[tuple[str, str], csr_array]
    ) -> None:
        self.test = test
        rows = test.images["row", "path"].join(answers.table, on="path", maintain_order="left")
        rows = rows.select("row", "answered", label="raw", target="canonical", weight=1.0)
        self.answered = rows["answered"].to_numpy()
        self.outside = self.answered & rows["target"].is_null().to_numpy()
        merged = rows.filter(pl.col("label").is_null()).drop("label")
        self.answers = test.matrix(rows, "label") + test.spread(merged)
        self.units = test.images["unit"].rank("dense").to_numpy().astype(np.int64) - 1

        own = test.images.with_columns(weight=1.0)
        self.given, self.label_is_right = test.matrix(own, "label"), test.matrix(own, "target")
        # What the judge and each model make of an image's label.
        opinions = (test.beliefs, *scores.values())
        self.traits = np.stack([_weigh(self.given, opinion) for opinion in opinions], axis=1)
        self.labels = self.given.argmax(axis=1)
        self.sample = find_sample(test.lots, test.strata, self.answered, self.traits, self.labels)

    def outcomes(self, score: csr_array) -> Outcomes:
        least, most = (end(axis=1).toarray().ravel() for end in (score.min, score.max))
        observed = _weigh(self.answers, score)
        # An answer that names a merged class may leave a raw prediction undecided.
        decided = self.answered & (_weigh(self.answers, score * score) - observed**2 < 1e-9)
        observed = np.where(decided, observed.round(12), np.nan)
        by_label, predicted = _weigh(self.given, score), _weigh(self.test.beliefs, score)
        return Outcomes(by_label, predicted, least.clip(max=0), most.clip(0), observed)

    def accuracy(self, score: csr_array) -> dict[str, float] | None:
        if not self.answered.any():
            return None
        return asdict(estimate_accuracy(self.outcomes(score), self.sample, self.units))

    def gain(self, score: csr_array, params: Evaluate) -> dict[str, float] | None:
        if not self.answered.any():
            return None
        return asdict(estimate_gain(self.outcomes(score), self.sample, self.units, params))

    def wrong_labels(self) -> dict[str, float | None]:
        """How many test images are not of their label's canonical class."""
        right = estimate_mean(self.outcomes(self.label_is_right), self.sample)
        images, known = len(self.answered), self.answered.any()
        return {
            "value": round(images * (1 - right.value), 6),
            "low": round(images * (1 - right.high)) if known else None,
            "high": round(images * (1 - right.low)) if known else None,
        }


def true_accuracies(
    test: JudgedTest,
    answers: Answers,
    predictions: pl.DataFrame,
    decomposition: Mapping[str, Any],
    params: Evaluate,
) -> dict[str, Any]:
    """The contents of metrics/truth.json. `decomposition` has each model's breakdown."""
    scores = test.scores(predictions)
    corrector = Corrector(test, answers, scores)
    top1: dict[str, dict[str, Any]] = {}
    for (model, space), score in scores.items():
        top1.setdefault(model, {})[space] = corrector.accuracy(score)
    gains = {
        model: [
            {key: step[key] for key in ("source", "before", "after")}
            | {"gain": corrector.gain(_difference(test, predictions, step), params)}
            for step in explained["breakdown"]
        ]
        for model, explained in decomposition.items()
    }
    answered, sample = corrector.answered, corrector.sample
    return {
        "test_images": len(answered),
        "answers": int(answered.sum()),
        "design": sample.design if answered.any() else None,
        "sampled": int((sample.drawn & answered).sum()),
        "skipped": int((sample.drawn & ~answered).sum()),
        "ignored": answers.ignored,
        "none_of_the_classes": int(corrector.outside.sum()),
        "learnt": test.learnt,
        "wrong_labels": corrector.wrong_labels(),
        "top1": top1,
        "breakdown": gains,
    }


def _difference(test: JudgedTest, predictions: pl.DataFrame, step: Mapping[str, Any]) -> csr_array:
    """A step's score, over the seeds that both ends have. The probe's null seed goes with any."""
    ends = [predictions.filter(model=step[e][0], space=step[e][1]) for e in ("before", "after")]
    shared = pl.col("seed").is_in(ends[0]["seed"].unique().implode())
    shared &= pl.col("seed").is_in(ends[1]["seed"].unique().implode())
    if not any(end["seed"].has_nulls() for end in ends):
        ends = [end.filter(shared) for end in ends]
    before, after = test.scores(pl.concat(ends)).values()
    return after - before


def _weigh(beliefs: csr_array, score: csr_array) -> Floats:
    """Each image's expected score."""
    return np.asarray((beliefs * score).sum(axis=1))
