"""A project's folder: its params, and where each stage's files lie."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.config import Params, parse_params, read_yaml
from rennet.store.formats import read_json, read_parquet, write_json, write_parquet

VERSION = "data/version.txt"
WEIGHTS = "data/weights.txt"
DECISIONS = "data/decisions.txt"
LISTING = "data/listing.parquet"
# Not data/raw itself: people keep their own images there, and `dvc exp run` empties every output
# before any stage could object.
SNAPSHOT = "data/raw/snapshot"
FILES = "data/files.parquet"
FEATURES = "data/features.parquet"
FILTERED = "data/filtered.parquet"
RETENTION = "data/retention.csv"
FLAGGED = "data/flagged.csv"
TO_LABEL = "data/to_label.csv"
GROUPS = "data/groups.parquet"
LINKS = "data/links.parquet"
MERGE_MAP = "data/merge_map.csv"
LEDGER = "data/ledger.parquet"
CLEANSE = "data/cleanse.parquet"
LOOK_ALIKES = "data/look_alikes.parquet"
EXAMPLES = "data/examples.png"
ARMS = "data/arms"
RUNS = "data/runs"
DEPARTED = "data/departed.csv"
SUMMARY = "data/summary.txt"
REPORT = "data/report.html"
AUDIT_TABLES = "data/audit_tables"
RESULT_TABLES = "data/result_tables"
DECOMPOSITION = "data/decomposition.json"
METRICS = "metrics"

CURATION = "curation"
FILTER_LABELS = "curation/filter_labels.csv"
MERGES = "curation/merges.csv"
CATALOG = "curation/catalog.csv"
PINS = "curation/split.csv"
LABEL_FIXES = "curation/labels.csv"
COPY_FIXES = "curation/copies.csv"
# A spreadsheet would not keep a version inside the tables, so this file holds it for all of them.
CURATION_FORMAT = "curation/format.json"
HISTORY = "curation/.history"

# A stored table of format 1 may lack these columns, and is read as if it held these values.
ADDED_COLUMNS = {
    FILES: dict.fromkeys(
        ["sharpness", "brightness", "contrast", "content"], pl.lit(None, pl.Float64)
    ),
    FILTERED: {
        "flags": pl.lit([], pl.List(pl.String)),
        "reason": pl.when(~pl.col("keep")).then(pl.lit("filtered")),
        "prompt_odds": pl.lit(None, pl.Float64),
        "verdict": pl.lit(None, pl.Boolean),
        "keep_unaided": pl.col("keep"),
    },
    GROUPS: {
        "overlaps": pl.lit(None, pl.List(pl.String)),
        "copy_fixes": pl.lit(0),
        "group_unaided": pl.col("group"),
        "scene_unaided": pl.col("scene"),
    },
}


@dataclass(frozen=True)
class Project:
    root: Path

    @staticmethod
    def find(start: Path) -> "Project":
        """The project that holds the folder `start`."""
        start = start.resolve()
        for folder in (start, *start.parents):
            if (folder / "dvc.yaml").is_file() and (folder / "params.yaml").is_file():
                return Project(folder)
        raise RennetError(
            f"{start} is not inside a Rennet project.",
            "Change to a project's folder, or make one with `rennet init DIR --archive PATH`.",
        )

    @cached_property
    def params(self) -> Params:
        return parse_params(read_yaml(self.root / "params.yaml"))

    @property
    def checkout(self) -> Path:
        """The user's own folder. Under `dvc exp run --temp` or `--queue`, `root` is a copy."""
        # A stage of another DVC project sets the variable too.
        named = Path(os.environ.get("DVC_ROOT", self.root))
        is_copy = self.root.resolve().is_relative_to((named / ".dvc/tmp").resolve())
        return named if is_copy else self.root

    @property
    def archive(self) -> Path:
        return self.checkout / os.path.expanduser(self.params.archive)  # noqa: PTH111

    def __truediv__(self, name: str) -> Path:
        return self.root / name

    def read(self, name: str) -> pl.DataFrame:
        table = read_parquet(self / name)
        added = ADDED_COLUMNS.get(name, {})
        return table.with_columns(**{c: fill for c, fill in added.items() if c not in table})

    def write(self, name: str, table: pl.DataFrame) -> None:
        write_parquet(self / name, table)

    def read_metrics(self, name: str) -> dict[str, Any]:
        return read_json(self / METRICS / f"{name}.json")

    def write_metrics(self, name: str, values: dict[str, Any]) -> None:
        write_json(self / METRICS / f"{name}.json", values)


def arm_file(arm: str) -> str:
    return f"{ARMS}/{arm}.parquet"
