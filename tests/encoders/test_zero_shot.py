import open_clip
import pytest
import torch

from rennet.config import Embed
from rennet.encoders.prompts import TEMPLATES, prompts
from rennet.encoders.zero_shot import class_vectors


def test_class_vectors_are_open_clips_own():
    labels = ["brie cheese", "{odd} name"]
    found = class_vectors(prompts(labels, ["brie", "odd"], "{name}, a cheese"), Embed())
    model = open_clip.create_model("ViT-B-32-quickgelu", "openai").eval()
    tokenizer = open_clip.get_tokenizer("ViT-B-32-quickgelu")
    for protocol, names, templates in [
        ("single", labels, ["a photo of {}"]),
        ("ensemble", labels, [template.replace("{name}", "{}") for template in TEMPLATES]),
        ("cleaned", ["brie", "odd"], ["{}, a cheese"]),
    ]:
        with torch.no_grad():
            expected = open_clip.build_zero_shot_classifier(model, tokenizer, names, templates)
        assert (found[protocol] * expected.T.numpy()).sum(axis=1) == pytest.approx(1, abs=0.001)
