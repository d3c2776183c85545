"""From a pool and the plan of a round to audited groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.groupings import Grouping, GroupRule, Rooms
from tigermatch.errors import InputError
from tigermatch.matching.audit import meet_nobody, without_candidates
from tigermatch.matching.groups.audit import (
    NO_REPEATS,
    breaches,
    broken_rules,
    count_swaps,
    mean_scores,
    scored_pairs,
)
from tigermatch.matching.groups.blocks import BlockSearch
from tigermatch.matching.groups.bounds import fit
from tigermatch.matching.groups.conflicts import conflicts
from tigermatch.matching.groups.instance import MOST_TABULATED, Instance, parties
from tigermatch.matching.groups.problem import Seats
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.matching.groups.solve import Solution, solve, unsolved, what_is_proven
from tigermatch.matching.groups.tables import Tables
from tigermatch.matching.outcome import GIVEN, relative_gap
from tigermatch.matching.rounds.plan import NO_PAIRS, Plan, among
from tigermatch.matching.rounds.sizes import size_text
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool

NO_SEAT = "the sizes of the groups leave no seat for them"
# By whether it is proven
_NOBODY = {True: "Nobody can be placed", False: "No way was found to place anyone"}
_NOT_ALL = {True: "Not everyone can be placed", False: "No way was found to place everyone"}


class _Played(Exclusions):
    reason = "they have met every candidate in the rounds that were played"
    short_name = "the rounds that were played"


def form_groups(
    executor: Executor,
    ids: pd.Index,
    pool: Pool,
    plan: Plan,
    rules: Sequence[GroupRule],
    request: GroupRequest,
) -> Grouping:
    """Form groups, or audit or repair the given ones."""
    options, earlier = request.options, request.repair or request.given
    if request.repair and not request.given and options.aim != "total":
        note("A repair moves as few people as it can, and then goes by the total score.")
        options = options.model_copy(update={"aim": "total"})
    rooms, home = _rooms_and_homes(request, len(pool))
    played = home[: options.played]
    whole, details = _instance(executor, pool, plan, rules, rooms, home, options.played)
    single = np.ones(len(pool), bool)
    single[whole.forced] = False
    viable, reasons = whole.pool.viable & single, np.full(len(pool), NO_SEAT, object)
    out = single & ~viable
    if rooms.least.min() > 1:
        out[viable] = meet_nobody(executor, whole.pool, pool.everyone()[viable])
    reasons[out] = without_candidates(executor, whole.pool, pool.everyone()[out])
    if not len(people := pool.shuffled(pool.everyone()[~out])):
        raise InputError(
            f"Nobody can be placed. The commonest reason: {pd.Series(reasons).mode()[0]}."
        )
    instance, seats = whole.among(people), np.full(whole.home.shape, -1, np.int32)
    if request.given:
        instance, seats = replace(instance, home=seats[:, people]), whole.home
        found = unsolved(executor, instance)._replace(seats=seats[:, people])
        details["broken"] = _broken(executor, whole, seats)
        reasons[~out] = "the given groups leave them out"
    else:
        found = solve(executor, instance, options)
        seats[:, people] = found.seats
        if broken := _broken(executor, whole, seats):
            raise RuntimeError(
                f"The solver's groups break {', '.join(broken)}. Please report this."
            )
        if named := _conflicts(executor, instance, found):
            details["conflicts"] = named
            reasons[~out] = f"no group could take them under {_in_words(named)}"
    details |= what_is_proven(executor, instance, found, options.aim)
    if not (seats >= 0).any() and not len(played):
        raise InputError(_no_group(len(people), rooms, details))
    details["swaps"], details["checked"] = count_swaps(instance, found.seats)

    seats = np.vstack([played, seats])
    tables = Tables(ids, seats, request.rooms.names, earlier, _hosts_first(pool, rooms))
    pairs = tables.pairs(*scored_pairs(executor, pool, seats))
    details["bound"] += (
        float(np.nansum(scored_pairs(executor, pool, played)[3])) if len(played) else 0
    )
    details |= _figures(executor, pool, seats, out, float(pairs["score"].sum()), details)
    details |= {"status": GIVEN} if request.given else {}
    changes, breaking = None, None
    if request.given:
        breaking = tables.broken(
            [
                (len(played) + r, breach)
                for r in range(len(whole.home))
                for breach in breaches(executor, whole, whole.home, r)
            ]
        )
    if request.repair:
        home = request.repair.group_of if request.given else home
        changes = tables.changes(home, plan.gone, reasons, by_hand=bool(request.given))
        details["moved"] = int(((home >= 0) & (seats >= 0) & (seats != home)).any(axis=0).sum())
    grouping = Grouping(
        tables.groups(),
        pairs,
        tables.unmatched(reasons),
        len(pool),
        {"aim": options.aim, "rounds": len(seats)} | details,
        tables.schedules(reasons) if len(seats) > 1 else None,
        changes,
        breaking,
        request.repair.left_out if request.repair else None,
    )
    for caveat in _caveats(grouping.details, int((seats[:, ~out] < 0).sum()), rooms):
        note(caveat)
    return grouping


def _rooms_and_homes(request: GroupRequest, people: int) -> tuple[Rooms, Seats]:
    """The rooms, with one for each earlier group, and who was in which."""
    rooms, earlier = request.rooms, request.given or request.repair
    home = np.full((request.options.rounds, people), -1, np.int32)
    if earlier:
        home[: len(earlier.group_of)] = earlier.group_of[: len(home)]
        more = max(len(earlier.names) - len(rooms.least), 0)
        if rooms.names is None:
            least, most = rooms.least.min(), rooms.most.max() if request.given else rooms.most.min()
        else:  # a room that is no longer listed holds nobody
            least, most = rooms.most.max(), 0
        rooms = Rooms(
            np.append(rooms.least, np.full(more, least, np.int32)),
            np.append(rooms.most, np.full(more, most, np.int32)),
            rooms.names,
        )
        if request.given and rooms.names is None:
            rooms.most[:] = most
    return rooms, home


def _instance(
    executor: Executor,
    pool: Pool,
    plan: Plan,
    rules: Sequence[GroupRule],
    rooms: Rooms,
    home: Seats,
    played: int,
) -> tuple[Instance, dict[str, Any]]:
    """The rounds that are still to be planned, and how many pairs are kept together."""
    forced, asked, sat_out = plan.forced_now(), plan.requests.pairs, plan.sat_out.astype(np.int32)
    if played:
        _, a, b, _ = scored_pairs(executor, pool, home[:played])
        pool = pool.with_rules([*pool.rules, _Played(np.stack([a, b], axis=1))])
        forced, asked = NO_PAIRS, NO_PAIRS
        sat_out += (home[:played] < 0).sum(axis=0, dtype=np.int32)
    plan.note_forced_against(pool, forced)
    party = parties(pool, rules, int(rooms.most.max()), forced, asked)
    granted = party[asked[:, 0]] == party[asked[:, 1]]
    if len(asked):
        plan.requests.note_refused(~granted)
    counts = {
        "forced_pairs": len(forced),
        "requested_pairs": int((granted & ~among(asked, forced)).sum()),
    }
    instance = Instance(pool, tuple(rules), rooms, party, forced, sat_out, home[played:])
    return instance, {name: count for name, count in counts.items() if count}


def _broken(executor: Executor, instance: Instance, seats: Seats) -> dict[str, int]:
    counts = pd.DataFrame(
        {name: rooms.sum() for name, rooms in broken_rules(executor, instance, seats, r).items()}
        for r in range(len(seats))
    ).sum()
    return {str(name): int(count) for name, count in counts.items() if count}


def _conflicts(executor: Executor, instance: Instance, found: Solution) -> list[list[str]]:
    rooms, left = instance.rooms, (found.seats < 0).sum(axis=1)
    if left.max() == len(instance) - fit(rooms.least, rooms.most, len(instance))[-1]:
        return []
    if len(instance) > MOST_TABULATED:
        search = BlockSearch(executor, instance, found.lists, 1)
        search.seats, r = found.seats, int(left.argmax())
        block = search.block_around(instance.pool.everyone()[found.seats[r] < 0], r)
        instance = instance.among(block.people, block.rooms)
    return conflicts(instance)


def _hosts_first(pool: Pool, rooms: Rooms) -> NDArray[np.bool_]:
    """For pairs across two sides, the smaller side, whose people then keep their tables."""
    classes = pool.classes[pool.viable]
    kinds, first, counts = np.unique(classes, return_index=True, return_counts=True)
    one_each = pool.everyone()[pool.viable][first[:2]]
    if rooms.most.max() > 2 or len(kinds) != 2 or pool.classes_meet(one_each, one_each).trace():
        return np.ones(len(pool), bool)
    return pool.classes == kinds[counts.argmin()]


def _figures(
    executor: Executor,
    pool: Pool,
    seats: Seats,
    out: NDArray[np.bool_],
    total: float,
    details: dict[str, Any],
) -> dict[str, Any]:
    bound = total if details["status"] == "optimal" else max(float(details["bound"]), total)
    worst = float(np.fmin.reduce(mean_scores(executor, pool, seats), axis=None))
    figures = {
        "bound": bound,
        "gap": relative_gap(total, bound),
        "worst": None if np.isnan(worst) else worst,
    }
    if not np.isfinite(details.get("worst_bound", 0)):
        figures["worst_bound"] = None
    if len(seats) > 1:
        sit_outs = (seats[:, ~out] < 0).sum(axis=0)
        figures |= {"sit_outs": int(sit_outs.sum()), "most_sit_outs": int(sit_outs.max())}
    return figures


# What a grouping says beyond its groups, in words.


def _in_words(named: list[list[str]]) -> str:
    return "; or under ".join(" together with ".join(names) for names in named)


def _is_by_sides(named: list[list[str]]) -> bool:
    """With a file for each side, the organiser wrote no such rule, and cannot relax it."""
    return [name.split(" on ")[0] for names in named for name in names] == ["the sides rule"]


def _sizes(rooms: Rooms) -> str:
    if rooms.names is not None:
        return "these rooms"
    least, most = int(rooms.least.min()), int(rooms.most.max())
    return "pairs" if most == 2 else f"groups of {size_text(least, most)}"


def _conflict(rooms: Rooms, details: dict[str, Any], opening: str) -> str:
    mends = ["Relax a rule that is named here"] + ["allow other sizes"] * (_sizes(rooms) != "pairs")
    mends += ["plan fewer rounds"] * any(NO_REPEATS in names for names in details["conflicts"])
    rules = _in_words(details["conflicts"])
    return f"{opening} in {_sizes(rooms)} under {rules}. {', or '.join(mends)}."


def _no_group(people: int, rooms: Rooms, details: dict[str, Any]) -> str:
    if "conflicts" in details:
        return _conflict(rooms, details, _NOBODY[details["most_placed"]])
    return f"Only {people:,} can take part, too few for {_sizes(rooms)}. Ask for smaller groups."


def _caveats(details: dict[str, Any], left_out: int, rooms: Rooms) -> Iterator[str]:
    for name, count in details.get("broken", {}).items():
        yield f"Given groups that break {name}: {count:,}."
    if details["status"] == GIVEN:
        return
    left = f"{'Sit-outs' if details['rounds'] > 1 else 'People left out'}: {left_out:,}."
    if _is_by_sides(details.get("conflicts", [])):
        yield f"{left} The two sides differ in size."
    elif "conflicts" in details:
        yield f"{left} {_conflict(rooms, details, _NOT_ALL[details['most_placed']])}"
    elif left_out and details["rounds"] == 1:
        mend = "Add seats" if rooms.names is not None else "Give a wider range of sizes"
        yield f"{left} The people do not divide into {_sizes(rooms)}. {mend} to place them all."
    if details["status"] == "time limit":
        yield "The time limit ran out before the exact solver ended, so another run may differ."
