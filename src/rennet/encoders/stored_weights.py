"""Pretrained weights: how they are named and downloaded, and what cells record about them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from rennet.base.errors import RennetError, first_line

Positive = Annotated[float, Field(gt=0)]
# An image is decoded at no less than this many times the model's input size. Coarser decoding
# aliases: at 1, the mean cosine to full decoding is 0.985 on photographs of 512 pixels.
OVERSAMPLING = 3


@dataclass(frozen=True)
class EncoderName:
    """An encoder as the params name it.

    `pretrained` is a weights tag or file. `size` replaces a backbone's own input size.
    """

    model: str
    pretrained: str | None = None
    size: int | None = None


class Preparation(BaseModel):
    """The preprocessing and activation that open_clip weights were trained with.

    A weights file does not record them. The names and defaults are open_clip's.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[Positive, Positive, Positive] = (0.26862954, 0.26130258, 0.27577711)
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    resize_mode: Literal["shortest", "squash"] = "shortest"
    quick_gelu: bool = False

    def square_arguments(self, side: int) -> tuple[int, int, bool, str]:
        """What `images.helper_tasks.square` takes to make such a model's input."""
        return OVERSAMPLING * side, side, self.resize_mode == "squash", self.interpolation


class EncoderWeights(BaseModel):
    """Which weights made some features, and how they were run. Features and cells store it.

    A backbone has no `preparation`. Cells that were stored before this was recorded have neither.
    """

    model_config = ConfigDict(frozen=True)

    sha256: str | None = None
    preparation: Preparation | None = None

    def require_stored(
        self, stored: "EncoderWeights | None", name: EncoderName, file: Path | None
    ) -> None:
        """Raise if a cell has `stored` other weights than these, which are in `file`."""
        if stored and stored.sha256 not in (None, self.sha256):
            raise RennetError(
                f"{file or 'The download'} holds other weights of {name.model} than the "
                f"cell was trained on: its SHA-256 checksum is {self.sha256}, not {stored.sha256}.",
                "Put the earlier file back. For embed.model, you can also set embed.pretrained to "
                "the path of a copy of it.\nTo train again on these weights, run "
                "`dvc repro --force --downstream embed embed_more`.",
            )

    def require_same(self, sha256: str, name: EncoderName) -> None:
        """Raise unless the weights about to be loaded, perhaps on another node, are these."""
        if sha256 != self.sha256:
            raise RennetError(
                f"This machine holds other weights of {name.model} than this run began with.",
                "Give every node the same file, and run again.",
            )


def config_beside(weights: str) -> Path | None:
    """The `open_clip_config.json` in the folder of `weights`, if they are a file that has one."""
    config = Path(weights).parent / "open_clip_config.json"
    return config if Path(weights).is_file() and config.is_file() else None


@contextmanager
def downloading(what: str) -> Iterator[None]:
    """Turn any failure to fetch or load `what`, such as "The weights of X", into a clear error."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RennetError(
            f"{what} can't be loaded without the package {error.name}.",
            f"Run `pip install {error.name}`, or choose another model.",
        ) from None
    except Exception as error:  # Three libraries and their HTTP clients, with no common base.
        raise RennetError(
            f"{what} could not be downloaded: {first_line(error)}",
            "Check the network, any proxy, and that HF_HUB_OFFLINE is not set, then run again.\n"
            "With no network, copy ~/.cache/huggingface (for torchvision, ~/.cache/torch) from a\n"
            "machine that has run Rennet with these params.",
        ) from None
