"""The commands of the README and of the walk-through, run as they are written, from a wheel."""

import re
import shutil
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from huggingface_hub import constants

from helpers import (
    REPOSITORY,
    TINTS,
    encode,
    ledger_of,
    metrics,
    picture,
    run,
    tinted_files,
    write_files,
)

# The page runs until Ctrl-C, so it gets one once it has printed its address.
REVIEW_BRIEFLY = """
rennet() {
  if [ "$1" != review ]; then command rennet "$@"; return; fi
  command rennet review > "$HOME/review.log" &
  until grep http "$HOME/review.log"; do kill -0 $!; sleep 0.2; done
  kill $!
}
"""


def blocks(name):
    return re.findall(r"```sh\n(.*?)```", (REPOSITORY / name).read_text("utf-8"), re.S)


@pytest.fixture
def shell(tmp_path):
    run(REPOSITORY, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    birds = {"red": "robin", "green": "parrot", "blue": "jay"}
    files = {re.sub(r"^\w+", lambda m: birds[m[0]], p): d for p, d in tinted_files(24).items()}
    scrape = write_files(tmp_path / "Downloads/bird-scrape", files)
    shutil.copytree(scrape / "jay", tmp_path / "Downloads/new-photos")
    robins = {f"new {i}.jpg": encode(picture([9, i], tint=TINTS["red"])) for i in range(3)}
    write_files(tmp_path / "Downloads/more-robins", robins)
    environment = {
        "HOME": str(tmp_path),
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
        "PYTHONPATH": str(tmp_path / "site"),
    }
    return lambda script: run(tmp_path, "bash", "-ec", REVIEW_BRIEFLY + script, **environment)


def test_the_walk_through(shell, tmp_path):
    output = shell("".join(blocks("docs/walkthrough.md")))
    project = tmp_path / "birds"
    assert "robin/00.jpg is in" in output and "Review at http://127.0.0.1:" in output
    assert metrics(project, "filter")["prompted"] and metrics(project, "cleanse")["ran"]
    kept = ledger_of(project).filter(pl.col("fate") != "dropped")
    assert set(kept.filter(~pl.col("path").str.contains("/new"))["reason"]) == {"pinned"}
    assert "Images: 3 added" in output and "Verdict: no clear difference" in output
    assert len(pl.read_csv(tmp_path / "birds-parquet/classes.csv")) == 3
    assert re.search(r"00.jpg\s+jay", output)
    assert "agrees with `rennet predict` on" in output and "new-photos/00.jpg\tjay\t" in output
    assert run(project, "git", "status", "--porcelain") == ""


def test_the_readmes_commands_that_need_no_project(shell, tmp_path):
    """Its first project is the walk-through's, and test_sample.py runs its experiments."""
    readme = blocks("README.md")
    [start] = (block for block in readme if "rennet init ~/birds" in block)
    assert re.sub(r"source .*\n| +#.*", "", start) == blocks("docs/walkthrough.md")[0]

    for name, folder in (("scrape", "jay"), ("data/train", "jay"), ("data/test", "robin")):
        shutil.copytree(tmp_path / "Downloads/bird-scrape" / folder, tmp_path / name)
    np.save(tmp_path / "probs.npy", np.random.default_rng(0).dirichlet([1] * 3, 30))
    np.save(tmp_path / "labels.npy", np.arange(30) % 3)
    write_files(tmp_path, {"classes.txt": b"a\nb\nc\n", "merges.csv": b"raw,canonical\na,b\n"})
    table = b"image,sender_id,label\n0,7,hat\n1,7,shirt\n2,8,hat\n"
    clothes = {f"images/{n}.jpg": data for n, data in enumerate(tinted_files(1).values())}
    write_files(tmp_path / "clothing", clothes | {"images.csv": table})
    output = shell(
        "".join(block for block in readme if block.startswith("rennet ") and block != start)
    )
    assert len(pl.read_csv(tmp_path / "check.csv")) == 24 and (tmp_path / "check.html").exists()
    assert "3 images in 2 classes" in output and "Groups: 2" in output
    assert "Photographs: 24." in output and "in train: 0." in output and "rescored" in output


def test_every_command_has_an_example_and_the_shell_can_complete_it(tmp_path):
    from typer.main import get_command

    from rennet.cli import app

    manual = (REPOSITORY / "docs/commands.md").read_text("utf-8")
    for name, command in get_command(app).commands.items():
        assert f"Example: rennet {name}" in command.epilog and f"`rennet {name}" in manual
    assert re.fullmatch(r"rennet \d\S+\n", run(tmp_path, "rennet", "--version"))
    asked = {"_RENNET_COMPLETE": "complete_bash", "COMP_WORDS": "rennet ex", "COMP_CWORD": "1"}
    assert sorted(run(tmp_path, "rennet", **asked).split()) == ["explain", "export", "export-model"]
