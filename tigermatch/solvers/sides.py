"""Whether the rules split a pool into two sides that meet only each other."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.solvers.edges import Edges, components
from tigermatch.sweep.pool import Pool

_MOST_CLASSES = 2048


def two_sides(pool: Pool, chosen: NDArray[np.bool_] | None = None) -> NDArray[np.bool_] | None:
    """Who proposes; none if some would meet their own side.

    Unless they are `chosen`, the seed picks the proposers of each separate market.
    """
    people, pool = np.flatnonzero(pool.viable).astype(np.int32), _coarse(pool)
    people = people[np.argsort(pool.keys[people])]
    classes = 2 * pool.classes[people] + (0 if chosen is None else chosen[people])
    _, first, of_person, sizes = np.unique(classes, True, True, True)
    meet = pool.classes_meet(people[first], people[first])
    meet[np.diag_indices_from(meet)] &= sizes > 1
    one, other = np.nonzero(meet)
    if chosen is not None:
        side = chosen[people[first]]
        return None if (side[one] == side[other]).any() else chosen
    # Two copies of the classes, with every link crossing over, fall apart exactly along the sides.
    count, place = len(first), np.argsort(np.argsort(first)).astype(np.int32)
    labels = components(2 * count, Edges(place[one], place[other] + count, np.ones(len(one))))
    if (labels[:count] == labels[count:]).any():
        return None
    proposing = np.zeros(len(pool), bool)
    proposing[people] = (labels[:count] < labels[count:])[place[of_person]]
    return proposing


def _coarse(pool: Pool) -> Pool:
    """Less the rules of the most classes, such as ages, until all classes can be compared."""
    counted = [
        (rule, len(np.unique(c))) for rule in pool.rules if (c := rule.classes()) is not None
    ]
    rules = [rule for rule, _ in sorted(counted, key=lambda rule_and_count: rule_and_count[1])]
    while pool.classes.max() >= _MOST_CLASSES:
        rules.pop()
        pool = Pool(pool.scorer, rules, pool.keys, None)
    return pool
