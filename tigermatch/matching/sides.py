"""Whether the rules split a pool into two sides that meet only each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.matching.edges import Edges, components
from tigermatch.sweep.pool import Pool

_MOST_CLASSES = 2048


def two_sides(
    pool: Pool, chosen: NDArray[np.bool_] | None = None, groups: GroupLimits | None = None
) -> NDArray[np.bool_] | None:
    """Which people propose, or None if some may meet their own side.

    Unless the proposers are `chosen`, the seed picks a side in each separate market.
    """
    if chosen is not None:
        _, first, _, one, other = _meeting_classes(pool, chosen)
        return None if (chosen[first[one]] == chosen[first[other]]).any() else chosen
    own, opposite = labels = side_labels(pool)
    return None if (own == opposite)[pool.viable].any() else first_side(labels, groups)


def first_side(labels: NDArray[np.int32], groups: GroupLimits | None) -> NDArray[np.bool_]:
    """One side of each separate market: if it can be, so that groups lie on one side of them all.

    Failing that, so that each group lies on one side.
    """
    if groups is None:
        return labels[0] < labels[1]
    members, count = np.flatnonzero(groups.of >= 0), int(labels.max()) + 1
    for of in (np.zeros(len(members), np.int32), groups.of[members]):
        # A group has a node for its side and one for the other, joined to those of its members.
        nodes = count + 2 * of + np.arange(2)[:, None]
        links = Edges(labels[:, members].ravel(), nodes.ravel(), np.ones(nodes.size))
        own, opposite = components(count + 2 * len(groups.names) + 2, links)[labels]
        if (own != opposite)[members].all():
            return own < opposite
    return labels[0] < labels[1]


def side_labels(pool: Pool) -> NDArray[np.int32]:
    """[2, person]: a number for their side of their separate market, and for the other side.

    The two are the same in a market that is one population.
    """
    people, first, of_person, one, other = _meeting_classes(pool, np.zeros(len(pool), bool))
    # In the bipartite double cover of the classes, a market with two sides falls into two
    # components.
    count, place = len(first), np.argsort(np.argsort(pool.keys[first])).astype(np.int32)
    labels = components(2 * count, Edges(place[one], place[other] + count, np.ones(len(one))))
    sides = np.zeros((2, len(pool)), np.int32)
    sides[:, people] = labels.reshape(2, count)[:, place[of_person]]
    return sides


def _meeting_classes(pool: Pool, chosen: NDArray[np.bool_]) -> tuple[NDArray[Any], ...]:
    """The viable people, the first of each class, each one's class, and the classes that meet."""
    people, pool = np.flatnonzero(pool.viable).astype(np.int32), pool.coarse(_MOST_CLASSES)
    people = people[np.argsort(pool.keys[people])]
    classes = 2 * pool.classes[people] + chosen[people]
    _, first, of_person, sizes = np.unique(classes, True, True, True)
    meet = pool.classes_meet(people[first], people[first])
    meet[np.diag_indices_from(meet)] &= sizes > 1
    return people, people[first], of_person, *np.nonzero(meet)
