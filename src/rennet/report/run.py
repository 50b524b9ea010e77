"""The outputs of one run, as the report's sections and the plots read them."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rennet.project.csv_outputs import read_output
from rennet.project.fates import KEPT
from rennet.project.formats import read_json
from rennet.project.paths import (
    AUDIT_TABLES,
    DECOMPOSITION,
    FILES,
    FILTERED,
    MISTAKE_TABLES,
    RESULT_TABLES,
)
from rennet.report.facts import Facts, Json

TEXT = (
    *("label", "other", "canonical", "raw", "predicted", "confused_with"),
    *("path", "test_path", "train_path", "md5", "group", "user_group", "value"),
)


@dataclass(frozen=True)
class Run(Facts):
    @cached_property
    def files(self) -> pl.DataFrame:
        """The ledger, with sizes and the filter's scores and flags. A non-image has no `md5`."""
        pictures = self.project.read(FILES).select("path", "width", "height")
        filtered = self.project.read(FILTERED).select("path", "score", "flags", "off_topic")
        files = self.ledger.join(pictures, on="path").join(filtered, on="path", how="left")
        return files.with_columns(pl.when(pl.col("width") > 0).then("md5")).sort("path")

    @cached_property
    def images(self) -> pl.DataFrame:
        """The `files` that are kept."""
        return self.files.filter(KEPT)

    @cached_property
    def model(self) -> str:
        return next(iter(self.project.read_metrics("evaluation")))

    @cached_property
    def analysis(self) -> Json:
        """The verdict, breakdown and decomposition of `model`, as far as it has them."""
        analysis: Json = read_json(self.project / DECOMPOSITION).get(self.model, {})
        return analysis

    def audit_table(self, name: str) -> pl.DataFrame:
        return read_output(self.project / AUDIT_TABLES / f"{name}.csv", TEXT)

    def mistake_table(self, name: str) -> pl.DataFrame:
        return read_output(self.project / MISTAKE_TABLES / f"{name}.csv", TEXT)

    def result_table(self, name: str) -> pl.DataFrame:
        path = self.project / RESULT_TABLES / f"{name}.csv"
        return read_output(path, ["canonical"]) if path.exists() else pl.DataFrame()
