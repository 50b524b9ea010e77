"""Frozen networks that turn images and text into features, and the devices that they run on.

Start with `encoder`.
"""

import os

# Set here because the hub's client reads it once, when open_clip or timm first imports it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
