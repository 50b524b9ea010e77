"""An edit to a module that every stage imports reruns only the stages that use what it changed."""

import json
import shutil
import sys

import pytest

from helpers import REPOSITORY, run
from rennet.config import Params, read_yaml
from rennet.project.code_digests import PACKAGE, code_of, stage_digests

PRINT_DIGESTS = (
    "import json; from rennet.project.code_digests import stage_digests as digests; "
    "print(json.dumps(digests()))"
)
NEW_SECTION = """class Unheard(Section):
    on: Flag = True


class Params(Section):
    unheard: Unheard = Unheard()"""


@pytest.mark.parametrize(
    ("file", "old", "new", "rerun"),
    [
        (
            "config.py",
            "class Train(Section):",
            "# A remark.\nclass Train(Section):\n    # Too.",
            [],
        ),
        ("config.py", "class Params(Section):", NEW_SECTION, ["report"]),
        ("config.py", "draws: Count = 10_000", "draws: Count = 20_000", ["evaluate"]),
        ("project/paths.py", "\nFILES =", '\nA_NEW_FILE = "data/new.csv"\nFILES =', []),
        ("project/paths.py", "data/retention.csv", "data/retained.csv", ["filter"]),
    ],
)
def test_an_edit_to_shared_code_spares_the_slow_stages(tmp_path, file, old, new, rerun):
    copy = shutil.copytree(PACKAGE, tmp_path / "rennet", ignore=shutil.ignore_patterns("*.nb?"))
    text = (copy / file).read_text(encoding="utf-8")
    assert old in text
    (copy / file).write_text(text.replace(old, new), encoding="utf-8")
    after = json.loads(run(tmp_path, sys.executable, "-c", PRINT_DIGESTS, PYTHONPATH=str(tmp_path)))
    changed = {name for name, digest in stage_digests().items() if digest != after[name]}
    assert changed >= set(rerun) if rerun else not changed
    assert changed.isdisjoint({"ingest", "fingerprint", "embed", "cleanse", "probe", "train"})


def test_a_stages_digest_covers_the_defaults_of_every_param_that_it_declares():
    for name, stage in read_yaml(REPOSITORY / "dvc.yaml")["stages"].items():
        body = stage.get("do", stage)
        code = "\n".join(code_of("rennet.stages", f"rennet.stages.{body['cmd'].split()[2]}"))
        for section in {key.partition(".")[0] for key in body.get("params", [])}:
            default = Params.model_fields[section].default
            if hasattr(default, "model_dump"):
                assert f"class {type(default).__name__}(Section)" in code, (name, section)
