"""A new project's files, derived from Rennet's own so that there is one pipeline to maintain."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from rennet.archive.manifests.labelling import NO_OPTIONS
from rennet.config import Manifest, read_yaml
from rennet.presets import preset_params
from rennet.project.formats import FORMAT, FORMAT_KEY, dump_yaml
from rennet.project.paths import (
    CATALOG,
    COPY_FIXES,
    CURATION_FORMAT,
    FILTER_LABELS,
    HISTORY,
    LABEL_FIXES,
    MERGES,
    PINS,
    RUNS,
    TRUTH,
)

HERE = Path(__file__).parent
# A wheel carries copies of the repository's files. A checkout has the files themselves.
SOURCE = HERE / "files" if (HERE / "files").is_dir() else HERE.parents[2]

BLANK_CURATION = {
    CURATION_FORMAT: json.dumps({FORMAT_KEY: FORMAT}).encode() + b"\n",
    FILTER_LABELS: b"path,keep\n",
    MERGES: b"raw,canonical,kind,origin\n",
    CATALOG: b"name,synonyms\n",
    PINS: b"path,md5,split\n",
    LABEL_FIXES: b"path,right,new_label\n",
    COPY_FIXES: b"path,other_path,same\n",
    TRUTH: b"path,md5,label,true_label\n",
}

# DVC would count these as changes to a folder. File browsers write all but the first two.
CLUTTER = ["__pycache__", "/.venv/", ".DS_Store", "._*", "Thumbs.db", "desktop.ini"]
GIT_ATTRIBUTES = [
    "# DVC hashes these files' bytes, so git must not change their line ends.",
    "/curation/** -text",
    "/metrics/** -text",
    "/src/stage.py -text",
]

README = """\
# An image data set, made with Rennet {version}

With the environment that holds Rennet activated:

```sh
dvc repro          # run what is out of date
rennet summary     # show the last run's table; data/report.html has the pictures
rennet review      # correct what it found
```

`params.yaml` holds the settings, `curation/` your filter labels and merges, `metrics/` the results.
[data/README.md](data/README.md) describes the other outputs.
"""


def project_files(archive: str, preset: str, manifest: Manifest = NO_OPTIONS) -> dict[str, bytes]:
    """The files that define the project, by path."""
    return {
        "dvc.yaml": (SOURCE / "dvc.yaml").read_bytes(),
        "params.yaml": dump_yaml(_params(archive, preset, manifest)),
        "src/stage.py": (SOURCE / "src/stage.py").read_bytes(),
        ".dvc/config": (SOURCE / ".dvc/config").read_bytes(),
        ".dvc/.gitignore": b"/config.local\n/tmp\n/cache\n",
        **{f"plots/{file.name}": file.read_bytes() for file in sorted(SOURCE.glob("plots/*.json"))},
    }


def guides() -> dict[str, bytes]:
    return {
        "README.md": README.format(version=version("rennet")).encode(),
        "data/README.md": (SOURCE / "data/README.md").read_bytes(),
    }


def outputs() -> list[str]:
    """Every stage's output paths, which DVC wipes. For a `matrix` stage, their parent folder."""
    found = []
    for stage in read_yaml(SOURCE / "dvc.yaml")["stages"].values():
        stage = stage.get("do", stage)
        for out in [*stage.get("outs", []), *stage.get("metrics", [])]:
            path = out if isinstance(out, str) else next(iter(out))
            found.append(RUNS if path.startswith(RUNS) else path)
    return list(dict.fromkeys(found))


def shared_files() -> dict[str, list[str]]:
    """The lines that a project needs in the files where the user may have lines of their own."""
    cached = [f"/{name}" for name in outputs() if name.startswith("data/")]
    return {
        ".dvcignore": CLUTTER,
        ".gitattributes": GIT_ATTRIBUTES,
        ".gitignore": [*CLUTTER, f"/{HISTORY}/", "/dvc_plots/", *cached],
    }


def _params(archive: str, preset: str, manifest: Manifest) -> Any:
    """The repository's comments and layout, with the values of the preset."""
    values = preset_params(preset, archive).model_dump() | {"manifest": manifest.model_dump()}
    yaml = YAML()
    layout = yaml.load(SOURCE / "params.yaml")
    layout["archive"], layout["label_space"] = values.pop("archive"), values.pop("label_space")
    for section, keys in values.items():
        for key, value in keys.items():
            if isinstance(value, list):
                value = yaml.seq(value)
                value.fa.set_flow_style()
            layout[section][key] = value
    return layout
