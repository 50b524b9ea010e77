"""`rennet check` on small archives with planted faults. They share pictures, and so the cache."""

import re
import shlex
import tarfile
import zipfile
from importlib import import_module

import polars as pl
import pytest
from PIL import ImageOps
from typer.testing import CliRunner

import rennet
from helpers import AWKWARD, TINTS, encode, picture, read_files, write_files
from rennet.cli import app
from rennet.project.paths import CLEANSE, LEDGER, Project
from scenery import frame_of, photograph

PUBLIC = ["path", "label", "status", "group", "off_topic", "doubt", "suggested", "keep", "reason"]


def tinted(colour, number, format="JPEG", edit=lambda image: image):
    grey = ImageOps.autocontrast(picture([len(colour), number], (128, 96)).convert("L"))
    return encode(edit(ImageOps.colorize(grey, "black", "white", mid=colour)), format)


def smaller(image):
    return image.resize((96, 72))


def plain(count=3, folder="{colour}/"):
    return {
        folder.format(colour=colour) + f"{colour}{number}.jpg": tinted(colour, number)
        for colour in TINTS
        for number in range(count)
    }


def rows(table):
    return {row["path"]: row for row in table.to_dicts()}


def dropped(table):
    return dict(table.filter(~pl.col("keep"))["path", "reason"].iter_rows())


def command(*words):
    result = CliRunner().invoke(app, ["check", *map(str, words)], catch_exceptions=False)
    return result.stdout


def said(output):
    return " ".join(output.split())


@pytest.fixture(scope="module")
def scrape(tmp_path_factory):
    files = plain(13, "train/{colour}/")
    files |= {f"test/{colour}/t{n}.jpg": tinted(colour, 20 + n) for colour in TINTS for n in (0, 1)}
    files |= {
        "train/red/is_blue.jpg": tinted("blue", 30),
        "train/red/is_blue_small.jpg": tinted("blue", 30, edit=smaller),
        "test/red/is_green.jpg": tinted("green", 30),
        "train/green/mirror.jpg": tinted("green", 0, edit=lambda i: ImageOps.mirror(smaller(i))),
        "train/blue/leak.jpg": tinted("blue", 20),
        "train/green/conflict.jpg": tinted("red", 1),
        "train/Reds/alias.jpg": tinted("red", 2),
        **{f"train/{colour}/none.jpg": encode(picture(99)) for colour in TINTS},
        "train/red/cut.jpg": tinted("red", 3)[:700],
        "train/red/notes.txt": b"notes",
    }
    folder = write_files(tmp_path_factory.mktemp("check") / "scrape", files)
    (merges := folder.with_name("merges.csv")).write_text("raw,canonical\nReds,red\nred,red\n")
    out, report = folder.with_name("check.csv"), folder.with_name("check.html")
    output = command(folder, "--out", out, "--report", report, "--map", merges)
    assert read_files(folder) == files
    return folder, pl.read_csv(out), output, report.read_text("utf-8")


def test_each_planted_fault_gets_its_reason(scrape):
    _, table, _, _ = scrape
    assert table.columns[:9] == PUBLIC
    assert dropped(table) == {
        "train/red/is_blue.jpg": "wrong_label",
        "train/red/is_blue_small.jpg": "duplicate",
        "train/green/mirror.jpg": "duplicate",
        "train/blue/leak.jpg": "copy_of_test",
        "train/green/conflict.jpg": "label_conflict",
        "train/red/red1.jpg": "label_conflict",
        **{f"train/{colour}/none.jpg": "placeholder" for colour in TINTS},
        "train/red/cut.jpg": "damaged_image",
        "train/red/notes.txt": "not_an_image",
    }
    row = rows(table)
    assert row["train/red/cut.jpg"]["status"] == "unreadable"
    assert row["train/red/is_blue.jpg"]["suggested"] == "blue"
    assert row["train/green/conflict.jpg"]["doubt"] > row["train/red/red1.jpg"]["doubt"]
    assert row["test/blue/t0.jpg"]["leaks_from"] == "train/blue/leak.jpg"
    for score in ("off_topic", "doubt", "suggested"):
        assert row["train/red/is_blue_small.jpg"][score] == row["train/red/is_blue.jpg"][score]
    scores = table.filter(status="ok")["off_topic", "doubt"].to_numpy()
    assert ((scores >= 0) & (scores <= 1)).all()


