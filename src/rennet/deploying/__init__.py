"""`rennet export-model`: a model that runs with neither Rennet nor torch.

Start with `model_folder`. `graph` traces a cell to ONNX, `resizing` puts the preprocessing before
it, and `eight_bits` shrinks it. `predict` is the script that is copied beside the model, and
`trial` runs that copy against `rennet predict`. `model_card` describes the result.
"""
