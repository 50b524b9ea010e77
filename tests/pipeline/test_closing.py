"""The closing output, and the true accuracy from the queue to summary.json."""

import re
import shutil

import polars as pl
import pytest

from helpers import ledger_of, metrics, run, set_params
from rennet.project.paths import SUMMARY, TRUTH, TRUTH_QUEUE, Project
from rennet.report.accuracies import describe_choice, step_name
from rennet.report.answer import answer_for
from rennet.report.closing import closing_text
from rennet.report.facts import Facts
from rennet.report.problems import find_problems
from rennet.stages import run_stage


@pytest.fixture
def copy(finished, tmp_path, monkeypatch):
    root = shutil.copytree(finished, tmp_path / "copy", symlinks=True)
    monkeypatch.chdir(root)
    return Project(root)


def test_it_opens_with_the_state_of_the_data_set_and_one_next_step(finished):
    text, ledger = run(finished, "rennet", "summary"), ledger_of(finished)
    kept, tested = ledger.filter(pl.col("fate") != "dropped"), len(ledger.filter(fate="test"))
    cleansed = pl.read_parquet(finished / "data/cleanse.parquet")
    in_order = [
        f"The data set has {len(kept)} of the {len(ledger)} files",
        "After cleaning, ",
        "Largest problems:",
        f"Cleansing leaves out {(~cleansed['keep']).sum()} of the {len(cleansed)} training images",
        f" of {tested} test labels.",
        f"on {tested} test images",
        "Next: ",
        "Where the points came from",
    ]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places) and places[0] == 0 and text.count("Next: ") == 1
    assert TRUTH_QUEUE in text
    for reason, count in ledger.filter(fate="dropped")["reason"].value_counts().rows():
        assert re.search(rf"dropped: {reason} +{count} +\w", text)


def test_with_every_test_image_answered_the_true_accuracy_is_exact(copy):
    before = metrics(copy.root, "summary")
    assert before["true_top1"] is before["true_top1_low"] is before["true_top1_high"] is None
    assert before["cv_top1_low"] < before["cv_top1"] < before["cv_top1_high"]

    # Each image's true label is what the model says, but for three that are of no class.
    predicted = copy.read("data/test_predictions.parquet").filter(
        model=before["model"], space="raw"
    )
    queue = pl.read_csv(copy / TRUTH_QUEUE).select("md5").join(predicted, on="md5")
    answers = queue.select("md5", true_label=queue["predicted"].scatter(range(3), "none"))
    answers.write_csv(copy / TRUTH)
    for stage in ("truth", "headline"):
        run_stage(stage)
    after, expected = metrics(copy.root, "summary"), 1 - 3 / len(queue)
    assert [after[f"true_top1{end}"] for end in ("", "_low", "_high")] == pytest.approx(
        [expected] * 3, abs=1e-4
    )
    assert list(after) == list(before) and after["top1"] == before["top1"]
    shown = rf"true on those, from {len(queue)} checked +{expected:.1%} +exact"
    assert re.search(shown, (copy / SUMMARY).read_text("utf-8"))


def test_with_nothing_merged_there_is_no_table_of_label_spaces(copy):
    assert "definitional" in closing_text(copy)
    split = copy.read_metrics("split")
    classes = dict.fromkeys(split["classes"], split["classes"]["raw"])
    copy.write_metrics("split", split | {"classes": classes})
    assert not re.search("definitional|rescored|canonical classes", closing_text(copy))


def change(project, name, *keys, to):
    values = holder = metrics(project.root, name)
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = to
    project.write_metrics(name, values)


@pytest.fixture
def sound(copy):
    """The project, as if it had 1,000 test images and nothing were wrong with them."""
    model = next(iter(metrics(copy.root, "evaluation")))
    accuracy = {"top1_low": 0.8, "top1_high": 0.85, "largest_class_top1": 0.3}
    for key, value in accuracy.items():
        change(copy, "evaluation", model, "raw", key, to=value)
    change(copy, "split", "images", "test", to=1000)
    change(copy, "split", "suspects", to=0)
    change(copy, "audit", "leaks", "test", to={"exact": 0, "copy": 0, "scene": 0})
    change(copy, "cleanse", "wrong_in_kept", to=0)
    change(copy, "truth", "test_images", to=1000)
    change(copy, "truth", "wrong_labels", "value", to=0)
    return copy


def test_the_verdict_follows_the_stated_limits(sound):
    assert answer_for(Facts(sound)).verdict == "Fit to train on"
    for name, keys, care, unfit, problem in (
        ("audit", ("leaks", "test", "copy"), 10, 50, "Leaks"),
        ("truth", ("wrong_labels", "value"), 50, 200, "Wrong labels"),
    ):
        answers = []
        for count in (care - 1, care, unfit - 1, unfit):
            change(sound, name, *keys, to=count)
            answers.append(answer_for(Facts(sound)))
        assert [answer.fitness for answer in answers] == [0, 1, 1, 2]
        assert f"{unfit / 10}% of test" in answers[-1].reason
        assert answers[-1].problems[0].title == problem
        assert "export" in answers[0].steps[-1] and "export" not in " ".join(answers[-1].steps)
        change(sound, name, *keys, to=0)

    change(sound, "truth", "learnt", to=False)
    assert "Not fit to train on yet. After cleaning, no classifier" in closing_text(sound)


def test_what_the_user_dropped_is_not_called_off_topic(sound):
    change(sound, "split", "dropped", to={"filtered": 30, "off_topic": 2})
    said = {problem.title: problem.text for problem in find_problems(Facts(sound))}
    assert said["Off-topic images"].startswith("2 of ")
    assert said["Unwanted images"].startswith("30 of ")


def test_the_model_is_named_with_the_reason(copy):
    scores = {"resnet": {"raw": {"val_top1": 0.9}}, "probe": {"raw": {"val_top1": 0.8}}}
    copy.write_metrics("evaluation", scores)
    assert describe_choice(copy) == (
        "The model is resnet, chosen on val, where it scores 90.0% against 80.0% for the probe."
    )
    set_params(copy.root, evaluate__model="first")
    assert "the first that the params name" in describe_choice(Project(copy.root))


def test_further_encoders_are_a_better_model():
    step = {"source": "model", "before": ["probe", "one_encoder"], "after": ["probe", "scraped"]}
    assert step_name(step) == "better model: more encoders"


def test_the_users_answers_overrule_a_clean_bill_for_train(sound):
    change(sound, "truth", "answers", to=100)
    change(sound, "truth", "wrong_labels", to={"value": 600, "low": 500, "high": 700})
    cleanse, facts = metrics(sound.root, "cleanse"), Facts(sound)
    assert facts.wrong_labels["training"][0] == pytest.approx(
        0.6 * cleanse["images"] - cleanse["removed"]
    )
    assert facts.wrong_labels["val"][0] == pytest.approx(0.6 * cleanse["val_images"])


def test_many_mistakes_with_no_wrong_label_ask_for_a_check(sound):
    for space in metrics(sound.root, "evaluation")["probe"].keys() & {
        "raw",
        "retrained",
        "cleansed",
    }:
        change(sound, "evaluation", "probe", space, "top1", to=0.55)
    text = closing_text(sound)
    assert "disputes 450 of the 1,000 test labels" in text and "check 100 test labels" in text
