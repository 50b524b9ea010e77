"""Everything that the views Browse, Junk and Map may ask of the server."""

from collections.abc import Callable
from typing import Any, Literal

from rennet.review.browsing import deciding, rules
from rennet.review.browsing.decided import Decided
from rennet.review.browsing.deciding import Plan
from rennet.review.browsing.looking import Ids, Looking, rows_of
from rennet.review.run import Run
from rennet.review.session import Session

View = Literal["browse", "junk", "map"]


def calls(session: Session) -> list[Callable[..., Any]]:
    looking, saving = Looking(session), Saving(session)
    return [
        *(looking.browse_ids, looking.browse_cards, looking.browse_facets, looking.browse_warm),
        *(looking.browse_neighbours, looking.browse_history),
        *(looking.junk_clusters, looking.map_places, looking.map_colours),
        *(saving.browse_decide, saving.rule_preview, saving.rule_save),
    ]


def warm(run: Run) -> None:
    """Load what the first grid needs."""
    Decided.now(run).shown  # noqa: B018


class Saving:
    """The calls that save one step. A step with a warning is saved only when asked `anyway`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def browse_decide(
        self,
        view: View,
        action: Literal["drop", "keep", "move", "separate"],
        ids: Ids,
        label: str = "",
        anyway: bool = False,
        run: str = "",
    ) -> dict[str, Any]:
        with self._session.deciding(run) as last:
            decided = Decided.now(last)
            images = rows_of(decided.shown, list(dict.fromkeys(ids)))
            if action == "move":
                return self._save(view, deciding.move(decided, images, label), anyway)
            plan = {"drop": deciding.drop, "keep": deciding.keep, "separate": deciding.separate}
            return self._save(view, plan[action](decided, images), anyway)

    def rule_preview(self, ids: Ids, run: str = "") -> dict[str, Any]:
        decided = Decided.now(self._session.run(run))
        return rules.preview(decided, rows_of(decided.shown, ids))

    def rule_save(
        self, view: View, ids: Ids, least: float, spared: Ids, anyway: bool = False, run: str = ""
    ) -> dict[str, Any]:
        with self._session.deciding(run) as last:
            decided = Decided.now(last)
            plan = rules.drop_like(decided, rows_of(decided.shown, ids), least, spared)
            return self._save(view, plan, anyway)

    def _save(self, view: View, plan: Plan, anyway: bool) -> dict[str, Any]:
        if plan.warning and not anyway:
            return {"said": plan.said, "warning": plan.warning}
        if saved := any(change.rows for change in plan.changes):
            self._session.record(view, plan.said, plan.changes)
        return {"saved": saved, "said": plan.said, "remarks": plan.remarks}
