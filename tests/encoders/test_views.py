"""What a backbone sees, against timm's own transform."""

from dataclasses import asdict
from itertools import product

import numpy as np
import polars as pl
import pytest
import timm
import torch
from PIL import Image
from torchvision.transforms import v2

from rennet.config import Train
from rennet.encoders import encoder, torch_engine
from rennet.encoders.backbones import build_backbone
from rennet.encoders.device import Device
from rennet.encoders.views import Inputs, plain_view
from rennet.project.checked_files import LocalFile
from rennet.training.cells import write_cell
from rennet.training.finetune import fine_tune
from rennet.training.inference import run_cell
from scenery import photograph

RESNET = "resnet18.a1_in1k"
MODES = ["center", "squash", "border"]


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for i, size in enumerate([(300, 100), (97, 251), (40, 33), (128, 128)]):
        photograph(i, size).save(folder / f"{i}.png")
    return [LocalFile.at(path) for path in sorted(folder.iterdir())]


def timms_view(pictures, config, size):
    keys = "crop_pct", "crop_mode", "interpolation", "mean", "std"
    prepare = timm.data.create_transform(size, **{key: getattr(config, key) for key in keys})
    return torch.stack([prepare(Image.open(one.path)) for one in pictures])


@pytest.fixture(params=MODES)
def config(request, monkeypatch):
    """That of a real backbone, in each mode. At 0.95, 36 pixels are cut from 37 and not 38."""
    config = timm.get_pretrained_cfg(RESNET)
    monkeypatch.setattr(config, "crop_mode", request.param)
    monkeypatch.setattr(timm, "get_pretrained_cfg", lambda name: config)
    return config


def test_a_published_crop_mode_is_read():
    assert (
        build_backbone("tf_efficientnetv2_b3.in21k_ft_in1k", 2, False, 64)[1].crop_mode == "squash"
    )


def test_fine_tuning_and_predict_score_timms_view(pictures, config, tmp_path, monkeypatch):
    rows = dict.fromkeys(["train", "val", "test"], np.arange(4))
    params = Train(image_size=36, epochs=1)
    model = fine_tune(pictures, np.arange(4) % 2, rows, 2, RESNET, 0, params)
    network = timm.create_model(RESNET, num_classes=2).eval()
    network.load_state_dict({key: torch.from_numpy(value) for key, value in model.weights.items()})
    with torch.no_grad():
        expected = network(timms_view(pictures, config, 36)).softmax(dim=1).numpy()
    assert model.test_probs == pytest.approx(expected, abs=1e-4)

    about = {"model": RESNET, "classes": ["a", "b"], "inputs": asdict(model.inputs)}
    write_cell(
        tmp_path, model.weights, about, pl.DataFrame({"fate": ["test"] * 4}), {"test": expected}
    )
    monkeypatch.setattr(config, "crop_mode", "center")  # The cell has its own.
    assert run_cell(tmp_path, dict(enumerate(pictures)))[0] == pytest.approx(expected, abs=1e-4)


def test_a_frozen_encoder_sees_timms_view(pictures, config, empty_cache, monkeypatch):
    monkeypatch.setattr(
        torch_engine, "best_device", lambda: Device(torch.device("cpu"), torch.float32, "")
    )
    files = {one.md5: one for one in pictures}
    found, _ = encoder.frozen_features(encoder.frozen_encoder(RESNET, 36), files)
    network = timm.create_model(RESNET, pretrained=True, num_classes=0).eval()
    with torch.no_grad():
        expected = torch.nn.functional.normalize(network(timms_view(pictures, config, 36)))
    assert found == pytest.approx(expected.numpy(), abs=1e-3)


@pytest.mark.parametrize("share", [0.875, 1, 1.15])
@pytest.mark.parametrize("mode", ["center", "squash"])
def test_the_plain_view_has_exactly_torchvisions_pixels(pictures, share, mode):
    for picture, size in product(pictures, (33, 36, 38)):
        side = round(size / share)
        resize = v2.Resize((side, side) if mode == "squash" else side, Image.Resampling.BICUBIC)
        expected = v2.CenterCrop(size)(resize(Image.open(picture.path)))
        view = plain_view(picture, Inputs(size, share, "bicubic", (), (), mode))
        assert np.array_equal(view, expected)


def test_a_cell_with_no_crop_mode_sees_the_centre_as_it_did_in_training(pictures):
    stored = {"size": 36, "crop_share": 0.95, "interpolation": "bicubic", "mean": [], "std": []}
    expected = Image.open(pictures[0].path).resize((114, 38)).crop((39, 1, 75, 37))
    assert np.array_equal(plain_view(pictures[0], Inputs(**stored)), expected)


def test_a_new_revision_of_the_code_embeds_again(pictures, empty_cache, monkeypatch):
    for revision in (1, 1, 2):
        monkeypatch.setattr(encoder, "REVISION", revision)
        encoder.frozen_features(
            encoder.frozen_encoder(RESNET, 32), {one.md5: one for one in pictures}
        )
    assert len(list(empty_cache.glob("features-*"))) == 2
