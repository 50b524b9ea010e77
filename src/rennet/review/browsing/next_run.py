"""Try decisions out before they are saved, by splitting the files as the next run will."""

import polars as pl

from rennet.base.errors import some
from rennet.base.wording import counted
from rennet.curation.files import read_optional
from rennet.filtering.subset import OVERRULED, overrule
from rennet.merges.tables import read_merge_map
from rennet.project.fates import KEPT
from rennet.project.paths import FILES, FILTERED, GROUPS, MERGE_MAP, PINS
from rennet.review.browsing.decided import Decided
from rennet.split.pins import parse_pins
from rennet.split.splitting import describe_files, split_files


def next_ledger(decided: Decided) -> pl.DataFrame:
    """The ledger under these decisions. Raises what the `split` stage would.

    The filter's scores, the groups and the merges are those of the last run.
    """
    project, answers = decided.run.project, decided.answers
    inventory, by_user = project.read(FILES), pl.col("md5").is_in(list(answers))
    before_overruling = project.read(FILTERED).with_columns(
        pl.when(~OVERRULED).then(pl.col("reason", "detail")),
        keep=pl.col("keep") | OVERRULED,
        verdict=pl.when(by_user).then(pl.col("md5").is_in([m for m in answers if answers[m]])),
    )
    filtered = overrule(
        before_overruling, inventory, decided.given_answers | answers, decided.matches
    )
    pins = parse_pins(read_optional(project, PINS), PINS)
    files = describe_files(inventory, project.read(GROUPS), filtered, pins, decided.fixes)
    return split_files(files, filtered, read_merge_map(project / MERGE_MAP), project.params.split)


def warn_of_lost_classes(before: Decided, after: Decided) -> str:
    """A warning if `after` leaves a class too small to keep, or only hidden images of it, or ""."""
    least = after.run.project.params.split.min_images
    sizes = after.files.with_columns(leaves=before.files["stays"] & ~pl.col("stays"))
    sizes = sizes.group_by("folder").agg(
        pl.any("leaves"),
        left=pl.col("group").filter("stays").n_unique(),
        seen=pl.col("id").filter("stays").count(),
    )
    if len(unseen := sizes.filter("leaves", pl.col("left") >= least, seen=0)):
        return (
            f"That leaves {some(unseen['folder'].sort())} with only the "
            f"{counted(sum(unseen['left']), 'photograph')} hidden for the test set. After the "
            "next run most of those can be seen, and dropped too."
        )
    at_risk = sizes.filter("leaves", pl.col("left") < least)["folder"].implode()
    if not len(at_risk[0]):  # The split takes seconds in a large project.
        return ""
    small = next_ledger(after).filter(reason="small_class")["path"].implode()
    lost = after.files.filter(
        KEPT, "stays", pl.col("folder").is_in(at_risk), pl.col("path").is_in(small)
    )
    if lost.is_empty():
        return ""
    return (
        f"That leaves {some(lost['folder'].unique().sort())} with fewer than {least} photographs, "
        f"which is `split.min_images`. So {counted(len(lost), 'more image')} would be dropped too."
    )
