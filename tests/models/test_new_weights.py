import json

import numpy as np
import open_clip
import torch

import rennet
from helpers import picture

TINY = {
    "embed_dim": 64,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 8, "vocab_size": 8, "width": 64, "heads": 1, "layers": 1},
}


def test_features_of_a_models_old_weights_are_not_mixed_in(tmp_path, empty_cache):
    (tmp_path / "Tiny.json").write_text(json.dumps(TINY))
    open_clip.add_model_config(tmp_path / "Tiny.json")
    picture(0).save(image := tmp_path / "0.jpg")

    def embed_with(seed):
        torch.manual_seed(seed)
        torch.save(open_clip.CLIP(**TINY).state_dict(), weights := tmp_path / "weights.pt")
        return rennet.embed([image], model="Tiny", pretrained=str(weights))

    old, new = embed_with(0), embed_with(1)
    assert not np.allclose(old, new, atol=0.01)
    assert np.array_equal(embed_with(0), old)
