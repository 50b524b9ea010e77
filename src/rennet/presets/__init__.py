"""Named starting points for `params.yaml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rennet.base.errors import RennetError
from rennet.config import Params, parse_params, read_yaml


def preset_params(name: str, archive: str) -> Params:
    presets = _presets()
    if name not in presets:
        raise RennetError(f"There is no preset {name!r}.", f"Choose one of: {', '.join(presets)}.")
    return parse_params({"archive": archive, **presets[name]})


def closest_preset(params: Mapping[str, Any]) -> str:
    """The preset that a project's params started from: most of its values are still there."""
    matches = {"default": 0}
    for name, preset in _presets().items():
        same = [
            params[section][key] == value
            for section, values in preset.items()
            for key, value in values.items()
            if isinstance(params.get(section), dict) and key in params[section]
        ]
        if 2 * sum(same) > len(same):
            matches[name] = sum(same)
    return max(matches, key=lambda name: matches[name])


def _presets() -> dict[str, dict[str, Any]]:
    """Each holds what differs from the defaults or, with `extends`, from another preset."""
    own = {path.stem: read_yaml(path) for path in sorted(Path(__file__).parent.glob("*.yaml"))}
    return {name: own.get(values.pop("extends", ""), {}) | values for name, values in own.items()}
