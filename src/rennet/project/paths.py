"""A project's folder: its params, and where each stage's files lie."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.config import Params, parse_params, read_yaml
from rennet.project.formats import read_json, read_parquet, write_json, write_parquet
from rennet.project.locations import Location, Url, locate

# dvc.yaml states this number. Raise both when a stage's command, inputs or outputs change.
PIPELINE_KEY, PIPELINE = "rennet_pipeline", 2
# The value of `archive` for which `survey` generates the sample, if that folder is missing.
SAMPLE_ARCHIVE = "synthetic-sample"

VERSION = "data/version.txt"
CODE = "data/code"
WEIGHTS = "data/weights.txt"
DECISIONS = "data/decisions.txt"
LISTING = "data/listing.parquet"
# Not data/raw itself: people keep their own images there, and `dvc exp run` empties every output
# before any stage could object.
SNAPSHOT = "data/raw/snapshot"
FILES = "data/files.parquet"
OTHER_COLUMNS = "data/other_columns.parquet"
MANIFEST_COPY = "data/manifest_copy.parquet"
UNMATCHED_ROWS = "data/unmatched_rows.csv"
FEATURES = "data/features.parquet"
MORE_ENCODERS = "data/more_encoders.txt"
MORE_FEATURES = "data/more_features.parquet"
OFF_TOPIC = "data/off_topic.parquet"
FILTERED = "data/filtered.parquet"
RETENTION = "data/retention.csv"
FLAGGED = "data/flagged.csv"
TO_LABEL = "data/to_label.csv"
GROUPS = "data/groups.parquet"
LINKS = "data/links.parquet"
MERGE_MAP = "data/merge_map.csv"
LEDGER = "data/ledger.parquet"
CLEANSE = "data/cleanse.parquet"
VAL_DOUBTS = "data/val_doubts.parquet"
LOOK_ALIKES = "data/look_alikes.parquet"
EXAMPLES = "data/examples.png"
ARMS = "data/arms"
RUNS = "data/runs"
BASELINES = "data/baselines"
TEST_PREDICTIONS = "data/test_predictions.parquet"
CV_PREDICTIONS = "data/cv_predictions.parquet"
TRUTH_QUEUE = "data/truth_queue.csv"
DEPARTED = "data/departed.csv"
SUMMARY = "data/summary.txt"
REPORT = "data/report.html"
AUDIT_TABLES = "data/audit_tables"
RESULT_TABLES = "data/result_tables"
MISTAKE_TABLES = "data/mistake_tables"
PLOTS = "data/plots"
DECOMPOSITION = "data/decomposition.json"
METRICS = "metrics"

CURATION = "curation"
FILTER_LABELS = "curation/filter_labels.csv"
MERGES = "curation/merges.csv"
CATALOG = "curation/catalog.csv"
PINS = "curation/split.csv"
LABEL_FIXES = "curation/labels.csv"
COPY_FIXES = "curation/copies.csv"
TRUTH = "curation/truth.csv"
# A spreadsheet would not keep a version inside the tables, so this file holds it for all of them.
CURATION_FORMAT = "curation/format.json"
HISTORY = "curation/.history"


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
    def archive(self) -> Location:
        if isinstance(location := locate(self.params.archive), Url):
            return location
        return self.checkout / os.path.expanduser(location)  # noqa: PTH111

    def require_upgraded(self) -> None:
        """Refuse to run a stage of a `dvc.yaml` that another release of Rennet wrote."""
        self.refuse_newer_pipeline()
        if self._pipeline() < PIPELINE:
            raise RennetError(
                "This project is from an earlier Rennet: run `rennet upgrade`, then `rennet pin` "
                "to keep its split.",
                "",
            )

    def refuse_newer_pipeline(self) -> None:
        if self._pipeline() > PIPELINE:
            raise RennetError("This project's dvc.yaml is from a newer Rennet.", "Upgrade Rennet.")

    def _pipeline(self) -> int:
        """The pipeline number in dvc.yaml, or 0. Parsing the YAML would cost each stage 0.05 s."""
        stated = re.search(rb"%b: (\d+)" % PIPELINE_KEY.encode(), (self / "dvc.yaml").read_bytes())
        return int(stated[1]) if stated else 0

    def __truediv__(self, name: str) -> Path:
        return self.root / name

    def read(self, name: str) -> pl.DataFrame:
        return read_parquet(self / name)

    def write(self, name: str, table: pl.DataFrame) -> None:
        write_parquet(self / name, table)

    def read_metrics(self, name: str) -> dict[str, Any]:
        return read_json(self / METRICS / f"{name}.json")

    def write_metrics(self, name: str, values: dict[str, Any]) -> None:
        write_json(self / METRICS / f"{name}.json", values)


def arm_file(arm: str) -> str:
    return f"{ARMS}/{arm}.parquet"
