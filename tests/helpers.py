"""Small archives, and running the product as a user does."""

import io
import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from ruamel.yaml import YAML

REPOSITORY = Path(__file__).parents[1]
SHARED = REPOSITORY.parent / "shared" / "data"

TINTS = {"red": (1, 0.3, 0.3), "green": (0.3, 1, 0.3), "blue": (0.3, 0.3, 1)}
AWKWARD = ["<img src=x>", "=1+1", 'a,"b"', "007", "チーズ"]


def picture(seed, size=(96, 64), tint=(1, 1, 1)):
    """Smooth blotches: every seed gives other hashes, and resizing keeps them."""
    blotches = np.random.default_rng(seed).integers(0, 256, (6, 6, 3)) * np.array(tint)
    return Image.fromarray(blotches.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def encode(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def tinted_files(per_class=12, names=tuple(TINTS)):
    """Classes that differ in colour. A name takes the tint of its last word."""
    return {
        f"{name}/{i:02}.jpg": encode(picture([k, i], tint=TINTS[name.split()[-1]]))
        for k, name in enumerate(names)
        for i in range(per_class)
    }


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def linked_archive(root, files):
    """Write an archive beside the project `root`, and return the link `root/images` to it."""
    root.mkdir(parents=True, exist_ok=True)
    (root / "images").symlink_to(write_files(root.with_name(f"{root.name} archive"), files))
    return root / "images"


def read_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def run(folder, *command, status=0, **environment):
    """Run a command, check its exit status and that it shows no traceback, and return its text."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=2400,  # Only to end a hang. Grocery takes 12 minutes on one slow core.
    )
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def commit(project):
    run(project, "git", "add", "--all")
    run(project, "git", "commit", "--quiet", "--allow-empty", "--message", "A run")
    return run(project, "git", "rev-parse", "HEAD").strip()


def give_identity(project):
    run(project, "git", "config", "user.name", "Rennet")
    run(project, "git", "config", "user.email", "rennet@localhost")


def stages_run(output):
    return re.findall(r"Running stage '(.+?)'", output)


def set_params(project, **changes):
    """Keys are dotted with double underscores: `train__epochs=1`."""
    yaml = YAML()
    params = yaml.load(project / "params.yaml")
    for key, value in changes.items():
        section, _, name = key.rpartition("__")
        (params[section] if section else params)[name] = value
    yaml.dump(params, project / "params.yaml")


def metrics(project, name):
    return json.loads((project / "metrics" / f"{name}.json").read_text(encoding="utf-8"))


def ledger_of(project):
    return pl.read_parquet((project / "data/ledger.parquet").read_bytes())
