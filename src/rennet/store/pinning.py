"""`rennet pin`: write the last run's split into `curation/`."""

from rennet.base.errors import RennetError
from rennet.config import read_yaml
from rennet.core.pins import pins_of
from rennet.store.curation import keep_history
from rennet.store.project import LEDGER, PINS, Project
from rennet.store.tables import write_table


def pin_split(project: Project) -> int:
    if PINS not in read_yaml(project / "dvc.yaml")["stages"]["split"]["deps"]:
        raise RennetError(
            f"The split stage in dvc.yaml does not depend on {PINS}, so DVC would miss the pins.",
            "Run `rennet upgrade`, then `rennet pin` again.",
        )
    pins = pins_of(project.read(LEDGER))
    keep_history(project)
    write_table(project / PINS, pins)
    keep_history(project)
    return len(pins)
