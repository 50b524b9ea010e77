"""Features from the encoders of `cleanse.probes`, as a table with a column for each."""

from collections.abc import Mapping, Sequence

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.workers import LOCAL, Workers
from rennet.encoders.encoder import frozen_features
from rennet.images.reading import Source

# In `cleanse.probes`, this stands for the `embed` stage's encoder.
EMBED = "embed"


def more_features(
    md5s: pl.Series,
    sources: Mapping[str, Source],
    probes: Sequence[str],
    side: int,
    workers: Workers = LOCAL,
) -> pl.DataFrame:
    """Embed each distinct image with the encoders of `cleanse.probes`, apart from `embed`."""
    distinct = md5s.unique().sort()
    files = {md5: sources[md5] for md5 in distinct}
    names = [name for name in probes if name != EMBED]
    try:
        columns = {name: frozen_features(name, files, side, workers) for name in names}
    except RennetError as error:
        way_out = "Or set `cleanse.probes: [embed]` in params.yaml, which needs no more weights."
        raise RennetError(error.cause, f"{error.fix}\n{way_out}") from None
    return pl.DataFrame({"md5": distinct} | columns)
