"""Read the previous run's ledger from DVC's cache, after DVC has replaced it in the workspace."""

from pathlib import Path

import polars as pl

from rennet.base.progress import note
from rennet.config import read_yaml
from rennet.project.checked_files import LocalFile
from rennet.project.formats import read_parquet
from rennet.project.paths import LEDGER, Project


def last_ledger(project: Project) -> pl.DataFrame | None:
    """The ledger of the last run that finished.

    Returns None if no run has finished, if its ledger equals the present one, or if DVC's cache
    lacks it.

    Call it only from `headline`, the last stage. Until that stage ends, its entry in `dvc.lock`
    names the inputs of the last run that finished on this branch, whatever has failed or been
    restored since.
    """
    lock = read_yaml(project / "dvc.lock") if (project / "dvc.lock").exists() else None
    last = (lock or {}).get("stages", {}).get("headline")
    md5 = next((dep["md5"] for dep in last["deps"] if dep["path"] == LEDGER), "") if last else None
    if md5 in (None, LocalFile.at(project / LEDGER).md5):
        return None

    from dvc.repo import Repo

    with Repo(str(project.root)) as repo:
        if md5 and repo.cache.local.exists(md5):
            return read_parquet(Path(repo.cache.local.oid_to_path(md5)))
    why = "its ledger is not in DVC's cache" if md5 else "dvc.lock does not name its ledger"
    note(f"What has left since the last run is not known, since {why}.")
    return None
