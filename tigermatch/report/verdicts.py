"""A result in a few plain sentences, and then its technical figures."""

from collections.abc import Iterator

import pandas as pd

from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching, counted
from tigermatch.matching.outcome import GIVEN
from tigermatch.matching.rounds.plan import WITHDREW
from tigermatch.matching.rounds.sizes import size_text
from tigermatch.report.tables import printable
from tigermatch.report.wording import counted_people

_AIMS = {  # of the solvers that do not seek a stable matching
    "max-weight": "the best fit over all the pairs",
    "place-everyone": "to place as many as possible",
    "max-min": "to make the worst pair as good as possible",
    "rank-maximal": "to grant as many first choices as possible",
}
_FAULTS = {
    "below_minimum": "Not everyone has their minimum of partners.",
    "groups_over_limit": "Not every group keeps to its limit.",
}


def verdict(result: Matching | Grouping) -> str:
    """For the terminal: a line of plain sentences, and one of technical figures."""
    if isinstance(result, Matching) and not result.timetable:
        figures = _figures_of_pairs(result)
    else:
        figures = _figures_of_groups(_grouping(result))
    return f"{' '.join(plain_verdict(result))}\n{' '.join(figures)}"


def plain_verdict(result: Matching | Grouping) -> list[str]:
    """Sentences for someone who knows no matching theory. They name nobody."""
    if isinstance(result, Matching) and not result.timetable:
        return [*_outcome_of_pairs(result), *_stability(result), *_repair_of_pairs(result)]
    return [*_outcome_of_groups(grouping := _grouping(result)), *_quality(grouping)]


def _grouping(result: Matching | Grouping) -> Grouping:
    grouping = result if isinstance(result, Grouping) else result.timetable
    assert grouping is not None
    return grouping


def _of_the_people(count: int, total: int) -> str:
    return f"Of the {counted_people(total)}, {count:,} {'has' if count == 1 else 'have'}"


def _cases(count: int, what: str, sampled: bool, qualifier: str = "") -> str:
    """How often two people `what`. A sample proves no zero."""
    if count:
        return f"In {qualifier}{counted(count, 'case')}, two people {what}."
    return f"A check of a sample found no two who {what}." if sampled else f"No two people {what}."


# Pairs


def _outcome_of_pairs(matching: Matching) -> Iterator[str]:
    pairs, left = matching.pairs, len(matching.unmatched)
    trios = int((pairs["group"].value_counts() == 3).sum()) if "group" in pairs else 0
    made = counted(len(pairs) - 3 * trios, "pair") + f" and {counted(trios, 'trio')}" * bool(trios)
    yield f"{made}." if len(pairs) else "No pair was made."
    if len(pairs) and left and matching.sides:  # of which one may be projects, and no people
        for side, (members, single) in matching.sides.items():
            have = f"{single:,} of {members:,} {'has' if single == 1 else 'have'} no partner"
            yield f"On {printable(side)}, {have if single else 'all have a partner'}."
    elif len(pairs):
        without = f"{_of_the_people(left, matching.people)} no partner."
        yield without if left else "Everyone has a partner."
    if matching.broken is not None and len(matching.broken):
        yield "The given pairs break some of the rules."
    yield from (text for name, text in _FAULTS.items() if matching.details.get(name))


def _stability(matching: Matching) -> Iterator[str]:
    details, count, sampled = matching.details, matching.blocking_pairs, matching.stable is None
    if matching.pairs.empty and not count:
        return
    qualifier, estimate = "", details.get("blocking_pairs_estimate")
    if estimate is not None:
        yield "To save time, only the likely pairs were compared."
    if matching.checked == "sample":
        count, qualifier = (count, "at least ") if estimate is None else (estimate, "about ")
    clearly = "clearly " * (details.get("preferences") == "tiers")
    apart = "who were not paired " * bool(count)
    yield _cases(count, f"{apart}would both {clearly}rather be with each other", sampled, qualifier)
    if count and matching.solver in _AIMS:
        yield f"That can happen when the aim is {_AIMS[matching.solver]}."
    elif count and details.get("stable_matching_exists") is False:
        yield "With these preferences, no matching is free of such cases."


