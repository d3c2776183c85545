"""Names the rules that keep people from being placed, by a deletion filter (Chinneck 2008).

Each rule in turn is dropped, and stays out if the others still leave someone without a group. What
remains is a set of rules of which each is needed for the conflict.
"""

from dataclasses import replace

import numpy as np

from tigermatch.matching.groups.audit import NO_REPEATS, REQUESTS, SCORES
from tigermatch.matching.groups.bounds import fit
from tigermatch.matching.groups.instance import Instance
from tigermatch.matching.groups.search import Search

_EFFORT = 0.5
_MOST_CONFLICTS = 3


def conflicts(instance: Instance) -> list[list[str]]:
    """Sets of rules under which the search placed fewer people than the rooms could hold."""
    names = [rule.called() for rule in instance.pool.rules] + [r.title for r in instance.rules]
    names += [REQUESTS] * (len(np.unique(instance.party)) < len(instance))
    names = list(dict.fromkeys(names + [NO_REPEATS] * (instance.rounds > 1)))
    found: list[list[str]] = []
    while len(found) < _MOST_CONFLICTS and not (found and _all_fit(instance, names)):
        needed = names
        for name in names:
            if not _all_fit(instance, others := [n for n in needed if n != name]):
                needed = others
        found.append(needed or [SCORES])
        if not needed:
            break
        names = [name for name in names if name not in needed]
    return found


def _all_fit(instance: Instance, names: list[str]) -> bool:
    pool, rooms = instance.pool, instance.rooms
    relaxed = replace(
        instance,
        pool=pool.with_rules([rule for rule in pool.rules if rule.called() in names]),
        rules=tuple(rule for rule in instance.rules if rule.title in names),
        party=instance.party if REQUESTS in names else pool.everyone(),
        sat_out=0 * instance.sat_out,
        home=np.full((instance.rounds if NO_REPEATS in names else 1, len(pool)), -1, np.int32),
    )
    search = Search(relaxed.problem(), instance.seed, _EFFORT)
    most = fit(rooms.least, rooms.most, len(pool))[-1]
    return bool(
        search.places.most == most and (search.placed() >= 0).sum() == most * relaxed.rounds
    )