def test_the_archives_test_set_is_doubted_but_kept(scrape):
    _, table, output, _ = scrape
    row = rows(table)["test/red/is_green.jpg"]
    assert (row["keep"], row["spared"], row["suggested"]) == (True, "wrong_label", "green")
    assert output.startswith("Keep 46 of 55 images, in 3 classes.")
    assert "1 of 7 test labels are probably wrong" in said(output)
    assert "1 of 7 test images have a copy in another split" in said(output)
    assert output.splitlines()[-1].startswith("  rennet init ")


def test_the_report_is_offline_and_shows_each_copy_beside_the_kept_one(scrape):
    page = scrape[3]
    assert not re.search(r"<script|(src|href)=\"(?!data:|#)", page)
    copies = page.partition("<h2>Copies</h2>")[2].partition("</section>")[0]
    assert re.findall(r'<figure title="train/(.+?)"', copies) == [
        *("green/green0.jpg", "green/mirror.jpg", "red/is_blue.jpg", "red/is_blue_small.jpg")
    ]
    captions = re.sub("</div><div.*?>", "\n", page.replace("<wbr>", ""))
    assert "red\n→ blue\ntrain/red/is_blue.jpg</div></figcaption>" in captions


def test_a_project_gives_the_same_fates(scrape, tmp_path):
    folder, table, _, _ = scrape
    rennet.init(tmp_path / "project", folder, merges=folder.with_name("merges.csv"))
    project = Project(tmp_path / "project")
    stages = "survey decisions ingest fingerprint embed embed_more off_topic filter group"
    stages += " canonicalize split"
    for stage in [*stages.split(), "cleanse"]:
        import_module(f"rennet.stages.{stage}").run(project)
    ledger, cleansed = project.read(LEDGER), project.read(CLEANSE)
    theirs = dict(ledger.filter(fate="dropped")["path", "reason"].iter_rows())
    theirs |= dict.fromkeys(cleansed.filter(~pl.col("keep"))["path"], "wrong_label")
    # A project cleanses only what it drew for train.
    in_val = set(ledger.filter(fate="val")["path"])
    assert theirs == {path: why for path, why in dropped(table).items() if path not in in_val}


def test_a_flat_folder_is_checked_without_labels(tmp_path):
    files = plain(folder="") | {"z.jpg": tinted("red", 0), "bad.jpg": b""}
    output = command(write_files(tmp_path / "flat", files), "--out", tmp_path / "out.csv")
    table = pl.read_csv(tmp_path / "out.csv")
    assert dropped(table) == {"z.jpg": "duplicate", "bad.jpg": "empty_file"}
    assert table["off_topic"].null_count() == 1 and table["doubt"].is_null().all()
    assert "since no image has a label" in said(output)


@pytest.mark.parametrize(
    "paths",
    [["a"], ["a", "b"], ["x/a"], ["x/a", "y/b"], ["x/a", "x/b", "c"], ["train/a", "test/b"]],
)
def test_one_image_or_a_few_are_kept(tmp_path, paths):
    files = {f"{path}.jpg": tinted("red", number) for number, path in enumerate(paths)}
    table = rennet.check(write_files(tmp_path / "few", files), report=tmp_path / "report.html")
    assert table["keep"].to_list() == [True] * len(paths)


