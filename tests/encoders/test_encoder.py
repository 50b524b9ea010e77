import shutil

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

import rennet
from helpers import encode, picture, write_files
from rennet.base import workers
from rennet.config import Embed
from rennet.encoders import encoder, running, torch_engine
from rennet.encoders.device import PLAIN_CPU
from rennet.encoders.stored_weights import OVERSAMPLING
from rennet.images.helper_tasks import square
from scenery import collage, photograph

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    files = {f"{i:02}.jpg": encode(picture(i, (300 + 20 * i, 280))) for i in range(40)}
    return sorted(write_files(tmp_path_factory.mktemp("pictures"), files).iterdir())


@pytest.fixture(scope="module")
def clip():
    return open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")


@pytest.fixture(scope="module")
def plain(paths, clip):
    model, _, prepare = clip
    with torch.no_grad():
        batch = torch.stack([prepare(Image.open(path)) for path in paths[:4]])
        return model.eval().encode_image(batch, normalize=True).numpy()


def test_features_match_plain_open_clip(paths, plain):
    assert (rennet.embed(paths[:4]) * plain).sum(axis=1).min() > 0.995


def test_large_detailed_photographs_match_it_too(clip, tmp_path):
    model, _, prepare = clip
    files = {
        f"{n}.jpg": encode(collage([photograph(f"{n}{i}") for i in range(4)])) for n in range(3)
    }
    paths = sorted(write_files(tmp_path, files).iterdir())
    assert min(Image.open(paths[0]).size) >= 448
    with torch.no_grad():
        batch = torch.stack([prepare(Image.open(path)) for path in paths])
        plain = model.eval().encode_image(batch, normalize=True).numpy()
    assert (rennet.embed(paths) * plain).sum(axis=1).mean() > 0.998


def test_long_and_short_prompts_match_plain_open_clip(clip):
    texts = ["brie " * 40, "a dog", "a red car in the rain " * 5, "チーズ", "x " * 22, "x " * 23]
    with torch.no_grad():
        plain = clip[0].eval().encode_text(open_clip.tokenize(texts), normalize=True).numpy()
    assert (encoder.embed_texts(texts, Embed())[0] * plain).sum(axis=1).min() > 0.998


def test_openai_weights_always_run_with_quickgelu(paths, plain, monkeypatch):
    monkeypatch.setattr(running, "_cpu_unless_gpu", lambda _: None)  # The way of a GPU.
    monkeypatch.setattr(torch_engine, "best_device", lambda: PLAIN_CPU)
    assert rennet.embed(paths[:4], model="ViT-B-32") == pytest.approx(plain, abs=1e-3)


def test_features_do_not_depend_on_the_batch_the_cache_or_the_cores(
    paths, empty_cache, monkeypatch
):
    together = rennet.embed(paths)
    with monkeypatch.context() as patch:
        patch.delattr(running, "Runner")
        assert np.array_equal(rennet.embed(paths[::-1]), together[::-1])
    shutil.rmtree(empty_cache)
    monkeypatch.setattr(workers, "core_count", lambda: 1)
    assert np.array_equal(rennet.embed(paths[37:2:-9]), together[37:2:-9])


@pytest.mark.parametrize("size", [(300, 224), (225, 731), (50, 61), (1001, 333)])
@pytest.mark.parametrize(("mode", "how"), [("shortest", "bicubic"), ("squash", "bilinear")])
def test_the_pixels_are_those_of_open_clips_transform(size, mode, how):
    image = photograph(0, size)
    plain = {"mean": (0, 0, 0), "std": (1, 1, 1), "resize_mode": mode, "interpolation": how}
    expected = 255 * open_clip.image_transform(224, False, **plain)(image).permute(1, 2, 0)
    data = square(encode(image, "PNG"), OVERSAMPLING * 224, 224, mode == "squash", how)
    pixels = torch.tensor(np.frombuffer(data, np.uint8)).view(224, 224, 3)
    assert (pixels - expected).abs().max() < 3 and (pixels - expected).abs().mean() < 0.1


def test_a_file_that_is_no_image_is_named(paths, tmp_path):
    (tmp_path / "page.jpg").write_text("<html>")
    with pytest.raises(rennet.RennetError, match=r"page.jpg is no readable image: a web page"):
        rennet.embed([paths[0], tmp_path / "page.jpg"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "ViT-B/32"}, "nearest names are 'ViT-B-32'"),
        ({"pretrained": "opnai"}, "one of: openai"),
        ({"model": "resnet18.a1_in1"}, "nearest names are 'resnet18.a1_in1k'"),
        ({"model": "resnet18.a1_in1k", "pretrained": "webli"}, "Leave embed.pretrained at its"),
    ],
)
def test_unknown_names_get_suggestions(paths, options, message):
    with pytest.raises(rennet.RennetError, match=message):
        rennet.embed(paths, **options)
