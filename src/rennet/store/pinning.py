"""`rennet pin`: write the last run's split into `curation/`."""

from rennet.base.errors import RennetError
from rennet.config import read_yaml
from rennet.core.pins import pins_of
from rennet.store.curation import check_curation_format, keep_history
from rennet.store.project import HISTORY, LEDGER, PINS, Project
from rennet.store.tables import encode_table
from rennet.store.writing import replace_file


def pin_split(project: Project) -> int:
    if PINS not in read_yaml(project / "dvc.yaml")["stages"]["split"]["deps"]:
        raise RennetError(
            f"The split stage in dvc.yaml does not depend on {PINS}, so DVC would miss the pins.",
            "Run `rennet upgrade`, then `rennet pin` again.",
        )
    check_curation_format(project)
    pins = pins_of(project.read(LEDGER))
    keep_history(project)
    replace_file(project / PINS, encode_table(pins), project / HISTORY)
    keep_history(project)
    return len(pins)
