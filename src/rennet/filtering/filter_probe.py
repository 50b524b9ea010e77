"""The filter's model: a linear probe that tells wanted images from the rest."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
import scipy

from rennet.base.arrays import Bools, Floats, Ints
from rennet.config import Filter
from rennet.filtering.active_learning import FIRST_C, ask, fit_from_prompts, with_prompts
from rennet.filtering.estimate import Estimate, estimate
from rennet.filtering.odd_labels import MOST_ODD, label_weights
from rennet.numerics.logistic import Linear, fit_path, merit
from rennet.numerics.slicing import on_one_core

FOLDS = 5
AMBIGUOUS = (0.4, 0.6)
TO_LABEL = 100
# The largest log-odds that the `off_topic` scores give, so that a few labels can overrule them.
MOST_ODDS = 4.0
# In `fit_robust_filter`, the log of a candidate C's weight falls by this much for each held-out
# error, and for each factor of ten between it and FIRST_C.
PER_ERROR, PER_DECADE = 0.5, 1.0

# Gives a model for each C, in rising order, from features and targets.
Fit = Callable[[Floats, Ints, Sequence[float]], Iterator[Linear]]
# Gives a model and its out-of-fold scores, from features, labels, the values of C, a seed, and
# the user's groups if there are any.
Learn = Callable[[Floats, Bools, Sequence[float], int, Ints | None], tuple[Linear, Floats]]


@dataclass(frozen=True)
class FilterReport:
    """What metrics/filter.json says about the filter.

    `out_of_fold` is the paper's estimate, which it calls optimistic. `nested` is stricter. A figure
    is None until there are enough labels for it. `no_pattern` means that there are enough, but
    cross-validation can't predict them, so the filter has not learned from them.
    """

    labels: int
    unused_labels: int
    prompted: bool
    no_pattern: bool = False
    c: float | None = None
    ambiguous_share: float | None = None
    out_of_fold: Estimate | None = None
    nested: Estimate | None = None


@dataclass(frozen=True)
class Filtered:
    """`scores` are null with no prompts and too few labels. `to_label` is most useful first."""

    scores: pl.Series
    report: FilterReport
    to_label: pl.DataFrame


@on_one_core
def run_filter(
    images: pl.DataFrame,
    features: Floats,
    odds: Floats | None,
    answers: Mapping[str, bool],
    params: Filter,
) -> Filtered:
    """Score each row of `images` from the prompts' log-odds and the labels in `answers`, by MD5.

    With no prompts, the robust filter starts from the images' `off_topic` scores, if they have any.
    """
    prompted, odds = odds is not None, starting_odds(images, odds, params)
    # Identical files count once, or they would leak between cross-validation folds.
    distinct = images.select(pl.col("^(md5|label|path|user_group)$")).with_row_index()
    distinct = distinct.sort("md5", "label", "path")
    distinct = distinct.unique("md5", keep="first", maintain_order=True)
    rows, known = distinct["index"].to_numpy(), distinct["md5"].is_in(list(answers))
    wanted = np.array([answers[md5] for md5 in distinct["md5"].filter(known)], dtype=bool)
    inputs = with_prompts(features, odds, rows)
    report = FilterReport(len(wanted), len(answers) - len(wanted), prompted)

    model_inputs = inputs
    learn: Learn = fit_robust_filter
    if not params.robust and report.prompted:
        learn = partial(fit_filter, fit=fit_from_prompts)
    elif not params.robust:
        model_inputs, learn = features[rows], fit_filter
    examples, held_out = model_inputs[known.to_numpy()], None
    groups = _number_user_groups(distinct.filter(known))
    if _enough(wanted):
        model, held_out = learn(examples, wanted, params.c, params.seed, groups)
        if params.robust and not report.prompted and _may_be_noise(held_out, wanted):
            held_out, report = None, replace(report, no_pattern=True)
    else:  # Labels of mostly one kind would teach that everything is of that kind.
        model_inputs = inputs
        [model] = fit_from_prompts(inputs[:0], rows[:0], [FIRST_C])
    probs = model.probs(model_inputs)[:, 1].astype(np.float64)
    scored = report.prompted or held_out is not None
    distinct = distinct.with_columns(score=probs if scored else pl.lit(None, pl.Float64))
    scores = images["md5"].replace_strict(distinct["md5"], distinct["score"]).alias("score")

    if scored:
        ambiguous = float(np.mean(scores.is_between(*AMBIGUOUS).to_numpy()))
        report = replace(report, c=model.c, ambiguous_share=ambiguous)
    # Folds that divide a group would flatter the filter, so they give no estimate.
    if held_out is not None and (groups is None or _folds_by_group(wanted, groups, params.seed)):
        passes = scores.to_numpy() >= params.threshold
        kept = float(passes.mean()) if params.random_labels else None
        folders = distinct["label"].filter(known).to_list()
        nested = nested_scores(examples, wanted, folders, params.c, params.seed, learn, groups)
        first, second = (
            None
            if estimated is None
            else estimate(estimated >= params.threshold, wanted, kept, groups)
            for estimated in (held_out, nested)
        )
        report = replace(report, out_of_fold=first, nested=second)
    answer_of_row = dict(zip(known.arg_true(), wanted, strict=True))
    asked = distinct[ask(inputs, answer_of_row, rows[:0], TO_LABEL)[0]]
    blank = pl.lit(None, pl.String).alias("keep")
    return Filtered(scores, report, asked.select("path", blank, "md5", pl.col("score").round(3)))


def starting_odds(images: pl.DataFrame, odds: Floats | None, params: Filter) -> Floats | None:
    """The log-odds that each image is wanted, before any label: the prompts' `odds` if given."""
    if odds is None and params.robust and "off_topic" in images:
        foreign = scipy.special.logit(images["off_topic"].to_numpy())
        return np.asarray(-foreign.clip(-MOST_ODDS, MOST_ODDS), np.float32)
    return odds


