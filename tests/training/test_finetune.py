import runpy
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

from helpers import REPOSITORY, run, tinted_files, write_files
from rennet import RennetError
from rennet.cleansing.held_out import held_out_probs
from rennet.config import Train
from rennet.encoders.backbones import build_backbone
from rennet.encoders.device import Device
from rennet.encoders.views import Inputs
from rennet.project.checked_files import LocalFile
from rennet.training import epochs
from rennet.training.batches import load_batches
from rennet.training.cells import write_cell
from rennet.training.finetune import class_weights, fine_tune
from rennet.training.inference import run_cell

RESNET = "resnet18.a1_in1k"
CPU = Device(torch.device("cpu"), torch.float32, "CPU")
PAPER = {"fit_head_first": False, "layer_decay": 1, "keep_best_epoch": False}
TARGETS = np.repeat([2, 1, 0], 17)
ROWS = {
    "train": np.flatnonzero(np.arange(51) % 17 >= 6),
    "val": np.flatnonzero(np.arange(51) % 17 < 2),
    "test": np.flatnonzero(np.isin(np.arange(51) % 17, [2, 3, 4, 5])),
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("tints"), tinted_files(17))
    return [LocalFile.at(path) for path in sorted(folder.glob("*/*"))]


def train(pictures, backbone=RESNET, seed=1, **changes):
    params = {"image_size": 64, "epochs": 1, "batch_size": 16, "learning_rate": 1e-3} | changes
    return fine_tune(pictures, TARGETS, ROWS, 3, backbone, seed, Train(**params))


def test_a_pretrained_backbone_learns_and_its_weights_give_its_probabilities(pictures):
    model = train(pictures, epochs=4)
    assert np.mean(model.test_probs.argmax(axis=1) == TARGETS[ROWS["test"]]) > 0.9
    assert [epoch.epoch for epoch in model.history] == list(range(5))

    network = timm.create_model(RESNET, num_classes=3).eval()
    network.load_state_dict({key: torch.from_numpy(value) for key, value in model.weights.items()})
    prepare = timm.data.create_transform(64, crop_pct=0.95, interpolation="bicubic")
    with torch.no_grad():
        maps = network.forward_features(
            torch.stack([prepare(Image.open(p.path)) for p in pictures])
        )
        probs = network.forward_head(maps).softmax(dim=1).numpy()
    assert model.test_probs == pytest.approx(probs[ROWS["test"]], abs=1e-3)
    for fate in ("train", "val"):
        expected = maps[ROWS[fate]].mean(dim=(2, 3)).numpy()
        assert model.features[fate] == pytest.approx(expected, abs=1e-3)


def test_the_papers_recipe_learns_from_a_random_head_and_keeps_the_last_epoch(pictures):
    model = train(pictures, epochs=12, **PAPER)
    assert np.mean(model.test_probs.argmax(axis=1) == TARGETS[ROWS["test"]]) > 0.9
    assert [epoch.epoch for epoch in model.history] == list(range(1, 13)) and model.kept_epoch == 12
    assert model.history[-1].train_loss < model.history[0].train_loss


def test_training_that_does_harm_ends_with_the_frozen_backbone(pictures):
    model = train(pictures, learning_rate=0.02, layer_decay=1)
    frozen, harmed = (epoch.val_top1 for epoch in model.history)
    assert model.kept_epoch == 0 and frozen > harmed
    assert np.mean(model.val_probs.argmax(axis=1) == TARGETS[ROWS["val"]]) == frozen
    published = timm.create_model(RESNET, pretrained=True, num_classes=0).state_dict()
    assert all(np.array_equal(model.weights[name], one) for name, one in published.items())


def test_the_labels_of_a_fold_have_no_say_in_its_probabilities(pictures):
    sources, folds = {file.md5: file for file in pictures[::2]}, np.arange(26) % 2
    params, targets = Train(image_size=32, epochs=2), TARGETS[::2]
    right, wrong = (
        held_out_probs(list(sources), sources, labels, folds, RESNET, 1, params)
        for labels in (targets, (targets + folds) % 3)
    )
    assert np.array_equal(right[folds == 1], wrong[folds == 1])
    assert not np.array_equal(right[folds == 0], wrong[folds == 0])


def test_the_seed_decides_the_model_whichever_process_loads_the_images(pictures, monkeypatch):
    recipe = {"image_size": 32, "keep_best_epoch": False}
    first = train(pictures, **recipe).test_probs
    monkeypatch.setattr(Device, "loaders", 2)
    assert np.array_equal(first, train(pictures, **recipe).test_probs)
    assert not np.array_equal(first, train(pictures, seed=2, **recipe).test_probs)


UNGUARDED = """
import multiprocessing, sys
from pathlib import Path
import numpy as np, psutil
from rennet.config import Train
from rennet.encoders.device import Device
from rennet.training.finetune import fine_tune
from rennet.project.checked_files import LocalFile

pictures = [LocalFile.at(path) for path in sorted(Path(sys.argv[1]).glob("*/*"))][::4]
rows = dict.fromkeys(["train", "val", "test"], np.arange(13))
params = Train(image_size=32, epochs=1, batch_size=4, keep_best_epoch=False)
found = set()
for Device.loaders, method in [(0, "spawn"), (2, "spawn"), (1, "forkserver")]:
    multiprocessing.set_start_method(method, force=True)
    model = fine_tune(pictures, np.arange(13) % 3, rows, 3, "resnet18.a1_in1k", 0, params)
    found.add(model.test_probs.tobytes())
print(len(found), "model from", len(psutil.Process().children()), "loaders")
"""


