"""Frozen networks that turn images and text into features, and the devices that they run on.

Start with `encoder`, which gives cached features, and calls `running` to compute any that are
missing. `families` has the `Encoder` interface, and one module for each kind of model. `zero_shot`
classifies with text. Fine-tuning shares `backbones`, `views` and `device`.
"""

import os

# Set here because the hub's client reads it once, when open_clip or timm first imports it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
