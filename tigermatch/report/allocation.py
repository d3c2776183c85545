"""The report and the mails of `solve`. No name reaches the report, and no rank reaches a mail."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.people import Column
from tigermatch.data.results import Matching, matched_pairs
from tigermatch.io.markets.identities import texts_of
from tigermatch.io.markets.market import SolveInput
from tigermatch.matching.own_markets import OwnMarket
from tigermatch.report.choices import first_places
from tigermatch.report.mail import Audience, both_ways, mail_rows
from tigermatch.report.page import Comparison, compared, opening, template
from tigermatch.report.standing import Reference
from tigermatch.runtime.progress import note
from tigermatch.text.cells import name_key
from tigermatch.version import __version__

_MOST_BARS = 10


def allocation_page(given: SolveInput, matching: Matching, settings: dict[str, Any]) -> str:
    """The text of report.html. `settings` are shown as they are, so they must name nobody."""
    ids, loads = given.market.listings.names.ids, given.market.loads
    load = np.bincount(np.append(*matched_pairs(ids, matching)), minlength=len(ids))
    single = ids.get_indexer(pd.Index(matching.unmatched["id"]))
    called = given.sides_in_words()
    sides = [
        _side(called[name], members, load, loads, matching.unmatched["reason"][members[single]])
        for name, members in given.members().items()
        if members.any()
    ]
    tally, scores = matching.details.get("choices", {}), matching.pairs["score"].dropna()
    shown = {"tigermatch": __version__, "solver": matching.solver}
    shown |= {name: matching.details[name] for name in ("status",) if name in matching.details}
    groups = loads.groups
    return template("allocation.html").render(
        sentences=opening(matching),
        comparison=_among_listed(given, scores) if given.scored else None,
        people=matching.people,
        pairs=len(matching.pairs),
        unmatched=len(matching.unmatched),
        match_rate=matching.match_rate,
        blocking_pairs=matching.blocking_pairs,
        choices={called[side]: first_places(counts, _MOST_BARS) for side, counts in tally.items()},
        scores=scores.agg(["sum", "min", "median", "max"])
        if given.scored and len(scores)
        else None,
        minimize=given.market.minimize,
        sides=sides,
        groups=groups
        and {
            "count": len(groups.names),
            "capacity": _span(groups.capacity),
            "full": int(np.count_nonzero(groups.totals(load) >= groups.capacity)),
        },
        settings=shown | settings,
    )


def _among_listed(given: SolveInput, scores: pd.Series) -> Comparison | None:
    """The matched pairs against all the pairs that the input scores."""
    market = OwnMarket(given.market, np.arange(len(given.market.loads.capacity), dtype=np.uint64))
    return compared(market.sign * scores.to_numpy(float), Reference(market.pairs.weight, False))


def _side(
    name: str, members: NDArray[np.bool_], load: NDArray[np.intp], loads: Loads, reasons: pd.Series
) -> dict[str, Any]:
    load, capacity, minimum = load[members], loads.capacity[members], loads.minimum[members]
    width = int(load.max()) // _MOST_BARS + 1
    counts = np.bincount(load // width).tolist()
    return {
        "name": name,
        "people": len(load),
        "loads": [(_span([k * width, (k + 1) * width - 1]), n) for k, n in enumerate(counts)],
        "capacity": _span(capacity),
        "minimum": _span(minimum),
        "places": int(capacity.sum(dtype=np.int64)),
        "filled": int(load.sum()),
        "full": int(np.count_nonzero((load >= capacity) & (capacity > 0))),
        "short": int(np.count_nonzero(load < minimum)),
        "reasons": list(reasons.value_counts().items()),
    }


def _span(values: Any) -> str:
    low, high = int(np.min(values)), int(np.max(values))
    return f"{low:,}" if low == high else f"{low:,}–{high:,}"


def allocation_mails(
    given: SolveInput, matching: Matching, titles: tuple[str, ...]
) -> pd.DataFrame:
    """A row for each person who has contact details, in the columns of these `titles`."""
    ids = given.market.id_texts().astype(str)
    contact = {title: _contact_column(given, title) for title in titles}
    reachable = np.any([column.values(bool, bool) for column in contact.values()], axis=0)
    absent = given.plan.gone
    no_contact = given.refusing("be contacted") | absent
    audience = Audience(ids, contact, absent, no_contact, no_contact)
    mailed, _ = both_ways(audience, *matched_pairs(given.market.listings.names.ids, matching))
    # A side on which nobody has any, such as the projects, was not meant to get mails.
    sides = [side for side in given.members().values() if reachable[side].any()]
    missed = ~reachable & (np.any(sides, axis=0) if sides else True)
    if count := np.count_nonzero(missed[np.unique(mailed[0])]):
        note(f"Matched people with no contact details, who get no mail: {count:,}.")
    rows = mail_rows(audience, mailed, pd.DataFrame())
    return rows[rows["recipient"].isin(ids[reachable])].reset_index(drop=True)


def _contact_column(given: SolveInput, title: str) -> Column:
    """A cell for each person, from whichever table has one."""
    cells = np.full(len(given.market.loads.capacity), "", object)
    for roster, person in given.tables:
        for column in (c for c in roster.contact if name_key(c.name) == name_key(title)):
            filled = np.asarray((texts := texts_of(column)) != "")
            cells[person[filled]] = texts[filled]
    rows = np.arange(len(cells))
    return Column(given.market.source, title, cells.tolist(), rows, rows)
