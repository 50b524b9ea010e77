"""One model's predictions as a table of class names."""

from collections.abc import Mapping, Sequence

import polars as pl

from rennet.base.arrays import Ints
from rennet.gain.class_map import ClassMap
from rennet.gain.evaluation import RAW_SPACES


def predictions_table(
    images: pl.DataFrame, predicted: Mapping[str, Ints], classes: Sequence[str], class_map: ClassMap
) -> pl.DataFrame:
    """A row for each of `images` in each label space of `predicted`.

    `images` has a `label`, which is one of the raw `classes`. Its columns are kept. `names` says
    whether `predicted` is a raw or a canonical class. `target` is the image's label as such a
    class, so a prediction is right when the two are equal.
    """
    names = {"raw": pl.Series(classes), "canonical": pl.Series(class_map.names)}
    canonical = names["canonical"].gather(class_map.canonical_of)
    targets = {
        "raw": images["label"],
        "canonical": images["label"].replace_strict(names["raw"], canonical),
    }
    parts = []
    for space, numbers in predicted.items():
        kind = "raw" if space in RAW_SPACES else "canonical"
        parts.append(
            images.select(
                pl.lit(space).alias("space"),
                pl.all(),
                names=pl.lit(kind),
                target=targets[kind],
                predicted=names[kind].gather(numbers),
            )
        )
    return pl.concat(parts)
