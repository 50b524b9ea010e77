"""A merge map as arrays, over the classes of one model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Ints


@dataclass(frozen=True)
class Merged:
    """A canonical class with several raw members. `origin` is rule, user or confusions."""

    name: str
    members: Ints
    kind: str
    origin: str


@dataclass(frozen=True)
class ClassMap:
    """The canonical class `names`, and the canonical index of each raw class.

    Canonical classes are numbered in order of their first raw member, which breaks ties.
    """

    names: list[str]
    canonical_of: Ints
    merged: list[Merged]

    @staticmethod
    def of(classes: Sequence[str], merge_map: pl.DataFrame) -> "ClassMap":
        """Build it from a merge map that has a row for each raw class, and perhaps others."""
        rows = pl.DataFrame({"raw": classes}).join(merge_map, on="raw", maintain_order="left")
        groups = (
            rows.with_row_index()
            .group_by("canonical", maintain_order=True)
            .agg("index", pl.first("kind"), "origin")
        )
        canonical_of, merged = np.zeros(len(classes), dtype=np.int64), []
        for number, (name, members, kind, origins) in enumerate(groups.iter_rows()):
            canonical_of[members] = number
            if len(members) > 1:
                origin = next(
                    source for source in ("confusions", "rule", "user") if source in origins
                )
                merged.append(Merged(name, np.array(members), kind, origin))
        return ClassMap(groups["canonical"].to_list(), canonical_of, merged)
