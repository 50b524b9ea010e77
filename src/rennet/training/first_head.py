"""The head that fine-tuning starts from: a linear probe on the backbone's frozen features.

A random head sends large, meaningless gradients into the backbone, and a few hundred images can't
repair the damage. See Kumar et al., "Fine-Tuning can Distort Pretrained Features" (LP-FT).
"""

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import nn

from rennet.base.arrays import Floats, Ints
from rennet.numerics.logistic import fit_path, merit
from rennet.training.heads import head_layers

CS = (0.001, 0.01, 0.1, 1.0, 10.0)
# Standardising gives a nearly constant feature a huge weight, which swamps the logits once training
# moves that feature. So one with less than this share of the mean deviation is left out.
LEAST_DEVIATION = 0.1


def fit_head(
    train: tuple[Floats, Ints],
    val: tuple[Floats, Ints],
    classes: int,
    balanced: bool,
    smoothing: float,
) -> tuple[Floats, Floats]:
    """Fit a head on `train`, a pair of features and targets. Returns its weight and its bias.

    `val` chooses C, and the logits' scale at which the loss with this label `smoothing` is least.
    If it is empty, every fifth training image does so in its place.
    """
    features, targets = train
    deviations = features.std(axis=0)
    live = deviations >= LEAST_DEVIATION * deviations.mean()
    fitted_on = train
    if not len(val[1]):
        held = np.zeros(len(targets), bool)
        held[np.argsort(targets, kind="stable")[1::5]] = True
        fitted_on, val = (features[~held], targets[~held]), (features[held], targets[held])

    path = fit_path(fitted_on[0][:, live], fitted_on[1], classes, CS, balanced)
    probe = max(path, key=lambda model: merit(model.probs(val[0][:, live]), val[1]))
    scale = _best_scale(probe.probs(val[0][:, live]), val[1], np.unique(fitted_on[1]), smoothing)
    if fitted_on is not train:
        probe = next(fit_path(features[:, live], targets, classes, [probe.c], balanced))

    weight = np.zeros((classes, features.shape[1]), np.float32)
    weight[:, live] = probe.weight / probe.scale
    # Label smoothing needs a finite logit for a class with no images. This one never wins.
    bias = np.maximum(probe.bias, probe.bias[np.unique(targets)].min() - 1)
    return scale * weight, scale * (bias - weight[:, live] @ probe.mean)


@torch.no_grad()
def set_head(network: nn.Module, weight: Floats, bias: Floats) -> None:
    """Make the network's logits `features @ weight.T + bias`."""
    layers = head_layers(network)
    parts = torch.from_numpy(weight).split([layer.weight.shape[1] for layer in layers], dim=1)
    for layer, part in zip(layers, parts, strict=True):
        layer.weight.copy_(len(layers) * part.reshape(layer.weight.shape))
        if layer.bias is not None:
            layer.bias.copy_(torch.from_numpy(bias))


def _best_scale(probs: Floats, targets: Ints, present: Ints, smoothing: float) -> float:
    """The factor on the logits that minimises the smoothed loss. It changes no prediction."""
    known = np.isin(targets, present)
    logits = np.log(probs[known][:, present].clip(1e-30))
    wanted = (1 - smoothing) * (targets[known, None] == present) + smoothing / len(present)

    def loss(scale: float) -> float:
        return -float((wanted * log_softmax(scale * logits, axis=1)).sum())

    return float(minimize_scalar(loss, bounds=(0.1, 5), method="bounded").x) if known.any() else 1.0
