"""The ledger of the run before this one, which DVC has wiped from the workspace but still holds."""

from pathlib import Path

import polars as pl

from rennet.config import read_yaml
from rennet.store.formats import read_parquet
from rennet.store.loose import Loose
from rennet.store.project import LEDGER, Project


def last_ledger(project: Project) -> pl.DataFrame | None:
    """None if no run has finished, if its ledger is this one, or if DVC's cache lacks it.

    Call it from `headline`. Until that last stage ends, its entry in `dvc.lock` names the inputs of
    the last run that finished, on this branch, whatever has failed or been restored since.
    """
    lock = read_yaml(project / "dvc.lock") if (project / "dvc.lock").exists() else None
    deps = (lock or {}).get("stages", {}).get("headline", {}).get("deps", [])
    md5 = next((dep.get("md5") for dep in deps if dep["path"] == LEDGER), None)
    if md5 in (None, Loose.at(project / LEDGER).md5):
        return None

    from dvc.repo import Repo

    with Repo(str(project.root)) as repo:
        stored = Path(repo.cache.local.oid_to_path(md5))
    return read_parquet(stored) if stored.exists() else None
