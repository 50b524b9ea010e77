"""A model's outputs, as probabilities or as logits, read a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints
from rennet.base.errors import RennetError

# Small enough that a block and its temporaries cost little beside the whole matrix.
BLOCK_VALUES = 1 << 21
# How far a row's sum may be from 1. It allows for float16, and for a thousand probabilities that
# were each rounded to three decimals.
SUM_TOLERANCE = 0.03


@dataclass(frozen=True)
class LazyRows:
    """A matrix that is too large to hold. `read` loads or computes a slice of its rows."""

    shape: tuple[int, int]
    read: Callable[[slice], Floats]

    @staticmethod
    def of(predict: Callable[[Floats], Floats], features: Floats, rows: Ints) -> "LazyRows":
        """What `predict` gives for these `rows` of `features`."""
        width = predict(features[:1]).shape[1]
        return LazyRows((len(rows), width), lambda part: predict(features[rows[part]]))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Floats:
        return self.read(slice(*rows.indices(len(self))[:2]))


# A row per image and a column per class.
Values = Floats | LazyRows


@dataclass(frozen=True)
class Outputs:
    """`values` is (images, classes). It is never copied whole, and may be a memory map.

    `columns`, if given, is the column of each class.
    """

    values: Values
    logits: bool = False
    columns: Ints | None = None

    def slices(self) -> list[slice]:
        step = max(1, BLOCK_VALUES // self.values.shape[1] // 256) * 256
        return [slice(start, start + step) for start in range(0, len(self.values) or 1, step)]

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield each block's rows, and its probabilities in float32 or wider."""
        for rows in self.slices():
            block = self.values[rows]
            block = np.asarray(block, np.promote_types(block.dtype, np.float32))
            if self.columns is not None:
                block = block[:, self.columns]
            yield rows, softmax(block, axis=1) if self.logits else block

    def top(self) -> Ints:
        """Each image's likeliest class, the first on a tie."""
        return np.concatenate([probs.argmax(axis=1) for _, probs in self.blocks()])


def check_outputs(values: Floats, name: str) -> Outputs:
    """Decide whether `values` are probabilities or logits. Raise an error if neither fits."""
    if values.ndim != 2 or values.shape[1] < 2 or not len(values) or values.dtype.kind not in "fiu":
        raise RennetError(
            f"{name} has shape {values.shape} and type {values.dtype}.",
            "Give numbers, with a row per image and a column per class.",
        )
    with np.errstate(invalid="ignore"):
        parts = [(b.min(1), b.max(1), b.sum(1)) for _, b in Outputs(values).blocks()]
    least, most, sums = (np.concatenate(column) for column in zip(*parts, strict=True))
    if (bad := np.flatnonzero(~np.isfinite(most))).size:  # A log-probability may be -inf.
        raise RennetError(
            f"Row {bad[0]} of {name} (counting from 0) holds {most[bad[0]]}.",
            "Compute that image's outputs again, or leave it out of every file.",
        )
    is_probs = (least >= 0) & (np.abs(sums - 1) <= SUM_TOLERANCE)
    if is_probs.all():
        return Outputs(values)
    # Logits can all be positive, as CLIP's are. But positive values are not logits if all lie below
    # 1, if every row has the same sum or one near 100, or if all are whole numbers (vote counts).
    first_block = next(Outputs(values).blocks())[1]
    is_whole = (first_block == first_block.round()).all(axis=0)
    same_sum = len(sums) > 1 and np.allclose(sums, sums[0], rtol=1e-3)
    like_shares = most.max() <= 1 or same_sum or np.allclose(sums, 100, rtol=SUM_TOLERANCE)
    if is_probs.mean() >= 0.5 or (least.min() >= 0 and (like_shares or is_whole.all())):
        row = np.argmin(is_probs)
        raise RennetError(
            f"Row {row} of {name} (counting from 0) is neither probabilities nor logits: "
            f"it runs from {least[row]:.3g} to {most[row]:.3g} and sums to {sums[row]:.3g}.",
            "Give probabilities that sum to 1 in every row, or the logits from before the softmax.",
        )
    whole_columns = np.flatnonzero(is_whole & (first_block.min(axis=0) < first_block.max(axis=0)))
    if len(first_block) >= 10 and len(whole_columns) and not is_whole.all():
        raise RennetError(
            f"Column {whole_columns[0]} of {name} (counting from 0) "
            "holds whole numbers, unlike the rest.",
            "If it is an index or a label, delete it or name it `id` or `label`.",
        )
    return Outputs(values, logits=True)
