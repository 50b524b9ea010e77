"""The per-image stages on a real Ray cluster of two nodes, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from huggingface_hub import constants
from PIL import ImageOps

import rennet
from helpers import encode, run, set_params, tinted_files, wait_for, write_files
from rennet.project import cluster
from rennet.stages import run_stage
from scenery import photograph

TABLES = "files", "features", "groups", "links"
# Ray would swap 127.0.0.1 for the machine's outer address.
HEAD = "127.0.0.2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill(node):
    with suppress(psutil.NoSuchProcess):
        for process in [*node.children(recursive=True), node]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture
def nodes(monkeypatch):
    """The cluster's address, and its second node."""
    if sys.platform != "linux":
        pytest.skip("Only Linux has several loopback addresses")
    home = Path(tempfile.mkdtemp())  # Short, since it holds sockets.
    # Even with statistics off, a head asks three clouds' metadata servers where it runs unless this
    # file exists, and reports that statistics are off unless it has nowhere to.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {
        "HOME": str(home),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_health_check_period_ms": "500",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    run(home, "ray", "get-auth-token", "--generate")
    port, started = free_port(), []
    head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={home}"]
    try:
        for number, role in enumerate((head, [f"--address={HEAD}:{port}"])):
            own = f"--node-ip-address=127.0.0.{2 + number}"
            common = ["--block", own, "--num-cpus=1", "--num-gpus=0"]
            with (log := home / f"{number}.log").open("w") as out:
                words = ["ray", "start", *role, *common, "--object-store-memory=200000000"]
                started.append(psutil.Popen(words, stdout=out, stderr=out))
            wait_for(lambda log=log: "block forever" in log.read_text() or started[-1].poll())
            assert started[-1].poll() is None, log.read_text()
        yield f"{HEAD}:{port}", started[1]
    finally:
        for node in started:
            kill(node)
        shutil.rmtree(home, ignore_errors=True)


def is_working(node):
    with suppress(psutil.NoSuchProcess):
        return any("ray::_run" in "".join(p.cmdline()) for p in node.children(recursive=True))


@pytest.fixture
def project(tmp_path, monkeypatch, empty_cache):
    files = tinted_files(24) | {"red/page.jpg": b"<html>"}
    for i in range(3):
        files[f"red/photograph {i}.jpg"] = encode(photograph(i))
        files[f"blue/mirrored {i}.jpg"] = encode(ImageOps.mirror(photograph(i)))
    rennet.init(tmp_path / "project", write_files(tmp_path / "images", files))
    monkeypatch.chdir(tmp_path / "project")
    run_stage("survey")
    run_stage("ingest")
    return tmp_path / "project"


def test_the_tables_equal_the_local_ones_though_a_node_is_killed(project, nodes, empty_cache):
    def take_tables():
        paths = [project / f"data/{name}.parquet" for name in TABLES]
        tables = [path.read_bytes() for path in paths]
        for path in paths:
            path.unlink()
        return tables

    for stage in ("fingerprint", "embed", "group"):
        run_stage(stage)
    local, (address, second) = take_tables(), nodes
    shutil.rmtree(empty_cache)

    storage = project.parent / "shared storage"
    set_params(project, cluster__address=address, cluster__storage=f"file://{storage}")
    run(project, "python", "src/stage.py", "fingerprint")
    assert len(os.listdir(storage)) == len(list(project.glob("data/raw/snapshot/*.tar")))  # noqa: PTH208
    with subprocess.Popen(["python", "src/stage.py", "embed"], cwd=project) as embedding:
        wait_for(lambda: is_working(second))
        kill(second)
    assert embedding.returncode == 0
    set_params(project, cluster__storage=None)
    run(project, "python", "src/stage.py", "group")
    assert take_tables() == local


@pytest.mark.parametrize(
    ("storage", "message"),
    [
        ("nowhere://bucket", "cluster.storage is 'nowhere://bucket'"),
        (None, "No Ray cluster can be"),
    ],
)
def test_a_wrong_address_or_storage_is_named(project, capsys, storage, message):
    set_params(project, cluster__address=f"127.0.0.1:{free_port()}", cluster__storage=storage)
    with pytest.raises(SystemExit):
        run_stage("fingerprint")
    assert message in capsys.readouterr().err


def test_a_worker_names_a_shard_that_it_lacks_and_a_version_that_differs(tmp_path):
    file = cluster.Shared(str(tmp_path / "shard.tar"), 0, 1, "")
    read, versions = cluster.Shared.read_bytes, cluster._versions()
    assert "can't read" in cluster._run(read, [file], versions).cause
    (tmp_path / "shard.tar").write_bytes(b"other bytes")
    assert "is damaged" in cluster._run(read, [file], versions).cause
    assert "lacks 'pillow 1.0'" in cluster._run(read, [file], versions | {"pillow 1.0"}).cause
