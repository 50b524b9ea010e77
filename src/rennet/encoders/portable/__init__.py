"""The default encoders on any CPU, through ONNX Runtime and without torch.

Start with `engine`. `models` reads each model's published weights as a `Transformer`, `graph`
turns that into a network with 8-bit products, and `tokens` is CLIP's tokenizer.
"""
