import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from probing import inputs_of
from rennet.base import workers
from rennet.config import Probe
from rennet.numerics import class_spread
from rennet.numerics.class_spread import ClassSpread
from rennet.numerics.discriminant import discriminant
from rennet.numerics.logistic import fit_path, fit_spread
from rennet.split.arms import Task
from rennet.training import probe
from rennet.training.calibrated_probe import CalibratedProbe
from rennet.training.probe import Tuning, fit_tuning, tune_probe

CS = [0.0001, 0.01, 1.0]


def blobs(targets, classes, spread):
    rng = np.random.default_rng(0)
    return rng.normal(size=(classes, 30))[targets] + spread * rng.normal(size=(len(targets), 30))


def tuned(features, targets, train, val, classes, widths=(30,), blend=True):
    task = Task(classes=list(range(classes)), targets=targets, rows={"train": train, "val": val})
    return tune_probe(features, widths, task, Probe(c=CS, blend=blend))


def test_the_plain_probe_is_scikit_learns_best_on_val():
    targets = np.random.default_rng(1).choice(5, 600, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    features = blobs(targets, 5, spread=3)
    train, val = np.arange(200), np.arange(200, 600)
    model, _ = tuned(features, targets, train, val, 5, blend=False)
    plain = [make_pipeline(StandardScaler(), LogisticRegression(C=c)) for c in CS]
    best = max(
        (one.fit(features[train], targets[train]) for one in plain),
        key=lambda one: one.score(features[val], targets[val]),
    )
    assert model.c == best[-1].C
    assert model.probs(features) == pytest.approx(best.predict_proba(features), abs=0.01)


def test_a_rough_fit_of_many_separable_classes_at_a_high_c_ends_near_the_optimum():
    rng = np.random.default_rng(2)
    targets = rng.integers(600, size=3600)
    features = rng.normal(size=(600, 256))[targets] + 1.5 * rng.normal(size=(3600, 256))
    spread = ClassSpread(features, targets, 600)
    [ours] = fit_spread(spread, np.ones(256, np.float32), [10.0], balanced=False, rough=True)
    standard = StandardScaler().fit_transform(features)
    best = LogisticRegression(C=10, tol=1e-6).fit(standard, targets)

    def objective(probs, weight):
        return np.square(weight).sum() / 20 - np.log(probs[range(3600), spread.class_of]).sum()

    least = objective(best.predict_proba(standard), best.coef_)
    assert objective(ours.probs(features)[:, spread.present], ours.weight) < 1.1 * least


@pytest.mark.parametrize("trained", [[0, 2, 4], [1, 3], [2]])
def test_columns_stay_aligned_when_classes_have_no_training_image(trained):
    targets = np.arange(100) % 5
    features, seen = blobs(targets, 5, spread=0.1), np.flatnonzero(np.isin(targets, trained))
    blended = fit_tuning(features[seen], [30], targets[seen], 5, Tuning((1.0,), 1.0, 0.8))
    for model in (blended, tuned(features, targets, seen, seen, 5, [20, 10])[0]):
        probs = model.probs(features)
        assert (probs[seen].argmax(axis=1) == targets[seen]).all()
        assert np.flatnonzero(probs.sum(axis=0)).tolist() == trained


def test_the_discriminant_is_the_cosine_to_each_class_mean_once_whitened():
    targets = np.arange(1500) % 4
    features = blobs(targets, 4, spread=2) @ np.random.default_rng(2).random((30, 30))
    emphasis = np.repeat(np.float32([1, 0.5]), 15)
    x = StandardScaler().fit_transform(features) * emphasis
    means = np.array([x[targets == k].mean(axis=0) for k in range(4)])
    within = np.cov((x - means[targets]).T, bias=True)
    values, axes = np.linalg.eigh(within + 0.7 * within.diagonal().mean() * np.eye(30))
    x, means = ((rows - means.mean(axis=0)) @ axes / np.sqrt(values) for rows in (x, means))
    expected = x @ (means / np.linalg.norm(means, axis=1, keepdims=True)).T
    found = discriminant(ClassSpread(features, targets, 4), emphasis, 0.7).logits(features)
    assert found == pytest.approx(expected, abs=1e-3)


def test_emphasis_scales_the_standardized_features_that_scikit_learn_would_get():
    targets = np.arange(300) % 3
    features, emphasis = blobs(targets, 3, spread=4), np.repeat([0.2, 1], [10, 20])
    x = StandardScaler().fit_transform(features) * emphasis
    expected = LogisticRegression(C=0.05).fit(x, targets).predict_proba(x)
    model = fit_tuning(features, [10, 20], targets, 3, Tuning((0.2, 1.0), 0.05))
    assert model.probs(features) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("useless", [0, 1])
def test_an_encoder_that_sees_nothing_is_weighed_down_and_costs_no_accuracy(useless):
    targets, (train, val, test) = np.arange(2400) % 10, np.split(np.arange(2400), [100, 400])
    good, noise = blobs(targets, 10, spread=2), np.random.default_rng(5).normal(size=(2400, 200))
    parts = [good, noise] if useless else [noise, good]
    both, widths = np.hstack(parts), [part.shape[1] for part in parts]
    model, tuning = tuned(both, targets, train, val, 10, widths)
    assert tuning.emphasis[useless] == 0.2 and tuning.emphasis[1 - useless] == 1
    alone = tuned(good, targets, train, val, 10)[0].probs(good[test]).argmax(axis=1)
    together = model.probs(both[test]).argmax(axis=1)
    assert np.mean(together == targets[test]) > np.mean(alone == targets[test]) - 0.02


def test_the_blend_is_not_chosen_where_how_common_a_class_is_decides():
    targets = np.random.default_rng(1).choice(2, 4000, p=[0.95, 0.05])
    features, (train, val) = blobs(targets, 2, spread=6), np.split(np.arange(4000), [3000])
    assert tuned(features, targets, train, val, 2)[1].blend == 0


@pytest.mark.parametrize(("classes", "balanced"), [(2, False), (2, True), (6, True)])
def test_each_model_of_the_path_is_scikit_learns(classes, balanced):
    targets = np.random.default_rng(1).geometric(0.6, 2500).clip(1, classes) - 1
    features = blobs(targets, classes, spread=4) @ np.random.default_rng(2).random((30, 30))
    features[:, 3] = 7
    for model in fit_path(features, targets, classes, CS, balanced):
        weight = "balanced" if balanced else None
        exact = LogisticRegression(C=model.c, class_weight=weight, solver="newton-cholesky")
        plain = make_pipeline(StandardScaler(), exact).fit(features, targets)
        assert model.probs(features) == pytest.approx(plain.predict_proba(features), abs=0.01)


def test_with_fewer_images_than_features_the_model_is_still_scikit_learns():
    targets = np.arange(14) % 3
    features, others = np.split(blobs(np.tile(targets, 2), 3, spread=2), 2)
    plain = make_pipeline(StandardScaler(), LogisticRegression(C=0.5)).fit(features, targets)
    [model] = fit_path(features, targets, 3, [0.5])
    assert model.probs(others) == pytest.approx(plain.predict_proba(others), abs=0.01)


def test_features_too_large_to_keep_as_float32_give_the_same_bits(monkeypatch):
    targets = np.arange(2500) % 4
    features = blobs(targets, 4, spread=3).astype(np.float16)
    [kept] = fit_path(features, targets, 4, [1.0])
    monkeypatch.setattr(class_spread, "MOST_KEPT", 0)
    [streamed] = fit_path(features, targets, 4, [1.0])
    assert (kept.probs(features) == streamed.probs(features)).all()


def test_a_probe_is_fitted_once_and_again_for_any_other_input(empty_cache, monkeypatch):
    fits = []
    monkeypatch.setattr(probe, "ClassSpread", lambda *data: fits.append(1) or ClassSpread(*data))
    targets = np.arange(90) % 3
    features, (train, val) = blobs(targets, 3, spread=3), np.split(np.arange(90), [60])
    (first, tuning), (again, same) = (tuned(features, targets, train, val, 3) for _ in range(2))
    assert len(fits) == 1 and vars(tuning) == vars(same)
    assert (first.probs(features) == again.probs(features)).all()

    for row in (0, 89):
        features[row, 7] += 0.001
        tuned(features, targets, train, val, 3)
        targets[row] = 1
        tuned(features, targets, train, val, 3)
    tuned(features, targets, train, val, 3, blend=False)
    tuned(features, targets, train, val, 3, widths=(10, 20))
    assert len(fits) == 7

    plain, sharp = (
        fit_tuning(features, [30], targets, 3, Tuning((1.0,), 0.1, logit_scale=scale))
        for scale in (1, 4)
    )
    assert len(fits) == 8
    assert sharp.logits(features) == pytest.approx(4 * plain.logits(features))
    fit_tuning(features, [30], targets, 3, Tuning((1.0,), 0.2))
    fit_tuning(features, [30], targets, 3, Tuning((1.0,), 0.1), balanced=True)
    assert len(fits) == 10


def test_the_number_of_cores_changes_no_bit(monkeypatch):
    targets = np.arange(5000) % 40
    features, found = blobs(targets, 40, spread=3), set()
    for cores in (1, 3):
        monkeypatch.setattr(workers, "core_count", lambda cores=cores: cores)
        with threadpool_limits(cores):
            found.add(list(fit_path(features, targets, 40, CS))[-1].probs(features).tobytes())
    assert len(found) == 1


def test_the_stored_probabilities_are_sharp_enough_to_sum_whatever_c_is_chosen():
    targets = np.arange(900) % 6
    names, fates = list(map(str, targets)), np.repeat(["train", "val", "test"], 300)
    arm = pl.DataFrame({"md5": list(map(str, range(900))), "label": names, "target": names})
    inputs = inputs_of([arm.select("md5", features=blobs(targets, 6, spread=2.5))])
    probe = CalibratedProbe.fit(arm.with_columns(fate=fates), inputs, Probe(c=[1e-4]))
    probs = probe.probs["test"][:]
    top1 = np.mean(probs.argmax(axis=1) == targets[600:])
    assert probs.max(axis=1).mean() == pytest.approx(top1, abs=0.06)
