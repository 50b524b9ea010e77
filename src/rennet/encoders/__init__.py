"""Frozen networks that turn images and text into features, and the devices that they run on.

Start with `encoder`, which gives cached features, and calls `running` to compute any that are
missing. On a CPU, `portable` runs the default models. Otherwise `torch_engine` runs one of the
`families`, which has a module for each kind of model, and `gpu` decodes for CUDA. `zero_shot`
classifies with text. Fine-tuning shares `backbones`, `views` and `device`.
"""

import os

# Set here because the hub's client and ONNX Runtime read these once, when they are first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