def _repair_of_pairs(matching: Matching) -> Iterator[str]:
    if matching.changes is not None:
        ended, new = (int((matching.changes["change"] == kind).sum()) for kind in ("ended", "new"))
        made = counted(new, "new one") if new else "none"
        lost = f"ended {counted(ended, 'pair')} and " if ended else "kept every pair and "
        changed = f"The repair {lost}made {made}."
        yield changed if ended or new else "The repair changed no pair."


def _figures_of_pairs(matching: Matching) -> Iterator[str]:
    why = matching.details.get("auto")
    yield f"Solver: {matching.solver}{f', since {why}' if why else ''}."
    yield f"Blocking pairs: {matching.blocking_pairs:,} (checked: {matching.checked})."
    if "status" in matching.details:
        yield f"Status: {matching.details['status']}."


# Groups and timetables


def sitting_out(timetable: Grouping) -> pd.DataFrame:
    """The rows of the schedules in which someone who has a group in another round has none."""
    schedules = timetable.schedules
    assert schedules is not None
    present = (schedules["reason"] != WITHDREW) & ~schedules["id"].isin(timetable.unmatched["id"])
    return schedules[schedules["group"].isna() & present]


def _of_two(grouping: Grouping) -> bool:
    return bool((grouping.sizes == 2).all())


def _outcome_of_groups(grouping: Grouping) -> Iterator[str]:
    sizes, rounds, left = grouping.sizes, grouping.details["rounds"], len(grouping.unmatched)
    if _of_two(grouping):
        made, none, everyone = counted(len(sizes), "pair"), "no partner", "has a partner"
    else:
        made = f"{counted(len(sizes), 'group')} of {size_text(sizes.min(), sizes.max())}"
        none, everyone = "no group", "is in a group"
    yield made + f" over {rounds} rounds" * (rounds > 1) + "."
    if left:
        ever = " in any round" * (rounds > 1)
        yield f"{_of_the_people(left, grouping.people)} {none}{ever}."
    if grouping.schedules is None:
        yield from [f"Everyone {everyone}."] * (not left)
        return
    times, others = sitting_out(grouping)["id"].value_counts(), " else" * bool(left)
    if times.empty:
        yield f"Everyone{others} {everyone} in every round."
    else:
        most = (
            "one round"
            if times.max() == 1
            else f"{'up to ' * (len(times) > 1)}{times.max()} rounds"
        )
        who = counted_people(len(times), "sits", "sit", other=bool(left))
        yield f"{who} out {most}{' each' * (len(times) > 1)}."
    if not grouping.pairs.duplicated(["a", "b"]).any():
        yield "No two people meet twice."


def _quality(grouping: Grouping) -> Iterator[str]:
    details, repaired = grouping.details, grouping.changes is not None
    if details.get("broken"):
        yield f"The given {'pairs' if _of_two(grouping) else 'groups'} break some of the rules."
    if repaired:
        moved = counted_people(details["moved"]) if details["moved"] else "nobody"
        yield f"The repair moved {moved} to another {'table' if _of_two(grouping) else 'group'}."
    if details["status"] == "optimal":
        yield f"No better arrangement exists{' that moves so few' * repaired}."
    elif details["status"] != GIVEN:
        yield "This is the best arrangement that the search found, though a better one may exist."
    sampled = details["checked"] == "sample"
    yield _cases(
        details["swaps"], "would both gain by changing places", sampled, "about " * sampled
    )


def _figures_of_groups(grouping: Grouping) -> Iterator[str]:
    details = grouping.details
    yield f"Aim: {details['aim']}. Status: {details['status']}."
    if not details.get("broken") and details["status"] != "optimal":
        if None not in (worst := details["worst"], best := details.get("worst_bound")):
            yield f"The worst-off scores {worst:.4g}; no grouping gives more than {best:.4g}."
        else:
            yield f"Gap between the total score and its bound: {details['gap']:.2%}."
    yield f"Swaps: {details['swaps']:,} (checked: {details['checked']})."
