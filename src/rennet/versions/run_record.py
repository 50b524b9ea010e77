"""What `dvc.lock` records of a run: its outputs' hashes, its params, and whether it is current."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rennet.project.paths import CODE, CURATION

OWN_COMMAND = "python src/stage.py"


@dataclass(frozen=True)
class RunRecord:
    """The lock's entries for Rennet's own stages.

    The lock also keeps the entries of cells that the params no longer name. So `current` holds
    only the stages that `dvc.yaml` names in full, and that are not frozen.
    """

    stages: Mapping[str, Any]
    current: Mapping[str, Any]

    @staticmethod
    def of(lock: Any, pipeline: Any) -> "RunRecord":
        locked, declared = ((document or {}).get("stages", {}) for document in (lock, pipeline))
        own = {name: stage for name, stage in locked.items() if OWN_COMMAND in stage["cmd"]}
        running = [name for name in declared if name in own and not declared[name].get("frozen")]
        return RunRecord(own, {name: own[name] for name in running})

    @cached_property
    def outs(self) -> dict[str, str]:
        """Each output's MD5 by its path. A folder's ends in `.dir`."""
        outs = (out for stage in self.stages.values() for out in stage.get("outs", []))
        return {out["path"]: out["md5"] for out in outs if "md5" in out}

    def params(self) -> dict[str, Any]:
        """The params that the run used, by dotted key. `params.yaml` may have been edited since."""
        used: dict[str, Any] = {}
        for stage in self.current.values():
            used = dotted(_params_of(stage)) | used
        return used

    def edited_since(self, params: Mapping[str, Any], read: Callable[[str], bytes]) -> list[str]:
        """The params and the tables in `curation/` that are not what the run used."""
        now, edited = dotted(params), []
        for stage in self.current.values():
            edited += [k for k, v in dotted(_params_of(stage)).items() if now.get(k, v) != v]
        for path, md5 in dict.fromkeys((path, md5) for _, path, md5 in self._deps()):
            if path.startswith(f"{CURATION}/") and hashlib.md5(read(path)).hexdigest() != md5:
                edited.append(path)
        return list(dict.fromkeys(edited))

    def left_behind(self) -> list[str]:
        """The stages that have not run since an earlier stage changed their inputs."""
        changed = (
            name
            for name, path, md5 in self._deps()
            if self.outs.get(path, md5) != md5 and not path.startswith(CODE)
        )
        return list(dict.fromkeys(changed))

    def _deps(self) -> Iterator[tuple[str, str, str]]:
        for name, stage in self.current.items():
            yield from ((name, dep["path"], dep.get("md5")) for dep in stage.get("deps", []))


def dotted(params: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten the sections of some params. A param whose own value is a map stays whole.

    >>> dotted({"split": {"cap": 9}, "train.batch_sizes": {"vit": 8}})
    {'split.cap': 9, 'train.batch_sizes': {'vit': 8}}
    """
    flat: dict[str, Any] = {}
    for name, value in params.items():
        if isinstance(value, Mapping) and "." not in name:
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def _params_of(stage: Mapping[str, Any]) -> Mapping[str, Any]:
    params: Mapping[str, Any] = stage.get("params", {}).get("params.yaml", {})
    return params
