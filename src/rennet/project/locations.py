"""Where an archive lies: at a path on this machine, or at an fsspec URL such as `s3://`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from rennet.base.errors import RennetError

# Two letters at least, since `C://images` is a path. fsspec chains drivers with `::`.
SCHEME = re.compile(r"(?:\w+::)*([a-z][\w+.-]+)://", re.IGNORECASE)
SECRET = re.compile(
    r"://[^/@:]*:(?!\d+/|//)[^@]*@"  # A password, which may hold a slash, and is no port.
    r"|https?://[^/]*@"  # A token in the place of a user's name.
    r"|[?&][\w-]*(token|sig|signature|key|secret|password|credential)=",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Url:
    """A URL that holds no secret. Its methods mirror `Path`'s, and none uses the network."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, path: str) -> "Url":
        return Url(f"{self.text}/{path}")

    @property
    def name(self) -> str:
        return self.text.partition("?")[0].rpartition("/")[2]

    def resolve(self) -> "Url":
        return self


Location = Path | Url


def locate(given: str | os.PathLike[str] | Url) -> Location:
    """The path or URL that the user gave. Every URL comes through here, so none has a secret.

    >>> locate("s3://bucket/scrape/"), locate("file:///scrape").name
    (Url(text='s3://bucket/scrape'), 'scrape')
    """
    text = str(given) if isinstance(given, Url) else os.fspath(given)
    if not (scheme := SCHEME.match(text)):
        return Path(text)
    if scheme[1].lower() in ("file", "local"):  # As a path, it gets the checks that guard one.
        return Path(text[scheme.end() :])
    if SECRET.search(text):
        raise RennetError(
            f"The {scheme[0]} URL holds a password or a token, which would end up in params.yaml, "
            "git and reports.",
            "Leave it out of the URL, and give it to the driver through the environment, as in\n"
            "AWS_SECRET_ACCESS_KEY or FSSPEC_FTP_PASSWORD. Download a signed link's file first.",
        )
    return Url(scheme[0].lower() + text[scheme.end() :].rstrip("/"))


def lies_in(inner: Location, outer: Location) -> bool:
    """Whether `inner` is `outer` or lies below it, once links are followed."""
    if isinstance(inner, Path) and isinstance(outer, Path):
        return inner.resolve().is_relative_to(outer.resolve())
    return f"{inner}/".startswith(f"{outer}/")
