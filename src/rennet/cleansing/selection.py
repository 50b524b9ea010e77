"""Which training images to leave out: each one's scores, the rule that val chooses, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.errors import RennetError
from rennet.cleansing.criteria import Opinions, Rule, with_floor
from rennet.cleansing.doubt import blocks, draw_folds, score_folds
from rennet.cleansing.look_alikes import look_alikes
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.config import Cleanse
from rennet.gain.rescoring import pool
from rennet.numerics.slicing import on_one_core
from rennet.numerics.stable_random import stable_random
from rennet.split.arms import Task

# The expected share of wrong labels, and the standard errors by which a rule must then win.
CAUTION = (0.1, 0.4), (2.0, 0.5)


@dataclass(frozen=True)
class Training:
    """The training images, with `md5`, `label`, `target` and `scene`, and the same as arrays.

    An image is `trusted` if the user has vouched for its label.
    Classes are those of train alone, so that nothing here depends on another split.
    """

    table: pl.DataFrame
    raw: Task
    canonical: Task
    canonical_of: Ints
    scenes: Ints
    folds: Ints

    @staticmethod
    def of(table: pl.DataFrame, params: Cleanse) -> "Training":
        raw, canonical = Task.of(table.with_columns(target="label")), Task.of(table)
        canonical_of = np.zeros(len(raw.classes), np.int64)
        canonical_of[raw.targets] = canonical.targets
        names, scenes = np.unique(table["scene"].to_numpy(), return_inverse=True)
        if len(names) < 2:
            raise RennetError(
                "All training images are of one scene, so none can be scored out of fold.",
                "Add images, or take cleansed and random_removal out of the arms.",
            )
        lots = np.array([stable_random(params.seed, "fold", name) for name in names])[scenes]
        folds = draw_folds(scenes, raw.targets, params.folds, lots)
        return Training(table, raw, canonical, canonical_of, scenes, folds)


@dataclass(frozen=True)
class Assessed:
    """Each image's `doubt`, the classifiers' `opinions`, and the class `preferred` by them all."""

    classifiers: list[str]
    opinions: Opinions
    doubt: Floats
    preferred: Ints
    look_alikes: pl.DataFrame


@on_one_core
def assess(
    training: Training,
    features: Mapping[str, Floats],
    by_name: Floats,
    fine_tuned: Mapping[str, Floats],
) -> Assessed:
    """`features` are by encoder, and `fine_tuned` holds out-of-fold probabilities of raw classes.

    `by_name` is each image's likeness to each raw class's name. Without encoders, the doubt is the
    mean probability of the other classes.
    """
    targets, merged = training.canonical.targets, training.canonical_of
    voters, everyone = len(features) + len(fine_tuned), np.arange(len(targets))
    opinions, doubt = Opinions.blank(len(targets), voters), np.zeros(len(targets))
    together = np.zeros((len(targets), merged.max() + 1), np.float32)
    if features:
        # Least-squares scores of raw classes sum to those of their canonical class. Fitting those
        # directly also keeps an alias from passing for a wrong label.
        names = np.empty_like(together)
        for rows in blocks(*by_name.shape):
            names[rows] = pool(by_name[rows], merged, np.maximum)
        folds = targets, names.shape[1], training.scenes, training.folds
        for scores in score_folds(list(features.values()), [names], *folds):
            opinions.fill(scores.rows, 0, scores.by_probe, targets)
            together[scores.rows] = scores.together * len(features) / voters
            doubt[scores.rows] = scores.doubt
    for column, probs in enumerate(fine_tuned.values(), start=len(features)):
        for rows in blocks(*probs.shape):
            opinions.fill(everyone[rows], column, [summed := pool(probs[rows], merged)], targets)
            together[rows] += summed / voters
    if not features:
        doubt = (1 - opinions.own.mean(axis=1, dtype=np.float64)).clip(0)
    _, firsts = np.unique([training.scenes, targets], axis=1, return_index=True)
    alike = look_alikes(together[firsts], targets[firsts], training.canonical.classes)
    classifiers = [*features, *(f"fine_tuned.{name}" for name in fine_tuned)]
    return Assessed(classifiers, opinions, doubt, together.argmax(axis=1), alike)


@dataclass(frozen=True)
class Choice:
    """A `rule`, or None to remove nothing, with the judges' mean `gain` on val and its `error`.

    An image that fails the rule is removed only if its doubt reaches `least_doubt`.
    """

    rule: Rule | None
    least_doubt: float
    keep: Bools
    gain: float = 0.0
    error: float = 0.0


def choose(
    found: Assessed, training: Training, judges: QuickRecognisers, val_scenes: Ints, params: Cleanse
) -> Choice:
    """The rule whose gain on val, less some standard errors, is highest. Removing none scores 0.

    The fewer labels seem wrong, the less there is to gain, and the more errors are taken off.
    Each scene counts once, or one long burst with a wrong label could decide.
    """

    def right(keep: Bools) -> Floats:
        both = np.mean([judges.probe(keep)["val"], judges.neighbour(keep)["val"]], axis=0)
        return np.bincount(val_scenes, weights=both) / np.bincount(val_scenes)

    targets, trusted = training.canonical.targets, training.table["trusted"].to_numpy()
    nothing = Choice(None, 0.0, np.ones(len(targets), bool))
    before, choices = right(nothing.keep), [nothing] * params.may_keep_all
    matches = found.opinions.preferred == targets[:, None]
    for least, threshold, vote in product(
        params.least_doubts, sorted(params.thresholds), params.votes
    ):
        passed = (rule := Rule(threshold, vote)).passes(found.opinions.margin, matches)
        keep = with_floor(
            passed | trusted | (found.doubt < least), found.doubt, targets, params.floor
        )
        change = right(keep) - before
        error = float(change.std()) / len(change) ** 0.5
        choices.append(Choice(rule, least, keep, float(change.mean()), error))
    caution = np.interp(found.doubt.mean(), *CAUTION)
    return max(choices, key=lambda one: (one.gain - caution * one.error, one.keep.sum()))


def cleanse_table(
    training: Training, found: Assessed, choice: Choice, params: Cleanse
) -> pl.DataFrame:
    """A row per training image. With no rule chosen, `failed` is under the first in the params."""
    rule = choice.rule or Rule(min(params.thresholds), params.votes[0])
    opinions, names = found.opinions, pl.Series(training.canonical.classes)
    matches = opinions.preferred == training.canonical.targets[:, None]
    each: dict[str, pl.Series] = {}
    for i, name in enumerate(found.classifiers):
        each |= {
            f"own:{name}": pl.Series(opinions.own[:, i]),
            f"margin:{name}": pl.Series(opinions.margin[:, i]),
            f"preferred:{name}": names.gather(opinions.preferred[:, i]),
        }
    reasons: Sequence[tuple[pl.Expr, str]] = [
        (~pl.col("keep"), "removed"),
        (pl.col("failed").is_null(), "passed"),
        (pl.lit(training.table["trusted"]), "user"),
        (pl.lit(choice.rule is None), "no_rule_helped"),
        (pl.col("doubt") < choice.least_doubt, "little_doubt"),
        (pl.lit(True), "floor"),
    ]
    table = training.table.select(
        "path",
        "md5",
        "label",
        canonical="target",
        fold=training.folds,
        doubt=found.doubt,
        keep=choice.keep,
        failed=rule.failed(opinions.margin, matches),
        preferred=names.gather(found.preferred),
    )
    reason = pl.coalesce(pl.when(holds).then(pl.lit(word)) for holds, word in reasons)
    return table.with_columns(reason=reason, **each)
