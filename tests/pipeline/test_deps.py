"""DVC reruns a stage only for what it declares, so a gap here would serve stale results."""

import ast
import io
import shlex
from pathlib import Path

import grimp
import pytest

import rennet
from helpers import REPOSITORY, set_params, tinted_files, write_files
from rennet.config import Params, Section, read_yaml
from rennet.stages import run_stage
from rennet.store import curation
from rennet.store import project as project_module

STAGES = read_yaml(REPOSITORY / "dvc.yaml")["stages"]
assert STAGES.pop("control")["do"]["deps"] == STAGES["train"]["deps"]
ITEM = {"${item.arm}": "raw", "${item.backbone}": "resnet18.a1_in1k", "${item.seed}": "42"}


def covers(declared, name, separator):
    return any(name == one or name.startswith(one + separator) for one in declared)


def has_code(path):
    return len(ast.parse((REPOSITORY / path).read_bytes()).body) > 1


@pytest.mark.parametrize("name", STAGES)
def test_code_deps_are_what_the_stage_imports(name):
    graph = grimp.build_graph("rennet", cache_dir=None)
    modules = {"rennet.stages", f"rennet.stages.{name}"}
    modules |= {upstream for module in modules for upstream in graph.find_upstream_modules(module)}
    modules |= {module.rpartition(".")[0] for module in modules}
    paths = ("src/" + module.replace(".", "/") for module in modules - {"rennet"})
    files = {
        f"{path}/__init__.py" if (REPOSITORY / path).is_dir() else f"{path}.py" for path in paths
    }
    needed = {"src/stage.py", *filter(has_code, files)}
    needed |= {"src/rennet/report/page.html"} if name == "report" else set()
    declared = [dep for dep in STAGES[name]["deps"] if dep.startswith("src/")]
    assert {file for file in needed if not covers(declared, file, "/")} == set()
    assert {
        dep for dep in declared if not any(covers([dep], file, "/") for file in needed)
    } == set()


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
        root, probe__arms=["raw"], train__arms=["raw"], train__backbones=["resnet18.a1_in1k"]
    )
    set_params(root, train__epochs=1, train__image_size=32, split__min_images=3, split__cap=9)

    keys, opened, real_open = set(), set(), io.open

    def spied_open(file, mode="r", *arguments, **options):
        if "r" in mode and isinstance(file, Path) and file.is_relative_to(root):
            opened.add(file.relative_to(root).as_posix())
        return real_open(file, mode, *arguments, **options)

    monkeypatch.chdir(root)
    monkeypatch.setattr(curation, "keep_history", lambda project: None)
    monkeypatch.setattr(io, "open", spied_open)
    monkeypatch.setattr(project_module, "parse_params", lambda values: Spy(Params(**values), keys))
    # `train` finds its images in the snapshot by MD5, which no change to the snapshot can alter.
    # The others only copy or display these.
    harmless = {
        "train": ["data/raw/snapshot"],
        "survey": ["curation", ".git"],
        "decisions": ["curation", ".git"],
        "headline": ["dvc.yaml", "metrics/summary.json", "data/departed.csv"],
    }
    for name, stage in STAGES.items():
        keys.clear()
        opened.clear()
        run_stage(*shlex.split(filled(stage["cmd"]))[2:])
        keys -= {"cluster.address", "cluster.storage"}  # Where work runs decides no result.
        assert bool(keys) == (name != "decisions")
        declared = stage.get("params", [])
        assert {key for key in keys if not covers(declared, key, ".")} == set(), name
        assert ("label_space" in keys) == (name == "headline")
        deps = [
            *map(filled, stage["deps"]),
            "params.yaml",
            "curation/format.json",
            *harmless.get(name, []),
        ]
        assert opened and {file for file in opened if not covers(deps, file, "/")} == set(), name
