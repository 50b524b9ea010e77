"""Finding the preprocessing and the activation that an open_clip model's weights were trained with.

open_clip knows them for each tag. A weights file does not hold them, and loads without complaint
under the wrong ones.
"""

import json
from pathlib import Path
from typing import Any

import open_clip
from pydantic import BaseModel, ValidationError

from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import Embed
from rennet.encoders.stored_weights import Preparation, config_beside

# The keys of a `vision_cfg` that tell one architecture from another.
SHAPE = ("timm_model_name", "image_size", "patch_size", "width", "layers")


class _ModelConfig(BaseModel):
    quick_gelu: bool = False
    vision_cfg: dict[str, Any] = {}


class _Config(BaseModel):
    """The parts of an `open_clip_config.json` that are read."""

    model_cfg: _ModelConfig
    preprocess_cfg: Preparation = Preparation()


def find_preparation(params: Embed) -> Preparation:
    """The preparation of a tag, or of a weights file.

    A file follows the config beside it. With no config, all the model's tags must agree on one.
    """
    if open_clip.get_pretrained_cfg(params.model, params.pretrained):
        return listed_preparation(params.model, params.pretrained)
    if config := config_beside(params.pretrained):
        return _from_config(config, params.model)
    known = _known_preparations(params.model)
    if len(known) > 1:
        choices = (f"  {_as_config(choice)} for {source}" for choice, source in known.items())
        raise RennetError(
            f"{params.pretrained} has no open_clip_config.json beside it, and weights of "
            f"{params.model} differ in their activation or preprocessing.",
            "Put the one that was published with the weights in their folder, or write one with:\n"
            + "\n".join(choices),
        )
    [(preparation, source)] = known.items()
    note(
        f"{params.pretrained} has no open_clip_config.json beside it, so it is run as "
        f"{params.model} is for {source}: {preparation}."
    )
    return preparation


def listed_preparation(model: str, tag: str) -> Preparation:
    """What open_clip lists for the tag. For any other name, its defaults for the architecture."""
    listed = open_clip.get_pretrained_cfg(model, tag)
    quick = listed.get("quick_gelu") or open_clip.get_model_config(model).get("quick_gelu", False)
    return Preparation(**listed | {"quick_gelu": quick})


def _known_preparations(model: str) -> dict[Preparation, str]:
    """Map each preparation that `model` may need to a phrase that names the weights that do."""
    tags: dict[Preparation, list[str]] = {}
    for tag in open_clip.list_pretrained_tags_by_model(model):
        tags.setdefault(listed_preparation(model, tag), []).append(tag)
    known = {choice: f"weights from {some(names, 3)}" for choice, names in tags.items()}
    # All of RN50's tags have QuickGELU, but open_clip trains a new RN50 without it.
    untrained = listed_preparation(model, "")
    if all(choice.quick_gelu != untrained.quick_gelu for choice in known):
        known[untrained] = "weights trained from scratch with open_clip's defaults"
    return known


def _from_config(path: Path, model: str) -> Preparation:
    try:
        config = _Config.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        raise RennetError(
            f"{path} can't be used: {'.'.join(map(str, problem['loc'])) or 'its text'}: "
            f"{problem['msg']}.",
            "Mend it, or copy it again from where the weights came from.",
        ) from None
    stated, expected = config.model_cfg.vision_cfg, open_clip.get_model_config(model)["vision_cfg"]
    for key in SHAPE:
        if key in stated and key in expected and stated[key] != expected[key]:
            raise RennetError(
                f"{path} describes another model than {model}: its {key} is {stated[key]!r}, "
                f"not {expected[key]!r}.",
                "Set embed.model to the model that it describes, or give the weights a folder of "
                "their own.",
            )
    return config.preprocess_cfg.model_copy(update={"quick_gelu": config.model_cfg.quick_gelu})


def _as_config(preparation: Preparation) -> str:
    """The shortest `open_clip_config.json` that gives this preparation."""
    config = {"model_cfg": {"quick_gelu": preparation.quick_gelu}}
    if unusual := preparation.model_dump(exclude={"quick_gelu"}, exclude_defaults=True):
        config["preprocess_cfg"] = unusual
    return json.dumps(config)
