"""The licences of the pretrained weights in a cell, as their publishers state them."""

from typing import Any

from rennet.encoders.feature_table import MORE_KEY

UNKNOWN = "not known to Rennet: see where the weights came from"


def pretrained_parts(description: dict[str, Any]) -> list[tuple[str, str]]:
    """The name and the licence of each pretrained network in the cell with this model.json."""
    if "encoder" in description:
        more = (entry["name"] for entry in description.get(MORE_KEY, []))
        return [_part(e["model"], e.get("pretrained")) for e in (description["encoder"], *more)]
    return [_part(description["model"], None)] if description["recipe"]["pretrained"] else []


def _part(model: str, pretrained: str | None) -> tuple[str, str]:
    import open_clip  # These import torch, which takes seconds.
    import timm

    if pretrained and model in open_clip.list_models():
        if not open_clip.get_pretrained_cfg(model, pretrained):
            return f"{model}, from a file", UNKNOWN
        # open_clip records no licences.
        known = "MIT" if pretrained == "openai" else "Apache-2.0" if "SigLIP" in model else UNKNOWN
        return f"{model} ({pretrained})", known
    if model.startswith("torchvision."):
        return model, "BSD-3-Clause for torchvision's code; its weights follow their data's terms"
    config = timm.get_pretrained_cfg(model)
    return model, (config and config.license) or UNKNOWN
