"""What `running` needs of a runtime. `portable.engine` and `torch_engine` implement it."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.base.helper_processes import in_helper
from rennet.encoders.stored_weights import EncoderWeights
from rennet.encoders.views import stack_pixels
from rennet.images.reading import Source

Array = TypeVar("Array")
EncodeFiles = Callable[[list[Source]], Floats]


@dataclass(frozen=True)
class ImageSide(Generic[Array]):
    """A loaded image encoder.

    `decode(file's bytes, *arguments)` runs in a helper process. It returns `side` × `side` RGB
    pixels, or no bytes if the file is not an image. `encode` takes a uint8 batch of those pixels,
    (images, side, side, 3), and returns (images, width) features.
    """

    side: int
    decode: Callable[..., bytes]
    arguments: tuple[object, ...]
    encode: Callable[[Array], Array]

    def pixels(self, files: Sequence[Source]) -> NDArray[np.uint8]:
        """Decode in a helper process, so that a decoder's crash costs one file."""
        contents = (file.read_bytes() for file in files)
        return stack_pixels(files, in_helper(self.decode, contents, *self.arguments), self.side)


@dataclass(frozen=True)
class TextSide(Generic[Array]):
    """A loaded text encoder. `logit_scale` turns a cosine to an image's features into a logit.

    `tokenize` gives each text's token ids. `encode` takes a batch of ids of one length.
    """

    tokenize: Callable[[list[str]], list[Array]]
    encode: Callable[[Array], Array]
    logit_scale: float


class Found(Protocol):
    """A model whose weights are on this machine. `file` is None if their library keeps them."""

    @property
    def weights(self) -> EncoderWeights: ...

    @property
    def file(self) -> Path | None: ...

    @property
    def width(self) -> int: ...

    @property
    def has_text(self) -> bool: ...


class Engine(Hashable, Protocol):
    """An encoder and how it will be run. It is not yet loaded, so it is cheap to send to a node."""

    @property
    def encoder(self) -> Found: ...

    @property
    def batch(self) -> int:
        """The items that are encoded together."""

    @property
    def per_task(self) -> int:
        """The batches in a cluster's task."""

    def settings(self) -> dict[str, Any]:
        """Whatever affects the features besides the name and the weights, for the cache's key."""

    def load_images(self) -> EncodeFiles:
        """A function from a batch of files to their features, on the node that calls this."""

    def load_text(self) -> TextSide[NDArray[Any]]: ...

    def check_text(self) -> None:
        """Raise if the text side lacks a package or a file, without loading its weights."""

    def one_core_each(self) -> AbstractContextManager[None]:
        """Hold each batch to one core, which is faster than all cores on each batch."""


def in_full_batches(
    encode: Callable[[NDArray[Any]], Floats], size: int
) -> Callable[[NDArray[Any]], Floats]:
    """Pad a short batch to `size` rows, since rounding depends on its shape."""

    def encode_padded(rows: NDArray[Any]) -> Floats:
        full = rows if len(rows) == size else rows[np.arange(size) % len(rows)]
        return encode(full)[: len(rows)]

    return encode_padded


def mixed_nodes(first: object, second: object) -> RennetError:
    return RennetError(
        f"The cluster's nodes would give different features: {first} and {second}.",
        "Use nodes of one kind.",
    )
