"""Score the training images, choose a rule on val, and record why each is kept or removed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.errors import RennetError
from rennet.cleansing.class_tables import ByRow, OnDemand, blank_probs, blocks
from rennet.cleansing.criteria import Opinions, Rule, with_floor
from rennet.cleansing.doubt import draw_folds, score_folds
from rennet.cleansing.look_alikes import look_alikes
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.config import Cleanse
from rennet.gain.rescoring import pool
from rennet.numerics.slicing import on_one_core
from rennet.numerics.stable_random import stable_random
from rennet.numerics.statistics import clustered_error
from rennet.split.arms import Task
from rennet.split.units import PREFIX, UNIT, number_units

# Of several rules, each is marked down by 2 standard errors if 10% of the labels seem wrong, and by
# 0.5 at 40%. Values in between are interpolated.
CAUTION = (0.1, 0.4), (2.0, 0.5)
# A rule clearly hurts if it loses more than this many standard errors of val accuracy.
CLEARLY = 2


class CannotCleanseError(RennetError):
    """The training images can't be cross-validated."""


@dataclass(frozen=True)
class Training:
    """The training images as a `table`, and their labels, scenes and folds as arrays.

    The table has `path`, `md5`, `label`, `target`, `scene` and `trusted`, which is true if the user
    has confirmed the label. The classes are those of train alone, so that nothing here depends on
    another split. If the table has a `unit`, from the user's groups, each lies in one fold.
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
            raise CannotCleanseError("train has only one scene", "")
        if len(canonical.classes) < 2:
            raise CannotCleanseError("train has only one class", "")
        if (units := number_units(table)) is None:
            keys = np.array([stable_random(params.seed, "fold", name) for name in names])[scenes]
            folds = draw_folds(scenes, raw.targets, params.folds, keys)
        elif units.any():
            from rennet.split.balancing import fold_units  # It imports Numba, which is slow.

            folds = fold_units(
                table.select(pl.format("fold {}", UNIT), "label"), params.folds, params.seed
            )
        else:
            group = table["unit"][0].removeprefix(PREFIX)
            raise CannotCleanseError(f"all of train is tied to the group {group!r}", "")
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
    by_name: ByRow,
    fine_tuned: Mapping[str, Floats],
) -> Assessed:
    """Score every training image out of fold with every classifier.

    `features` has an array per encoder, and each gets a probe. `by_name` is each image's zero-shot
    similarity to each raw class's name. `fine_tuned` has each fine-tuned model's out-of-fold
    probabilities of the raw classes. With no probes, the doubt is the mean probability of the
    classes other than the label.
    """
    targets, canonical_of = training.canonical.targets, training.canonical_of
    voters, all_rows = len(features) + len(fine_tuned), np.arange(len(targets))
    opinions, doubt = Opinions.blank(len(targets), voters), np.zeros(len(targets))
    classes = int(canonical_of.max()) + 1
    together = blank_probs(len(targets), classes)
    if features:
        # Least-squares scores of raw classes sum to those of their canonical class. Fitting those
        # directly also keeps an alias from being counted as a wrong label.
        name_scores = OnDemand(lambda rows: pool(by_name[rows], canonical_of, np.maximum))
        folds = targets, classes, training.scenes, training.folds
        for scores in score_folds(list(features.values()), [name_scores], *folds):
            opinions.fill(scores.rows, 0, scores.by_probe, targets)
            together[scores.rows] = scores.together * len(features) / voters
            doubt[scores.rows] = scores.doubt
    for column, probs in enumerate(fine_tuned.values(), start=len(features)):
        for rows in blocks(all_rows, probs.shape[1]):
            opinions.fill(rows, column, [summed := pool(probs[rows], canonical_of)], targets)
            together[rows] = together[rows] + summed / voters
    if not features:
        doubt = (1 - opinions.own.mean(axis=1, dtype=np.float64)).clip(0)
    _, one_per_scene = np.unique([training.scenes, targets], axis=1, return_index=True)
    preferred = np.hstack([together[rows].argmax(axis=1) for rows in blocks(all_rows, classes)])
    by_scene = OnDemand(lambda scenes: together[one_per_scene[scenes]])
    alike = look_alikes(by_scene, targets[one_per_scene], training.canonical.classes)
    classifiers = [*features, *(f"fine_tuned.{name}" for name in fine_tuned)]
    return Assessed(classifiers, opinions, doubt, preferred, alike)


@dataclass(frozen=True)
class Choice:
    """The chosen `rule`, or None if val vetoed it, and the images that it would `keep`.

    An image that fails the rule is removed only if its doubt reaches `least_doubt`. `gain` is the
    quick recognisers' mean gain in accuracy on val from the best rule, and `error` its standard
    error.
    """

    rule: Rule | None
    least_doubt: float
    keep: Bools
    gain: float = 0.0
    error: float = 0.0


def choose(
    assessed: Assessed,
    training: Training,
    recognisers: QuickRecognisers,
    val_scenes: Ints,
    params: Cleanse,
    val_units: Ints | None = None,
) -> Choice:
    """Choose the rule with the highest lower confidence bound on its gain in val accuracy.

    With `may_keep_all`, nothing is removed if that rule clearly hurts. It need not show a gain: val
    is small, and its own wrong labels hide part of any. Val's doubted labels count like the rest,
    since leaving them out would hide just the harm that is looked for.

    Each val scene counts once, or one long burst with a wrong label could decide. With the user's
    groups, the standard error is by `val_units`.
    """

    def right(keep: Bools) -> Floats:
        both = np.mean([recognisers.probe(keep)["val"], recognisers.neighbour(keep)["val"]], axis=0)
        return np.bincount(val_scenes, weights=both) / np.bincount(val_scenes)

    targets, trusted = training.canonical.targets, training.table["trusted"].to_numpy()
    everything = np.ones(len(targets), bool)
    before, choices = right(everything), []
    matches = assessed.opinions.preferred == targets[:, None]
    for least_doubt, threshold, vote in product(
        params.least_doubts, sorted(params.thresholds), params.votes
    ):
        passed = (rule := Rule(threshold, vote)).passes(assessed.opinions.margin, matches)
        keep = with_floor(
            passed | trusted | (assessed.doubt < least_doubt), assessed.doubt, targets, params.floor
        )
        change = right(keep) - before if len(before) else np.zeros(1)
        error = float(change.std()) / len(change) ** 0.5
        if val_units is not None:
            unit_of_scene = val_units[np.unique(val_scenes, return_index=True)[1]]
            error = clustered_error(change, unit_of_scene)
        choices.append(Choice(rule, least_doubt, keep, float(change.mean()), error))
    caution = np.interp(assessed.doubt.mean(), *CAUTION)
    best = max(choices, key=lambda one: (one.gain - caution * one.error, one.keep.sum()))
    if params.may_keep_all and best.gain + CLEARLY * best.error < 0:
        return Choice(None, 0.0, everything, best.gain, best.error)
    return best


def cleanse_table(
    training: Training, assessed: Assessed, choice: Choice, params: Cleanse
) -> pl.DataFrame:
    """Make the stage's table: each training image's scores, `keep`, and the `reason` for that.

    If val vetoed the rule, `failed` refers to the lowest threshold and first vote in the params.
    """
    rule = choice.rule or Rule(min(params.thresholds), params.votes[0])
    opinions, names = assessed.opinions, pl.Series(training.canonical.classes)
    matches = opinions.preferred == training.canonical.targets[:, None]
    by_classifier: dict[str, pl.Series] = {}
    for i, name in enumerate(assessed.classifiers):
        by_classifier |= {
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
        doubt=assessed.doubt,
        keep=choice.keep,
        failed=rule.failed(opinions.margin, matches),
        preferred=names.gather(assessed.preferred),
    )
    reason = pl.coalesce(pl.when(holds).then(pl.lit(word)) for holds, word in reasons)
    return table.with_columns(reason=reason, **by_classifier)
