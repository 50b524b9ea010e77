"""One new file, added to a copy of the package, must be all that a new check needs."""

import json
import os
import shutil
import subprocess
import sys

import polars as pl
import pytest

import rennet
from helpers import encode, picture, run, set_params, tinted_files, write_files
from rennet.project.code_digests import PACKAGE, stage_digests
from rennet.stages import run_stage

NEW_CHECK = """
import numpy as np

from rennet.images.checks.definition import PixelCheck

CHECK = PixelCheck(
    name="all_red",
    description="it has no colour but red",
    param="redness",
    threshold=0.99,
    flags_above=True,
    score=lambda image: np.asarray(image.rgb())[..., 0].sum() / np.asarray(image.rgb()).sum(),
)
"""
# Runs the stages that follow from a check, and prints what the report and review would show. Random
# features stand in for the `embed` stage, and the filter's table for the ledger.
USE_THE_CHECK = """
import json, pathlib, types
import numpy as np, polars as pl
from rennet import RennetError
from rennet.images.quality import parse_quality
from rennet.project.code_digests import stage_digests
from rennet.project.paths import FEATURES, FILES, FILTERED, OFF_TOPIC, Project
from rennet.report.sections.files import the_filter
from rennet.review.filtering import FilterGallery
from rennet.stages import run_stage

project = Project(pathlib.Path.cwd())
run_stage("fingerprint")
md5s = project.read(FILES)["md5"].unique().sort()
features = np.random.default_rng(0).normal(size=(len(md5s), 8)).astype(np.float16)
project.write(FEATURES, pl.DataFrame({"md5": md5s, "features": features}))
project.write(OFF_TOPIC, project.read(FILES).select("path", off_topic=0.0))
run_stage("filter")
files = project.read(FILTERED)
blocks = the_filter(types.SimpleNamespace(project=project, files=files))
images = files.select("path", "label", "md5", fate=pl.lit("train"))
cards = FilterGallery(project, images, files, []).items(set(), 99)
try:
    parse_quality({"drop": ["red"]})
except RennetError as error:
    refusal = error.cause
shown = {
    "report": [f"{block.title}. {block.note}" for block in blocks if block.kind == "strip"],
    "review": [card.note for card in cards],
    "refusal": refusal,
    "digests": stage_digests(),
}
print(json.dumps(shown))
"""


def test_a_new_file_gives_a_score_a_flag_a_param_and_a_description(tmp_path, monkeypatch):
    files = tinted_files(3) | {"red/pure.png": encode(picture(9, tint=(1, 0, 0)), "PNG")}
    root, site = tmp_path / "project", tmp_path / "site"
    rennet.init(root, write_files(tmp_path / "images", files))
    monkeypatch.chdir(root)
    for stage in ("survey", "ingest", "fingerprint"):  # The cache now has scores without it.
        run_stage(stage)
    before = pl.read_parquet("data/files.parquet")

    shutil.copytree(PACKAGE, site / "rennet")
    (site / "rennet/images/checks/all_red.py").write_text(NEW_CHECK)
    set_params(root, quality__drop=["all_red"], quality__redness=0.95)
    printed = run(root, sys.executable, "-c", USE_THE_CHECK, PYTHONPATH=str(site))
    shown = json.loads(printed.splitlines()[-1])

    after = pl.read_parquet("data/files.parquet")
    assert after.drop("redness").equals(before)
    assert after.filter(pl.col("redness") == 1)["path"].to_list() == ["red/pure.png"]
    dropped = pl.read_parquet("data/filtered.parquet").filter(keep=False)
    assert dropped["path", "reason", "detail"].rows() == [
        ("red/pure.png", "low_quality", "all_red")
    ]
    flagged = pl.read_csv("data/flagged.csv").filter(path="red/pure.png").row(0, named=True)
    assert "all_red" in flagged["flags"].split() and flagged["redness"] == 1

    assert "1 flagged all_red. Flagged because it has no colour but red. " in shown["report"]
    [note] = [note for note in shown["review"] if "all_red: it has no colour but red" in note]
    assert note.startswith("red/pure.png")
    assert "odd_aspect, all_red" in shown["refusal"]
    rerun = {name for name, digest in stage_digests().items() if digest != shown["digests"][name]}
    assert {"fingerprint", "filter", "report"} <= rerun
    assert rerun.isdisjoint({"ingest", "embed", "cleanse", "probe", "train"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"redness"', '"size"', "has the param 'size', which is taken"),
        ('"redness"', '"contrast"', "has the param 'contrast', which is taken"),
        ('"all_red"', '"dark"', "has the name 'dark', which is taken"),
        ("image: np", "image: 1 / 0 + np", "The check 'all_red' failed on an image"),
    ],
)
def test_a_mistake_in_a_new_check_is_named(tmp_path, old, new, message):
    root, site = tmp_path / "project", tmp_path / "site"
    rennet.init(root, write_files(tmp_path / "images", tinted_files(1)))
    shutil.copytree(PACKAGE, site / "rennet")
    (site / "rennet/images/checks/all_red.py").write_text(NEW_CHECK.replace(old, new))
    for stage in ("survey", "ingest", "fingerprint"):
        done = subprocess.run(
            [sys.executable, "src/stage.py", stage],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            break
    assert message in done.stderr and "Traceback" not in done.stderr
