"""Reads and checks what a grouping is given beside its cohort, so that bad input costs no wait."""

import os
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Rooms, Seating
from tigermatch.data.ids import Names
from tigermatch.errors import InputError, quoted
from tigermatch.io.forced import check_forced_sets
from tigermatch.io.plans import check_repairable, encoding_for
from tigermatch.io.rooms import RoomsSource, narrowed, read_rooms
from tigermatch.io.seatings import GroupsSource, groups_file, read_seating
from tigermatch.matching.groups.request import GroupOptions, GroupRequest
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.rounds.sizes import Size, group_size, size_text
from tigermatch.rules.whole_group import check_fit
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.progress import note

__all__ = ["GroupsSource", "RoomsSource", "groups_file", "read_group_request"]
_AIM_OF_SOLVER = {
    "auto": None,
    "max-weight": "total",
    "place-everyone": "total",
    "max-min": "worst-off",
}


def read_group_request(
    cohort: Cohort,
    *,
    size: Any = None,
    rooms: RoomsSource | None = None,
    aim: str | None = None,
    rounds: int | None = None,
    played: int | None = None,
    effort: float | None = None,
    time_limit: float | None = None,
    audit: GroupsSource | None = None,
    repair: GroupsSource | None = None,
    pairs: bool = False,
    solver: str | None = None,
) -> GroupRequest:
    """An argument overrides the config's setting.

    With `pairs`, it is a timetable of pairs: no size or rooms apply, but `trios` and `solver` do.
    With both `audit` and `repair`, the groups to audit are the repair of the earlier ones.
    """
    config = cohort.config
    _check_settings(cohort, pairs, solver)
    if pairs:
        places: Rooms | None = _tables_for_pairs(cohort)
        aim = _aim_of_pairs(aim, solver) or _aim_of_config(cohort)
    else:
        places = _rooms(cohort, size, rooms)
    seating = None
    if (given := repair if audit is None else audit) is not None:
        seating = _seating_of(cohort, given, places.names if places else None, audit is None)
        places = places or _rooms_like(seating, len(cohort))
        rounds = _rounds_of(seating, cohort) if rounds is None else rounds
    if not places:
        raise InputError(
            "How large are the groups? Give --size, such as 4 or 4-5, or --rooms with a file of "
            "rooms. In a config these are `group_size` and `rooms`; in Python, `size` and `rooms`."
        )
    options = GroupOptions.of(
        aim=config.aim if aim is None else aim,
        rounds=config.rounds if rounds is None else rounds,
        played=played,
        effort=effort,
        time_limit=time_limit,
    )
    if seating and audit is not None and repair is not None:
        earlier = _earlier_than(seating, cohort, repair, options.played)
        _check_rounds(options.model_copy(update={"played": 0}), seating, repairing=False)
        return GroupRequest(places, options, seating._replace(names=earlier.names), earlier)
    _check_rounds(options, seating, repairing=repair is not None)
    if audit is not None:
        return GroupRequest(places, options, given=seating)
    cohort.plan.check_forced(cohort.rules, cohort.ids)
    if not options.played:  # `forced` is for the first round
        _check_forced_sets(cohort, places, pairs)
    for rule in cohort.group_rules:
        check_fit(rule, cohort.plan.present, places.least.min(), places.most.max())
    return GroupRequest(
        places, options, repair=seating and _to_repair(seating, options.rounds, options.played)
    )


# The settings of a matching.


def _check_settings(cohort: Cohort, pairs: bool, solver: str | None) -> None:
    """Refuse the limits that groups would break, and name the settings that have no effect."""
    config, loads = cohort.config, cohort.plan.loads
    what = "a timetable" if pairs else "groups"
    limits = {
        "A `capacity` above 1": loads.capacity.max(initial=0) > 1,
        "A `minimum`": loads.minimum.any(),
        "A `group_limit`": config.group_limit,
    }
    for limit in (limit for limit, is_set in limits.items() if is_set):
        raise InputError(
            f"{limit} cannot be kept in {what}, where each person has one place in a round. Remove "
            "it. To limit the members of a kind, write a [[group_rule]] of the kind `count`."
        )
    unused = {"even_loads": config.even_loads, "repeat_after": config.repeat_after}
    if pairs:
        unused |= {"group_size": bool(config.group_size), "rooms": bool(config.rooms)}
    else:
        unused |= {"trios": config.trios, "solver": (solver or config.solver) != "auto"}
    if names := [name for name, is_set in unused.items() if is_set]:
        note(f"Settings that do not apply to {what}, and are not used: {', '.join(names)}.")


def _check_forced_sets(cohort: Cohort, places: Rooms, pairs: bool) -> None:
    most = int(places.most.max())
    limit, mend = f"the largest group has {most}", "allow larger groups"
    if pairs:
        limit = "a timetable of pairs has a trio only with `trios` and an odd number of people"
        mend = "form groups of 2-3 with `tigermatch group`"
    check_forced_sets(cohort.plan.forced_now(), cohort.ids, most, limit, mend)


