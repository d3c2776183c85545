"""Reads a round of `solve`: its withdrawals, exclusions, history and forced pairs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import Loads
from tigermatch.data.pseudonyms import Key
from tigermatch.data.results import Matching
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.markets.config import SolveConfig
from tigermatch.io.markets.market import SolveInput, read_market
from tigermatch.io.markets.options import Roles
from tigermatch.io.pairs import PairsSource, read_matching, read_pairs
from tigermatch.io.plans import (
    check_not_in_history,
    own_pairs,
    read_history,
    read_repair,
    read_withdrawn,
)
from tigermatch.matching.rounds.plan import NO_PAIRS, WITHDREW, Repair, among
from tigermatch.runtime.progress import note


def read_solve_input(settings: SolveConfig) -> SolveInput:
    """The market and the plan of its round, as the command reads them."""
    if settings.input is None:
        raise InputError("There is nothing to solve. Give INPUT, or a --config that has `input`.")
    given = read_market(settings.input, settings.people, Roles(settings.proposers), settings)
    given = given.swapped() if settings.receivers_propose else given
    plan = settings.withdrawn, settings.exclude, settings.history, settings.forced
    return with_plan(given, *plan, settings.key)


def with_plan(
    given: SolveInput,
    withdrawn: Sequence[Any],
    exclude: PairsSource | None,
    history: Sequence[Path],
    forced: PairsSource | None,
    key: Key | None,
) -> SolveInput:
    names, loads = given.market.listings.names, given.market.loads
    names.key = key  # earlier rounds may hold pseudonyms
    met, sat_out, rounds = read_history(history, None, names, None)
    files = [Path(one) for one in (exclude, forced) if isinstance(one, str | os.PathLike)]
    plan = given.plan._replace(
        withdrawn=read_withdrawn(withdrawn, names),
        sat_out=sat_out,
        excluded=NO_PAIRS if exclude is None else read_pairs(exclude, names, None),
        met=np.vstack([NO_PAIRS, *met]),
        files=(*files, *rounds),
    )
    capacity, minimum = loads.capacity * ~plan.withdrawn, loads.minimum * ~plan.withdrawn
    given = given._replace(
        market=given.market._replace(loads=replace(loads, capacity=capacity, minimum=minimum)),
        reasons=given.reasons | {WITHDREW: plan.withdrawn & ~plan.declined},
        plan=plan,
    )
    if forced is None:
        return given
    return given._replace(plan=plan._replace(forced=_forced(forced, given)))


def read_own_repair(source: PairsSource | Matching, given: SolveInput) -> Repair:
    names = given.market.listings.names
    check_not_in_history(source := own_pairs(source, names), given.plan.files)
    return read_repair(source, names, given.market.id_texts())


def _forced(source: PairsSource, given: SolveInput) -> NDArray[np.int32]:
    """The pairs of those who take part. They need be on no list, but must fit the capacities."""
    (listings, loads, proposing, *_), plan = given.market, given.plan
    ids, pairs = listings.names.ids, np.stack(read_matching(source, listings.names), axis=1)
    if (dropped := plan.gone[pairs].any(axis=1)).any():
        why = "one of the two withdrew or did not consent"
        note(f"Forced pairs that are dropped, since {why}: {dropped.sum():,}.")
    pairs = pairs[~dropped]
    faults = {
        "is also in the exclusion file. Remove it from one of the two": among(pairs, plan.excluded)
    }
    if proposing is not None:
        faults["lies within one side. Remove it"] = proposing[pairs].sum(axis=1) != 1
    for fault, wrong in faults.items():
        if wrong.any():
            raise InputError(f"The forced pair {listed(ids[pairs[wrong][0]])} {fault}.")
    load = np.bincount(pairs.ravel(), minlength=len(ids))
    if excess := Loads.up_to(loads.capacity).excesses(lambda person: quoted(ids[person]), load):
        raise InputError(f"The forced pairs do not fit. {excess[0]} Remove a pair, or raise that.")
    return pairs
