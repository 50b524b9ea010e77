import shutil

import numpy as np
import polars as pl
import pytest

import rennet
from helpers import encode, picture, run, write_files
from rennet.audit.user_groups import audit_user_groups, user_group_table
from rennet.cleansing.selection import Training
from rennet.config import Cleanse, Filter, parse_params
from rennet.filtering.filter_probe import run_filter
from rennet.split.units import with_units

# Each patient has one label and a look of their own, which says nothing of the label.
PATIENT = np.repeat(np.arange(60), 8)
RNG = np.random.default_rng(0)
FEATURES = (RNG.normal(size=(60, 128))[PATIENT] + RNG.normal(0, 0.3, (480, 128))).astype("float32")
IMAGES = pl.DataFrame(
    {
        **dict.fromkeys(["path", "md5", "group", "scene"], np.arange(480).astype(str)),
        "user_group": PATIENT.astype(str),
        "label": (PATIENT % 2).astype(str),
        "fate": np.select([PATIENT < 30, PATIENT < 36], ["train", "val"], "test"),
    }
).with_columns(reason=pl.lit("drawn"), given=pl.lit(None, pl.String))


def audit(images):
    params = parse_params({"archive": "."})
    return audit_user_groups(images, lambda md5s: FEATURES[md5s.cast(int).to_numpy()], params)


def test_ignoring_groups_claims_an_accuracy_that_is_not_there():
    found = audit(IMAGES)
    assert found["groups"] == {"train": 30, "val": 6, "test": 24}
    assert not any(found["sharing"].values())
    assert found["ignored"]["top1"] > 0.95 and found["ignored"]["sharing_with_train"] > 60
    assert found["kept_apart"]["low"] < 0.5 < found["kept_apart"]["high"] < 0.9


def test_a_planted_leak_is_counted():
    leaking = IMAGES.with_columns(IMAGES["fate"].clone().scatter([0, 1, 8], "test"))
    assert audit(leaking)["sharing"] == {
        "test_with_train": 3,
        "val_with_train": 0,
        "test_with_val": 0,
    }
    assert user_group_table(leaking).filter(user_group="0")["train", "test"].row(0) == (6, 2)


def test_the_archives_test_set_is_scored_with_and_without_the_dropped_images():
    dropped = (pl.col("fate") == "test") & (pl.int_range(pl.len()) % 2 == 0)
    images = IMAGES.with_columns(
        given=pl.when(dropped).then(pl.lit("train")).otherwise("fate"),
        fate=pl.when(dropped).then(pl.lit("dropped")).otherwise("fate"),
        reason=pl.when(dropped).then(pl.lit("user_group_of_test")).otherwise("reason"),
    )
    ignored, apart = (audit(images)[key] for key in ("ignored", "kept_apart"))
    assert ignored["test_images"] == apart["test_images"] == ignored["sharing_with_train"] == 96
    assert ignored["top1"] > 0.95 > 0.8 > apart["top1"]


def test_cleansing_folds_keep_groups_whole():
    train = with_units(IMAGES).filter(fate="train").with_columns(target="label")
    folds = Training.of(train, Cleanse()).folds.reshape(30, 8)
    assert (folds == folds[:, :1]).all() and len(np.unique(folds)) == 5


def test_the_filter_is_not_credited_for_knowing_a_patient():
    answers = {str(row): bool(PATIENT[row] % 4 < 2) for row in range(0, 480, 2)}
    params = Filter(c=[1.0], robust=False)
    by_image, by_group = (
        run_filter(images, FEATURES, None, answers, params).report.out_of_fold
        for images in (IMAGES.drop("user_group"), IMAGES)
    )
    assert by_image.recall.value > 0.95 > 0.75 > by_group.recall.value


@pytest.fixture
def sides(tmp_path):
    names = ["train/p1_a", "train/p2_a", "test/P2_b", "test/p3_a"]
    write_files(tmp_path, {f"{name}.jpg": encode(picture(i)) for i, name in enumerate(names)})
    return tmp_path


def leaks(train, test, **options):
    return rennet.find_leaks(train, test, method="hash", **options).drop("evidence").rows()


SHARED = [("P2_b.jpg", "p2_a.jpg", "group")]


@pytest.mark.parametrize("spelled", ["{1}", "{0}/{1}.jpg", "C:\\scans\\{0}\\{1}.jpg"])
@pytest.mark.parametrize("zipped", [False, True])
def test_leaks_reads_groups_from_one_table_for_both_sides(sides, spelled, zipped):
    rows = [
        f"{spelled.format(path.parent.name, path.stem)},00{path.stem[1]},x"
        for path in sides.glob("*/*.jpg")
    ]
    (table := sides / "t.csv").write_text("\n".join(["scan,Patient,note", *rows]))
    test = shutil.make_archive(sides / "test", "zip", sides / "test") if zipped else sides / "test"
    options = {"labels": table, "path_column": "scan", "group_column": "patient"}
    assert leaks(sides / "train", test, **options) == SHARED


def test_leaks_reads_groups_from_each_sides_metadata(sides):
    for side in ("train", "test"):
        rows = [f"{path.name},{path.stem[1]}" for path in (sides / side).iterdir()]
        (sides / side / "metadata.csv").write_text("\n".join(["file_name,patient", *rows]))
    assert leaks(sides / "train", sides / "test", group_column="patient") == SHARED


def test_leaks_exits_with_1_on_a_shared_group(sides):
    command = ["rennet", "leaks", "train", "test", "--out", "o.csv", "--method", "hash"]
    assert "train has: 1." in run(sides, *command, "--group-pattern", r"^(\w+)_", status=1)
    assert pl.read_csv(sides / "o.csv").drop("evidence").rows() == SHARED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_pattern": "nobody"}, "No image in .*train has a group"),
        ({"group_pattern": "("}, "no regular expression"),
        ({"group_column": "patient"}, "needs a table"),
        ({"labels": "t.csv"}, "Name one with --group-column"),
        ({"labels": "none.csv", "group_column": "patient"}, "is not a file"),
        ({"labels": "t.csv", "group_column": "site"}, "(?s)no column 'site'.*--group-column"),
        ({"labels": "t.csv", "group_column": "patient"}, "p1_a.jpg' is not clear"),
    ],
)
def test_groups_that_cannot_be_read_never_pass_as_no_leak(sides, monkeypatch, options, message):
    monkeypatch.chdir(sides)
    (sides / "t.csv").write_text("image,patient\np1_a,1\np1_a,2\np3_a,3\n")
    with pytest.raises(rennet.RennetError, match=message):
        leaks("train", "test", **options)
