"""`rennet check` from start to end: read, find, write."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rennet.archive.in_place import require_existing
from rennet.archive.manifests.matching import is_named_as_image
from rennet.base.errors import RennetError
from rennet.checking.destinations import Destinations
from rennet.checking.findings import find_faults
from rennet.checking.named_by_table import archive_of, is_manifest
from rennet.checking.reading import open_labelled
from rennet.checking.summary import summarise
from rennet.config import Manifest, Params, parse_params
from rennet.curation.tables import table_bytes
from rennet.merges.tables import parse_merges
from rennet.project.locations import Location


def check_params(manifest: Manifest, folders: Mapping[str, str] | str | None) -> Params:
    """A new project's params, with the user's options. `folders` may be YAML."""
    fix = "Give --folders a map such as '{google: source, lab: test}'."
    try:
        roles = YAML(typ="base").load(folders) if isinstance(folders, str) else dict(folders or {})
        params = parse_params({"archive": ".", "fingerprint": {"folders": roles}})
    except YAMLError:
        raise RennetError(f"{folders!r} is not valid YAML.", fix) from None
    except RennetError as error:
        raise RennetError(error.cause, fix) from None
    return params.model_copy(update={"manifest": manifest})


def run_check(
    given: Location, params: Params, merges: Path | None, destinations: Destinations
) -> tuple[pl.DataFrame, str]:
    """Check an archive or a manifest, write the outputs, and return the table and the summary."""
    require_existing(given)
    user_merges = parse_merges(table_bytes(merges), str(merges)) if merges else []
    location, wanted = given, None
    if is_manifest(given):
        if params.manifest.file:
            raise RennetError(
                f"{given} is a table, and so is --labels.", "Give the images' folder as PATH."
            )
        location, wanted, manifest = archive_of(given, params.manifest)
        params = params.model_copy(update={"manifest": manifest})
    elif isinstance(given, Path) and given.is_file() and is_named_as_image(given.name):
        location, wanted = given.parent, given.name.__eq__
    wanted = destinations.spare(location, params.manifest.file, wanted)

    with open_labelled(location, wanted, params) as opened:
        findings, page = find_faults(opened, user_merges, params), None
        summary = summarise(findings, given, params, merges, destinations)
        if destinations.report:
            from rennet.checking.sections import render_check  # It imports the whole report.

            page = render_check(findings, summary)
    destinations.write(findings.table, page)
    return findings.table, str(summary)
