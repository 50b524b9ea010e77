"""Join the copies of each photograph into a group, and the frames of one scene into a scene."""

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.copies.copy_fixes import copy_decisions, parse_copy_fixes
from rennet.copies.groups import count_groups, group_with_fixes
from rennet.copies.search import link_images
from rennet.curation.files import read_optional
from rennet.encoders.feature_table import stored_features
from rennet.project.cluster import workers_of
from rennet.project.paths import COPY_FIXES, FILES, GROUPS, LINKS, SNAPSHOT, Project


def run(project: Project) -> None:
    files = project.read(FILES)
    images = labelled_images(files)
    fixes = parse_copy_fixes(read_optional(project, COPY_FIXES), COPY_FIXES)
    sources = Snapshot(project / SNAPSHOT).by_md5(images["md5"])
    workers = workers_of(project.params.cluster)

    links = link_images(images, sources, stored_features(project), project.params.group, workers)
    links, groups = group_with_fixes(images, links, copy_decisions(fixes, files))

    project.write(LINKS, links)
    project.write(GROUPS, groups)
    project.write_metrics("group", count_groups(groups))
