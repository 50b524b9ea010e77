"""The encoder and the recognisers. No other package imports torch."""

import os

# Set here because the hub's client reads it once, when open_clip or timm first imports it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
