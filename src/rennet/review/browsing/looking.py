"""The page's calls that change nothing."""

from contextlib import suppress
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field
from starlette.responses import Response

from rennet.base.errors import RennetError
from rennet.report.explanation import explain_file
from rennet.review.browsing import features
from rennet.review.browsing.catalog import catalog
from rennet.review.browsing.decided import Decided
from rennet.review.browsing.listing import count_facets, matching, sorts_of
from rennet.review.browsing.ranking import Order, Ranker
from rennet.review.browsing.suspects import junk_clusters
from rennet.review.session import Session

Ids = list[Annotated[int, Field(ge=0, lt=2**31)]]
NEIGHBOURS = 12
CARD = (
    *("id", "path", "label", "fate", "reason", "flags", "scene"),
    *("decision", "pending", "stays", "true_label"),
)


def rows_of(shown: pl.DataFrame, ids: Ids) -> pl.DataFrame:
    if ids and max(ids) >= len(shown):
        raise KeyError(max(ids))
    return shown[ids] if ids else shown.clear()


class Looking:
    def __init__(self, session: Session) -> None:
        self._session, self._ranker = session, Ranker()

    def browse_ids(
        self, where: dict[str, str], order: Order, rising: bool = False, run: str = ""
    ) -> Response:
        """The ids of the images that match `where`, in order, as 32-bit integers."""
        last = self._session.run(run)
        shown = Decided.now(last).shown
        ids = np.flatnonzero(matching(shown, where))
        if order != Order():
            scores = self._ranker.scores(last, order, afresh=True)[ids]
            ids = ids[np.argsort(scores if rising else -scores, kind="stable")]
        return _binary(ids.astype("<i4"))

    def browse_cards(
        self, ids: Ids, order: Order | None = None, run: str = ""
    ) -> list[dict[str, Any]]:
        """What the grid shows of these images. A card with no `md5` has no picture."""
        last = self._session.run(run)
        rows = rows_of(Decided.now(last).shown, ids)
        scored = order is not None and order != Order()
        values = self._ranker.scores(last, order)[ids] if order and scored else np.nan
        return rows.select(
            *CARD,
            md5=pl.when(pl.col("group").is_not_null()).then("md5"),
            value=pl.when(pl.lit(values).is_finite()).then(pl.lit(values)),
        ).to_dicts()

    def browse_facets(self, where: dict[str, str], run: str = "") -> dict[str, Any]:
        last = self._session.run(run)
        shown = Decided.now(last).shown
        return {
            "facets": count_facets(shown, where),
            "sorts": list(sorts_of(shown).items()),
            "shown": len(shown),
            "hidden": last.once(catalog).hidden,
            "pending": int(shown["pending"].sum()),
        }

    def browse_neighbours(self, id: int, run: str = "") -> list[dict[str, Any]]:
        """The cards of the images that are nearest to this one, with the cosine as `value`."""
        last = self._session.run(run)
        rows_of(last.once(catalog).shown, [abs(id)])
        if (row := last.once(features.feature_rows)[id]) < 0:
            return []
        index = last.once(features.index)
        cosines = features.by_id(last, index.cosines(index.features[row]))
        cosines[id] = np.nan
        nearest = [int(i) for i in np.argsort(-cosines)[:NEIGHBOURS] if not np.isnan(cosines[i])]
        cards = self.browse_cards(nearest, run=run)
        return [card | {"value": float(cosines[card["id"]])} for card in cards]

    def browse_history(self, id: int, run: str = "") -> list[str]:
        """The lines of `rennet explain`, without its advice on editing tables."""
        last = self._session.run(run)
        path = rows_of(last.once(catalog).shown, [abs(id)])["path"].item()
        lines = explain_file(last.project, path).split("\n  ")
        return [line for line in lines if not line.startswith("To keep it")]

    def browse_warm(self, run: str = "") -> None:
        """Load what a text search needs. An encoder without text says so when it is searched."""
        last = self._session.run(run)
        last.once(features.feature_rows)
        with suppress(RennetError):
            self._ranker.texts(last).vector("a photo")

    def junk_clusters(self, run: str = "") -> dict[str, Any]:
        decided = Decided.now(self._session.run(run))
        ranked, clusters = junk_clusters(decided)
        md5s = decided.shown["md5"]
        return {
            "ranked": ranked.tolist(),
            "clusters": [
                {"ids": ids.tolist(), "md5s": md5s[ids[:3]].to_list()} for ids in clusters
            ],
        }

    def map_places(self, run: str = "") -> Response:
        """Each id's x and y, as 32-bit floats."""
        return _binary(self._session.run(run).once(features.places).astype("<f4"))

    def map_colours(self, by: str, run: str = "") -> dict[str, Any]:
        """Each id's value of `by`: a score, or the number of one of `names`. And which stay."""
        last = self._session.run(run)
        shown = Decided.now(last).shown
        about = {"stays": shown["stays"].cast(pl.Int8).to_list()}
        about["sorts"] = list(sorts_of(shown).items())
        if by in ("label", "fate"):
            names = shown.filter(pl.col("group").is_not_null())[by].unique().sort().to_list()
            numbers = shown[by].cast(pl.Enum(names), strict=False).to_physical()
            return about | {"names": names, "values": numbers.to_list()}
        scores = pl.Series(self._ranker.scores(last, Order(sort=by), afresh=True)).round(3)
        return about | {"values": scores.set(~scores.is_finite(), None).to_list()}


def _binary(values: np.ndarray[Any, Any]) -> Response:
    return Response(values.tobytes(), media_type="application/octet-stream")
