import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rennet.encoders.backbones import build_backbone
from rennet.training import first_head
from rennet.training.first_head import fit_head, set_head
from rennet.training.heads import logits_and_features


def clusters(seed, images=120):
    rng, targets = np.random.default_rng(seed), np.arange(images) % 3
    features = 1.5 * np.eye(3, 8)[targets] + rng.normal(size=(images, 8))
    return (features * np.arange(1, 9) + 5).astype(np.float32), targets


@pytest.mark.parametrize(
    "name",
    [
        "resnet10t",
        "dla46_c",  # Its head is a convolution.
        "deit_tiny_distilled_patch16_224",  # It has two heads.
        "torchvision.mobilenet_v3_small",  # It has a hidden layer before its head.
    ],
)
def test_a_head_that_is_set_turns_the_features_into_the_logits(name):
    network = build_backbone(name, 3, False, 32)[0].eval()
    images, rng = torch.randn(2, 3, 32, 32), np.random.default_rng(0)
    with torch.no_grad():
        features = logits_and_features(network, images)[1].numpy()
        weight, bias = (rng.normal(size=size).astype("f4") for size in ((3, features.shape[1]), 3))
        set_head(network, weight, bias)
        assert network(images).numpy() == pytest.approx(features @ weight.T + bias, abs=1e-3)


@pytest.mark.parametrize("with_val", [True, False])
def test_the_first_head_is_scikit_learns_probe_at_another_scale(monkeypatch, with_val):
    monkeypatch.setattr(first_head, "CS", [0.1])
    train, val = clusters(0), clusters(1, 120 * with_val)
    weight, bias = fit_head(train, val, 3, False, 0.1)
    plain = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(*train)
    ours, theirs = train[0] @ weight.T + bias, plain.decision_function(train[0])
    ours -= ours.mean(axis=1, keepdims=True)
    assert ours / ours.std() == pytest.approx(theirs / theirs.std(), abs=0.02)


def test_no_other_scale_gives_a_lower_loss_on_val():
    train, val = clusters(0), clusters(1)
    weight, bias = fit_head(train, val, 3, False, 0.1)
    logits, loss = torch.from_numpy(val[0] @ weight.T + bias), torch.nn.functional.cross_entropy
    losses = [
        loss(s * logits, torch.from_numpy(val[1]), label_smoothing=0.1) for s in (1, 0.9, 1.1)
    ]
    assert np.argmin(losses) == 0


def test_an_empty_class_is_never_predicted_and_a_dead_feature_gets_no_weight():
    features, targets = clusters(0)
    features[:, 7] = 1e-4 * (targets == 0)
    weight, bias = fit_head((features, targets), clusters(1), 4, False, 0.1)
    probs = softmax(clusters(2)[0] @ weight.T + bias, axis=1)
    assert probs[:, 3].min() > 0 and 3 not in probs.argmax(axis=1)
    assert not weight[:, 7].any()


@pytest.mark.parametrize("targets", [[0, 1], [1, 1, 1]])
def test_a_head_can_be_fitted_on_almost_nothing(targets):
    train = clusters(0, len(targets))[0], np.array(targets)
    weight, bias = fit_head(train, clusters(0, 0), 2, False, 0.1)
    assert (train[0] @ weight.T + bias).argmax(axis=1).tolist() == targets
