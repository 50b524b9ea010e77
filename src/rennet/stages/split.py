"""Keep one image per group and label, and draw train, val and test by scene."""

import polars as pl

from rennet.core.arms import arm_tables
from rennet.core.census import take_census
from rennet.core.ledger import decide_fates
from rennet.core.pins import pin_files
from rennet.store.curation import parse_pins, read_curation, read_merge_map
from rennet.store.project import FILES, FILTERED, GROUPS, LEDGER, MERGE_MAP, PINS, Project, arm_file


def run(project: Project) -> None:
    rejected = project.read(FILTERED).filter(~pl.col("keep"))
    pins = parse_pins(read_curation(project, PINS), PINS) if (project / PINS).exists() else []
    groups = project.read(GROUPS)
    files = (
        pin_files(project.read(FILES), pins)
        .update(rejected.select("path", "reason", "detail"), on="path")
        .join(groups.select("path", "group", "scene", "overlaps"), on="path", how="left")
    )
    merge_map = read_merge_map(project / MERGE_MAP)
    ledger = decide_fates(files, merge_map, project.params.split)
    project.write(LEDGER, ledger)
    for arm, table in arm_tables(ledger, merge_map, project.params.split.seed).items():
        project.write(arm_file(arm), table)
    project.write_metrics("split", take_census(ledger, merge_map))
