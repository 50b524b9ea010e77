import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, precision_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from helpers import REPOSITORY, metrics
from probing import inputs_of
from rennet.accuracy import learning_curve
from rennet.accuracy.cross_validation import CV_SCHEMA
from rennet.accuracy.learning_curve import measure_curve
from rennet.accuracy.mistakes import (
    accuracy_by_class,
    confident_mistakes,
    confusions,
    rows_that_predict_uses,
)
from rennet.project.paths import CV_PREDICTIONS, Project
from rennet.stages import mistakes as stage

NAMES = np.array(["easy 1", "easy 2", "hard 1", "hard 2"])
TUNING = {"emphasis": [1.0], "c": 1.0, "blend": 0.0, "ridge": 3.0}
NO_NAME = pl.lit(None, pl.String)


def draw(per_class, seed, looks=80):
    """Two classes with one look each, and two with many `looks`, which must be seen to be known."""
    random, classes = np.random.default_rng(seed), np.arange(4).repeat(per_class)
    look = np.where(classes < 2, classes, 2 * random.integers(looks, size=len(classes)) + classes)
    features = np.hstack([np.eye(2 * looks + 2)[look], np.eye(3)[classes.clip(0, 2)].repeat(5, 1)])
    return (features + random.normal(0, 0.02, features.shape)).astype(np.float32), NAMES[classes]


def reference():
    return make_pipeline(StandardScaler(), LogisticRegression(C=1.0))


def cross_validated(features, labels, frames=1):
    """Rows of CV_SCHEMA by scikit-learn, with the other inputs of `measure_curve`."""
    features, labels = features.repeat(frames, axis=0), labels.repeat(frames)
    scenes = np.arange(len(labels)) // frames
    predicted, sure = labels.copy(), np.zeros(len(labels))
    for fold in range(5):
        held = scenes % 5 == fold
        model = reference().fit(features[~held], labels[~held])
        predicted[held] = model.predict(features[held])
        sure[held] = model.predict_proba(features[held]).max(axis=1)
    names = [f"{i:05}" for i in range(len(labels))]
    rows = pl.DataFrame(
        {"path": names, "md5": names, "label": labels, "target": labels, "predicted": predicted}
        | {"scene": scenes.astype(str), "fold": scenes % 5, "probability": sure}
    ).with_columns(space=pl.lit("raw"), fate=pl.lit("train"), unit=NO_NAME, **TUNING)
    files = rows.select(
        "path",
        group="md5",
        user_group=NO_NAME,
        overlaps=pl.lit(None, pl.List(pl.String)),
    )
    return rows, files, inputs_of([pl.DataFrame({"md5": names, "features": features})])


def curve_of(rows, files, inputs, space="raw"):
    return measure_curve(rows, space, files, inputs, seed=0, unscored=rows.clear())


def test_the_tables_agree_with_scikit_learn():
    rows = cross_validated(*draw(40, 0))[0]
    truth, predicted = rows["target"].to_list(), rows["predicted"].to_list()
    table = accuracy_by_class(rows)
    assert table["top1"].is_sorted() and set(table["label"][:2]) == {"hard 1", "hard 2"}
    table = table.sort("label")
    assert table["top1"].to_list() == pytest.approx(recall_score(truth, predicted, average=None))
    precision = precision_score(truth, predicted, average=None)
    assert table["precision"].to_list() == pytest.approx(precision)
    assert table["confused_with"].to_list() == [None, None, "hard 2", "hard 1"]

    matrix = confusion_matrix(truth, predicted)
    assert set(confusions(rows).rows()) == {
        (NAMES[a], NAMES[b], matrix[a, b], matrix[a, b] / 40, matrix[b, a])
        for a, b in zip(*matrix.nonzero(), strict=True)
        if a != b
    }
    wrong = confident_mistakes(rows)
    assert len(wrong) == matrix.sum() - matrix.trace()
    assert wrong["probability"].is_sorted(descending=True)


def test_frames_of_one_scene_do_not_narrow_a_classs_interval():
    rows = cross_validated(*draw(40, 0))[0]
    once, often = accuracy_by_class(rows), accuracy_by_class(pl.concat([rows] * 9))
    assert often["top1_low"].to_list() == pytest.approx(once["top1_low"].to_list(), abs=0.005)


