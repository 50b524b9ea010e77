import zlib

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from planted import NO_MERGES, file, folder, split_of
from probing import inputs_of
from rennet.accuracy import cross_validation_folds
from rennet.accuracy.cross_validation import predict_folds, summarise_folds, without_folds
from rennet.accuracy.cross_validation_folds import Folds
from rennet.config import Evaluate, Split
from rennet.numerics.temperature import fit_temperature, tempered
from rennet.split.arms import arm_tables
from rennet.split.scrape import scrape_table
from rennet.training.probe import Tuning

ARMS = ["raw", "canonical", "cleansed", "random_removal", "scraped", "deduplicated", "on_topic"]
PARAMS = Evaluate(resamples=200)
JUNK = {"keep": False, "keep_unaided": False}


def folded(rows, merges=NO_MERGES, evaluate=PARAMS, **params):
    files, ledger = split_of(rows, **params)
    links = files.filter(pl.col("md5") != pl.col("scene")).select(a="md5", b="scene")
    links = links.with_columns(kind=pl.lit("scene"))
    canonical = arm_tables(ledger, merges, 0)["canonical"]
    folds = Folds.of(canonical, ledger.join(files["path", "overlaps"], on="path"), links, evaluate)
    return folds, scrape_table(ledger, files, merges, Split(**params)), ledger


def features_for(rows):
    def one(md5):
        centre = np.eye(4)["abc".find(md5[0])]
        return 1.5 * centre + np.random.default_rng(zlib.crc32(md5.encode())).normal(size=4)

    md5s = sorted({row["md5"] for row in rows})
    return pl.DataFrame({"md5": md5s, "features": np.array([one(m) for m in md5s], np.float32)})


def predict(rows, merges=NO_MERGES, cs=(0.1,), evaluate=PARAMS):
    folds, scrape, _ = folded(rows, merges, evaluate)
    training = folds.training(ARMS, scrape, None)
    inputs, tunings = inputs_of([features_for(rows)]), [Tuning((1.0,), c) for c in cs]
    return predict_folds(folds.images, training, inputs, merges, tunings)


PLAIN = folder("a", 40) + folder("b", 30) + folder("c", 20)


def test_each_train_and_val_image_is_predicted_once_as_scikit_learn_would():
    rows = predict(PLAIN).filter(space="raw")
    kept = split_of(PLAIN)[1].filter(pl.col("fate") != "test")
    assert rows["path"].to_list() == kept["path"].to_list()
    inputs = rows.join(features_for(PLAIN), on="md5", maintain_order="left")["features"].to_numpy()
    for fold in range(5):
        held = (rows["fold"] == fold).to_numpy()
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
        model.fit(inputs[~held], rows["label"].filter(~held))
        assert model.predict(inputs[held]).tolist() == rows["predicted"].filter(held).to_list()
        logits = model.decision_function(inputs[held])
        answers = np.searchsorted(model.classes_, rows["label"].filter(held))
        sure = tempered(logits, fit_temperature(logits, answers)).max(axis=1)
        assert rows["probability"].filter(held).to_numpy() == pytest.approx(sure, abs=0.01)


@pytest.mark.parametrize(("beyond_the_first", "scored"), [(-5, 1), (0, 1), (1, 2), (1000, 5)])
def test_scoring_stops_at_the_fold_that_brings_enough_images(beyond_the_first, scored, monkeypatch):
    monkeypatch.setattr(cross_validation_folds, "MANY_UNITS", 1)
    whole = predict(PLAIN)
    enough = len(whole.filter(space="raw", fold=0)) + beyond_the_first
    some = predict(PLAIN, evaluate=Evaluate(cv_images=enough))
    assert some.equals(whole.filter(pl.col("fold") < scored))
    assert summarise_folds(some, PARAMS)["folds"] == scored


def test_every_fold_is_scored_where_the_groups_are_few(monkeypatch):
    monkeypatch.setattr(cross_validation_folds, "MANY_UNITS", 11)
    rows = [one | {"user_group": f"site {i % 10}"} for i, one in enumerate(PLAIN)]
    assert folded(rows, evaluate=Evaluate(cv_images=1))[0].images["scored"].all()
    assert not folded(PLAIN, evaluate=Evaluate(cv_images=1))[0].images["scored"].all()


def test_the_steps_add_up_and_one_that_changes_no_image_gains_nothing():
    rows = PLAIN + [file(f"b/junk {i}", f"a junk {i}", **JUNK) for i in range(60)]
    merges = NO_MERGES.with_columns(pl.col("canonical").replace("c", "b"))
    predictions = predict(rows, merges=merges, cs=[1e-4, 0.1])
    found = summarise_folds(predictions, PARAMS)
    gains = {step["source"]: step["gain"] for step in found["breakdown"]}
    for source in ("copies and conflicts", "your decisions", "cleaner data"):
        assert [gains[source][key] for key in ("value", "lost", "won")] == [0, 0, 0]
    assert gains["off-topic and filtered"]["clear"] and gains["scoring"]["value"] > 0
    assert set(predictions.filter(space="raw")["c"]) == {0.1}
    scores = found["probe"]
    total = scores["cleansed"]["top1"] - scores["scraped"]["top1"]
    assert sum(gain["value"] for gain in gains.values()) == pytest.approx(total)
    assert scores["raw"]["top1_low"] < scores["raw"]["top1"] < scores["raw"]["top1_high"]
    assert scores["raw"]["largest_class_top1"] == pytest.approx(4 / 9, abs=0.02)
    assert found.keys() == without_folds("").keys()


