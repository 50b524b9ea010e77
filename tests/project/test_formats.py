"""`project_of_format_1.zip` is a run of Rennet 0.1.0 on synthetic pictures. It stays as it is."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import save

import rennet
from helpers import encode, picture, read_files, write_files
from rennet.accuracy.cross_validation import without_folds
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive
from rennet.archive.packing import pack
from rennet.config import Canonicalize, read_yaml
from rennet.curation.decisions import restore_decisions
from rennet.encoders.feature_table import features_of
from rennet.exporting.card import write_card
from rennet.exporting.dataset import gather
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output
from rennet.project.formats import dump_yaml, read_parquet
from rennet.project.paths import (
    CURATION_FORMAT,
    DECOMPOSITION,
    DEPARTED,
    FEATURES,
    FILTERED,
    LEDGER,
    MERGE_MAP,
    SNAPSHOT,
    UNMATCHED_ROWS,
    Project,
)
from rennet.report import closing, remarks
from rennet.sample.bundle import WORD_LISTS, with_sample_words
from rennet.stages import baselines, canonicalize, evaluate, group, headline, split
from rennet.training.cells import read_weights


def test_a_stored_snapshot_is_restored_and_exported(stored, tmp_path):
    assert rennet.restore(tmp_path / "images", project=stored.root) == 30
    md5s = {name: hashlib.md5(d).hexdigest() for name, d in read_files(tmp_path / "images").items()}
    assert md5s == dict(stored.read(LEDGER).select("path", "md5").rows())
    sizes = rennet.export(tmp_path / "out", labels="canonical", project=stored.root)
    assert sizes == {"train": 19, "val": 4, "test": 4}
    assert pl.read_csv(tmp_path / "out/classes.csv")["label"].to_list() == ["blue", "green", "red"]


def test_stored_tables_and_decisions_give_the_stored_results(stored):
    names = [path.relative_to(stored.root).as_posix() for path in stored.root.rglob("*.parquet")]
    tables = {name: stored.read(name) for name in names}
    assert len(tables) == 21
    merges = read_merge_map(stored / MERGE_MAP)
    scores = stored.read_metrics("evaluation")
    decisions = read_files(stored / "curation")
    restore_decisions(stored)
    stored.write(FILTERED, stored.read(FILTERED).with_columns(off_topic=0.0))  # `filter` adds it.
    # The changelog's way to keep the probe as it was.
    params = read_yaml(stored / "params.yaml")
    params["probe"] |= {"more_encoders": [], "blend": False}
    (stored / "params.yaml").write_bytes(dump_yaml(params))
    stored = Project(stored.root)
    for stage in (canonicalize, split, baselines, evaluate):
        stage.run(stored)
    assert read_files(stored / "curation") == decisions
    assert read_merge_map(stored / MERGE_MAP).equals(merges)
    assert stored.read(LEDGER).select(tables[LEDGER].columns).equals(tables[LEDGER])
    now = stored.read_metrics("evaluation")
    for model, before in scores.items():
        for name, value in before.items():
            new = now[model][name]
            assert new.items() >= value.items() if isinstance(value, dict) else new == value
    assert "filtered" in rennet.explain("blue/6.jpg", project=stored.root)


def test_a_stored_model_predicts_what_it_did(stored, tmp_path, monkeypatch):
    def embed_images(images, *_):
        return features_of(stored.read(FEATURES), pl.Series(list(images)))

    monkeypatch.setattr("rennet.training.inference.embed_images", embed_images)
    rennet.restore(tmp_path / "images", project=stored.root)
    then = stored.read("data/runs/probe-raw/predictions.parquet")
    path_of = dict(stored.read(LEDGER).select("md5", "path").rows())
    files = [tmp_path / "images" / path_of[md5] for md5 in then["md5"]]
    now = rennet.predict(files, top=1, project=stored.root)
    classes, probs = np.array(["blue", "dark red", "green", "red"]), then["probs"].to_numpy()
    assert now["label"].to_list() == classes[probs.argmax(1)].tolist()
    assert now["probability"].to_numpy() == pytest.approx(probs.max(1), abs=1e-4)


def test_an_upgrade_gives_curation_its_format_and_keeps_the_decisions(stored):
    before = read_files(stored / "curation")
    assert CURATION_FORMAT in rennet.upgrade(stored.root)
    after = read_files(stored / "curation")
    assert before.items() <= after.items() and after["format.json"] == b'{"rennet_format": 1}\n'
    assert after["truth.csv"] == b"path,md5,label,true_label\n"
    added = {"format.json", "truth.csv"}
    # The rest are its backups of the files that it rewrote.
    backups = [Path(name).parts[:2] for name in after.keys() - before.keys() - added]
    assert sorted(backups) == [(".history", name) for name in ("dvc", "params", "stage")]


def pin(project):
    rennet.pin(project.root)


def upgrade(project):
    rennet.upgrade(project.root)


def predict(project):
    rennet.predict([], project=project.root)


def weights(project):
    return read_weights(project / CELL)


def leaks(project):
    return read_output(project / "data/audit_tables/leaks.csv", ["fate"])


CELL = "data/runs/probe-raw"
NEWER = b'{"rennet_format": 2}'
USERS_OF_CURATION = [
    restore_decisions,
    canonicalize.run,
    group.run,
    split.run,
    pin,
    upgrade,
]


@pytest.mark.parametrize(
    ("name", "data", "use"),
    [
        *((CURATION_FORMAT, NEWER, use) for use in USERS_OF_CURATION),
        (f"{CELL}/model.json", NEWER, predict),
        (f"{CELL}/model.safetensors", save({}, {"rennet_format": "2"}), weights),
    ],
)
def test_a_newer_format_is_refused_and_no_decision_changes(stored, name, data, use):
    (stored / name).write_bytes(data)
    before = read_files(stored / "curation")
    with pytest.raises(rennet.RennetError, match=f"{Path(name).name} is in format 2.*\nUpgrade"):
        use(stored)
    assert read_files(stored / "curation") == before


@pytest.mark.parametrize(
    ("name", "data", "use"),
    [
        (CURATION_FORMAT, b'{"rennet_format": "one"}', split.run),
        (f"{CELL}/model.json", b"", predict),
        (f"{CELL}/model.json", b"[]", predict),
        (f"{CELL}/model.json", b'{"\xff": 1}', predict),
        (f"{CELL}/model.safetensors", b"cut", weights),
        ("data/audit_tables/leaks.csv", b"", leaks),
        ("data/audit_tables/leaks.csv", b"fate\n\xff\n", leaks),
        (LEDGER, b"PAR1", pin),
    ],
)
def test_a_damaged_file_is_named(stored, name, data, use):
    (stored / name).write_bytes(data)
    with pytest.raises(rennet.RennetError, match=f"{Path(name).name} is damaged"):
        use(stored)


def export(project):
    rennet.export(project.root.with_name("out"), labels="canonical", project=project.root)


def predict_one(project):
    (file := project / "one.jpg").write_bytes(encode(picture(0)))
    rennet.predict(file, project=project.root)


def add_what_todays_stages_write(project):
    """The closing text is made only at the end of a run, so it never meets older outputs."""
    added = {
        "split": {"tested_classes": {"raw": 3, "canonical": 3}, "suspects": 1},
        "filter": {"no_pattern": False},
        "summary": {"cleansed": None},
        "audit": {"conflicts": {"test_images_in_them": 0}},
    }
    for name, keys in added.items():
        project.write_metrics(name, project.read_metrics(name) | keys)
    models = project.read_metrics("evaluation")
    for scores in models.values():
        scores["raw"] |= {"top1_low": 0.1, "top1_high": 0.9, "largest_class_top1": 0.3}
    project.write_metrics("evaluation", models)
    project.write_metrics("cleanse", {"ran": False})
    project.write_metrics("mistakes", {"more_images": None})
    project.write_metrics("cross_validation", without_folds("It is too small."))
    wrong = {"value": 0.5, "low": None, "high": None}
    answers = {"test_images": 6, "answers": 0, "skipped": 0, "design": None, "wrong_labels": wrong}
    project.write_metrics("truth", answers | {"learnt": True, "top1": {}, "breakdown": {}})
    (project / DEPARTED).write_text("path,label,md5,was,reason\n")
    (project / UNMATCHED_ROWS).write_text("image,label,reason\n")


def places_in(value):
    """Each dict and list inside `value`, with each of its keys or its first index."""
    keys = value if isinstance(value, dict) else [0] if isinstance(value, list) and value else []
    for key in list(keys):
        yield value, key
        yield from places_in(value[key])


@pytest.mark.parametrize(
    "name",
    [f"metrics/{name}.json" for name in ("split", "summary", "evaluation", "audit", "filter")]
    + [f"metrics/{name}.json" for name in ("cleanse", "cross_validation", "truth")]
    + [DECOMPOSITION],
)
def test_any_missing_key_or_wrong_type_is_harmless_or_names_the_file(stored, monkeypatch, name):
    monkeypatch.setattr(remarks, "read_yaml", cache(remarks.read_yaml))  # It is most of the time.
    add_what_todays_stages_write(stored)
    assert closing.closing_text(stored)
    whole, refused = json.loads((stored / name).read_bytes()), 0
    dataset = gather(stored, canonical=True, cleansed=False, as_manifest=False)
    for holder, key in places_in(whole):
        usual, value = holder.copy(), holder[key]
        for wrong in ["missing", None, "text" if isinstance(value, dict | list) else {}]:
            holder[key] = wrong
            if wrong == "missing":
                del holder[key]
            (stored / name).write_text(json.dumps(whole))
            holder.clear()
            (holder.update if isinstance(holder, dict) else holder.extend)(usual)
            try:
                closing.closing_text(stored)
                write_card(stored, dataset, "parquet", "canonical")
            except rennet.RennetError as error:
                assert f"{Path(name).name} is damaged" in error.cause and "dvc repro" in error.fix
                refused += 1
    assert refused


@pytest.mark.parametrize(
    ("name", "changes", "use", "fault"),
    [
        ("metrics/split.json", {"classes": {}}, headline.run, "it lacks ['classes']['raw']"),
        ("metrics/split.json", {"files": "30"}, export, "['files'] has the wrong type"),
        ("metrics/evaluation.json", None, headline.run, "it is empty"),
        (f"{CELL}/model.json", None, predict_one, "it lacks ['"),
        (f"{CELL}/model.json", {"classes": "red"}, predict, "['classes'] has the wrong type"),
        (f"{CELL}/model.json", {"encoder": {"model": "RN50"}}, predict, "['pretrained']"),
        (f"{CELL}/model.json", {"inputs": {"size": 32}}, predict, "['inputs']['crop_share']"),
        ("../out/.rennet-export.json", None, export, "it lacks ['files']"),
        ("../out/.rennet-export.json", {"files": 3}, export, "['files'] has the wrong type"),
    ],
)
def test_the_message_says_which_key_is_at_fault(stored, name, changes, use, fault):
    export(stored)
    values = json.loads((stored / name).read_bytes()) | changes if changes else {}
    (stored / name).write_text(json.dumps(values))
    with pytest.raises(rennet.RennetError, match=f"{Path(name).name} is damaged") as error:
        use(stored)
    assert fault in error.value.cause


@pytest.mark.parametrize("words", [b"{}", b'{"query_words": "cheese"}', b"[" * 10**5], ids=len)
def test_the_samples_word_lists_are_checked_too(tmp_path, words):
    with open_archive(write_files(tmp_path / "in", {WORD_LISTS: words})) as archive:
        pack(archive, list_archive(archive), tmp_path / SNAPSHOT, 2**20)
    with pytest.raises(rennet.RennetError, match=f"{WORD_LISTS} is damaged"):
        with_sample_words(Project(tmp_path), Canonicalize())


def test_a_key_that_is_optional_is_still_so(stored):
    audit = stored.read_metrics("audit")
    assert audit.get("none") is None and audit["leaks"].get("none", 1) == 1 and "none" not in audit
    assert json.loads(json.dumps(audit)) == json.loads((stored / "metrics/audit.json").read_bytes())


def test_stored_weights_fit_the_stored_classes(stored):
    assert weights(stored)["weight"].shape == (4, 512)


def test_a_table_on_which_polars_panics_is_named(stored, monkeypatch):
    def panic(file):
        raise pl.exceptions.PanicException("index out of bounds")

    monkeypatch.setattr(pl, "scan_parquet", panic)
    with pytest.raises(
        rennet.RennetError, match=r"ledger\.parquet is damaged: index out of bounds"
    ):
        read_parquet(stored / LEDGER)
