"""Merge labels, and say where a gain came from, with no project."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rennet.api.arguments import StrPath
from rennet.base.progress import working

if TYPE_CHECKING:
    import polars as pl

    from rennet.gain.decomposition import Decomposition


@working("Analysing the gain")
def decompose(
    probs: Any,
    labels: Any,
    merge_map: Any,
    *,
    classes: Any = None,
    retrained: Any = None,
    retrained_classes: Any = None,
    groups: Any = None,
    draws: int = 10_000,
    resamples: int = 5_000,
    seed: int = 42,
) -> "Decomposition":
    """Split the gain from merging a model's classes into an easier task and what retraining adds.

    Every input is an array, or the path of a .npy, CSV or Parquet file. `probs` is (images, raw
    classes), as probabilities or logits, and `retrained` is (images, canonical classes); for
    several seeds give a list of each. `labels` are raw, as indices or as names from `classes`.
    `merge_map` is a CSV or a dict from raw to canonical, and a class that it leaves out keeps its
    name. Images with one value of `groups` are resampled together.

    >>> probs = [[0.4, 0.3, 0.3], [0.1, 0.8, 0.1]]
    >>> found = decompose(probs, ["c", "b"], {"b": "x", "c": "x"}, classes=["a", "b", "c"])
    >>> found.raw, found.argmax_mapped, found.rescored
    (0.5, 0.5, 1.0)
    """
    from rennet.base.errors import RennetError
    from rennet.config import Evaluate
    from rennet.gain.any_model import decompose_inputs

    if min(draws, resamples) < 1 or not 0 <= seed < 2**32:
        raise RennetError(
            f"draws is {draws}, resamples is {resamples} and seed is {seed}.",
            "Give at least one draw and one resample, and a seed from 0 to 2^32 - 1.",
        )
    params = Evaluate(draws=int(draws), resamples=int(resamples), seed=int(seed))
    return decompose_inputs(
        probs, labels, merge_map, classes, retrained, retrained_classes, groups, params
    )


@working("Merging labels")
def canonicalize(
    names: StrPath | Iterable[str],
    catalog: StrPath | None = None,
    *,
    merges: StrPath | None = None,
    preset: str = "default",
    stop_list: Iterable[str] = (),
    accept: str | None = None,
) -> "pl.DataFrame":
    """Give each label its `canonical` name, and the one `proposed` by the paper's name rule.

    `names` is a list, a text file of names, or an archive. `merges` is a CSV of your own, which
    comes before the rule. `preset` supplies word lists, and `stop_list` adds to its stop-list.
    `accept` is `safe` or `all`, as in `params.yaml`, and by default the preset's. The columns are
    those of a project's `data/merge_map.csv`.

    >>> canonicalize(["Cheddar", "mature cheddar"]).select("canonical", "proposed").rows()
    [('Cheddar', 'cheddar'), ('mature cheddar', 'cheddar')]
    """
    from rennet.base.errors import RennetError
    from rennet.merges.from_names import canonicalize_names
    from rennet.presets import preset_params

    params = preset_params(preset, archive=".")
    stopped = [*params.canonicalize.stop_list, *stop_list]
    accept = (accept or params.canonicalize.accept).lower()
    if accept not in ("safe", "all"):
        raise RennetError(f"accept is {accept!r}.", "Choose safe or all.")
    words = params.canonicalize.model_copy(update={"stop_list": stopped, "accept": accept})
    known, own = (None if path is None else Path(path) for path in (catalog, merges))
    return canonicalize_names(names, known, own, words, params.split.min_images)


def mcnemar(lost: int, won: int) -> float:
    """The exact two-sided p-value of a paired comparison of two models.

    `lost` counts the images that only the first gets right, and `won` those that only the second.
    """
    from rennet.numerics import statistics

    return statistics.mcnemar(lost, won)
