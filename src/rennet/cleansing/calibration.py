"""Correct the noise model's doubt for two things that the labels alone can't show.

The model takes every image that looks unlike its class for a wrong label. But where classes are
small or hard, many right ones look like that too. And it takes a wrong label on an ambiguous image
for the classifier's own mistake, although that is where people err most. The constants were set on
planted wrong labels in six data sets, and on 1,500 images with people's errors.
"""

from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.cleansing.label_noise import LEAST_RATE, MOST_RATE, TINY, Noise

# Part of the probes' uncertainty is images that look unlike their own class. That part is all of it
# in a class of `FEW_EXAMPLES`, and falls as 1 / size. It grows by `HARDNESS` × the uncertainty.
FEW_EXAMPLES, HARDNESS = 3.5, 0.3
# The odds on a wrong label are multiplied by at most `MOST_BOOST`: by 1 for each
# `EXAMPLES_PER_BOOST` examples in the typical class.
MOST_BOOST, EXAMPLES_PER_BOOST = 5, 10
# What is ambiguous to an encoder is so to people only if it knows the classes, as it does not know
# kinds of tumour. So the most grows from `LEAST_BOOST`, over this range of `by_name`.
LEAST_BOOST, KNOWN = 2, (0.2, 0.5)


@dataclass(frozen=True)
class Calibration:
    """The `noise` model, with what is needed to turn its doubt into a probability to act on.

    `uncertainty` is the share of images that the probes expect to get wrong, and `rate` the part of
    the model's rate that unusual images don't explain.
    """

    noise: Noise
    uncertainty: float
    rate: float
    boost: float

    @staticmethod
    def fit(noise: Noise, uncertainty: float, others: Ints, by_name: float) -> "Calibration":
        """`others` has, for each example, the number of other examples with its label.

        `by_name` is how well the class names alone agree with the probes: 0 by chance, 1 always.
        """
        unusual = min(float(_unusual(uncertainty, others).mean()), MOST_RATE)
        rate = max((noise.rate - unusual) / (1 - unusual), LEAST_RATE)
        most = np.interp(by_name, KNOWN, (LEAST_BOOST, MOST_BOOST))
        boost = float(np.clip(np.median(others) / EXAMPLES_PER_BOOST, 1, most))
        return Calibration(noise, uncertainty, rate, boost)

    def doubt(self, probs: Floats, labels: Ints, others: Ints, unseen: Floats) -> Floats:
        """Return the probability that each label is wrong.

        `unseen` is the chance that none of the `others` with the label really is of that class.
        """
        rows, probs = np.arange(len(labels)), probs.astype(np.float64) + TINY
        doubt = self.noise.doubt(probs, labels)
        # A label that the probes agree with gets no boost.
        boost = np.minimum(self.boost, np.square(probs.max(axis=1) / probs[rows, labels]))
        doubt = boost * doubt / (boost * doubt + 1 - doubt)
        # An unusual image still looks more like its class than like most others.
        flattened = np.sqrt(probs)
        own, flattened[rows, probs.argmax(axis=1)] = flattened[rows, labels], 0
        likeness = np.minimum(1, own * (probs.shape[1] - 1) / (flattened.sum(axis=1) + TINY))
        unusual = (1 - self.rate) * _unusual(self.uncertainty, others) * likeness
        doubt *= self.rate / (self.rate + unusual)
        # The probes can't recognise a class that they never saw.
        return np.asarray((1 - unseen) * doubt + unseen * doubt.clip(0, min(self.rate, 0.25)))


def _unusual(uncertainty: float, others: Ints) -> Floats:
    """The chance that an image with a right label looks unlike the `others` of its class."""
    part = np.minimum(1, FEW_EXAMPLES / (others + 1)) + HARDNESS * uncertainty
    return np.asarray(uncertainty * part)


def true_class_probs(probs: Floats, labels: Ints, doubt: Floats) -> Floats:
    """Give each label 1 − `doubt`, and share the doubt among the other classes as `probs` does."""
    rows, shared = np.arange(len(labels)), probs.astype(np.float64) + TINY
    shared[rows, labels] = 0
    shared *= (doubt / shared.sum(axis=1))[:, None]
    shared[rows, labels] = 1 - doubt
    return shared
