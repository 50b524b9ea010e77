"""Score every image for an order of the grid: a text, examples, or one of its own scores."""

import json
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.encoders.feature_table import describe_encoder
from rennet.review.browsing import features
from rennet.review.browsing.decided import Decided
from rennet.review.browsing.listing import JUNK, as_numbers
from rennet.review.browsing.suspects import junk_by_id
from rennet.review.run import Run
from rennet.searching.queries import TextQueries


@dataclass(frozen=True)
class Order:
    """A `text` to search for, the MD5s of examples to be `like`, or a score to `sort` by.

    The first that is given counts, and with none the images stay in the order of their paths.
    """

    text: str = ""
    like: tuple[str, ...] = ()
    sort: str = ""


class Ranker:
    """Scores images. It keeps the text tower across runs, and the scores of the last order."""

    def __init__(self) -> None:
        self._texts: dict[str, TextQueries] = {}
        self._last: tuple[Run, Order, Floats] | None = None

    def texts(self, run: Run) -> TextQueries:
        encoder = run.once(_encoder)
        texts = self._texts.setdefault(encoder, TextQueries(run.project))
        self._texts = {encoder: texts}
        return texts

    def scores(self, run: Run, order: Order, afresh: bool = False) -> Floats:
        """Each id's score, or NaN. Junk scores follow the user's drops only when made `afresh`."""
        last = self._last
        if afresh or last is None or last[0] is not run or last[1] != order:
            self._last = last = run, order, self._score(run, order)
        return last[2]

    def _score(self, run: Run, order: Order) -> Floats:
        if order.text or order.like:
            index = run.once(features.index)
            query = self.texts(run).vector(order.text) if order.text else _mean(run, order.like)
            return features.by_id(run, index.cosines(query))
        decided = Decided.now(run)
        if order.sort == JUNK:
            return junk_by_id(decided)
        if order.sort in decided.shown:
            return as_numbers(decided.shown[order.sort]).to_numpy()
        return np.full(len(decided.shown), np.nan)


def _mean(run: Run, md5s: tuple[str, ...]) -> Floats:
    index = run.once(features.index)
    rows = index.md5s.is_in([md5 for md5 in md5s if run.image(md5)]).to_numpy()
    if not rows.any():
        raise RennetError("That example is no longer shown.", "Clear the search.")
    return np.asarray(index.features[rows].mean(axis=0))


def _encoder(run: Run) -> str:
    return json.dumps(describe_encoder(run.project))
