"""The models that a run compares with, though no param names them.

They are the probe on each baseline (`split/scrape.py`), the probe with one encoder on the first of
those, and `random_removal` beside `cleansed`. Only their predictions are stored, under
`data/baselines`.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from rennet.gain.evaluation import ONE_ENCODER
from rennet.project.paths import BASELINES, RUNS, Project, arm_file
from rennet.split.arms import same_training
from rennet.split.scrape import baseline_arms
from rennet.training.cells import cell_name, named_cells

# One model's cells, each as its arm and its seed. The probe has no seed.
Named = list[tuple[str, int | None]]


@dataclass(frozen=True)
class Lineup:
    """All the cells that a run compares, whether the params name them or not."""

    project: Project

    @cached_property
    def named(self) -> dict[str, Named]:
        return named_cells(self.project.params)

    @cached_property
    def cells(self) -> dict[str, Named]:
        """The (arm, seed) of each cell, by model, the headline's model first."""
        cells = {model: list(named) for model, named in self.named.items()}
        if any(arm == "raw" for named in cells.values() for arm, _ in named):
            cells.setdefault("probe", []).extend((arm, None) for arm in ("raw", *self._baselines))
            if self.project.params.probe.more_encoders:
                cells["probe"].append((ONE_ENCODER, None))
        for named in cells.values():
            named += [("random_removal", seed) for arm, seed in named if arm == "cleansed"]
        return {model: list(dict.fromkeys(named)) for model, named in cells.items()}

    def table(self, arm: str) -> pl.DataFrame:
        if arm not in self._tables:
            self._tables[arm] = self.project.read(arm_file(arm))
        return self._tables[arm]

    def trained_as(self, model: str, arm: str, seed: int | None) -> str:
        """The arm whose cell serves for `arm`: a later one with the same images, or itself."""
        if (arm, seed) in self.named.get(model, []):
            return arm
        baselines = list(self._baselines)
        following = dict(zip(baselines, [*baselines[1:], "raw"], strict=True))
        later = (following | {"random_removal": "cleansed"}).get(arm)
        if later and same_training(self.table(arm), self.table(later)):
            return self.trained_as(model, later, seed)
        return arm

    def folder(self, model: str, arm: str, seed: int | None) -> Path:
        arm = self.trained_as(model, arm, seed)
        parent = RUNS if (arm, seed) in self.named.get(model, []) else BASELINES
        return self.project / parent / cell_name(model, arm, seed)

    def to_train(self) -> list[tuple[str, str, int | None]]:
        """The (model, arm, seed) of each cell that is not named, and that no other cell serves."""
        return [
            (model, arm, seed)
            for model, cells in self.cells.items()
            for arm, seed in cells
            if (arm, seed) not in self.named.get(model, [])
            and self.trained_as(model, arm, seed) == arm
        ]

    @cached_property
    def _baselines(self) -> dict[str, pl.DataFrame]:
        scrape, raw = (self.project.read(arm_file(name)) for name in ("scrape", "raw"))
        return baseline_arms(scrape, raw)

    @cached_property
    def _tables(self) -> dict[str, pl.DataFrame]:
        return self._baselines | {ONE_ENCODER: self._baselines["scraped"]}
