import numpy as np
import polars as pl
import pytest

from rennet.split.units import with_units
from rennet.versions.describing_models import describe_models
from rennet.versions.paired_models import compare_models
from rennet.versions.stored_model import StoredModel

NO_RENAMES = pl.DataFrame(schema={"old": pl.String, "new": pl.String})


def model(tested, trained=(), merges=None, scenes=None, users=None):
    """`tested` has each test image's MD5, label, and the model's guess or its probabilities."""
    guessed = {name for *_, guess in tested for name in guess}
    labels = sorted({label for _, label, _ in tested} | guessed | set(merges or ()))
    rows = [(md5, label, "test") for md5, label, _ in tested]
    rows += [(md5, labels[0], "train") for md5 in trained]
    rows += [(f"training {label}", label, "train") for label in labels]
    arm = pl.DataFrame(rows, ["md5", "label", "fate"], orient="row")
    arm = arm.with_columns(target=pl.col("label").replace(merges or {}))
    classes = arm["target"].unique().sort().to_list()
    guesses = [guess if isinstance(guess, dict) else {guess: 1} for *_, guess in tested]
    probs = np.array([[guess.get(name, 0) for name in classes] for guess in guesses], np.float32)
    files = arm.with_columns(
        path="md5",
        group="md5",
        scene=pl.col("md5").replace(scenes or {}),
        user_group=pl.col("md5").replace_strict(users or {}, default=None, return_dtype=pl.String),
        overlaps=pl.lit(None, pl.List(pl.String)),
    )
    stored = StoredModel("probe-raw", arm, classes, probs, with_units(files), {})
    stored.headline.update(top1=stored.top1, label_space="retrained", classes=len(classes))
    return stored


def images(count, wrong=(), start=0):
    """Images of the classes a and b in turn, guessed rightly unless `wrong`."""
    return [(str(i), "ab"[i % 2], "ab"[(i + (i in wrong)) % 2]) for i in range(start, count)]


def compare(old, new, renamed=NO_RENAMES):
    models = compare_models(old, new, renamed)
    return models, " ".join(part for part in describe_models(models) if isinstance(part, str))


def test_the_verdict_follows_the_images_won_and_lost():
    poor, good = model(images(200, wrong=range(40))), model(images(200, wrong=range(35, 50)))
    models, text = compare(poor, good)
    paired = models.paired
    assert (paired.verdict, paired.won, paired.lost) == ("better", 35, 10)
    assert (paired.old_top1, paired.new_top1, paired.gain) == (0.8, 0.925, 0.125)
    assert "rose from 80.0% to 92.5%, on the same test set." in text
    assert compare(good, poor)[0].paired.verdict == "worse"
    near = model(images(200, wrong=range(10, 45)))
    assert compare(poor, near)[0].paired.verdict == "no clear difference"


def test_a_headline_that_rose_with_the_test_set_is_called_so():
    old = model(images(99, wrong=[*range(11), 90, 91, 92]))
    new = model(images(84, wrong=range(11)) + images(115, wrong=[100, 101], start=100))
    models, text = compare(old, new)
    assert (len(models.paired.images), models.paired.gain) == (84, 0)
    assert "rose from 85.9% to 86.9%, only because the test set changed." in text
    assert "Verdict: no clear difference" in text and "rennet pin" in text
    _, text = compare(old, model(images(190, start=95)))
    assert "but the test set changed too, so those two figures can't be compared." in text


def test_frames_of_one_scene_count_once_whichever_version_knows_of_it():
    scenes = {str(i): f"scene {i // 10}" for i in range(100)}
    old, new = images(100, wrong=range(20)), images(100)
    assert compare(model(old), model(new))[0].paired.verdict == "better"
    for pair in ((model(old, scenes=scenes), model(new)), (model(old), model(new, scenes=scenes))):
        assert compare(*pair)[0].paired.verdict == "no clear difference"


def test_five_images_show_nothing():
    paired = compare(model(images(5, wrong=range(5))), model(images(5)))[0].paired
    assert (paired.gain, paired.verdict) == (1, "no clear difference")


def test_no_image_counts_that_either_model_has_seen_or_seen_the_like_of():
    old = model(images(10, start=1), trained=["0", "frame"], scenes={"frame": "1"})
    new = model(images(10), trained=["2", "scan"], users={"scan": "patient", "3": "patient"})
    models, text = compare(old, new)
    assert models.paired.images["md5"].to_list() == list("456789")
    assert "of the 9 images in both test sets: 3 tied to a training image" in text
    models, text = compare(model(images(4)), model(images(8, start=4)))
    assert models.paired is None and "share no test image" in text


def test_merging_classes_is_no_gain():
    split = {"a": 0.3, "b": 0.3, "c": 0.4}
    old = model([(f"{i}", "ab"[i % 2], split) for i in range(50)] + [("c", "c", "c")])
    tested = [(f"{i}", "ab"[i % 2], "a") for i in range(50)] + [("c", "c", "c")]
    models, text = compare(old, model(tested, merges={"b": "a"}))
    assert (models.old.top1, models.new.top1) == (pytest.approx(1 / 51), 1)
    assert (models.paired.old_top1, models.paired.gain, models.classes) == (1, 0, 2)
    assert "only because the classes changed" in text


def test_a_class_that_only_one_model_has_is_no_gain_and_no_loss():
    narrow = model(images(40))
    distracted = [(md5, label, {label: 0.4, "z": 0.6}) for md5, label, _ in images(40)]
    wide = model([*distracted[1:], ("0", "z", "z")])
    models, text = compare(narrow, wide)
    assert (models.paired.gain, models.of_new_classes, models.only_new) == (0, 1, ["z"])
    assert "Only the new one has 'z'" in text
    assert compare(wide, narrow)[0].paired.gain == 0


def test_both_are_scored_by_the_new_labels_and_a_renamed_class_is_followed():
    old = model([("1", "a", "a"), ("2", "a", "b"), ("3", "b", "b")])
    new = model([("1", "z", "z"), ("2", "b", "b"), ("3", "b", "z")])
    models, _ = compare(old, new, pl.DataFrame({"old": ["a"], "new": ["z"]}))
    rows = models.paired.images["label", "old", "new"].rows()
    assert rows == [("z", "z", "z"), ("b", "b", "b"), ("b", "b", "z")]
    assert models.relabelled == 1 and not models.joins_classes
    models, text = compare(old, new)
    assert models.paired is None and "fewer than two classes in common" in text
