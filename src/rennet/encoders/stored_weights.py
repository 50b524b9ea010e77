"""Which weights made some features, and how they were run. It is stored with features and cells."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Spread = Annotated[float, Field(gt=0)]


class Preparation(BaseModel):
    """What a weights file does not hold: its preprocessing and activation, in open_clip's terms.

    The defaults are open_clip's.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[Spread, Spread, Spread] = (0.26862954, 0.26130258, 0.27577711)
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    resize_mode: Literal["shortest", "squash"] = "shortest"
    quick_gelu: bool = False


class EncoderWeights(BaseModel):
    """Both are None for features and cells that were stored before these were recorded."""

    sha256: str | None = None
    preparation: Preparation | None = None


def config_beside(weights: str) -> Path | None:
    """The `open_clip_config.json` in the folder of `weights`, if they are a file that has one."""
    config = Path(weights).parent / "open_clip_config.json"
    return config if Path(weights).is_file() and config.is_file() else None
