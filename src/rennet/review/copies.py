"""The gallery in which the user joins and separates copies."""

from collections.abc import Sequence

import polars as pl

from rennet.copies.copy_fixes import copy_decisions, cuts_for, parse_copy_fixes
from rennet.curation.decisions import Decision
from rennet.curation.files import read_optional
from rennet.project.paths import COPY_FIXES, LEDGER, LINKS, Project
from rennet.review.gallery import Action, Item, PictureRow

NOW = {
    "copy": "Now copies: a label keeps only one",
    "scene": "Now one scene: both are kept",
    "part": "Now a part and its whole: both are kept",
    "refused": "Now unrelated: both are kept",
}


class CopyGallery:
    title, table = "Copies", COPY_FIXES
    question = "Are these the same photograph? The closest calls come first."
    when_empty = "There is no pair left to decide."
    actions: Sequence[Action] = (Action("y", "Same photograph"), Action("n", "Different"))

    def __init__(self, project: Project, images: pl.DataFrame) -> None:
        self.project, self.names = project, list[str]()
        self.files = project.read(LEDGER)
        shown = images["md5"].implode()
        links = project.read(LINKS).filter(pl.col("a").is_in(shown), pl.col("b").is_in(shown))
        # Show the closest calls first: alternate the weakest copy links with the strongest other
        # links.
        is_copy = pl.col("kind") == "copy"
        weakness = pl.coalesce("agreement", pl.sum_horizontal("dhash_bits", "ahash_bits") / -128)
        closeness = pl.when(is_copy).then(weakness).otherwise(-pl.col("inliers"))
        turn = closeness.fill_null(0).rank("ordinal").over(is_copy)
        self.links = links.sort(turn, ~is_copy).with_columns(
            id=pl.concat_str(pl.min_horizontal("a", "b"), pl.max_horizontal("a", "b"))
        )

    def items(self, shown: set[str], count: int) -> list[Item]:
        fixes = parse_copy_fixes(read_optional(self.project, self.table), self.table)
        done = [*shown, *map("".join, copy_decisions(fixes, self.files))]
        return [
            Item(
                row["id"],
                NOW[row["kind"]],
                row["evidence"],
                [PictureRow(row[f"path_{end}"], [row[end]]) for end in "ab"],
            )
            for row in self.links.filter(~pl.col("id").is_in(done))
            .head(count)
            .iter_rows(named=True)
        ]

    def decide(self, item: str, key: str, text: str) -> tuple[list[Decision], str]:
        row = {link["id"]: link for link in self.links.filter(id=item).iter_rows(named=True)}[item]
        same, said = ("yes", "Same photograph") if key == "y" else ("no", "Different")
        ends = {"path": row["path_a"], "other_path": row["path_b"]}
        return [ends | {"same": same, "md5": row["a"], "other_md5": row["b"]}], said

    def check(self, data: bytes) -> None:
        cuts_for([], copy_decisions(parse_copy_fixes(data, self.table), self.files))
