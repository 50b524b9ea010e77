"""Which Rennet is installed."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def installed_version() -> str:
    """The release and a digest of its source, since two checkouts can share a release number.

    In a project made by `rennet init`, stages depend on this in place of the source itself.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for file in sorted([*package.glob("*.py"), *package.glob("*/*.py"), *package.glob("*/*.html")]):
        digest.update(file.read_text(encoding="utf-8").encode())
    return f"{version('rennet')}+{digest.hexdigest()[:12]}"
