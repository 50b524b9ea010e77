"""Archives with a scrape's usual faults, through real DVC with default params."""

import re
import shlex
import shutil

import polars as pl
import pytest

import rennet
from helpers import commit, encode, ledger_of, metrics, run, tinted_files, write_files
from scenery import frame_of, photograph

KEPT = pl.col("fate") != "dropped"
LABELS = ["brie", "aged brie", "feta", "no feta\x1b[31m"]


def photographs(label, count):
    return {f"{label}/{i}.jpg": encode(photograph(f"{label} {i}")) for i in range(count)}


def scrape():
    files = {"brie/feta/0.jpg": encode(photograph("misfiled"))}
    for label in LABELS:
        files |= photographs(label, 12) | {f"{label}/missing.jpg": encode(photograph("missing"))}
    for i in range(15):
        files |= {f"{LABELS[k]}/view {i}.jpg": encode(frame_of(i, k)) for k in range(2)}
    for i in range(6):
        files[f"brie/both {i}.jpg"] = encode(photograph(f"both {i}"))
        files[f"feta/both {i}.jpg"] = encode(photograph(f"both {i}").reduce(2))
    return files


def closing(output):
    return output[output.index("Running stage 'headline'") :]


def fate(project, path):
    return ledger_of(project).filter(path=path)["fate", "reason"].row(0)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("ordinary")
    rennet.init(home / "project", write_files(home / "images", scrape()))
    output = closing(run(home / "project", "dvc", "repro"))
    commit(home / "project")
    return home / "project", output


@pytest.fixture
def project(first_run):
    root = first_run[0]
    yield root
    shutil.rmtree(root.parent / "images")
    write_files(root.parent / "images", scrape())
    run(root, "git", "reset", "--quiet", "--hard")
    run(root, "dvc", "checkout", "--force")


def test_nothing_is_merged_and_the_output_says_how_to_try_the_proposals(project, first_run):
    merge_map = pl.read_csv(project / "data/merge_map.csv")
    assert merge_map["canonical"].equals(merge_map["raw"])
    assert "not applied: 'aged brie' into 'brie'. Try" in first_run[1]
    [command] = re.findall(r"`(dvc exp run .*?)`", first_run[1])
    assert re.search(r"canonical classes\s+3\s", closing(run(project, *shlex.split(command))))


def test_a_scene_under_two_labels_lies_in_one_split_of_the_export(project, tmp_path):
    views = ledger_of(project).filter(pl.col("path").str.contains("/view"))
    pairs = views.group_by(pl.col("path").str.extract(r"(\d+)")).agg(pl.col("fate").unique())
    assert set(pairs["fate"].list.join(" ")) == {"train", "val", "test"}
    rennet.export(tmp_path / "out", project=project)
    assert rennet.find_leaks(tmp_path / "out/train", tmp_path / "out/test").is_empty()


def test_the_audit_finds_a_scene_that_a_pin_splits_across_labels(project):
    pins = "path,split\nbrie/view 0.jpg,train\naged brie/view 0.jpg,test\n"
    (project / "curation/split.csv").write_text(pins)
    run(project, "dvc", "repro", "audit")
    assert metrics(project, "audit")["leaks"]["test"] == {"exact": 0, "copy": 0, "scene": 1}


def test_shared_photographs_and_placeholders_go_until_the_user_settles_them(project, first_run):
    dropped = {"label_conflict": 12, "placeholder": 4, "small_class": 1}
    assert metrics(project, "split")["dropped"] == dropped
    assert "Photographs dropped for being in several classes: 6." in first_run[1]
    assert re.search(r"Classes dropped.*'brie/feta'", first_run[1])
    assert "misfiled inside another's: 'brie/feta'" in first_run[1]
    # The rows with no shared photograph are classes that look alike.
    suggested = pl.read_csv(project / "data/audit_tables/merge_suggestions.csv")
    assert suggested.drop_nulls("shared")["raw", "canonical", "shared"].rows() == [
        ("feta", "brie", 6)
    ]

    (project / "curation/labels.csv").write_text("path,right\nfeta/both 0.jpg,yes\n")
    run(project, "dvc", "repro", "split")
    assert fate(project, "feta/both 0.jpg")[1] == "confirmed"
    story = rennet.explain("brie/both 0.jpg", project=project)
    assert "(label_conflict)" in story and "line 2: the label of feta/both 0.jpg is right" in story


def test_no_output_holds_a_labels_escape_code(project, first_run):
    story = run(project, "rennet", "explain", f"{LABELS[3]}/0.jpg")
    assert r"no feta\x1b[31m" in story and "\x1b" not in story + first_run[1]


