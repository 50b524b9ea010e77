"""Who ranks flipped labels best? `python benchmarks/wrong_labels.py PROJECT [DRAWS]`

PROJECT has been through `dvc repro split`. cleanlab gets Rennet's features and folds. Its tuned
probe sees all the features, with the C that predicts the given labels best. "In hindsight" is
whichever C and score do best against the truth, which no user could know.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from scipy.sparse import coo_array
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from flips import flipped
from rennet.cleansing.least_squares import compact
from rennet.cleansing.selection import assess
from rennet.numerics.logistic import merit
from rennet.project.paths import Project
from timing import clocked

CS, METHODS = (0.001, 0.01, 0.1), ("self_confidence", "normalized_margin")


def out_of_fold(features, labels, folds):
    probs = np.zeros((len(CS), len(labels), labels.max() + 1))
    for held in (folds == fold for fold in np.unique(folds)):
        probe = LogisticRegression(warm_start=True, max_iter=300)
        for i, c in enumerate(CS):
            probe.set_params(C=c).fit(features[~held], labels[~held])
            probs[i][np.ix_(held, probe.classes_)] = probe.predict_proba(features[held])
    return probs


def cleanlab_doubts(encoded, labels, folds):
    """Return cleanlab's scores for each C and method, the tuned probe's first.

    That probe's probabilities and the time follow.
    """
    views = np.hstack([compact(features) for features in encoded.values()])
    probes, seconds = clocked(out_of_fold, views, labels, folds)
    tuned = max(probes, key=lambda probs: merit(probs, labels))
    candidates = itertools.product([tuned, *probes], METHODS)
    doubts = [-get_label_quality_scores(labels, p, method=how) for p, how in candidates]
    return doubts, tuned, seconds


def contest(project, share, alike, seed):
    data, params = flipped(project, share, alike, seed), project.params
    done = data.cleanse(params)
    training, table = done.training, done.training.table
    encoded = data.evidence(data.rows("train"), params).features
    nameless = np.zeros((len(table), len(training.raw.classes)), np.float32)
    unnamed, ours = clocked(assess, training, encoded, nameless, {})
    doubts, _, theirs = cleanlab_doubts(encoded, training.raw.targets, training.folds)
    wrong = (table["label"] != table["truth"]).to_numpy()
    return wrong, training.scenes, [done.assessed.doubt, unnamed.doubt, *doubts], (ours, theirs)


def errors(draws, column, scene_weights):
    """A contender's 1 − AUROC under each row of weights, as a mean over the draws."""
    by_draw = []
    for wrong, scenes, doubts, _ in draws:
        levels = np.unique(doubts[column], return_inverse=True)[1]
        bad, good = (
            scene_weights @ coo_array((side * 1.0, (scenes, levels))) for side in (wrong, ~wrong)
        )
        beaten = (good * (bad.cumsum(axis=1) - bad / 2)).sum(axis=1)
        by_draw.append(beaten / bad.sum(axis=1) / good.sum(axis=1))
    return np.mean(by_draw, axis=0)


if __name__ == "__main__":
    project, count = Project(Path(sys.argv[1])), int(sys.argv[2]) if sys.argv[2:] else 3
    print(
        "| flipped | Rennet | without names | cleanlab | difference | in hindsight | difference |"
    )
    print("|---" * 7 + "|")
    times = []
    for alike, share in itertools.product((False, True), (0.1, 0.3, 0.5)):
        draws = [contest(project, share, alike, seed) for seed in range(count)]
        scenes = draws[0][1].max() + 1
        mean_errors = [errors(draws, i, np.ones((1, scenes)))[0] for i in range(len(draws[0][2]))]
        assert np.isclose(
            mean_errors[0], np.mean([1 - roc_auc_score(d[0], d[2][0]) for d in draws])
        )
        resamples = np.random.default_rng(0).multinomial(scenes, np.full(scenes, 1 / scenes), 1000)
        cells = [f"{share:.0%}, {'to look-alikes' if alike else 'uniformly'}"]
        cells += [f"{mean_errors[0]:.4f}", f"{mean_errors[1]:.4f}"]
        for peer in (2, 2 + np.argmin(mean_errors[2:])):
            gaps = errors(draws, 0, resamples) - errors(draws, peer, resamples)
            low, high = np.quantile(gaps, [0.025, 0.975])
            cells += [f"{mean_errors[peer]:.4f}", f"[{low:+.4f}, {high:+.4f}]"]
        print(f"| {' | '.join(cells)} |", flush=True)
        times += [draw[3] for draw in draws]
    print(
        "\nFrom features to doubts: Rennet {:.1f} s, cleanlab {:.1f} s".format(*np.mean(times, 0))
    )
