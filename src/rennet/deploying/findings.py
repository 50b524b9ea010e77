"""What an export measured about itself."""

from dataclasses import dataclass

from rennet.base.wording import points


@dataclass(frozen=True)
class Rounding:
    """What `int8` cost, on the `tested` test images of the trial.

    It got `lost` of them wrong that were right before, and `won` the other way round. `agreeing`
    counts all the trial's images that kept the label of `rennet predict`, and `same_unknown` those
    that kept their `unknown`.
    """

    float_megabytes: float
    agreeing: int
    same_unknown: int
    tested: int
    right_before: int
    lost: int
    won: int

    @property
    def change(self) -> float:
        """The change in top-1, as a fraction."""
        return (self.won - self.lost) / max(self.tested, 1)


@dataclass(frozen=True)
class ExportedModel:
    """An export of `cell`. Of the images `tried`, `agreeing` got the label of `rennet predict`.

    That is before any `rounding`. The times are predict.py's: until its first answer, and for each
    image after that.
    """

    cell: str
    classes: int
    megabytes: float
    tried: int
    agreeing: int
    seconds_to_start: float
    seconds_per_image: float
    rounding: Rounding | None

    def describe(self) -> list[str]:
        """Sentences on the agreement, and on what rounding cost."""
        before = "In float32, predict.py" if self.rounding else "predict.py"
        lines = [
            f"{before} agrees with `rennet predict` on {self.agreeing:,} of {self.tried:,} images "
            f"({self.agreeing / self.tried:.1%})."
        ]
        if int8 := self.rounding:
            lines.append(
                f"In int8 it takes {self.megabytes:,.1f} MB in place of "
                f"{int8.float_megabytes:,.1f} MB. {int8.agreeing:,} of them keep their label, "
                f"and {int8.same_unknown:,} their `unknown`."
            )
        if int8 and int8.tested:
            top1 = int8.right_before / int8.tested
            lines.append(
                f"int8 changes the accuracy on {int8.tested:,} test images by "
                f"{points(int8.change)} points, from {top1:.1%} to {top1 + int8.change:.1%}: "
                f"{int8.lost:,} became wrong, and {int8.won:,} right."
            )
        return lines
