"""The gallery in which the user joins and separates copies."""

from collections.abc import Sequence

import polars as pl

from rennet.copies.copy_fixes import CopyDecisions, copy_decisions, cuts_for, parse_copy_fixes
from rennet.project.paths import COPY_FIXES, LINKS
from rennet.review.gallery import Answer, Item, PictureRow, Progress, Verdict
from rennet.review.live_table import LiveTable
from rennet.review.run import Run

ANSWERS = {True: Answer("Same photograph"), False: Answer("Different")}
NOW = {
    "copy": "Now copies: a label keeps only one",
    "scene": "Now one scene: both are kept",
    "part": "Now a part and its whole: both are kept",
    "refused": "Now unrelated: both are kept",
}


def saved_copies(run: Run) -> LiveTable[CopyDecisions]:
    return LiveTable(
        run.project,
        COPY_FIXES,
        lambda data: copy_decisions(parse_copy_fixes(data, COPY_FIXES), run.ledger),
    )


class CopyGallery:
    table, keys = COPY_FIXES, "yn"

    def __init__(self, run: Run) -> None:
        self.saved = run.once(saved_copies)
        shown = run.images["md5"].implode()
        links = run.project.read(LINKS).filter(pl.col("a").is_in(shown), pl.col("b").is_in(shown))
        # Show the closest calls first: alternate the weakest copy links with the strongest other
        # links.
        is_copy = pl.col("kind") == "copy"
        weakness = pl.coalesce("agreement", pl.sum_horizontal("dhash_bits", "ahash_bits") / -128)
        closeness = pl.when(is_copy).then(weakness).otherwise(-pl.col("inliers"))
        turn = closeness.fill_null(0).rank("ordinal").over(is_copy)
        self.links = links.sort(turn, ~is_copy).with_columns(
            id=pl.concat_str(pl.min_horizontal("a", "b"), pl.max_horizontal("a", "b"))
        )

    def _answers(self) -> dict[str, Answer]:
        return {"".join(pair): ANSWERS[same] for pair, (same, _) in self.saved.now().items()}

    def _other_than(self, ids: Sequence[str]) -> pl.DataFrame:
        return self.links.filter(~pl.col("id").is_in(ids))

    def items(self, shown: set[str], count: int) -> list[Item]:
        return self._items(self._other_than([*shown, *self._answers()]).head(count))

    def cards(self, ids: Sequence[str]) -> list[Item]:
        return self._items(self.links.filter(pl.col("id").is_in(ids)))

    def _items(self, links: pl.DataFrame) -> list[Item]:
        answers = self._answers()
        return [
            Item(
                row["id"],
                NOW[row["kind"]],
                row["evidence"],
                [PictureRow(row[f"path_{end}"], [row[end]]) for end in "ab"],
                answers.get(row["id"]),
            )
            for row in links.iter_rows(named=True)
        ]

    def progress(self) -> Progress:
        remaining = len(self._other_than(list(self._answers())))
        return Progress(len(self.links) - remaining, remaining)

    def decide(self, item: str, key: str, text: str) -> Verdict:
        row = {link["id"]: link for link in self.links.filter(id=item).iter_rows(named=True)}[item]
        ends = {"path": row["path_a"], "other_path": row["path_b"]}
        answer = {"same": "yes" if key == "y" else "no", "md5": row["a"], "other_md5": row["b"]}
        return Verdict([ends | answer], ANSWERS[key == "y"])

    def check(self, data: bytes) -> None:
        cuts_for([], self.saved.parse(data))
