"""`rennet upgrade`: bring a project's pipeline up to the installed Rennet's."""

from typing import Any

from ruamel.yaml import YAML

from rennet.archive.safety import warn_if_inside
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import read_yaml
from rennet.curation.decisions import changing_curation
from rennet.curation.files import keep_version
from rennet.presets import closest_preset
from rennet.project.atomic_files import replace_file
from rennet.project.formats import dump_yaml
from rennet.project.git import add_lines
from rennet.project.paths import HISTORY, PIPELINE_KEY, SAMPLE_ARCHIVE, Project
from rennet.scaffold import template

# Rennet's own files, which are replaced whole.
REPLACED = ("src/stage.py", "plots/", "data/README.md")
# Earlier releases listed these plots, which can be empty. The new ones hold their rows.
RETIRED_PLOTS = (
    "data/audit_tables/filter_scores.csv",
    *(f"data/result_tables/{name}.csv" for name in ("figure3a", "figure3b", "figure4", "nulls")),
)


def upgrade_project(project: Project) -> list[str]:
    """Rewrite what Rennet owns, and return the names of the files that changed.

    The user's own stages, plots and values stay, and so does a stage's `frozen`, unless the stage
    has new outputs. A new param takes its value from the preset that the project was made with.
    Each file that is rewritten is first copied to `curation/.history/`.
    """
    with changing_curation(project):
        changes = _changes(project)
        for name, content in changes.items():
            if (project / name).exists():
                keep_version(project, name, (project / name).read_bytes())
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(project / name, content, project / HISTORY)
    if project.params.archive != SAMPLE_ARCHIVE:
        warn_if_inside(project.root, project.archive)
    shared = {} if _is_rennets_own(project) else template.shared_files()
    return [*changes, *(name for name, lines in shared.items() if add_lines(project / name, lines))]


def _is_rennets_own(project: Project) -> bool:
    """Whether this is Rennet's own repository, which the template comes from."""
    return (project / "src/rennet").is_dir()


def _changes(project: Project) -> dict[str, bytes]:
    """The new contents of each file that is missing or out of date."""
    project.refuse_newer_pipeline()
    pipeline, params = (_read_map(project, name) for name in ("dvc.yaml", "params.yaml"))
    fresh = template.project_files(SAMPLE_ARCHIVE, closest_preset(params)) | template.BLANK_CURATION
    changes = {name: content for name, content in fresh.items() if not (project / name).exists()}
    if _is_rennets_own(project):
        return changes

    for name, content in (fresh | template.guides()).items():
        # A README that Rennet did not write, as in a folder that was there before, is the user's.
        old = (project / name).read_bytes() if (project / name).exists() else content
        is_ours = not name.endswith(".md") or old.splitlines()[:3] == content.splitlines()[:3]
        if name.startswith(REPLACED) and is_ours and old.splitlines() != content.splitlines():
            changes[name] = content
    upgraded = {
        "params.yaml": _upgraded_params(params, YAML().load(fresh["params.yaml"]), pipeline),
        "dvc.yaml": _upgraded_pipeline(pipeline, YAML().load(fresh["dvc.yaml"])),
    }
    for name, document in upgraded.items():
        if YAML(typ="safe").load(data := dump_yaml(document)) != read_yaml(project / name):
            changes[name] = data
    return changes


def _read_map(project: Project, name: str) -> Any:
    document = read_yaml(project / name, keep_layout=True)
    if not isinstance(document, dict):
        raise RennetError(f"{name} holds no keys.", f"Restore it with `git checkout {name}`.")
    return document


def _body(stage: Any) -> Any:
    return stage.get("do", stage)


def _is_ours(stage: Any) -> bool:
    return str(_body(stage).get("cmd", "")).startswith("python src/stage.py ")


def _upgraded_pipeline(own: Any, fresh: Any) -> Any:
    """`fresh`, with the user's own stages, plots, variables and other sections of `own`."""
    for name, stage in own.get("stages", {}).items():
        if name in fresh["stages"]:
            if _stays_frozen(name, _body(stage), new := _body(fresh["stages"][name])):
                new["frozen"] = True
        elif not _is_ours(stage):
            fresh["stages"][name] = stage
    ours = {PIPELINE_KEY, *RETIRED_PLOTS, *map(_name, fresh["plots"])}
    for section in own.keys() - {"stages"}:
        if section in fresh:
            fresh[section].extend(item for item in own[section] if _name(item) not in ours)
    fresh.update({section: own[section] for section in own if section not in fresh})
    return fresh


def _stays_frozen(name: str, old: Any, new: Any) -> bool:
    """A stage with new outputs must run, or the stages that read them would fail."""
    if not old.get("frozen") or name == "decisions":
        return False
    had = set(map(_name, old.get("outs", [])))
    if added := [out for out in map(_name, new.get("outs", [])) if out not in had]:
        note(f"The stage {name} is no longer frozen, since it must now write {some(added)} too.")
    return not added


def _name(item: Any) -> Any:
    """A plot, an output or a variable is a name, or a map from its name to its settings."""
    return next(iter(item)) if isinstance(item, dict) else item


def _upgraded_params(own: Any, fresh: Any, pipeline: Any) -> Any:
    """`own`, with the params that it lacks and without those that Rennet has retired."""
    stages = filter(_is_ours, pipeline.get("stages", {}).values())
    declared = {
        str(key).partition(".")[0] for one in stages for key in _body(one).get("params", [])
    }
    retired = [name for name in own if name in declared and name not in fresh]
    for name in retired:
        del own[name]
    for name, keys in fresh.items():
        if isinstance(keys, dict):  # A plain copy, or the next section's comment would come too.
            keys = dict(keys)
        if name != "archive" and isinstance(own.setdefault(name, keys), dict):
            for key in [key for key in own[name] if key not in keys]:
                retired.append(f"{name}.{key}")
                del own[name][key]
            # New keys go first, since YAML ties the next section's comment to the last key.
            for key in reversed([key for key in keys if key not in own[name]]):
                own[name].insert(0, key, keys[key])
    if retired:
        note(f"Removed params that this version does not use: {some(retired, 20)}.")
    return own