def _number_user_groups(images: pl.DataFrame) -> Ints | None:
    """Number each image's user group, where an image in none is its own. None if none has one."""
    if "user_group" not in images.columns or images["user_group"].is_null().all():
        return None
    names = images["user_group"].fill_null(images["md5"])
    return names.rank("dense").cast(pl.Int64).to_numpy()


def _folds_by_group(wanted: Bools, groups: Ints, seed: int) -> list[tuple[Ints, Ints]]:
    """Stratified folds of whole groups. There are none if one would train on a single kind."""
    from sklearn.model_selection import StratifiedGroupKFold

    if (count := min(FOLDS, len(np.unique(groups)))) < 2:
        return []
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    folds = [fold for fold in splitter.split(wanted, wanted, groups) if len(fold[1])]
    return folds if all(0 < wanted[train].sum() < len(train) for train, _ in folds) else []


def _enough(wanted: Bools) -> bool:
    return bool(min(wanted.sum(), (~wanted).sum()) >= FOLDS)


def fit_balanced(features: Floats, targets: Ints, cs: Sequence[float]) -> Iterator[Linear]:
    return fit_path(features, targets, 2, cs, balanced=True)


def fit_filter(
    features: Floats,
    wanted: Bools,
    cs: Sequence[float],
    seed: int,
    groups: Ints | None = None,
    fit: Fit = fit_balanced,
) -> tuple[Linear, Floats]:
    """Choose C by stratified cross-validation. Returns the model and its out-of-fold scores."""
    cs, targets = sorted(set(cs)), wanted.astype(np.int64)
    held_out = _out_of_fold(features, targets, cs, seed, groups, fit)
    best = max(range(len(cs)), key=lambda i: merit(held_out[i], targets))
    [model] = fit(features, targets, [cs[best]])
    return model, held_out[best, :, 1]


def fit_robust_filter(
    inputs: Floats, wanted: Bools, cs: Sequence[float], seed: int, groups: Ints | None = None
) -> tuple[Linear, Floats]:
    """`fit_filter` on inputs from `with_prompts`, made robust to a few noisy labels.

    Those are down-weighted, and C is a weighted geometric mean of `cs`. Taking the best one would
    let a single held-out error move it a thousandfold.
    """

    def fit(rows: Floats, targets: Ints, cs: Sequence[float]) -> Iterator[Linear]:
        return fit_from_prompts(rows, targets, cs, label_weights(rows[:, :-1], targets == 1))

    cs, targets = sorted(set(cs)), wanted.astype(np.int64)
    wrong = _out_of_fold(inputs, targets, cs, seed, groups, fit).argmax(axis=2) != targets
    errors, decades = wrong @ label_weights(inputs[:, :-1], wanted), np.log10(cs)
    shares = scipy.special.softmax(
        -PER_ERROR * errors - PER_DECADE * abs(decades - np.log10(FIRST_C))
    )
    return fit_filter(inputs, wanted, [float(f"{10 ** (shares @ decades):.3g}")], seed, groups, fit)


def _out_of_fold(
    features: Floats, targets: Ints, cs: Sequence[float], seed: int, groups: Ints | None, fit: Fit
) -> Floats:
    """Probabilities as (values of C, images, 2), each from a model that did not see the image.

    Nor did it see the image's group, unless the labels lie in too few `groups` for that.
    """
    from sklearn.model_selection import StratifiedKFold

    held_out = np.zeros((len(cs), len(targets), 2), dtype=np.float32)
    by_group = [] if groups is None else _folds_by_group(targets == 1, groups, seed)
    by_image = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    for train, test in by_group or by_image.split(features, targets):
        for i, model in enumerate(fit(features[train], targets[train], cs)):
            held_out[i, test] = model.probs(features[test])
    return held_out


def _may_be_noise(held_out: Floats, wanted: Bools) -> bool:
    """Whether there are few unwanted images, and a Mann-Whitney test finds them no lower in score.

    With many, the labels are trusted without the test: active learning asks about the hardest
    images, on which even a good filter does little better than chance.
    """
    test = scipy.stats.mannwhitneyu(held_out[wanted], held_out[~wanted], alternative="greater")
    return bool((~wanted).sum() <= 2 * MOST_ODD and test.pvalue >= 0.05)


def nested_scores(
    features: Floats,
    wanted: Bools,
    folders: Sequence[str],
    cs: Sequence[float],
    seed: int,
    learn: Learn = fit_filter,
    groups: Ints | None = None,
) -> Floats | None:
    """Scores by nested cross-validation, with whole folders held out from fitting and choosing C.

    The user's `groups`, if there are any, take the place of folders. Returns None when the labels
    lie in too few to leave each fold enough of both kinds.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    whole = folders if groups is None else groups.tolist()
    if len(set(whole)) < FOLDS:
        return None
    outer = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    folds: Iterable[tuple[Ints, Ints]] = outer.split(features, wanted, whole)
    scores = np.zeros(len(wanted), dtype=np.float32)
    for train, test in folds:
        if not _enough(wanted[train]):
            return None
        inner_groups = None if groups is None else groups[train]
        model, _ = learn(features[train], wanted[train], cs, seed, inner_groups)
        scores[test] = model.probs(features[test])[:, 1]
    return scores
