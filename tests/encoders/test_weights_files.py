"""Encoders whose weights are a file, against open_clip run with the right settings."""

import json
import re
import shutil

import numpy as np
import open_clip
import polars as pl
import pytest
import torch
from PIL import Image

import rennet
from helpers import linked_archive, picture, set_params, tinted_files
from rennet import RennetError
from rennet.config import Embed
from rennet.encoders import torch_engine
from rennet.encoders.device import PLAIN_CPU
from rennet.encoders.encoder import embed_texts
from rennet.encoders.preparation import find_preparation
from rennet.encoders.stored_weights import Preparation
from rennet.numerics.temperature import log_probs, tempered
from rennet.stages import run_stage
from scenery import photograph

pytestmark = pytest.mark.usefixtures("empty_cache")

TINY = {
    "embed_dim": 64,
    "vision_cfg": {"image_size": 32, "layers": 2, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 32, "vocab_size": 49408, "width": 16, "heads": 1, "layers": 1},
}
UNUSUAL = {
    "mean": [0.1, 0.5, 0.9],
    "std": [0.5, 1, 2],
    "interpolation": "bilinear",
    "resize_mode": "squash",
}
CONFIG = "open_clip_config.json"


@pytest.fixture(scope="module", autouse=True)
def tiny_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs")
    (folder / "Tiny.json").write_text(json.dumps(TINY))
    (folder / "Tiny-quickgelu.json").write_text(json.dumps(TINY | {"quick_gelu": True}))
    open_clip.add_model_config(folder)


def save_weights(folder, seed=0):
    """Large enough in the MLPs that the two activations give different features."""
    torch.manual_seed(seed)
    weights = open_clip.CLIP(**TINY).state_dict()
    for name, values in weights.items():
        if name.endswith("c_fc.bias"):
            values -= 3
        if name.endswith("c_proj.weight"):
            values *= 30
    folder.mkdir(exist_ok=True)
    torch.save(weights, folder / "open_clip_pytorch_model.bin")
    return str(folder / "open_clip_pytorch_model.bin")


def write_config(folder, quick=False, **preprocess):
    config = {"model_cfg": TINY | {"quick_gelu": quick}, "preprocess_cfg": preprocess}
    (folder / CONFIG).write_text(json.dumps(config))


@pytest.fixture
def image(tmp_path):
    photograph(0, (90, 40)).save(tmp_path / "0.png")
    return tmp_path / "0.png"


def in_float32(monkeypatch):
    monkeypatch.setattr(torch_engine, "best_device", lambda: PLAIN_CPU)


def test_features_of_a_models_old_weights_are_not_mixed_in(tmp_path):
    picture(0).save(image := tmp_path / "0.jpg")

    def embed_with(seed):
        return rennet.embed([image], model="Tiny", pretrained=save_weights(tmp_path, seed))

    old, new = embed_with(0), embed_with(1)
    assert not np.allclose(old, new, atol=0.01)
    assert np.array_equal(embed_with(0), old)


@pytest.mark.parametrize("model", ["Tiny", "Tiny-quickgelu"])
def test_a_file_is_run_as_the_config_beside_it_says(tmp_path, image, monkeypatch, model):
    in_float32(monkeypatch)
    weights, expected = save_weights(tmp_path), []
    for quick, preprocess in [(False, {}), (True, {}), (True, UNUSUAL)]:
        write_config(tmp_path, quick, **preprocess)
        plain, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{tmp_path}")
        with torch.no_grad():
            seen = plain.eval().encode_image(prepare(Image.open(image))[None], normalize=True)
            read = plain.encode_text(open_clip.tokenize(["brie"], 32), normalize=True)
        expected.append(seen.numpy())
        found = rennet.embed([image], model=model, pretrained=weights)
        assert found == pytest.approx(seen.numpy(), abs=0.003)
        text, _ = embed_texts(["brie"], Embed(model=model, pretrained=weights))
        assert text == pytest.approx(read.numpy(), abs=0.003)
    assert np.abs(np.diff(expected, axis=0)).max(axis=(1, 2)).min() > 0.03


def test_a_file_of_any_published_weights_is_run_as_its_tag_or_refused_with_the_config(tmp_path):
    (weights := tmp_path / "weights.bin").touch()
    refused = set()
    for model, tag in open_clip.list_pretrained():
        listed, shape = open_clip.get_pretrained_cfg(model, tag), open_clip.get_model_config(model)
        if "vision_cfg" not in shape:
            continue
        expected = {key: listed[key] for key in UNUSUAL}
        expected["quick_gelu"] = listed.get("quick_gelu", False) or shape.get("quick_gelu", False)
        assert find_preparation(Embed(model=model, pretrained=tag)).model_dump() == expected
        as_file = Embed(model=model, pretrained=str(weights))
        try:
            found = [find_preparation(as_file)]
        except RennetError as error:
            refused.add(model)
            found = []
            for config in re.findall(r"\{.*\}", error.fix):
                (tmp_path / CONFIG).write_text(config)
                found.append(find_preparation(as_file))
            (tmp_path / CONFIG).unlink()
        assert expected in [one.model_dump() for one in found]
    assert {"ViT-B-32", "ViT-L-14", "RN50"} <= refused
    assert not {"ViT-B-32-quickgelu", "ViT-B-16-SigLIP2", "MobileCLIP-S1"} & refused


