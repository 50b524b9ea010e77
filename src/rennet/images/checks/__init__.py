"""The per-image quality checks: one file for each, such as `dark.py`.

To add a check, put a file here that defines `CHECK` (see `definition`), and give its threshold a
line under `quality` in params.yaml. Its score is then cached and stored in data/files.parquet, and
its flag reaches `quality.drop`, data/flagged.csv, the ledger, the report and review.

Every helper process imports these files, so they should not import Polars or torch.
"""

import pkgutil
from importlib import import_module

from rennet.base.errors import RennetError
from rennet.images.checks.definition import Check, PixelCheck, SmallImage

# The public tables list these flags and score columns first, in this order. Any others follow, in
# the order of their files' names, and need no entry here.
_FIRST_FLAGS = ("blank", "dark", "washed_out", "blurry", "tiny", "odd_aspect")
_FIRST_SCORES = ("sharpness", "brightness", "contrast", "content")
# No check's param may be one of these: they are columns of data/files.parquet, and `quality.drop`.
_TAKEN = (
    *("path", "label", "given", "user_group", "size", "md5", "width", "height"),
    *("dhash", "ahash", "reason", "detail", "drop"),
)


def _rank(name: str, first: tuple[str, ...]) -> int:
    return first.index(name) if name in first else len(first)


def _require_distinct(field: str, values: list[str]) -> None:
    if repeated := [value for value in set(values) if values.count(value) > 1]:
        raise RennetError(
            f"A check in rennet/images/checks has the {field} {repeated[0]!r}, which is taken.",
            f"Give it another {field}.",
        )


def _discover() -> dict[str, Check]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    checks = [import_module(f"{__name__}.{name}").CHECK for name in names if name != "definition"]
    _require_distinct("name", [check.name for check in checks])
    _require_distinct("param", [*_TAKEN, *(check.param for check in checks)])
    checks.sort(key=lambda check: _rank(check.name, _FIRST_FLAGS))
    return {check.name: check for check in checks}


# Every check, by the name of its flag.
CHECKS = _discover()
_PIXEL_CHECKS = sorted(
    (check for check in CHECKS.values() if isinstance(check, PixelCheck)),
    key=lambda check: _rank(check.param, _FIRST_SCORES),
)
# The columns of data/files.parquet that hold scores.
SCORES = tuple(check.param for check in _PIXEL_CHECKS)


def score_image(image: SmallImage) -> dict[str, float]:
    """The image's value for each of `SCORES`, to three decimals."""
    scores = {}
    for check in _PIXEL_CHECKS:
        try:
            scores[check.param] = round(float(check.score(image)), 3)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            size = "{} × {}".format(*image.grey.size)
            raise RennetError(
                f"The check {check.name!r} failed on an image shrunk to {size}: {error}",
                "Mend its `score` in rennet/images/checks.",
            ) from error
    return scores


def describe_flag(name: str) -> str:
    """What a flag means. A stored table may name a check that has since been removed."""
    return CHECKS[name].description if name in CHECKS else "a check that is no longer installed"
