"""The decomposition in plain words. Each claim rests on a test that is quoted beside it."""

from collections.abc import Iterable, Mapping, Sequence

from rennet.base.arrays import Ints
from rennet.base.errors import some
from rennet.base.wording import points
from rennet.gain.class_map import Merged
from rennet.gain.nulls import Comparisons
from rennet.numerics.statistics import LEVEL, Gain

TOO_FEW = "are too few to call that a"


def write_verdict(
    gains: Mapping[str, Gain], others: Comparisons, merged: Sequence[Merged], tested: str
) -> str:
    """State the gains. `tested` is from `describe_test_set`."""
    sentences = [] if merged else ["The map merges nothing, so rescoring gains nothing."]
    if merged and "total" in gains:
        sentences += state_gain("Merging and retraining together", gains["total"], tested)
    if merged:
        scoring = "Scoring the same model in the merged labels"
        sentences += state_gain(scoring, gains["definitional"], tested)
    residual = gains.get("residual")
    if residual is None:
        sentences.append("What retraining would add is not known without a retrained model.")
    # With no merge, the retrained model is usually the raw one again, and there is nothing to say.
    elif merged or residual.lost or residual.won or residual.value:
        sentences += state_gain("Retraining", residual, tested)
    if (merged or (residual and len(sentences) > 1)) and not gains["definitional"].across_seeds:
        sentences.append("With one seed there is no interval across seeds.")
    if merged:
        if gains["definitional"].across_seeds:
            first = points(others.observed["rescored"])
            sentences.append(f"What follows is for the first seed, where rescoring adds {first}.")
        sentences += [
            _against_chance(others, merged),
            _kinds(others, merged, gains["definitional"]),
        ]
    if proposed := [merge.name for merge in merged if merge.origin == "rule"]:
        names = some(proposed, most=8)
        sentences.append(f"These merges come from names alone, and are not confirmed: {names}.")
    return join_sentences(sentences)


def describe_test_set(scenes: Ints, units: Ints | None) -> str:
    """Count the test images, and the independent draws among them if those are fewer.

    >>> describe_test_set([0, 0, 1], None)
    '3 test images in 2 scenes'
    """
    images, draws = f"{len(scenes):,} test images", len(set(scenes if units is None else units))
    if units is not None:
        return f"{images} in {draws:,} of your groups"
    return images if draws == len(scenes) else f"{images} in {draws:,} scene{'s' * (draws > 1)}"


def state_gain(cause: str, gain: Gain, tested: str) -> list[str]:
    """Give a gain in one sentence. If it is not clearly one, a second says what is lacking."""
    if not (gain.value or gain.low or gain.high):
        return [f"{cause}: no change on {tested}."]
    if gain.clear or abs(gain.value) < 1e-12:
        return [f"{cause}: {describe_gain(gain)}."]
    if gain.across_seeds and (gain.low > 0 or gain.high < 0) and gain.scene_p < LEVEL:
        tested = f"{gain.across_seeds.seeds} seeds"
    kind = "gain" if gain.value > 0 else "loss"
    return [f"{cause}: {_figures(gain)}.", f"{tested} {TOO_FEW} {kind}."]


def join_sentences(sentences: Iterable[str]) -> str:
    """Join a verdict's sentences. What is too few is named once, and not after every gain."""
    text = ""
    for sentence in filter(None, sentences):
        lacking, too_few, _ = sentence.partition(TOO_FEW)
        repeated = too_few and lacking + too_few in text
        text += " That is not clear either." if repeated else f" {sentence}"
    return text.lstrip()


def describe_gain(gain: Gain) -> str:
    """Give a gain in points with its intervals, and say whether it is clearly not zero."""
    kind = "gain" if gain.value > 0 else "loss"
    return f"{_figures(gain)}, " + (f"a clear {kind}" if gain.clear else "no clear gain or loss")


def _figures(gain: Gain) -> str:
    interval = f"95% interval {points(gain.low)} to {points(gain.high)}"
    if seeds := gain.across_seeds:
        interval += f"; {points(seeds.low)} to {points(seeds.high)} across {seeds.seeds} seeds"
    return f"{points(gain.value)} points ({interval})"


def _against_chance(others: Comparisons, merged: Sequence[Merged]) -> str:
    # With one group there is nothing to regroup, so the null must draw from all classes.
    regroups = len(merged) > 1
    null = (others.matched if regroups else others.permute_all)["rescored"]
    which = "regrouping the same labels" if regroups else "merging as many labels"
    chance = f"On this test set, {which} at random gives {points(null.mean)} on average"
    if any(merge.origin == "confusions" for merge in merged):
        return f"{chance}, but that is no test: some merges came from a model's confusions."
    outcome = "does better" if null.p < LEVEL else "does not clearly do better"
    return f"{chance}, and this map {outcome} (p = {null.p:.2g})."


def _kinds(others: Comparisons, merged: Sequence[Merged], gain: Gain) -> str:
    kinds = {merge.kind for merge in merged}
    if len(kinds) == 1:
        return "Every merge is " + ("an alias." if "alias" in kinds else "a coarsening.")
    if not gain.clear:  # Its parts have no intervals, so they would claim more than the whole.
        return "Some merges are aliases, and some are coarsenings."
    alias, coarsening = (points(others.by_kind[kind]) for kind in ("alias", "coarsening"))
    return f"There the aliases alone give {alias}, and the coarsenings alone {coarsening}."
