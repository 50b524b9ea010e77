"""Map raw labels to canonical classes, by the name rule and the user's own merges."""

from rennet.base.errors import some
from rennet.base.progress import note
from rennet.curation.files import read_curation
from rennet.merges.merge_map import merges_of_archive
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

    images = project.read(FILTERED).join(project.read(FILES)["path", "given"], on="path")
    least = project.params.split.min_images
    merges = merges_of_archive(images, catalog, user_merges, params, least)
    if merges.unused:
        note(f"{MERGES} also names labels that the archive lacks: {some(merges.unused)}.")
    write_table(project / MERGE_MAP, merges.table)
