"""List the archive, check that it is safe from git and DVC, and record the versions of the code."""

from pathlib import Path

from rennet.archive.listing import garbled_folders, list_archive
from rennet.archive.manifests.storing import copy_manifest
from rennet.archive.opening import open_archive
from rennet.archive.safety import hide_from_git, require_apart, require_untracked, warn_if_inside
from rennet.base.errors import some
from rennet.base.progress import note
from rennet.encoders.stored_weights import config_beside
from rennet.images.quality import parse_quality
from rennet.project.atomic_files import replace_file
from rennet.project.cache import file_digest
from rennet.project.code_digests import installed_version, stage_digests
from rennet.project.paths import CODE, LISTING, SAMPLE_ARCHIVE, VERSION, WEIGHTS, Project


def run(project: Project) -> None:
    parse_quality(project.params.quality)  # Refuse a mistake there before the slow stages run.
    require_apart(project.checkout, project.archive)
    require_untracked(project.checkout, project.archive)
    if project.params.archive != SAMPLE_ARCHIVE:
        warn_if_inside(project.checkout, project.archive)
    elif not (sample := project.checkout / SAMPLE_ARCHIVE).exists():
        from rennet.sample.generate import write_sample

        write_sample(sample)
    with open_archive(project.archive) as archive:
        hide_from_git(project.checkout, project.archive)
        project.write(LISTING, listing := list_archive(archive))
        copy_manifest(project, archive, listing["path"].to_list())
    if garbled := garbled_folders(listing):
        note(
            f"The names of these folders are not UTF-8: {some(garbled)}. Give each its real name "
            "in curation/merges.csv, or unpack the archive on the system that made it."
        )
    replace_file(project / VERSION, f"{installed_version()}\n".encode())
    (project / CODE).mkdir(exist_ok=True)
    for stage, digest in stage_digests().items():
        (project / CODE / f"{stage}.txt").write_bytes(f"{digest}\n".encode())
    # DVC sees only the path of a weights file, so `embed` depends on this for its contents,
    # and for those of the config beside it.
    weights = Path(project.params.embed.pretrained)
    files = (path for path in (weights, config_beside(str(weights))) if path and path.is_file())
    (project / WEIGHTS).write_text(" ".join(map(file_digest, files)) or "published")
