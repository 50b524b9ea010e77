"""A small project with awkward labels, and a probe, a zero-shot and a fine-tuned cell."""

import json

import open_clip
import pytest
import torch

import rennet
from helpers import AWKWARD, TINTS, encode, linked_archive, picture, set_params
from rennet.stages import run_stage

TINY = {
    "embed_dim": 64,
    "vision_cfg": {"image_size": 32, "layers": 2, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 32, "vocab_size": 49408, "width": 16, "heads": 1, "layers": 1},
}
RESNET = "resnet18.a1_in1k"


@pytest.fixture(scope="package")
def small(tmp_path_factory):
    """Tests only read this one. Its probe takes a random little CLIP, and a ResNet."""
    home = tmp_path_factory.mktemp("small")
    (home / "Little.json").write_text(json.dumps(TINY))
    open_clip.add_model_config(home / "Little.json")
    torch.manual_seed(0)
    torch.save(open_clip.CLIP(**TINY).state_dict(), home / "weights.bin")

    names = [*AWKWARD[:3], "a|`b`"]
    tints = dict(zip(names, [*TINTS.values(), (1, 0.45, 0.3)], strict=True))
    files = {
        f"{label}/{i:02}.jpg": encode(picture([k, i], (90 + 9 * i, 250 - 9 * i), tint))
        for k, (label, tint) in enumerate(tints.items())
        for i in range(20)
    }
    rennet.init(root := home / "my project", linked_archive(root, files))
    (root / "curation/merges.csv").write_text(f"raw,canonical\n{names[0]},warm\n{names[3]},warm\n")
    set_params(
        root,
        embed={"model": "Little", "pretrained": str(home / "weights.bin")},
        off_topic__drop=False,
        group__method="hash",
        cleanse__probes=["embed"],
        cleanse__image_size=32,
        probe__arms=["raw"],
        probe__more_encoders=[RESNET],
        train__backbones=[],
        train__epochs=1,
        train__image_size=32,
    )
    stages = "survey decisions ingest fingerprint embed embed_more off_topic filter group"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for stage in f"{stages} canonicalize split zero_shot".split():
            run_stage(stage)
        run_stage("probe", "raw")
        run_stage("train", RESNET, "raw", "0")
    return root