def _aim_of_pairs(aim: str | None, solver: str | None) -> str | None:
    """The aim that one or both of the two ask for."""
    if (name := SolverOptions.of(solver=solver).solver) not in _AIM_OF_SOLVER:
        raise InputError(
            f"The solver {name} makes one round, and cannot plan a timetable. Use auto for the "
            "highest total score, or max-min for the worst-off person."
        )
    if aim and _AIM_OF_SOLVER[name] not in (None, aim):
        raise InputError(f"The solver {name} does not have the aim {aim}. Remove one of the two.")
    return aim or _AIM_OF_SOLVER[name]


def _aim_of_config(cohort: Cohort) -> str | None:
    config = cohort.config
    return _aim_of_pairs(config.aim if "aim" in config.model_fields_set else None, config.solver)


# The rooms.


def _rooms(cohort: Cohort, size: Any, rooms: RoomsSource | None) -> Rooms | None:
    config = cohort.config
    try:
        limits: Size | None = config.group_size if size is None else group_size(size)
    except ValueError as fault:
        raise InputError(f"size: {fault}") from None
    if (rooms := config.rooms if rooms is None else rooms) is None:
        return Rooms.of_size(*limits, len(cohort)) if limits else None
    places = read_rooms(rooms, config.encoding)
    return narrowed(places, limits) if limits else places


def _tables_for_pairs(cohort: Cohort) -> Rooms:
    """With `trios`, one table takes a third if the number of those who can meet anyone is odd."""
    tables = Rooms.of_size(2, 2, len(cohort))
    if cohort.config.trios:
        barred = [who for rule in cohort.rules for who in rule.barred().values()]
        taking_part = ~np.any([~cohort.plan.present, *barred], axis=0)
        tables.most[-1] += np.count_nonzero(taking_part) % 2
    return tables


def _rooms_like(seating: Seating, people: int) -> Rooms:
    """For groups that came with no size: from the smallest of them to the largest."""
    rounds, seated = np.nonzero(seating.group_of >= 0)
    seats = pd.DataFrame({"round": rounds, "group": seating.group_of[rounds, seated]})
    sizes = pd.concat([seats, seating.outsiders[["round", "group"]]]).value_counts().clip(lower=2)
    least, most = int(sizes.min()), int(sizes.max())
    note(f"No size is given, so it is that of the given groups: {size_text(least, most)}.")
    return Rooms.of_size(least, most, people)


# Groups that the user gave.


def _seating_of(
    cohort: Cohort, given: GroupsSource, names: pd.Index | None, repairing: bool
) -> Seating:
    """`names` are those of the rooms, if they have any."""
    encoding = cohort.config.encoding
    if isinstance(given, str | os.PathLike):
        given = groups_file(as_path(given))
        encoding = encoding_for(given, encoding)
    if repairing:
        check_repairable(given, cohort.people, cohort.plan)
    return read_seating(given, Names.of(cohort.people), names, encoding, outsiders=repairing)


def _earlier_than(given: Seating, cohort: Cohort, repair: GroupsSource, played: int) -> Seating:
    """The groups of which the `given` ones are the repair. Its names begin with theirs."""
    earlier = _seating_of(cohort, repair, given.names, repairing=True)
    now, before = len(given.group_of), len(earlier.group_of)
    if now < before:
        raise InputError(
            f"The run to repair has {before} rounds, but the groups to audit have {now}. Give "
            "every round, also those that were played."
        )
    if played > (most := min(before, now - 1)):
        raise InputError(
            f"`played` is {played}, which leaves nothing to repair. Give {most} at most."
        )
    for r, person in np.argwhere(given.group_of[:played] != earlier.group_of[:played])[:1]:
        raise InputError(
            f"Round {r + 1} was played, but the groups to audit change the place of "
            f"{quoted(cohort.ids[person])} in it. Put them back, or lower `played`."
        )
    return _to_repair(earlier, now, played)


def _to_repair(seating: Seating, rounds: int, played: int) -> Seating:
    """Rounds that are added have no groups yet. Nobody drops out of one that was played."""
    added = (0, rounds - len(seating.group_of)), (0, 0)
    return seating._replace(
        group_of=np.pad(seating.group_of, added, constant_values=-1),
        outsiders=seating.outsiders[seating.outsiders["round"] >= played],
    )


def _rounds_of(seating: Seating, cohort: Cohort) -> int:
    rounds, config = len(seating.group_of), cohort.config
    if "rounds" in config.model_fields_set and config.rounds != rounds:
        note(f"The given groups set the number of rounds to {rounds}, not to {config.rounds}.")
    return rounds


def _check_rounds(options: GroupOptions, seating: Seating | None, repairing: bool) -> None:
    rounds, played = options.rounds, options.played
    if played and not repairing:
        raise InputError(
            "`played` counts the rounds that a repair leaves as they were. Give --repair too."
        )
    if not seating:
        return
    given = len(seating.group_of)
    if rounds < given or (rounds > given and not repairing):
        raise InputError(
            f"`rounds` is {rounds}, but the given groups have {given}. Leave it out, or mend the "
            "table's column `round`."
        )
    if played > (most := min(given, rounds - 1)):
        fault = "which leaves no round to repair" if played >= rounds else f"but {given} are given"
        raise InputError(f"`played` is {played}, {fault}. Give {most} at most.")