def test_no_arm_trains_on_a_scene_a_collage_or_a_group_of_the_held_out_fold():
    rows = [one | {"user_group": f"p{i // 3}"} for i, one in enumerate(PLAIN)]
    for i, one in enumerate(rows[:40]):
        one["overlaps"] = [f"collage of {one['md5']}"]
        rows += [
            file(f"a/{i} frame", f"frame of {one['md5']}", scene=one["md5"], **JUNK),
            file(f"a/{i} collage", one["overlaps"][0], overlaps=[one["md5"]], **JUNK),
            file(f"a/{i} scan", f"scan of {one['md5']}", user_group=one["user_group"], **JUNK),
        ]
    patient = {one["md5"]: one["user_group"] for one in rows[: len(PLAIN)]}
    files, ledger = split_of(rows)
    links = pl.DataFrame(
        [(f"frame of a{i}", f"a{i}", "scene") for i in range(40)], ["a", "b", "kind"], orient="row"
    )
    canonical = arm_tables(ledger, NO_MERGES, 0)["canonical"]
    folds = Folds.of(canonical, ledger.join(files["path", "overlaps"], on="path"), links, PARAMS)
    scrape = scrape_table(ledger, files, NO_MERGES, Split())
    for fold, tables in enumerate(folds.training(ARMS, scrape, None)):
        held = [*folds.images.filter(fold=fold)["md5"], *ledger.filter(fate="test")["md5"]]
        barred = {patient[md5] for md5 in held}
        allowed = {one["md5"] for one in rows if patient[one["md5"].split()[-1]] not in barred}
        assert set(tables["scraped"]["md5"]) == allowed
        assert all(set(table["md5"]) <= allowed for table in tables.values())


def test_cleansing_is_fitted_on_each_folds_training_images_alone():
    folds, scrape, _ = folded(PLAIN)
    seen, keep = [], ~folds.images["md5"].str.ends_with("1").to_numpy()
    training = folds.training(ARMS, scrape, lambda fitted: seen.append(fitted) or keep)
    for fold, tables in enumerate(training):
        assert (seen[fold] == (folds.images["fold"] != fold).to_numpy()).all()
        assert tables["cleansed"].equals(folds.images.filter(seen[fold] & keep)["md5", "target"])
        assert tables["random_removal"]["target"].equals(tables["cleansed"]["target"])
        assert not tables["random_removal"].equals(tables["cleansed"])


def test_a_changed_label_in_a_large_class_moves_no_image_and_small_classes_are_stratified():
    rows = folder("a", 200) + folder("b", 200) + folder("c", 20)
    rows = [one | {"given": "val" if i % 10 == 0 else "train"} for i, one in enumerate(rows)]
    test = [file("a/test", "t", given="test")]
    before = folded(rows + test)[0].images
    after = folded([rows[0], rows[1] | {"label": "b"}, *rows[2:], *test])[0].images
    assert before.sort("path")["fold"].equals(after.sort("path")["fold"])
    assert before.filter(label="c")["fold"].value_counts()["count"].to_list() == [4] * 5
    assert before.filter(label="a")["fold"].value_counts()["count"].min() > 25


def test_other_test_images_change_nothing():
    train = [one | {"given": "train"} for one in PLAIN if one["label"] != "c"]
    train += [file("c/junk", "junk", given="train", **JUNK), file("a/copy", "a3", given="train")]
    first = [file(f"a/test {i}", f"t{i}", given="test") for i in range(5)]
    other = [file(f"{label}/test", f"0{label}", given="test") for label in "bc"]
    assert predict(train + first).equals(predict(train[::-1] + other))


def test_too_few_scenes_give_fewer_folds_or_a_reason():
    def scenes(count):
        train = [
            file(f"{label}/{i}", f"{label}{i}", scene=f"a{i % count}", given="train")
            for label in "ab"
            for i in range(12)
        ]
        val = [file("a/val", "a val", scene="a0", given="val")]
        return folded([*train, *val, file("a/test", "t", given="test")])[0]

    assert (len(scenes(3)), scenes(3).why_impossible()) == (3, None)
    assert scenes(1).why_impossible() == "All 25 train and val images are in one scene."


def test_a_filter_that_keeps_nothing_without_the_users_labels_leaves_a_baseline_that_guesses():
    rows = [one | {"keep_unaided": False, "verdict": True} for one in PLAIN]
    scores = summarise_folds(predict(rows), PARAMS)["probe"]
    assert scores["on_topic"]["macro_recall"] == pytest.approx(1 / 3)
    assert scores["raw"]["top1"] == scores["scraped"]["top1"] > 0.6


def test_the_first_step_prices_the_further_encoders():
    folds, scrape, _ = folded(PLAIN)
    seeing = features_for(PLAIN)
    noise = np.random.default_rng(0).normal(size=(len(seeing), 4)).astype(np.float32)
    inputs = inputs_of([seeing.with_columns(features=noise), seeing])
    training = folds.training([*ARMS, "one_encoder"], scrape, None)
    tunings = [Tuning((1.0,), 0.1), Tuning((1.0, 1.0), 0.1, 0.5)]
    predictions = predict_folds(folds.images, training, inputs, NO_MERGES, tunings)
    first = summarise_folds(predictions, PARAMS)["breakdown"][0]
    assert (first["source"], first["before"]) == ("model", ("probe", "one_encoder"))
    assert first["gain"]["clear"] and first["gain"]["value"] > 0.2