def test_a_class_added_after_pinning_is_named_and_one_command_tests_it(project):
    run(project, "rennet", "pin")
    before = ledger_of(project).filter(KEPT)["path", "fate"]
    write_files(project.parent / "images", photographs("mojito", 14))
    output = closing(run(project, "dvc", "repro"))
    assert re.search(r"no test images: 'mojito'.*`rennet pin --extend`", output)
    summary = metrics(project, "summary")
    assert (summary["classes"], summary["tested_classes"]) == (5, 4)

    table = project / "curation/split.csv"
    table.write_text(edited := table.read_text().replace(",val", ",Validation"))
    assert "test images for 'mojito'" in run(project, "rennet", "pin", "--extend")
    assert (extended := table.read_text()).startswith(edited)
    assert rennet.pin(project, extend=True) == len(before) + 14 and table.read_text() == extended
    run(project, "dvc", "repro", "split")
    after = ledger_of(project).filter(KEPT)
    assert set(after.filter(label="mojito")["fate"]) == {"train", "val", "test"}
    assert after.filter(pl.col("label") != "mojito")["path", "fate"].equals(before)


def test_a_no_drops_a_pinned_test_image_from_either_table_and_explain_shows_it(project):
    run(project, "rennet", "pin")
    one, other = ledger_of(project).filter(fate="test", label="feta")["path"][:2]
    (project / "curation/filter_labels.csv").write_text(f"path,keep\n{one},no\n")
    (project / "curation/labels.csv").write_text(f"path,right\n{other},no\n{one},yes\n")
    run(project, "dvc", "repro", "split")
    assert [fate(project, path)[1] for path in (one, other)] == ["filtered", "wrong_label"]
    story = rennet.explain(one, project=project)
    assert re.findall(r"Your decision in curation/(\w+)", story) == [
        "filter_labels",
        "labels",
        "split",
    ]


def test_no_score_drops_an_image_that_the_user_confirmed_or_moved(project):
    (project / "curation/labels.csv").write_text(
        "path,right,new_label\nfeta/both 1.jpg,yes,\nfeta/both 2.jpg,no,aged brie\n"
    )
    small = ["-S", "quality.side=200", "-S", "quality.drop=[tiny]"]
    run(project, "dvc", "exp", "run", *small, "split")
    reasons = [fate(project, f"feta/both {i}.jpg")[1] for i in range(3)]
    assert reasons == ["low_quality", "confirmed", "relabelled"]


def test_a_half_synced_archive_names_what_has_left(project):
    images = project.parent / "images"
    shutil.rmtree(images / LABELS[3])
    write_files(images, {f"feta/{i}.jpg": b"" for i in range(8)})
    run(project, "dvc", "repro", "split")  # A run that stops early is no last run.
    output = closing(run(project, "dvc", "repro"))
    assert r"Classes that have left since the last run: 'feta', 'no feta\x1b[31m'." in output
    assert "Images that have left since the last run: 24." in output
    assert re.search(r"Classes dropped.*'feta'", output)
    assert "have left since the last run" in run(project, "rennet", "summary")
    reasons = pl.read_csv(project / "data/departed.csv")["reason"].value_counts()
    assert dict(reasons.rows()) == {"not_in_archive": 12, "empty_file": 8, "small_class": 4}


def test_the_archives_own_split_is_kept_and_an_ambiguous_layout_names_its_param(tmp_path):
    files = tinted_files(20, ["red", "green"])
    folders = {path: "Testing" if int(path[-6:-4]) < 5 else "Training" for path in files}
    images = write_files(tmp_path / "images", {f"{folders[p]}/{p}": d for p, d in files.items()})
    rennet.init(project := tmp_path / "project", images)

    def test_set():
        run(project, "dvc", "repro", "split")
        assert set(ledger_of(project)["label"]) == {"red", "green"}
        return set(ledger_of(project).filter(fate="test")["md5"])

    tested = test_set()
    in_folder = ledger_of(project).filter(pl.col("path").str.starts_with("Testing/"))
    assert tested == set(in_folder["md5"]) and len(tested) == 10

    (images / "Training").rename(images / "bing")
    (images / "Testing").rename(images / "google")
    output = run(project, "dvc", "repro", status=255)
    [entry] = re.findall(r"(folders: \{.*\})  if they are your own split", output)
    params = project / "params.yaml"
    params.write_text(params.read_text().replace("folders: {}", entry))
    assert test_set() == tested