def test_a_file_with_no_config_is_run_as_its_models_tags_and_a_note_says_so(
    tmp_path, image, monkeypatch, capsys
):
    in_float32(monkeypatch)
    weights = save_weights(tmp_path)
    monkeypatch.setitem(
        open_clip.pretrained._PRETRAINED, "Tiny", {"x": UNUSUAL | {"file": weights}}
    )
    plain, _, prepare = open_clip.create_model_and_transforms("Tiny", "x")
    with torch.no_grad():
        expected = plain.eval().encode_image(prepare(Image.open(image))[None], normalize=True)
    found = rennet.embed([image], model="Tiny", pretrained=weights)
    assert found == pytest.approx(expected.numpy(), abs=0.003)
    assert "run as Tiny is for weights from 'x'" in capsys.readouterr().err


def test_the_default_preparation_is_open_clips():
    usual = vars(open_clip.transform.PreprocessCfg())
    assert Preparation().model_dump() == {key: usual[key] for key in UNUSUAL} | {
        "quick_gelu": False
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{", "Invalid JSON"),
        ("{}", "model_cfg: Field required"),
        ('{"model_cfg": {}, "preprocess_cfg": {"std": [1, 0, 1]}}', "preprocess_cfg.std.1"),
        ('{"model_cfg": {}, "preprocess_cfg": {"resize_mode": "longest"}}', "'squash'"),
        ('{"model_cfg": {"vision_cfg": {"width": 768}}}', "another model than Tiny"),
    ],
)
def test_a_config_that_cannot_be_followed_is_named(tmp_path, image, config, message):
    (tmp_path / CONFIG).write_text(config)
    with pytest.raises(RennetError, match=f"{CONFIG}.*{message}"):
        rennet.embed([image], model="Tiny", pretrained=save_weights(tmp_path))


def train_cells(root, weights, monkeypatch):
    rennet.init(root, linked_archive(root, tinted_files()))
    set_params(root, embed__model="Tiny", embed__pretrained=weights, group__method="hash")
    monkeypatch.chdir(root)
    set_params(root, probe__more_encoders=[])
    in_float32(monkeypatch)  # As `predict` computes.
    stages = "survey ingest fingerprint embed off_topic filter group canonicalize split zero_shot"
    for stage in stages.split():
        run_stage(stage)
    run_stage("probe", "raw")


def assert_predicts_as_trained(root, cell):
    saved = pl.read_parquet(root / "data/runs" / cell / "predictions.parquet")
    ledger = pl.read_parquet(root / "data/ledger.parquet")
    paths = saved["md5"].replace_strict(ledger["md5"], ledger["path"])
    found = rennet.predict([root / "images" / path for path in paths], cell=cell, top=1)
    about = json.loads((root / "data/runs" / cell / "model.json").read_bytes())
    expected = tempered(log_probs(saved["probs"].to_numpy()), about["confidence"]["temperature"])
    assert found["probability"].to_numpy() == pytest.approx(expected.max(axis=1), abs=1e-4)


CELLS = ["probe-raw", "zero_shot-single"]


def test_predict_takes_only_the_weights_that_a_cell_was_trained_on(tmp_path, monkeypatch):
    root, weights = tmp_path / "project", save_weights(tmp_path / "first")
    write_config(tmp_path / "first", True, **UNUSUAL)
    train_cells(root, weights, monkeypatch)
    write_config(tmp_path / "first")  # The cells have their own.
    for cell in CELLS:
        assert_predicts_as_trained(root, cell)

    copy = shutil.copy(weights, tmp_path / "copy.bin")
    save_weights(tmp_path / "first", seed=1)
    run_stage("probe", "raw")  # Its features are still those of the first weights.
    for cell in CELLS:
        with pytest.raises(RennetError, match="other weights of Tiny than the cell was trained on"):
            rennet.predict(root / "images/red", cell=cell)
    set_params(root, embed__pretrained=str(copy))
    for cell in CELLS:
        assert_predicts_as_trained(root, cell)


def test_a_cell_with_no_checksum_predicts_with_open_clips_defaults_as_it_was_trained(
    tmp_path, monkeypatch
):
    root = tmp_path / "project"
    train_cells(root, save_weights(tmp_path / "weights"), monkeypatch)
    write_config(tmp_path / "weights", True, **UNUSUAL)
    for cell in CELLS:
        about = json.loads((path := root / "data/runs" / cell / "model.json").read_bytes())
        path.write_text(json.dumps(about | {"encoder_weights": {"sha256": 7}}))
        with pytest.raises(RennetError, match=r"model\.json is damaged"):
            rennet.predict(root / "images/red", cell=cell)
        del about["encoder_weights"]
        path.write_text(json.dumps(about))
        assert_predicts_as_trained(root, cell)
