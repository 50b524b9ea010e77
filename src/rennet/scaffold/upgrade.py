"""`rennet upgrade`: give a project what the installed Rennet's pipeline has gained."""

from typing import Any

from ruamel.yaml import YAML

from rennet.config import read_yaml
from rennet.presets import closest_preset
from rennet.sample.bundle import ARCHIVE_NAME
from rennet.scaffold import template
from rennet.store.decisions import changing_curation
from rennet.store.formats import dump_yaml
from rennet.store.project import HISTORY, Project
from rennet.store.safety import add_lines, warn_if_inside
from rennet.store.writing import replace_file


def upgrade_project(project: Project) -> list[str]:
    """Add files, stages, deps, outs and params, and return the names of the files that changed.

    Nothing is taken away and no value changes, so the user's own stages and settings stay. A new
    param takes its value from the preset that the project was made with.
    """
    with changing_curation(project):
        changes = _changes(project)
        for name, content in changes.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(project / name, content, project / HISTORY)
    if project.params.archive != ARCHIVE_NAME:
        warn_if_inside(project.root, project.archive)
    shared = {} if _is_rennets_own(project) else template.shared_files()
    return [*changes, *(name for name, lines in shared.items() if add_lines(project / name, lines))]


def _is_rennets_own(project: Project) -> bool:
    """Whether this is Rennet's own repository, which the template comes from."""
    return (project / "src/rennet").is_dir()


def _changes(project: Project) -> dict[str, bytes]:
    archive, preset = project.params.archive, closest_preset(read_yaml(project / "params.yaml"))
    fresh = template.project_files(archive, preset) | template.BLANK_CURATION
    changes = {name: content for name, content in fresh.items() if not (project / name).exists()}
    if _is_rennets_own(project):
        return changes
    for name, with_lists in (("dvc.yaml", True), ("params.yaml", False)):
        own = read_yaml(project / name, keep_layout=True)
        if _add_missing(own, YAML().load(fresh[name]), with_lists):
            changes[name] = dump_yaml(own)
    return changes


def _add_missing(own: Any, fresh: Any, with_lists: bool) -> int:
    """Count what was added. A list of deps grows, but a list in the params is the user's."""
    added = 0
    if isinstance(own, dict) and isinstance(fresh, dict):
        for key, value in fresh.items():
            if key in own:
                added += _add_missing(own[key], value, with_lists)
            else:
                own[key] = value
                added += 1
    elif with_lists and isinstance(own, list) and isinstance(fresh, list):
        new = [item for item in fresh if _name(item) not in map(_name, own)]
        own.extend(new)
        added += len(new)
    return added


def _name(item: Any) -> Any:
    """An out or a plot is a path, or a map from the path to its options."""
    return next(iter(item)) if isinstance(item, dict) else item
