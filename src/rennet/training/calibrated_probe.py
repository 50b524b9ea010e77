"""A probe as it is handed over: tuned on val, with its confidence."""

from dataclasses import dataclass, replace

import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.config import Probe
from rennet.gain.outputs import LazyRows, Values
from rennet.numerics.logistic import Linear
from rennet.split.arms import Task
from rennet.training.confidence import Confidence, features_by_fate, fit_confidence
from rennet.training.probe import Tuning, fit_tuning, tune_probe
from rennet.training.probe_inputs import ProbeInputs


@dataclass(frozen=True)
class CalibratedProbe:
    """`probs` are the `model`'s own for the val and test rows.

    With `probe.blend`, the temperature is part of the `model`, so that rescoring sums calibrated
    probabilities, and that of `confidence` is 1.
    """

    model: Linear
    tuning: Tuning
    confidence: Confidence
    probs: dict[str, Values]

    @staticmethod
    def fit(
        arm: pl.DataFrame, inputs: ProbeInputs, params: Probe, balanced: bool = False
    ) -> "CalibratedProbe":
        task, features, widths = Task.of(arm), inputs.features(arm["md5"]), inputs.widths
        model, tuning = tune_probe(features, widths, task, params, balanced)

        def refit(rows: Floats, targets: Ints) -> Linear:
            return fit_tuning(rows, widths, targets, len(task.classes), tuning, balanced)

        val_probs = model.probs(features[task.rows["val"]])
        confidence = fit_confidence(arm, features_by_fate(arm, features), val_probs, refit)
        if params.blend:
            by, confidence = 1 / confidence.temperature, replace(confidence, temperature=1.0)
            model, tuning = model.scaled(by), replace(tuning, logit_scale=tuning.logit_scale * by)
            val_probs = model.probs(features[task.rows["val"]])
        test_probs = LazyRows.of(model.probs, features, task.rows["test"])
        return CalibratedProbe(model, tuning, confidence, {"val": val_probs, "test": test_probs})
