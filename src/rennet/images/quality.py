"""Applying the checks: validate `quality` in params.yaml, and turn scores into flags."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field, create_model

from rennet.config import AnyCase, Section, parse_as
from rennet.images.checks import CHECKS
from rennet.images.checks.definition import Check, SizeCheck


@dataclass(frozen=True)
class Quality:
    """The flags that drop an image, and each check's threshold by its param."""

    drop: list[str]
    thresholds: dict[str, float]


def parse_quality(values: Mapping[str, object]) -> Quality:
    """Validate the `quality` section against the checks. A missing key takes its default."""
    fields: dict[str, Any] = {"drop": _drop_field()}
    fields |= {check.param: _threshold_field(check) for check in CHECKS.values()}
    section = create_model("Quality", __base__=Section, **fields)
    params = create_model("Params", __base__=Section, quality=(section, section()))
    parsed = parse_as(params, {"quality": values}).model_dump()["quality"]
    return Quality(drop=parsed.pop("drop"), thresholds=parsed)


def _drop_field() -> tuple[Any, Any]:
    flag: Any = Annotated[Literal[tuple(CHECKS)], AnyCase]
    return list[flag], Field(default=[], description=f"a list of flags: {', '.join(CHECKS)}")


def _threshold_field(check: Check) -> tuple[Any, Any]:
    lowest, highest = check.bounds
    kind, noun = (int, "a whole number") if type(check.threshold) is int else (float, "a number")
    span = f", {lowest} or more" if highest is None else f" from {lowest} to {highest}"
    return kind, Field(default=check.threshold, ge=lowest, le=highest, description=noun + span)


def quality_flags(quality: Quality) -> pl.Expr:
    """The list of each image's flags, from its score columns, `width` and `height`."""
    fails = {name: _fails(check, quality.thresholds[check.param]) for name, check in CHECKS.items()}
    flags = (
        pl.when(fails[name], *(~fails[other] for other in check.unless)).then(pl.lit(name))
        for name, check in CHECKS.items()
    )
    return pl.concat_list(flags).list.drop_nulls()


def _fails(check: Check, threshold: float) -> pl.Expr:
    score = pl.col(check.param)
    if isinstance(check, SizeCheck):
        sides = "width", "height"
        score = check.score(pl.min_horizontal(sides), pl.max_horizontal(sides))
    return score > threshold if check.flags_above else score < threshold
