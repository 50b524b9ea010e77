"""The probe's inputs, from tables in memory."""

import numpy as np

from rennet.encoders.feature_table import features_of
from rennet.training.probe_inputs import ProbeInputs


def inputs_of(tables):
    """Each encoder has a table of `md5` and `features`."""
    widths = [table["features"].to_numpy().shape[1] for table in tables]
    return ProbeInputs(lambda md5s: np.hstack([features_of(t, md5s) for t in tables]), widths)