def test_one_file_or_a_plain_list_of_files_can_be_checked(tmp_path):
    write_files(tmp_path, plain(1) | {"list.csv": b"path\nred/red0.jpg\nblue/blue0.jpg\n"})
    assert rennet.check(tmp_path / "red/red0.jpg")["path", "keep"].rows() == [("red0.jpg", True)]
    assert rennet.check(tmp_path / "list.csv")["label"].to_list() == ["blue", "red"]
    with pytest.raises(rennet.RennetError, match="No image is left"):
        rennet.check(tmp_path, leave_out=list(TINTS))


def test_unlabelled_images_and_tiny_classes_stay_beside_labelled_ones(tmp_path):
    files = plain() | {"lone/a.jpg": tinted("red", 5), "stray.jpg": tinted("blue", 5)}
    table = rennet.check(write_files(tmp_path, files | {"again.jpg": tinted("red", 0)}))
    assert dropped(table) == {"again.jpg": "duplicate"}
    assert rows(table)["stray.jpg"]["off_topic"] is not None


def test_classes_that_look_the_same_lose_no_label(tmp_path):
    files = {f"{'ab'[n % 2]}/{n}.jpg": tinted("red", n) for n in range(13)}
    output = command(write_files(tmp_path, files))
    assert output.startswith("Keep 13 of 13 images") and "no better than chance" in said(output)


def test_another_spelling_of_a_label_is_no_conflict(tmp_path):
    files = plain(folder="{colour} wine/") | {"red-wine/a.jpg": tinted("red", 0)}
    table = rennet.check(write_files(tmp_path, files))
    assert dropped(table) == {} and table["class"].n_unique() == 3


def test_an_ambiguous_layout_is_checked_and_its_next_step_settles_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path / "s", plain(2, "bing/{colour}/") | plain(3, "google/{colour}/"))
    output = command("s")
    assert output.startswith("Keep 9 of 15 images.") and "ambiguous" in output
    assert list(tmp_path.iterdir()) == [tmp_path / "s"]
    step = next(line for line in output.splitlines() if "no part of the label" in line)
    assert "in 3 classes" in command(*shlex.split(step, comments=True)[2:])
    with pytest.raises(rennet.RennetError, match="--folders"):
        rennet.check("s", folders="{bing: what}")


def test_shared_scenes_and_groups_are_reported(tmp_path):
    files = {
        "train/a/p1_0.jpg": encode(frame_of("x", 0)),
        "test/a/p2_0.jpg": encode(frame_of("x", 1)),
        "train/b/p3_0.jpg": encode(photograph(1)),
        "test/b/p3_1.jpg": encode(photograph(2)),
    }
    table = rennet.check(write_files(tmp_path, files))
    assert table["leak"].to_list() == ["scene", None, None, None] and table["keep"].all()
    table = rennet.check(tmp_path, group_pattern=r"p(\d)")
    assert table["leak"].to_list() == ["scene", "group", None, None]
    assert dropped(table)["train/b/p3_0.jpg"] == "user_group_of_test"


@pytest.mark.parametrize("name", ["images/{}.jpg", "{}", "../data/images/{}.jpg", "ROOT/{}.jpg"])
def test_a_manifest_stands_for_the_folders_that_it_names(tmp_path, name):
    folder = write_files(tmp_path / "data/images", plain(folder=""))
    write_files(tmp_path / "data", {"holiday/x.jpg": tinted("red", 7)})
    home = tmp_path / ("data" if name.startswith(("images", "{")) else "lists")
    name = name.replace("ROOT", str(folder))
    lines = [f"{name.format(f'{colour}{n}')},{colour}" for colour in TINTS for n in range(3)]
    write_files(home, {"t.csv": "\n".join(["image,kind", *lines[1:], "gone.jpg,red"]).encode()})
    output = command(home / "t.csv", "--label-column", "kind", "--out", home / "out.csv")
    table = pl.read_csv(home / "out.csv")
    assert len(table) == 9 and table["keep"].all() and table["label"].null_count() == 1
    assert "Rows that name no single file: 1" in output and "labels of 1 of 9 images" in output


