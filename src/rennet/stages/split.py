"""Keep one image per group and label, and draw train, val and test by scene."""

from rennet.curation.files import read_optional
from rennet.filtering.subset import count_suspects
from rennet.merges.tables import read_merge_map
from rennet.project.fates import KEPT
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
from rennet.split.label_fixes import parse_label_fixes
from rennet.split.pins import parse_pins
from rennet.split.scrape import scrape_table
from rennet.split.splitting import describe_files, split_files


def run(project: Project) -> None:
    params, filtered = project.params.split, project.read(FILTERED)
    pins = parse_pins(read_optional(project, PINS), PINS)
    fixes = parse_label_fixes(read_optional(project, LABEL_FIXES), LABEL_FIXES)
    merge_map = read_merge_map(project / MERGE_MAP)

    files = describe_files(project.read(FILES), project.read(GROUPS), filtered, pins, fixes)
    ledger = split_files(files, filtered, merge_map, params)
    influence = influence_on_test(ledger, files, merge_map, params)

    project.write(LEDGER, ledger)
    for arm, table in arm_tables(ledger, merge_map, params.seed).items():
        project.write(arm_file(arm), table)
    project.write(arm_file("scrape"), scrape_table(ledger, files, merge_map, params))
    suspects = count_suspects(filtered, ledger.filter(KEPT)["path"])
    census = take_census(ledger, merge_map) | {"suspects": suspects, "decisions": influence}
    project.write_metrics("split", census)
