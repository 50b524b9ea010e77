from dataclasses import asdict
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
import timm
import torch
import torchvision
from PIL import Image
from sklearn.utils.class_weight import compute_class_weight

from helpers import tinted_files, write_files
from rennet import RennetError
from rennet.config import Train
from rennet.models import finetune
from rennet.models.backbones import build_backbone
from rennet.models.device import Device
from rennet.models.finetune import class_weights, fine_tune
from rennet.models.inference import cell_probs
from rennet.store.cells import write_cell
from rennet.store.loose import Loose

RESNET = "resnet18.a1_in1k"
TARGETS = np.repeat([2, 1, 0], 17)
ROWS = {
    "train": np.flatnonzero(np.arange(51) % 17 >= 6),
    "val": np.flatnonzero(np.arange(51) % 17 < 2),
    "test": np.flatnonzero(np.isin(np.arange(51) % 17, [2, 3, 4, 5])),
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("tints"), tinted_files(17))
    return [Loose.at(path) for path in sorted(folder.glob("*/*"))]


def train(pictures, backbone=RESNET, seed=1, **changes):
    params = {"image_size": 64, "epochs": 1, "batch_size": 16, "learning_rate": 1e-3} | changes
    return fine_tune(pictures, TARGETS, ROWS, 3, backbone, seed, Train(**params))


def test_a_pretrained_backbone_learns_and_its_weights_give_its_probabilities(pictures):
    model = train(pictures, epochs=12)
    assert np.mean(model.test_probs.argmax(axis=1) == TARGETS[ROWS["test"]]) > 0.9
    assert [epoch.epoch for epoch in model.history] == list(range(1, 13))
    assert model.history[-1].train_loss < model.history[0].train_loss

    network = timm.create_model(RESNET, num_classes=3).eval()
    network.load_state_dict({key: torch.from_numpy(value) for key, value in model.weights.items()})
    prepare = timm.data.create_transform(64, crop_pct=0.95, interpolation="bicubic")
    with torch.no_grad():
        probs = network(torch.stack([prepare(Image.open(pictures[i].path)) for i in ROWS["test"]]))
    assert model.test_probs == pytest.approx(probs.softmax(dim=1).numpy(), abs=1e-3)


def test_the_seed_decides_the_model_whichever_process_loads_the_images(pictures, monkeypatch):
    first = train(pictures).test_probs
    monkeypatch.setattr(Device, "loaders", 2)
    assert np.array_equal(first, train(pictures).test_probs)
    assert not np.array_equal(first, train(pictures, seed=2).test_probs)


@pytest.mark.parametrize("damage", [None, "a flipped bit", "cut off", "another seed"])
def test_an_interrupted_run_ends_as_an_undisturbed_one(
    pictures, empty_cache, monkeypatch, capsys, damage
):
    """This backbone has dropout, batch normalisation and depthwise layers."""
    recipe = {"backbone": "torchvision.mobilenet_v3_small", "pretrained": False, "epochs": 3}
    expected = train(pictures, image_size=32, **recipe)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(finetune, "note", Mock(side_effect=[None, KeyboardInterrupt]))
        train(pictures, image_size=32, seed=1 + (damage == "another seed"), **recipe)
    [file] = empty_cache.glob("checkpoint-*/*")
    data = bytearray(file.read_bytes())
    data[-9] ^= damage == "a flipped bit"
    file.write_bytes(data[:-1] if damage == "cut off" else data)

    model = train(pictures, image_size=32, **recipe)
    assert ("Going on after epoch 2" in capsys.readouterr().err) == (damage is None)
    assert model.history == expected.history
    assert all(np.array_equal(one, expected.weights[name]) for name, one in model.weights.items())
    assert file.exists() == (damage == "another seed")


def test_the_balanced_arm_weighs_classes_as_scikit_learn_does(pictures):
    targets = np.repeat([0, 2, 3], [10, 3, 1])
    expected = compute_class_weight("balanced", classes=np.unique(targets), y=targets)
    assert class_weights(targets, 4) == pytest.approx(np.insert(expected, 1, 0))

    skewed = ROWS | {"train": ROWS["train"][:24]}  # Only two images of class 0.
    params = Train(image_size=32, epochs=4, batch_size=24, learning_rate=1e-3)
    plain, balanced = (
        fine_tune(pictures, TARGETS, skewed, 3, RESNET, 1, params, b) for b in (False, True)
    )
    assert balanced.test_probs[:, 0].mean() > plain.test_probs[:, 0].mean()


def test_no_batch_holds_a_single_image(pictures):
    """33 images in batches of 32, at a size where batch normalisation sees one pixel."""
    assert train(pictures, image_size=32, batch_size=32).val_probs.shape == (6, 3)


@pytest.mark.parametrize("backbone", ["torchvision.convnext_tiny", "vit_tiny_patch16_224"])
def test_other_families_train(pictures, backbone):
    probs = train(pictures, backbone, pretrained=False).test_probs
    assert probs.sum(axis=1) == pytest.approx(np.ones(12), abs=1e-5)


@pytest.mark.filterwarnings("ignore:The default weight initialization")
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("resnet18", 64),
        ("squeezenet1_1", 64),
        ("mobilenet_v3_small", 64),
        ("googlenet", 64),
        ("vit_b_32", None),
    ],
)
def test_every_kind_of_torchvision_head_is_replaced(name, size):
    network, inputs = build_backbone(f"torchvision.{name}", 7, pretrained=False, size=size)
    assert network.train()(torch.rand(2, 3, inputs.size, inputs.size)).shape == (2, 7)


@pytest.mark.filterwarnings("ignore:The default weight initialization")
def test_a_pretrained_inception_predicts_with_the_rescaling_that_it_learned_with(
    pictures, tmp_path, monkeypatch
):
    network = torchvision.models.googlenet(transform_input=True, init_weights=False)
    with monkeypatch.context() as patch:
        patch.setattr(torchvision.models, "get_model", lambda *_, **__: network)
        model = train(pictures, "torchvision.googlenet", image_size=32, batch_size=4)
    about = {"model": "torchvision.googlenet", "classes": list("abc"), "recipe": Train().recipe()}
    arm = pl.DataFrame({"fate": ["test"] * 12})
    about["inputs"] = asdict(model.inputs)
    write_cell(tmp_path, model.weights, about, arm, {"test": model.test_probs})
    probs = cell_probs(tmp_path, {row: pictures[row] for row in ROWS["test"]})
    assert probs == pytest.approx(model.test_probs, abs=1e-5)


@pytest.mark.parametrize(
    ("backbone", "changes", "message"),
    [
        ("resnet18.a1_in1", {}, "nearest names are 'resnet18.a1_in1k'"),
        ("torchvision.convnext", {}, "nearest names are 'torchvision.convnext_"),
        ("torchvision.vit_b_32", {"pretrained": False}, "can't take images of 64 pixels"),
        (RESNET, {"learning_rate": 1e30}, "Lower train.learning_rate"),
    ],
)
def test_a_bad_setting_is_named(pictures, backbone, changes, message):
    with pytest.raises(RennetError, match=message):
        train(pictures, backbone, **changes)