def test_a_script_with_no_guard_trains_one_model_under_any_start_method(pictures, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    output = run(tmp_path, "python", "script.py", pictures[0].path.parents[1])
    assert "1 model from 2 loaders" in output and output.count("epoch 1/1") == 3


def test_a_spawned_process_that_imports_the_stage_script_runs_no_stage(monkeypatch):
    monkeypatch.setattr("rennet.stages.run_stage", run_stage := Mock())
    runpy.run_path(REPOSITORY / "src/stage.py", run_name="__mp_main__")
    run_stage.assert_not_called()


def test_loaders_give_the_same_batches_and_put_none_in_shared_memory(pictures, monkeypatch):
    inputs = Inputs(32, 0.9, "bicubic", (0.5,) * 3, (0.5,) * 3, "border")
    batches = [[(row, None), (row, 0), (row + 1, 2**63 - 1)] for row in range(9)]
    monkeypatch.setattr("rennet.training.batches.normaliser", lambda *_: torch.as_tensor)
    expected = list(load_batches(pictures, batches, inputs, CPU, 0.3))
    monkeypatch.setattr(Device, "loaders", 2)
    for found, plain in zip(
        load_batches(pictures, batches, inputs, CPU, 0.3), expected, strict=True
    ):
        assert torch.equal(found, plain) and not found.is_shared()


def test_a_file_that_a_loader_cannot_read_is_named(pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(Device, "loaders", 2)
    (tmp_path / "page.jpg").write_text("<html>")
    with pytest.raises(RennetError, match=r"page\.jpg is no readable image: a web page"):
        train([*pictures[:-1], LocalFile.at(tmp_path / "page.jpg")], image_size=32)


@pytest.mark.parametrize("damage", [None, "a flipped bit", "cut off", "another seed"])
def test_an_interrupted_run_ends_as_an_undisturbed_one(
    pictures, empty_cache, monkeypatch, capsys, damage
):
    """This backbone has dropout, batch normalisation and depthwise layers."""
    recipe = {"backbone": "torchvision.mobilenet_v3_small", "pretrained": False, "epochs": 3}
    recipe["keep_best_epoch"] = False
    monkeypatch.setattr(epochs, "CHECKPOINT_SPACING", 0)
    expected = train(pictures, image_size=32, **recipe)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(epochs, "note", Mock(side_effect=[None, KeyboardInterrupt]))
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


@pytest.mark.parametrize("keep_best_epoch", [True, False])
def test_a_resumed_run_remembers_its_fitted_head_and_its_best_epoch(
    pictures, empty_cache, monkeypatch, capsys, keep_best_epoch
):
    recipe = {"image_size": 32, "epochs": 2, "keep_best_epoch": keep_best_epoch}
    monkeypatch.setattr(epochs, "merit", Mock(side_effect=[(0.9, 0), (0.5, 0), (0.7, 0)] * 2))
    expected = train(pictures, **recipe)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(epochs, "note", Mock(side_effect=[None, KeyboardInterrupt]))
        train(pictures, **recipe)
    model = train(pictures, **recipe)
    assert "Going on after epoch 1" in capsys.readouterr().err
    assert model.history == expected.history and model.kept_epoch == (0 if keep_best_epoch else 2)
    assert all(np.array_equal(one, expected.weights[name]) for name, one in model.weights.items())


@pytest.mark.parametrize("recipe", [PAPER | {"epochs": 4}, {"epochs": 1}])
def test_the_balanced_arm_weighs_classes_as_scikit_learn_does(pictures, recipe):
    targets = np.repeat([0, 2, 3], [10, 3, 1])
    expected = compute_class_weight("balanced", classes=np.unique(targets), y=targets)
    assert class_weights(targets, 4) == pytest.approx(np.insert(expected, 1, 0))

    skewed = ROWS | {"train": ROWS["train"][:24]}  # Only two images of class 0.
    params = Train(image_size=32, batch_size=24, learning_rate=1e-3, **recipe)
    plain, balanced = (
        fine_tune(pictures, TARGETS, skewed, 3, RESNET, 1, params, b) for b in (False, True)
    )
    assert balanced.test_probs[:, 0].mean() > plain.test_probs[:, 0].mean()


def test_no_batch_holds_a_single_image(pictures):
    """33 images in batches of 32, at a size where batch normalisation sees one pixel."""
    assert train(pictures, image_size=32, batch_size=32, **PAPER).val_probs.shape == (6, 3)


@pytest.mark.parametrize("backbone", ["torchvision.convnext_tiny", "vit_tiny_patch16_224"])
def test_other_families_train(pictures, backbone):
    probs = train(pictures, backbone, pretrained=False, image_size=32).test_probs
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
    probs, _ = run_cell(tmp_path, {row: pictures[row] for row in ROWS["test"]})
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
