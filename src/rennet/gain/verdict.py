"""The decomposition in plain words. Each claim rests on a test that is quoted beside it."""

from collections.abc import Mapping, Sequence

from rennet.base.errors import some
from rennet.base.wording import points
from rennet.gain.class_map import Merged
from rennet.gain.nulls import Comparisons
from rennet.numerics.statistics import LEVEL, Gain


def write_verdict(gains: Mapping[str, Gain], others: Comparisons, merged: Sequence[Merged]) -> str:
    sentences = (
        _describe_merging(gains)
        if merged
        else ["The map merges nothing, so rescoring gains nothing."]
    )
    residual = gains.get("residual")
    if residual is None:
        sentences.append("What retraining would add is not known without a retrained model.")
    # With no merge, the retrained model is usually the raw one again, and there is nothing to say.
    elif merged or residual.lost or residual.won or residual.value:
        sentences.append(f"Retraining adds {describe_gain(residual)}.")
    if (merged or (residual and len(sentences) > 1)) and not gains["definitional"].across_seeds:
        sentences.append("With one seed there is no interval across seeds.")
    if merged:
        if gains["definitional"].across_seeds:
            first = points(others.observed["rescored"])
            sentences.append(f"What follows is for the first seed, where rescoring adds {first}.")
        sentences += [_against_chance(others, merged), _kinds(others, merged)]
    if proposed := [merge.name for merge in merged if merge.origin == "rule"]:
        names = some(proposed, most=8)
        sentences.append(f"These merges come from names alone, and are not confirmed: {names}.")
    return " ".join(sentences)


def _describe_merging(gains: Mapping[str, Gain]) -> list[str]:
    definitional = describe_gain(gains["definitional"])
    scoring = f"Scoring the same model in the merged labels adds {definitional}."
    if "total" not in gains:
        return [scoring]
    return [f"Merging and retraining together add {describe_gain(gains['total'])}.", scoring]


def describe_gain(gain: Gain) -> str:
    """Give a gain in points with its intervals, and say whether it is clearly not zero."""
    interval = f"95% interval {points(gain.low)} to {points(gain.high)}"
    if seeds := gain.across_seeds:
        interval += f"; {points(seeds.low)} to {points(seeds.high)} across {seeds.seeds} seeds"
    text = f"{points(gain.value)} points ({interval})"
    if gain.clear:
        return f"{text}, a clear {'gain' if gain.value > 0 else 'loss'}"
    if (gain.low > 0 or gain.high < 0) and gain.scene_p >= LEVEL:
        few = "of your groups" if gain.by_group else "photographs"
        text += f", but on too few {few} (p = {gain.scene_p:.2f})"
    return f"{text}, which is no clear gain or loss"


def _against_chance(others: Comparisons, merged: Sequence[Merged]) -> str:
    # With one group there is nothing to regroup, so the null must draw from all classes.
    regroups = len(merged) > 1
    null = (others.matched if regroups else others.permute_all)["rescored"]
    which = "Regrouping the same labels" if regroups else "Merging as many labels"
    chance = f"{which} at random gains {points(null.mean)}"
    if any(merge.origin == "confusions" for merge in merged):
        return f"{chance}, but that is no test: some merges came from a model's confusions."
    outcome = "does better" if null.p < LEVEL else "does not clearly do better"
    return f"{chance}, and this map {outcome} (p = {null.p:.2g})."


def _kinds(others: Comparisons, merged: Sequence[Merged]) -> str:
    kinds = {merge.kind for merge in merged}
    if len(kinds) == 1:
        return "Every merge is " + ("an alias." if "alias" in kinds else "a coarsening.")
    alias, coarsening = (points(others.by_kind[kind]) for kind in ("alias", "coarsening"))
    return f"The aliases alone gain {alias}, and the coarsenings alone {coarsening}."
