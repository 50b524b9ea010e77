"""Keep one image per group and label, and draw train, val and test by scene."""

import polars as pl

from rennet.curation.files import read_optional
from rennet.merges.tables import read_merge_map
from rennet.project.paths import (
    FILES,
    FILTERED,
    GROUPS,
    LABEL_FIXES,
    LEDGER,
    MERGE_MAP,
    PINS,
    Project,
    arm_file,
)
from rennet.split.arms import arm_tables
from rennet.split.census import take_census
from rennet.split.influence import influence_on_test
from rennet.split.label_fixes import correct_labels, parse_label_fixes, with_label_fixes
from rennet.split.ledger import VOUCHED, decide_fates, require_every_split
from rennet.split.pins import parse_pins, pin_files, yield_to_decisions


def run(project: Project) -> None:
    params, filtered = project.params.split, project.read(FILTERED)
    pins = parse_pins(read_optional(project, PINS), PINS)
    fixes = parse_label_fixes(read_optional(project, LABEL_FIXES), LABEL_FIXES)
    files = (
        pin_files(project.read(FILES), pins)
        .join(project.read(GROUPS).drop("label", "md5"), on="path", how="left")
        .join(filtered.select("path", "verdict", "keep_unaided"), on="path", how="left")
    )
    files = with_label_fixes(files, fixes)
    # A score never drops an image that the user has confirmed or moved.
    vouched = files.filter(VOUCHED, pl.col("verdict").is_null())
    rejected = filtered.filter(~pl.col("keep")).join(vouched, on="path", how="anti")
    decided = yield_to_decisions(files).update(rejected["path", "reason", "detail"], on="path")
    merge_map = read_merge_map(project / MERGE_MAP)
    ledger = correct_labels(decide_fates(decided, merge_map, params), files)
    require_every_split(ledger)
    project.write(LEDGER, ledger)
    for arm, table in arm_tables(ledger, merge_map, params.seed).items():
        project.write(arm_file(arm), table)
    decisions = influence_on_test(ledger, files, merge_map, params)
    project.write_metrics("split", take_census(ledger, merge_map) | {"decisions": decisions})
