"""Training the probe and fine-tuning backbones, storing each as a cell, and predicting with it.

Start with `probe` and `finetune`.
"""
