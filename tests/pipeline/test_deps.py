"""DVC reruns a stage only for what it declares, so a gap here would serve stale results."""

import hashlib
import io
import json
import shlex
import shutil
from pathlib import Path

import grimp
import pytest

import rennet
from helpers import REPOSITORY, run, set_params, stages_run, tinted_files, write_files
from rennet.config import Params, Section, read_yaml
from rennet.project import paths as project_module
from rennet.project.code_digests import PACKAGE, source_files
from rennet.project.paths import PIPELINE, PIPELINE_KEY
from rennet.stages import run_stage

STAGES = read_yaml(REPOSITORY / "dvc.yaml")["stages"]
assert STAGES.pop("control")["do"]["deps"] == STAGES["train"]["deps"]
ITEM = {"${item.arm}": "raw", "${item.backbone}": "resnet18.a1_in1k", "${item.seed}": "42"}


def covers(declared, name, separator):
    return any(name == one or name.startswith(one + separator) for one in declared)


@pytest.mark.parametrize("name", STAGES)
def test_a_stages_digest_covers_what_it_imports_and_nothing_else(name):
    graph = grimp.build_graph("rennet", cache_dir=None)
    modules = {"rennet.stages", f"rennet.stages.{name}"}
    modules |= {upstream for module in modules for upstream in graph.find_upstream_modules(module)}
    # These import their modules by listing their folders.
    for package in ("rennet.encoders.families", "rennet.images.checks"):
        for child in graph.find_children(package) if package in modules else ():
            modules |= {child, *graph.find_upstream_modules(child)}
    paths = {PACKAGE.parent / module.replace(".", "/") for module in modules}
    files = {path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths}
    if name == "report":
        files |= {PACKAGE / f"report/page/layout.{suffix}" for suffix in ("html", "css")}
    assert source_files("rennet.stages", f"rennet.stages.{name}") == files
    assert (f"data/code/{name}.txt" in STAGES[name]["deps"]) != STAGES[name].get(
        "always_changed", False
    )


def test_only_the_stages_whose_code_changed_run_again(tmp_path):
    """On a copy of the package, as after an upgrade of Rennet."""
    root, site = tmp_path / "project", tmp_path / "site"
    rennet.init(root, write_files(tmp_path / "images", tinted_files()))
    shutil.copytree(PACKAGE, site / "rennet")

    def rerun(*edited):
        for name in edited:
            with (site / "rennet" / name).open("a") as file:
                file.write("# A comment.\n")
        return set(stages_run(run(root, "dvc", "repro", PYTHONPATH=str(site))))

    assert {"embed", "probe@raw", "headline"} < rerun()
    assert rerun("cli/project.py", "review/server.py", "api/models.py") == {"survey", "decisions"}
    fit_probes = {"baselines", "cross_validate", "mistakes"}
    assert rerun("training/probe.py") == {"survey", "decisions", *fit_probes} | {
        f"probe@{arm}" for arm in ("raw", "canonical", "cleansed")
    }


def test_the_pipelines_number_rises_with_any_change_to_its_stages():
    """Or an older project would run stages whose inputs it does not declare."""
    stages = {name: stage | {"desc": ""} for name, stage in STAGES.items()}
    digest = hashlib.md5(json.dumps(stages, sort_keys=True).encode()).hexdigest()[:8]
    stated = read_yaml(REPOSITORY / "dvc.yaml")["vars"]
    assert stated == [{PIPELINE_KEY: PIPELINE}] and (PIPELINE, digest) == (2, "665a01f8")


class Spy:
    """Params that note which of their keys are read."""

    def __init__(self, section, seen, prefix=""):
        self._section, self._seen, self._prefix = section, seen, prefix

    def __getattr__(self, name):
        value, fields = getattr(self._section, name), type(self._section).model_fields
        if isinstance(value, Section):
            return Spy(value, self._seen, f"{name}.")
        if name in fields:
            self._seen.add(self._prefix + name)
            return value
        if name == "recipe":
            return lambda: type(self._section).recipe(self)
        if not callable(value):
            return getattr(type(self._section), name).fget(self)

        def method(*arguments, **options):
            self._seen.update(
                self._prefix + key for key in set(fields) - options.get("exclude", set())
            )
            return value(*arguments, **options)

        return method


def filled(text):
    for placeholder, value in ITEM.items():
        text = text.replace(placeholder, value)
    return text


def test_each_stage_declares_the_params_and_files_that_it_reads(tmp_path, monkeypatch):
    files = tinted_files(20)
    root = tmp_path / "project"
    rennet.init(root, write_files(tmp_path / "images", files))
    rows = [f"{path},{int(path[-6:-4]) > 1}" for path in files if int(path[-6:-4]) < 4]
    (root / "curation/filter_labels.csv").write_text("\n".join(["path,keep", *rows]))
    set_params(
        root,
        probe__arms=["raw", "canonical", "cleansed", "random_removal"],
        train__arms=["raw"],
        train__backbones=["resnet18.a1_in1k"],
    )
    set_params(root, filter__keep=["colours"], filter__drop=["text"], filter__threshold=0.001)
    set_params(root, cleanse__probes=["embed", "resnet18.a1_in1k"], cleanse__image_size=32)
    set_params(root, cleanse__fine_tuned=["resnet18.a1_in1k"], cleanse__folds=2)
    set_params(root, train__epochs=1, train__image_size=32, split__min_images=3, split__cap=9)

    keys, opened, real_open = set(), set(), io.open

    def spied_open(file, mode="r", *arguments, **options):
        if "r" in mode and isinstance(file, Path) and file.is_relative_to(root):
            opened.add(file.relative_to(root).as_posix())
        return real_open(file, mode, *arguments, **options)

    monkeypatch.chdir(root)
    monkeypatch.setattr(io, "open", spied_open)
    monkeypatch.setattr(project_module, "parse_params", lambda values: Spy(Params(**values), keys))
    # `train` finds its images in the snapshot by MD5, which no change to the snapshot can alter.
    # The others only copy or display these.
    harmless = {
        "train": ["data/raw/snapshot"],
        "survey": [".git"],
        "decisions": ["curation", ".git"],
        "headline": ["metrics/summary.json", "data/departed.csv"],
    }
    for name, stage in STAGES.items():
        keys.clear()
        opened.clear()
        run_stage(*shlex.split(filled(stage["cmd"]))[2:])
        if name == "probe":
            read = set(opened)
            for arm in ("canonical", "cleansed", "random_removal"):
                run_stage("probe", arm)
            opened.intersection_update(read)
        keys -= {"cluster.address", "cluster.storage"}  # Where work runs decides no result.
        assert keys
        declared = stage.get("params", [])
        assert {key for key in keys if not covers(declared, key, ".")} == set(), name
        assert ("label_space" in keys) == (name == "headline")
        deps = [
            *map(filled, stage["deps"]),
            "dvc.yaml",
            "params.yaml",
            "curation/format.json",
            *harmless.get(name, []),
        ]
        assert opened and {file for file in opened if not covers(deps, file, "/")} == set(), name