@pytest.mark.parametrize(
    ("arms", "spaces", "used"),
    [
        (["raw", "cleansed"], ["raw", "rescored", "cleansed", "random_removal"], "cleansed"),
        (["canonical", "raw"], ["retrained", "raw"], "raw"),
        (["canonical", "balanced"], ["balanced", "retrained"], "retrained"),
    ],
)
def test_the_setting_is_the_one_that_predict_uses(arms, spaces, used):
    assert rows_that_predict_uses(pl.DataFrame({"space": spaces}), arms).item() == used


def test_the_curve_finds_the_planted_gain_and_the_classes_that_have_it():
    curves = [curve_of(*cross_validated(*draw(150, seed))) for seed in range(4)]
    fresh = draw(1000, 99)

    def truth(per_class):
        return np.mean([reference().fit(*draw(per_class, s)).score(*fresh) for s in range(10, 16)])

    table, answer = curves[0].table(), curves[0].answer()
    assert table["training_images"].to_list() == [60, 120, 240, 480]
    true = [truth(size // 4) for size in table["training_images"]]
    measured = np.mean([curve.table()["top1"] for curve in curves], axis=0)
    assert measured == pytest.approx(true, abs=0.025)
    assert answer["gain_low"] < true[3] - true[2] < answer["gain_high"]
    assert (answer["verdict"], set(answer["classes"])) == ("help", {"hard 1", "hard 2"})
    assert "from 240 to 480 training images" in answer["sentence"]


def test_frames_of_one_scene_are_never_divided(monkeypatch):
    fit, seen = learning_curve.fit_tuning, []

    def spy(features, *others):
        seen.append(np.unique(features, axis=0, return_counts=True)[1])
        return fit(features, *others)

    monkeypatch.setattr(learning_curve, "fit_tuning", spy)
    curve_of(*cross_validated(*draw(20, 0), frames=3))
    assert len(seen) == 20 and all((counts == 3).all() for counts in seen)


def test_a_solved_task_needs_no_more_images_but_a_small_one_can_not_show_it():
    large, small = (curve_of(*cross_validated(*draw(n, 0, looks=1))).answer() for n in (100, 10))
    assert (large["verdict"], large["classes"]) == ("little", [])
    assert (small["verdict"], small["gain"]) == ("unclear", 0)


def test_with_only_a_cleansed_arm_the_last_point_is_fitted_too():
    rows, files, inputs = cross_validated(*draw(30, 0))
    cleansed = rows.with_columns(space=pl.lit("cleansed"), predicted="target")
    fitted = curve_of(cleansed, files, inputs, "cleansed").table()
    stored = curve_of(pl.concat([cleansed, rows]), files, inputs, "cleansed").table()
    assert fitted["top1"].to_list() == pytest.approx(stored["top1"].to_list(), abs=0.01)
    assert stored["top1"][-1] == (rows["predicted"] == rows["target"]).mean() < 1


def test_a_large_data_set_is_fitted_in_one_fold(monkeypatch):
    monkeypatch.setattr(learning_curve, "BUDGET", 100)
    curve = curve_of(*cross_validated(*draw(50, 0)))
    assert set(curve.scored["fold"]) == {0} and curve.sizes[1.0] == 160


def test_too_few_groups_give_no_answer():
    rows, files, inputs = cross_validated(*draw(10, 0))
    rows = rows.with_columns(fold=pl.col("fold") % 2).with_columns(unit=pl.format("{}", "fold"))
    curve = curve_of(rows, files, inputs)
    assert curve.answer()["verdict"] == "unknown"
    assert curve.table()["share"].to_list() == [1] and curve.gains_by_class().is_empty()


def test_folds_that_were_not_scored_are_still_trained_on():
    rows, files, inputs = cross_validated(*draw(40, 0))
    first, others = rows.filter(fold=0), rows.filter(pl.col("fold") > 0)
    curve = measure_curve(first, "raw", files, inputs, seed=0, unscored=others)
    whole = curve_of(rows, files, inputs)
    assert curve.scored["path"].equals(first["path"]) and curve.sizes[1.0] == len(others)
    for share, right in whole.right.items():
        assert curve.right[share].tolist() == right[whole.scored["fold"] == 0].tolist()


def test_with_no_folds_the_tables_have_their_headers(tmp_path):
    (tmp_path / "params.yaml").write_bytes((REPOSITORY / "params.yaml").read_bytes())
    project = Project(tmp_path)
    project.write(CV_PREDICTIONS, CV_SCHEMA.to_frame())
    stage.run(project)
    tables = [pl.read_csv(path) for path in (tmp_path / "data/mistake_tables").iterdir()]
    assert len(tables) == 5 and all(table.is_empty() and table.width > 4 for table in tables)
    assert metrics(tmp_path, "mistakes")["why_not"]
