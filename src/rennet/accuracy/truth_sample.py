"""Choose the order in which to ask for true labels, and find the random sample among the answers.

The queue is a stratified random sample of any length. An image's place follows from its own MD5
and stratum, so new images and new models leave the others in their order.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from rennet.base.arrays import Bools, Floats, Ints
from rennet.numerics.stable_random import stable_random

# The strata, by the probability that an image is not of its likeliest class, and the relative rate
# at which each is sampled. Steeper rates, as Neyman's are, gave no better estimate on CIFAR-10N and
# Cheese, and wider intervals: those must allow for surprises where the judge is sure.
STRATA_EDGES = (0.02, 0.1)
RATES = np.array([1.0, 2.0, 3.0])
# The sample goes on past a blank row if more than this many answers follow for each blank.
ANSWERS_PER_BLANK = 3
# The answers follow the queue if its leading part holds this share of them, with few blanks.
FOLLOWING = 0.85
# Other answers count as a random sample only if no test of their balance has a lower p-value, and
# if there are enough of them for those tests to see a selection.
BALANCE_LEVEL = 0.005
FEWEST_RANDOM = 20

Design = Literal["queue", "random", "chosen"]


def strata_of(certainty: Floats) -> Ints:
    """Each image's stratum, from the probability of its likeliest class. Stratum 0 is surest."""
    return np.digitize(1 - certainty, STRATA_EDGES)


def lots_of(md5s: pl.Series) -> Floats:
    """Each image's permanent random number. Identical files draw theirs one after another."""
    twins = md5s.to_frame("md5").with_columns(twin=pl.int_range(pl.len()).over("md5"))
    return np.array([stable_random(twin, "truth", md5) for md5, twin in twins.iter_rows()])


def queue_order(lots: Floats, strata: Ints) -> Ints:
    """The rows in the order in which to answer them. This is sequential Poisson sampling."""
    return np.argsort(lots / RATES[strata], kind="stable")


@dataclass(frozen=True)
class Sample:
    """The images that were `drawn` at random within their `strata`. A few may lack an answer.

    `design` is `queue` if the answers follow the queue, and `random` if they pass for another
    random sample. If they were `chosen` another way, only the queue's leading part is drawn.
    """

    strata: Ints
    drawn: Bools
    design: Design


def find_sample(
    lots: Floats, strata: Ints, answered: Bools, traits: Floats, labels: Ints
) -> Sample:
    """Decide which of the `answered` images may stand for the others.

    `traits` is (images, any): what a person might choose images by, such as each model's mistakes.
    `labels` numbers their given labels, by which people choose when they sort a spreadsheet.
    """
    leading = np.zeros(len(lots), bool)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        rows = rows[np.argsort(lots[rows], kind="stable")]
        merit = np.cumsum(np.where(answered[rows], 1, -ANSWERS_PER_BLANK))
        leading[rows[: np.append(0, merit).argmax()]] = True
    if (leading & answered).sum() >= FOLLOWING * (leading | answered).sum():
        return Sample(strata, leading, "queue")
    if (
        answered.sum() >= FEWEST_RANDOM
        and _balance(answered, strata, traits, labels) > BALANCE_LEVEL
    ):
        return Sample(strata, answered, "random")
    return Sample(strata, leading, "chosen")


def _balance(answered: Bools, strata: Ints, traits: Floats, labels: Ints) -> float:
    """The least p-value of the tests that `answered` is a random sample within each stratum."""
    sizes = np.bincount(strata)[strata]
    rate = np.bincount(strata, answered)[strata] / sizes
    excess, variance = answered - rate, rate * (1 - rate)
    p_values = []
    for trait in traits.T:
        centred = trait - np.bincount(strata, trait)[strata] / sizes
        spread = np.sqrt((variance * centred**2).sum()) + 1e-9
        p_values.append(2 * special.ndtr(-abs((excess * centred).sum()) / spread))
    # Pearson's test of the labels, on runs of neighbours that are long enough for it to hold.
    expected = np.bincount(labels, variance)
    runs = np.unique(np.cumsum(expected) // 3, return_inverse=True)[1][labels]
    statistic = (np.bincount(runs, excess) ** 2 / (np.bincount(runs, variance) + 1e-9)).sum()
    p_values.append(special.chdtrc(max(runs.max(), 1), statistic))
    return float(min(p_values))