def test_zips_tars_urls_and_parquet_tables_give_what_the_folder_does(tmp_path):
    import fsspec

    files = plain(1) | {"red/z.jpg": tinted("red", 0)}
    expected = rennet.check(folder := write_files(tmp_path / "folder", files))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        for path, data in files.items():
            zipped.writestr(path, data)
            fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/{path}", data)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for path in files:
            tar.add(folder / path, path)
    expected["path", "label"].write_parquet(table := folder / "labels.parquet")
    for given in (tmp_path / "a.zip", tmp_path / "a.tar", f"memory://{tmp_path.name}", table):
        assert rennet.check(given).equals(expected)


def test_a_table_beside_unlabelled_images_is_the_next_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"{path},{path[:-5]}" for path in plain(folder="")]
    write_files(tmp_path, plain(folder="") | {"t.csv": "\n".join(["file,label", *lines]).encode()})
    step = shlex.split(command(".").splitlines()[-1])[2:]
    first = command(*step)
    assert "in 3 classes" in first
    assert command(*step) == first and not list(tmp_path.glob("*.bak"))
    table = rennet.check(".", labels="t.csv", leave_out="Red")
    assert dropped(table.filter(status="ok")) == {f"red{n}.jpg": "left_out" for n in range(3)}
    with pytest.raises(rennet.RennetError, match="has the label 'pink'"):
        rennet.check(".", labels="t.csv", leave_out="pink")


@pytest.mark.parametrize("option", ["out", "report"])
@pytest.mark.parametrize(
    "target", ["s/red/red0.jpg", "s/notes.txt", "t.csv", "link.csv", "other.jpg", "s", "t.csv/x"]
)
def test_no_output_replaces_the_users_files(tmp_path, empty_cache, option, target):
    write_files(tmp_path / "s", plain() | {"notes.txt": b"notes"})
    write_files(tmp_path, {"t.csv": b"path,label\nred0,red\n", "other.jpg": tinted("red", 9)})
    (tmp_path / "link.csv").symlink_to(tmp_path / "s/notes.txt")
    before = read_files(tmp_path)
    with pytest.raises(rennet.RennetError, match=f"--{option}"):
        rennet.check(tmp_path / "s", labels=tmp_path / "t.csv", **{option: tmp_path / target})
    assert read_files(tmp_path) == before and not read_files(empty_cache)


def test_awkward_labels_stay_text(tmp_path):
    files = {f"{name}/{n}.jpg": tinted("red", n) for n, name in enumerate(AWKWARD)}
    out, report = tmp_path / "out.csv", tmp_path / "out.html"
    report.write_text("mine")
    rennet.check(write_files(tmp_path / "s", files), out=out, report=report)
    assert "\n'=1+1/1.jpg,'=1+1," in out.read_text("utf-8")
    assert "<img src=x>" not in report.read_text("utf-8")
    assert (tmp_path / "out.html.1.bak").read_text() == "mine"


def test_a_format_that_gives_the_class_away_is_named(tmp_path):
    files = {p: data for p, data in plain(13).items() if not p.startswith("blue")}
    files |= {f"blue/{n}.jpg": tinted("blue", n, "PNG") for n in range(8)}
    output = said(command(write_files(tmp_path, files)))
    assert "Format alone predicts the class: 'blue'. In 'blue' it is typically 100% PNG" in output


def test_a_small_archive_with_peoples_errors_is_not_called_clean(shared, tmp_path):
    rows = pl.read_csv(shared / "cifar10n/labels.csv", infer_schema=False)[:400]
    files = {
        f"{label}/{image}.jpg": (shared / f"cifar10n/images/{image}.jpg").read_bytes()
        for image, label in rows["image", "worst"].rows()
    }
    wrong = {
        f"{row[1]}/{row[0]}.jpg"
        for row in rows["image", "worst", "true"].rows()
        if row[1] != row[2]
    }
    dropped = set(rennet.check(write_files(tmp_path, files)).filter(reason="wrong_label")["path"])
    assert len(dropped & wrong) >= max(len(wrong) / 3, 0.9 * len(dropped))
