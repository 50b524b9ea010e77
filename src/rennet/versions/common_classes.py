"""Put two models' classes into one label space, so that neither has the easier task."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.gain.rescoring import pool

ABSENT = -1


@dataclass(frozen=True)
class CommonClasses:
    """The finest classes that both models can tell apart, numbered as in `names`.

    `of_old` and `of_new` give the common class of each of a model's own classes, or `ABSENT` if
    the other model has nothing like it.
    """

    names: list[str]
    of_old: dict[str, int]
    of_new: dict[str, int]

    @staticmethod
    def of(old: pl.DataFrame, new: pl.DataFrame, renamed: pl.DataFrame) -> "CommonClasses":
        """Join the classes that share a raw label. `renamed` is from `renamed_labels`.

        `old` and `new` are the two arms, with each raw `label` and the `target` class that it has.
        """
        from rennet.numerics.components import component_roots  # It imports Numba, which is slow.

        olds, news = (arm["target"].unique().sort().to_list() for arm in (old, new))
        labels = old["label"].unique()
        links = (
            pl.concat([pl.DataFrame({"old": labels, "new": labels}), renamed])
            .join(old.select(old="label", a=_number(olds)).unique(), on="old")
            .join(new.select(new="label", b=_number(news) + len(olds)).unique(), on="new")
        )
        roots = component_roots(len(olds) + len(news), links["a", "b"].to_numpy())
        sides = roots[: len(olds)], roots[len(olds) :]
        number = {root: i for i, root in enumerate(np.intersect1d(*sides))}
        of_old, of_new = (
            {name: number.get(root, ABSENT) for name, root in zip(names, side, strict=True)}
            for names, side in zip((olds, news), sides, strict=True)
        )
        members: list[list[str]] = [[] for _ in number]
        for name, common in of_new.items():
            if common != ABSENT:
                members[common].append(name)
        return CommonClasses([" + ".join(names) for names in members], of_old, of_new)

    @property
    def joins_classes(self) -> bool:
        """Whether either model tells apart some classes that the other does not."""
        sides = self.of_old, self.of_new
        return any(len(side) - len(absent(side)) > len(self.names) for side in sides)


def absent(common_of: dict[str, int]) -> list[str]:
    """A model's classes that the other model lacks."""
    return [name for name, common in common_of.items() if common == ABSENT]


def predict_common(probs: Floats, classes: list[str], common_of: dict[str, int]) -> Ints:
    """Each image's likeliest common class, by the summed probabilities of the model's `classes`."""
    common = np.array([common_of[name] for name in classes])
    return np.asarray(pool(probs[:, common != ABSENT], common[common != ABSENT]).argmax(axis=1))


def _number(classes: list[str]) -> pl.Expr:
    return pl.col("target").cast(pl.Enum(classes)).to_physical().cast(pl.Int64)
