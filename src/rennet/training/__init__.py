"""Training models, storing them, and predicting with them.

Start with `probe`, the linear probe on frozen features, and `finetune`, which trains a whole
backbone. Each trained model is stored in a folder called a cell (`cells`). `baselines` adds the
cells that no param names, `scoring` hands all their predictions to the gain analysis, and
`predicting` is `rennet predict`. It runs the model that `serving` opens, with the calibration and
the test for unknown images that `confidence` fitted.
"""
