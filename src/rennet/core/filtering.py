"""The paper's filter: a probe that tells wanted images from the rest, and how well it does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.errors import RennetError
from rennet.config import Filter
from rennet.core.logistic import Linear, fit_path, merit
from rennet.core.statistics import wilson

FOLDS = 5
AMBIGUOUS = (0.4, 0.6)


@dataclass(frozen=True)
class Rate:
    """A proportion, with its 95% Wilson interval. `value` is None when nothing was counted."""

    value: float | None
    low: float
    high: float

    @staticmethod
    def of(outcomes: Bools) -> "Rate":
        hits, trials = int(outcomes.sum()), len(outcomes)
        return Rate(hits / trials if trials else None, *wilson(hits, trials))


@dataclass(frozen=True)
class Quality:
    """Precision and recall on the labelled images, and what they imply for the whole archive."""

    precision: Rate
    recall: Rate
    prevalence: float | None
    precision_in_use: float | None


@dataclass(frozen=True)
class FilterReport:
    """`out_of_fold` is the paper's estimate, which it calls optimistic. `nested` is stricter."""

    labels: int
    unused_labels: int
    c: float
    ambiguous_share: float
    out_of_fold: Quality
    nested: Quality | None


def run_filter(
    images: pl.DataFrame, features: Floats, verdicts: Mapping[str, bool], params: Filter
) -> tuple[pl.Series, FilterReport]:
    """Score each row of `images`, learning from those whose `md5` has a verdict."""
    # Identical files count once, or one would vouch for its twin in another fold.
    known = images.with_row_index().filter(pl.col("md5").is_in(list(verdicts)))
    known = known.sort("md5", "label").unique("md5", keep="first", maintain_order=True)
    examples = features[known["index"].to_numpy()]
    wanted = np.array([verdicts[md5] for md5 in known["md5"]], dtype=bool)

    model, held_out = fit_filter(examples, wanted, params.c, params.seed)
    nested = nested_scores(examples, wanted, known["label"].to_list(), params.c, params.seed)
    scores = model.probs(features)[:, 1].astype(np.float64)
    kept_share = float(np.mean(scores >= params.threshold))
    return pl.Series(scores), FilterReport(
        labels=len(known),
        unused_labels=len(verdicts) - len(known),
        c=model.c,
        ambiguous_share=float(np.mean((scores >= AMBIGUOUS[0]) & (scores <= AMBIGUOUS[1]))),
        out_of_fold=judge(held_out >= params.threshold, wanted, kept_share),
        nested=None if nested is None else judge(nested >= params.threshold, wanted, kept_share),
    )


def fit_filter(
    features: Floats, wanted: Bools, cs: Sequence[float], seed: int
) -> tuple[Linear, Floats]:
    """Choose C by stratified cross-validation. Returns the model and its out-of-fold scores."""
    if min(wanted.sum(), (~wanted).sum()) < FOLDS:
        raise RennetError(
            f"The filter has {wanted.sum()} images to keep and {(~wanted).sum()} to drop, "
            f"and it needs at least {FOLDS} of each.",
            "Add rows to curation/filter_labels.csv: about 100 of each works well.\n"
            "To keep every image, leave only its header.",
        )
    targets = wanted.astype(np.int64)
    held_out = np.zeros((len(set(cs)), len(wanted), 2), dtype=np.float32)
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(
        features, wanted
    ):
        for i, model in enumerate(fit_path(features[train], targets[train], 2, cs, balanced=True)):
            held_out[i, test] = model.probs(features[test])
    best = max(range(len(held_out)), key=lambda i: merit(held_out[i], targets))
    [model] = fit_path(features, targets, 2, [sorted(set(cs))[best]], balanced=True)
    return model, held_out[best, :, 1]


def nested_scores(
    features: Floats, wanted: Bools, folders: Sequence[str], cs: Sequence[float], seed: int
) -> Floats | None:
    """Scores from models that saw neither the image's folder nor its part in choosing C.

    None when the labels lie in too few folders to leave each fold enough of both kinds.
    """
    if len(set(folders)) < FOLDS:
        return None
    outer = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    folds: Iterable[tuple[Ints, Ints]] = outer.split(features, wanted, folders)
    scores = np.zeros(len(wanted), dtype=np.float32)
    for train, test in folds:
        if min(wanted[train].sum(), (~wanted[train]).sum()) < FOLDS:
            return None
        model, _ = fit_filter(features[train], wanted[train], cs, seed)
        scores[test] = model.probs(features[test])[:, 1]
    return scores


def judge(passed: Bools, wanted: Bools, kept_share: float) -> Quality:
    """Judge held-out verdicts. `kept_share` is the share of the whole archive that passes.

    The archive's figures assume that the error rates carry over to it. They are None for a filter
    that does no better than chance.
    """
    tpr, fpr = float(passed[wanted].mean()), float(passed[~wanted].mean())
    prevalence = in_use = None
    if tpr > fpr:
        prevalence = min(max((kept_share - fpr) / (tpr - fpr), 0.0), 1.0)
        in_use = min(prevalence * tpr / kept_share, 1.0) if kept_share else None
    return Quality(Rate.of(wanted[passed]), Rate.of(passed[wanted]), prevalence, in_use)
