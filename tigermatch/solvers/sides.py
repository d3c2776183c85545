"""Whether the rules split a pool into two sides that meet only each other."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.solvers.edges import Edges, components
from tigermatch.sweep.pool import Pool

_MOST_CLASSES = 2048  # rules with more classes than this are taken to make one population


def two_sides(pool: Pool, chosen: NDArray[np.bool_] | None = None) -> NDArray[np.bool_] | None:
    """Who proposes; none if some would meet their own side.

    Unless they are `chosen`, the seed picks the proposers of each separate market.
    """
    people = np.flatnonzero(pool.viable).astype(np.int32)
    people = people[np.argsort(pool.keys[people])]
    classes = 2 * pool.classes[people] + (0 if chosen is None else chosen[people])
    _, first, of_person, sizes = np.unique(classes, True, True, True)
    if len(first) > _MOST_CLASSES:
        return None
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
