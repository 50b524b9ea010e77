"""Features from the encoders beside `embed`'s, as a table with a column for each."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.workers import LOCAL, Workers
from rennet.encoders.encoder import frozen_encoder, frozen_features
from rennet.encoders.feature_table import EMBED
from rennet.images.reading import Source


def more_features(
    md5s: pl.Series,
    sources: Mapping[str, Source],
    names: Sequence[str],
    side: int,
    workers: Workers = LOCAL,
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Embed each distinct image with the named encoders, apart from `embed`.

    Also returns each one's entry for a cell's model.json: its `name`, and its `weights`.
    """
    distinct = md5s.unique().sort()
    files = {md5: sources[md5] for md5 in distinct}
    columns, entries = {}, {}
    for name in (name for name in names if name != EMBED):
        encoder = frozen_encoder(name, side)
        try:
            columns[name], weights = frozen_features(encoder, files, workers)
        except RennetError as error:
            way_out = f"Or take {name} out of probe.more_encoders and cleanse.probes."
            raise RennetError(error.cause, f"{error.fix}\n{way_out}") from None
        entries[name] = {"name": asdict(encoder), "weights": weights.model_dump(mode="json")}
    return pl.DataFrame({"md5": distinct} | columns), entries
