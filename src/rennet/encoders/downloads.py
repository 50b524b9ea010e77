"""Fetching pretrained weights."""

from collections.abc import Iterator
from contextlib import contextmanager

from rennet.base.errors import RennetError, first_line


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Turn any failure to fetch or load the weights of `name` into a clear error."""
    try:
        yield
    except Exception as error:  # Three libraries and their HTTP clients, with no common base.
        raise RennetError(
            f"The weights of {name} could not be downloaded: {first_line(error)}",
            "Check the network, any proxy, and that HF_HUB_OFFLINE is not set, then run again.\n"
            "With no network, copy ~/.cache/huggingface (for torchvision, ~/.cache/torch) from a\n"
            "machine that has run Rennet with these params.",
        ) from None
