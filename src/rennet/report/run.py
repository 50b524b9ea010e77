"""The outputs of one run, as the report's sections read them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output
from rennet.project.fates import KEPT
from rennet.project.formats import read_json
from rennet.project.paths import (
    AUDIT_TABLES,
    DECOMPOSITION,
    FILES,
    FILTERED,
    LEDGER,
    MERGE_MAP,
    RESULT_TABLES,
    Project,
)

TEXT = (
    "label",
    "other",
    "canonical",
    "raw",
    "path",
    "test_path",
    "train_path",
    "group",
    "user_group",
    "value",
)


@dataclass(frozen=True)
class Run:
    project: Project

    @cached_property
    def files(self) -> pl.DataFrame:
        """The ledger, with the filter's scores and flags. `md5` is null for a non-image."""
        pictures = self.project.read(FILES).select("path", "width")
        filtered = self.project.read(FILTERED).select("path", "score", "flags", "off_topic")
        files = (
            self.project.read(LEDGER)
            .join(pictures, on="path")
            .join(filtered, on="path", how="left")
        )
        return files.with_columns(pl.when(pl.col("width") > 0).then("md5")).sort("path")

    @cached_property
    def kept(self) -> pl.DataFrame:
        return self.files.filter(KEPT)

    @cached_property
    def merge_map(self) -> pl.DataFrame:
        return read_merge_map(self.project / MERGE_MAP)

    @cached_property
    def analysis(self) -> dict[str, Any]:
        """The first model's verdict and decomposition, with its name as `model`."""
        model = next(iter(self.project.read_metrics("evaluation")))
        account: dict[str, Any] = read_json(self.project / DECOMPOSITION).get(model, {})
        # Changed in place: what `read_json` returns names its file if a key is missing.
        account["model"] = model
        return account

    def audit_table(self, name: str) -> pl.DataFrame:
        return read_output(self.project / AUDIT_TABLES / f"{name}.csv", TEXT)

    def result_table(self, name: str) -> pl.DataFrame:
        path = self.project / RESULT_TABLES / f"{name}.csv"
        return read_output(path, ["canonical"]) if path.exists() else pl.DataFrame()
