"""Map raw labels to canonical classes, by the name rule and the user's own merges."""

import polars as pl

from rennet.base.errors import some
from rennet.base.progress import note
from rennet.curation.files import read_curation
from rennet.filtering.subset import retention
from rennet.merges.merge_map import build_merges
from rennet.merges.tables import parse_catalog, parse_merges
from rennet.project.csv_outputs import write_table
from rennet.project.paths import CATALOG, FILES, FILTERED, MERGE_MAP, MERGES, Project
from rennet.sample.bundle import sample_catalog, with_sample_words


def run(project: Project) -> None:
    params = with_sample_words(project, project.params.canonicalize)
    catalog = sample_catalog(project) + parse_catalog(
        read_curation(project, CATALOG), CATALOG, params
    )
    user_merges = parse_merges(read_curation(project, MERGES), MERGES)

    # The rule learns nothing from the archive's own test set.
    images, tested = project.read(FILTERED), project.read(FILES).filter(given="test")
    folders = retention(images.join(tested, on="path", how="anti"))
    eligible = folders.filter(pl.col("kept") >= project.params.split.min_images)["label"].to_list()
    labels = images["label"].unique().to_list()
    only_in_test = set(labels) - set(folders["label"])
    merges = build_merges(labels, eligible, catalog, user_merges, params, only_in_test)
    if merges.unused:
        note(f"{MERGES} also names labels that the archive lacks: {some(merges.unused)}.")
    write_table(project / MERGE_MAP, merges.table)
