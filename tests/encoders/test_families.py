"""Encoders other than CLIP: a small model of SigLIP 2's design, and a backbone with no text."""

import json
import subprocess
import sys

import numpy as np
import open_clip
import polars as pl
import pytest
import torch
from PIL import Image

import rennet
from helpers import picture, set_params, tinted_files, write_files
from rennet.config import Embed
from rennet.encoders import running
from rennet.encoders.families.clip import load_tokenizer
from rennet.encoders.zero_shot import prompt_odds
from rennet.stages import run_stage

pytestmark = pytest.mark.usefixtures("empty_cache")

SIGLIP, RESNET = "ViT-B-16-SigLIP2", "resnet18.a1_in1k"
UP_TO_SPLIT = "survey ingest fingerprint embed off_topic filter group canonicalize split"


def run_stages(names):
    for name in names.split():
        run_stage(name)


def small_model(folder, name, **text):
    """Register a shrunken SigLIP 2, and return it with the params that name its random weights."""
    config = open_clip.get_model_config(SIGLIP) | {"embed_dim": 64}
    config["vision_cfg"] |= {"timm_model_name": "test_vit", "image_size": 32}
    config["text_cfg"] |= {"width": 8, "heads": 1, "layers": 1} | text
    (folder / f"{name}.json").write_text(json.dumps(config))
    open_clip.add_model_config(folder / f"{name}.json")
    torch.manual_seed(0)
    model = open_clip.create_model(name).eval()
    model.logit_scale.data.fill_(np.log(37.3))
    torch.save(model.state_dict(), folder / "weights.bin")
    return model, Embed(model=name, pretrained=str(folder / "weights.bin"))


@pytest.fixture
def root(tmp_path, monkeypatch):
    rennet.init(root := tmp_path / "project", write_files(tmp_path / "images", tinted_files()))
    set_params(root, group__method="hash")
    monkeypatch.chdir(root)
    return root


def test_siglip_2_has_the_token_ids_of_open_clip():
    """The ids are from open_clip's HFTokenizer, with transformers 5.27."""
    expected = {
        "a photo of Brie_de-Meaux!": [235250, 2686, 576, 137196, 56241, 4725, 1],
        "チーズ, é &amp; 🧀": [77228, 1428, 235248, 245146, 1],
        "": [1],
        "brie " * 100: [136804, *[137196] * 62, 1],
    }
    padded = [ids + [0] * (64 - len(ids)) for ids in expected.values()]
    assert load_tokenizer(SIGLIP)(list(expected)).tolist() == padded


@torch.no_grad()
def test_zero_shot_and_prompt_odds_use_the_models_own_logits(root, tmp_path):
    model, params = small_model(tmp_path, "Small-SigLIP2")
    set_params(root, embed=params.model_dump())
    run_stages(f"{UP_TO_SPLIT} zero_shot")
    cell = root / "data/runs/zero_shot-single"
    saved = pl.read_parquet(cell / "predictions.parquet")
    ledger = pl.read_parquet(root / "data/ledger.parquet")
    paths = [tmp_path / "images" / p for p in saved["md5"].replace_strict(*ledger["md5", "path"])]
    features, prepare = rennet.embed(paths, **params.model_dump()), open_clip.image_transform
    images = torch.stack([prepare(32, False)(Image.open(path)) for path in paths])
    assert (features * model.encode_image(images, True).numpy()).sum(axis=1).min() > 0.995

    tokenize, features = load_tokenizer(SIGLIP), torch.from_numpy(features)
    prompts = [text for [text] in json.loads((cell / "model.json").read_bytes())["prompts"]]
    logits = 37.3 * features @ model.encode_text(tokenize(prompts), True).T + model.logit_bias
    assert saved["probs"].to_numpy() == pytest.approx(logits.softmax(dim=1).numpy(), abs=0.005)

    sides = model.encode_text(tokenize(["red", "a photo of red", "box", "a photo of box"]), True)
    keep, drop = torch.nn.functional.normalize(sides.view(2, 2, -1).mean(dim=1))
    odds = prompt_odds(features.numpy(), ["red"], ["box"], params)
    assert odds == pytest.approx((37.3 * features @ (keep - drop)).numpy(), abs=0.02)


def test_a_missing_package_for_text_is_named_before_any_embedding(
    root, tmp_path, monkeypatch, capsys
):
    _, params = small_model(
        tmp_path, "Small-BERT", hf_tokenizer_name="bert-base-uncased", vocab_size=9
    )
    set_params(root, embed=params.model_dump())
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.setattr(running, "_load_images", lambda *_: pytest.fail("It began to embed"))
    with pytest.raises(SystemExit):
        run_stages(UP_TO_SPLIT)
    assert "pip install transformers" in capsys.readouterr().err


def test_a_backbone_serves_every_stage_that_needs_no_text(root, tmp_path, capsys):
    set_params(root, embed__model=RESNET, probe__arms=["raw", "canonical", "cleansed"])
    set_params(root, train__backbones=[], cleanse__probes=["embed"], cleanse__folds=2)
    run_stages(f"{UP_TO_SPLIT} decisions embed_more cleanse zero_shot")
    assert "Zero-shot is skipped" in capsys.readouterr().err
    assert pl.read_parquet(root / "data/cleanse.parquet")["doubt"].mean() < 0.2
    for arm in ("raw", "canonical", "cleansed"):
        run_stage("probe", arm)
    run_stages("baselines cross_validate evaluate")
    scores = pl.read_csv(root / "data/result_tables/table2.csv")
    assert scores["model"].to_list() == ["uniform random", "probe"]
    assert set(rennet.predict(tmp_path / "images/red", top=1)["label"]) == {"red"}
    with pytest.raises(rennet.RennetError, match="can't embed text"):
        prompt_odds(np.zeros((1, 512)), ["red"], ["box"], Embed(model=RESNET))


@pytest.mark.parametrize("model", [RESNET, Embed().model])
def test_loading_keeps_the_random_state_and_cached_features_need_no_torch(tmp_path, model):
    picture(0).save(image := tmp_path / "0.jpg")
    running._load_images.cache_clear()
    before = torch.get_rng_state()
    rennet.embed([image], model=model)
    assert torch.equal(torch.get_rng_state(), before)
    again = f"rennet.embed([{str(image)!r}], model={model!r}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", f"import rennet, sys; {again}"], check=True)
