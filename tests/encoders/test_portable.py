"""The default encoders in ONNX Runtime, against open_clip and timm."""

import subprocess
import sys

import huggingface_hub
import numpy as np
import open_clip
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from helpers import encode, write_files
from rennet import RennetError
from rennet.base.workers import LOCAL
from rennet.config import Cleanse, Embed, Probe
from rennet.encoders.device import PLAIN_CPU
from rennet.encoders.encoder import frozen_encoder
from rennet.encoders.portable.graph import round_weights
from rennet.encoders.portable.tokens import clip_tokenizer
from rennet.encoders.running import Runner
from rennet.encoders.stored_weights import EncoderName
from rennet.encoders.torch_engine import TorchEngine, find_encoder
from rennet.project.checked_files import LocalFile
from scenery import photograph

pytestmark = pytest.mark.usefixtures("empty_cache")

CLIP = EncoderName(Embed().model, Embed().pretrained)
DINO = frozen_encoder(Probe().more_encoders[0], Cleanse().image_size)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    pictures = {f"{n}.jpg": encode(photograph(n, (300 + 50 * n, 280))) for n in range(7)}
    folder = write_files(tmp_path_factory.mktemp("pictures"), pictures)
    return [LocalFile.at(path) for path in sorted(folder.iterdir())]


def cosines(rows, others, width):
    a, b = (np.array([np.frombuffer(row, np.float16, width) for row in x]) for x in (rows, others))
    return 1 - ((a.astype(float) - b) ** 2).sum(axis=1) / 2


@pytest.mark.parametrize("name", [CLIP, DINO])
def test_both_precisions_give_the_features_of_torch_and_name_the_same_weights(name, files):
    plain = Runner(TorchEngine(encoder := find_encoder(name, None), PLAIN_CPU, None), LOCAL)
    quick, exact = Runner.of(name, LOCAL), Runner.of(name, LOCAL, encoder.weights)
    assert quick.engine.encoder.weights == encoder.weights
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rennet.encoders.torch_engine.best_device", lambda: PLAIN_CPU)
        expected = list(plain.images(files))
    assert cosines(exact.images(files), expected, encoder.width).min() > 0.99999
    assert cosines(quick.images(files), expected, encoder.width).mean() > 0.998
    if encoder.has_text:
        texts = ["a photo of brie", "", "チーズ", "x " * 99]
        found, expected = exact.texts(texts), plain.texts(texts)
        assert cosines(found, expected, encoder.width).min() > 0.99999
        assert found[0][-8:] == expected[0][-8:]  # The logit scale.


@pytest.fixture(scope="module")
def tokenize():
    return clip_tokenizer(77)


@given(st.text(st.characters(max_codepoint=0x3100, exclude_categories=["Cn", "Cs"])))
@example("It's BÛCHETTE_de-Chèvre &amp;amp; 12 🧀,  we'll\tsay: cafÃ©")
@example("brie " * 99)
def test_the_token_ids_are_open_clips(tokenize, text):
    [expected] = open_clip.tokenize([text])
    assert tokenize([text])[0].tolist() == expected[: torch.argmax(expected) + 1].tolist()


def test_no_two_products_overflow_16_bits_and_rounding_is_to_the_nearest_step():
    weight = np.random.default_rng(0).standard_normal((500, 64)).astype(np.float32)
    weight[0], weight[1], weight[2] = 0, 1, np.tile([1, -1], 32)
    levels, steps = round_weights(weight)
    for sign in (1, -1):
        pairs = (sign * levels.astype(int)).clip(0).reshape(500, -1, 2)
        assert 255 * pairs.sum(axis=2).max() < 2**15
    assert np.abs(levels - weight / steps[:, None]).max() <= 0.5


def test_images_and_prompts_need_no_torch_and_leave_no_telemetry(files, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    script = f"""
import sys
from rennet.config import Embed
from rennet.encoders import running
from rennet.encoders.encoder import embed_texts, frozen_features
from rennet.encoders.stored_weights import EncoderName
from rennet.project.checked_files import LocalFile, Path

running.GPU_DEVICES, running.shutil.which, running.platform.system = (), lambda _: None, str
file = LocalFile.at(Path({str(files[0].path)!r}))
frozen_features({DINO!r}, {{file.md5: file}}), embed_texts(["brie"], Embed())
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_a_damaged_download_is_named(tmp_path, monkeypatch):
    (file := tmp_path / "model.safetensors").write_bytes(bytes(99))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_: file)
    with pytest.raises(RennetError, match="is damaged") as raised:
        Runner.of(DINO, LOCAL)
    assert str(file) in raised.value.fix
