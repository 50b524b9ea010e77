"""A small project that needs no model: its features and `off_topic` scores are planted.

Each class has a direction of its own, and so have the logos, which lie in every class. The other
stages are the real ones.
"""

import numpy as np
import polars as pl

import rennet
from helpers import encode, linked_archive, picture, set_params
from rennet.base.arrays import STORED
from rennet.encoders.feature_table import write_features
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project.paths import AUDIT_TABLES, CLEANSE, FILES, OFF_TOPIC, Project
from reviewing import run_stages

CLASSES = {"brie": 60, "comté": 60, "<b>feta": 60, "small": 10, "tiny": 3}
WIDTH, LOGOS = 48, 8


def archive():
    files = {}
    for k, (label, count) in enumerate(CLASSES.items()):
        names = [f"{i:02}" for i in range(count)]
        if count > 10:
            names += [f"logo {i}" for i in range(LOGOS)] + ["alien"]
        files |= {f"{label}/{n}.jpg": encode(picture([k, i])) for i, n in enumerate(names)}
    for i in range(4):  # Several, so that one is outside the test set.
        files[f"brie/copy {i}.jpg"] = encode(picture([0, i]), quality=60)
    files["comté/both.jpg"] = files["brie/both.jpg"] = encode(picture(99))
    files["brie/page.jpg"] = b"<html>Not found</html>"
    rows = [
        f"{path},{path.split('/')[0]},{'bing' if n % 3 else 'flickr'},{n}"
        for n, path in enumerate(files)
    ]
    return files | {"metadata.csv": "\n".join(["file_name,label,source,rank", *rows]).encode()}


def plant(root):
    rennet.init(root, linked_archive(root, archive()))
    set_params(root, group__method="hash", probe__arms=["raw"], probe__more_encoders=[])
    run_stages(root, "survey", "decisions", "ingest", "fingerprint")
    project, rng = Project(root), np.random.default_rng(0)
    images = project.read(FILES).filter(pl.col("reason").is_null())
    distinct = images.sort("md5", "path").unique("md5", keep="first", maintain_order=True)
    features = rng.normal(0, 0.07, (len(distinct), WIDTH))
    for row, (path, label) in zip(features, distinct["path", "label"].iter_rows(), strict=True):
        row[list(CLASSES).index(label)] += 1
        row[-1] += 1.5 * ("logo" in path)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    write_features(project, distinct["md5"], features.astype(STORED), EncoderWeights())
    scores = [
        0.9 if "alien" in path else 0.3 if "logo" in path else 0.01 for path in images["path"]
    ]
    scores = pl.Series(scores) + rng.random(len(images)) / 100
    project.write(OFF_TOPIC, images.select("path", "md5", "label", off_topic=scores))
    run_stages(root, "filter", "group", "canonicalize", "split", "cleanse")
    (project / AUDIT_TABLES).mkdir()
    (project / AUDIT_TABLES / "leaks.csv").write_text("train_path,fate\n")
    doubts = project.read(CLEANSE).with_columns(doubt=pl.int_range(pl.len()) / pl.len())
    project.write(
        CLEANSE,
        doubts.with_columns(
            keep=pl.col("doubt") < pl.max("doubt"),
            preferred="label",
            canonical="label",
            failed=pl.lit(""),
            reason=pl.lit("passed"),
        ),
    )
    return root
