"""Real signals, a full disk, no network and a shared cache, beside an undisturbed run."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import chdir, suppress
from resource import RLIMIT_FSIZE, getrlimit, setrlimit

import dvc.api
import psutil
import pytest
from PIL import ImageOps

import rennet
from helpers import (
    commit,
    encode,
    linked_archive,
    read_files,
    run,
    set_params,
    tinted_files,
    wait_for,
)
from rennet.stages import run_stage
from scenery import frame_of, photograph

TRAIN = "train mobilenetv3_small_050 raw 42"
STAGES = (
    "survey, decisions, ingest, fingerprint, embed, embed_more, off_topic, filter, group, "
    f"canonicalize, split, cleanse, zero_shot, probe raw, probe cleansed, {TRAIN}, baselines, "
    "cross_validate, mistakes, audit, evaluate, truth, report, headline"
).split(", ")

# Runs a stage that reports each step and, at the one named, waits while its workers go on.
PAUSING = """
import re, sys, time
from rennet.base import progress
from rennet.stages import run_stage
from rennet.project import cache

def note(message):
    print(message, flush=True)
    if re.match(sys.argv[1], message):
        time.sleep(600)

progress.note = note
progress.SECONDS_BETWEEN_LOG_LINES = cache.SECONDS_BETWEEN_WRITES = 0
run_stage(*sys.argv[2:])
"""


def make_project(folder, order):
    files = tinted_files(12, ["red", "dark red", "green"]) | {"red/page.jpg": b"<html>"}
    for i in range(3):
        files[f"red/photograph {i}.jpg"] = encode(photograph(i))
        files[f"green/mirrored {i}.jpg"] = encode(ImageOps.mirror(photograph(i)))
        files[f"green/frame {i}.jpg"] = encode(frame_of(0, i))
    root = folder / "project"
    rennet.init(root, linked_archive(root, dict(order(files.items()))))
    set_params(
        root,
        probe__arms=["raw", "cleansed"],
        probe__more_encoders=[],
        cleanse__probes=["embed"],
        filter__keep=["blurry colours", "colourful shapes"],
        filter__drop=["a black square"],
        filter__threshold=0.001,
        train__backbones=[TRAIN.split()[1]],
        train__arms=["raw"],
        train__pretrained=False,
        train__epochs=3,
        train__image_size=32,
        evaluate__draws=200,
    )
    return root


def outputs(root):
    return read_files(root / "data") | read_files(root / "metrics")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("undisturbed"), sorted)
    with chdir(root):
        for stage in STAGES:
            run_stage(*stage.split())
    return root


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def stop(root, stage, at, how):
    """Ctrl-C reaches a whole process group, and SIGKILL the stage alone. Returns what it said."""
    words = [sys.executable, "-c", PAUSING, at, *stage.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(words, cwd=root, start_new_session=True, **pipes) as process:
        said = ""
        while not re.match(at, line := process.stdout.readline()):
            assert line, said
            said += line
        workers = process.children(recursive=True)
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        said += line + process.stdout.read()
        assert process.wait() == (130 if how == signal.SIGINT else -how)
    assert "Traceback" not in said
    assert workers or stage not in ("fingerprint", "embed")
    wait_for(lambda: not any(map(is_running, workers)))
    return said


def test_a_run_that_is_stopped_in_each_long_stage_ends_as_an_undisturbed_one(
    undisturbed, tmp_path, empty_cache, monkeypatch
):
    """It also has no network, one core, an empty cache, and its files written in another order."""
    root = make_project(tmp_path, lambda files: sorted(files, reverse=True))
    with socket.create_server(("127.0.0.1", 0)) as closed:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
    for name in ("LOKY_MAX_CPU_COUNT", "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "PYTHONHASHSEED"):
        monkeypatch.setenv(name, "1")
    # Where Ctrl-C comes, where SIGKILL comes in the next try, and what shows that this one went on.
    stops = {
        "ingest": ("Writing shards: 1", "Writing shards: 1", ""),
        "fingerprint": ("Decoding images: 9 of 46", "Decoding images: 9 ", "9 of 37"),
        "embed": ("Embedding images: 9 of 45", "Embedding images: 9 ", "9 of 36"),
        "group": ("Finding keypoints: 9 of 45", "Comparing: 2", "keypoints: 9 of 36"),
        "probe raw": ("Fitting the probe: 1", "Fitting the probe: 2", ""),
        TRAIN: ("epoch 1/3", "epoch 2/3", "Going on after epoch 1"),
    }
    for stage in STAGES:
        if stage in stops:
            first, second, resumed = stops[stage]
            stop(root, stage, first, signal.SIGINT)
            assert resumed in stop(root, stage, second, signal.SIGKILL)
        run(root, "python", "src/stage.py", *stage.split())
    expected = outputs(undisturbed)
    assert [name for name, data in outputs(root).items() if data != expected.pop(name)] == []
    assert not expected and not list(empty_cache.glob("checkpoint-*"))


def queue_logs(root):
    return [path.read_text(errors="replace") for path in root.glob(".dvc/tmp/exps/**/*.out")]


def test_two_queued_experiments_share_an_empty_cache(undisturbed, tmp_path, empty_cache):
    commit(root := make_project(tmp_path, sorted))
    run(root, "dvc", "exp", "run", "--queue", "--name", "a", "-S", "ingest.shard_mb=64,65", "group")
    run(root, "dvc", "exp", "run", "--run-all", "--jobs", "2")
    assert run(root, "dvc", "queue", "status").count("Success") == 2, queue_logs(root)
    for name in ("a-1", "a-2"):
        for table in ("data/features.parquet", "data/links.parquet"):
            stored = dvc.api.read(table, str(root), name, mode="rb")
            assert stored == (undisturbed / table).read_bytes()


@pytest.mark.parametrize("stage", ["ingest", "fingerprint", "split", "probe raw", "report"])
def test_a_disk_that_takes_no_more_leaves_no_half_of_a_table(undisturbed, tmp_path, capsys, stage):
    root, usual = shutil.copytree(undisturbed, tmp_path / "copy"), getrlimit(RLIMIT_FSIZE)
    with chdir(root):
        setrlimit(RLIMIT_FSIZE, (2000, usual[1]))
        try:
            with pytest.raises(SystemExit):
                run_stage(*stage.split())
        finally:
            setrlimit(RLIMIT_FSIZE, usual)
        assert "Make room on" in capsys.readouterr().err
        assert stage == "ingest" or outputs(root) == outputs(undisturbed)
        run_stage(*stage.split())
    assert outputs(root) == outputs(undisturbed)
