"""Named starting points for `params.yaml`."""

from pathlib import Path

from rennet.base.errors import RennetError
from rennet.config import Params, parse_params, read_yaml


def preset_params(name: str, archive: str) -> Params:
    """A preset holds what differs from the defaults or, with `extends`, from another preset."""
    files = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
    if name not in files:
        raise RennetError(f"There is no preset {name!r}.", f"Choose one of: {', '.join(files)}.")
    values = read_yaml(files[name])
    if "extends" in values:
        values = read_yaml(files[values.pop("extends")]) | values
    return parse_params({"archive": archive, **values})
