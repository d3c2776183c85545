"""Best-K lists as queues, and the pairs that they settle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.kernels.jit import hot, inline

_NOBODY, _RUN_OUT = -1, -2  # in place of a candidate: there is none, and the list does not say
_SPARE_ENTRIES = 1 << 19


class Queues(NamedTuple):
    """Everyone's list, end to end. A person's candidates who may be free are at start:end."""

    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    complete: NDArray[np.bool_]  # whether the list held all of the person's candidates

    @classmethod
    def empty(cls, people: int) -> "Queues":
        start, end = np.zeros((2, people), np.int64)
        return cls(
            np.empty(0, np.int32), np.empty(0, np.float32), start, end, np.zeros(people, bool)
        )


@hot
def take_stock(
    queues: Queues, room: NDArray[np.int32], left: NDArray[np.int32], offer: NDArray[np.float32]
) -> None:
    """Count the free who are `left` on each list, and find each one's best score on any."""
    for person in range(len(room)):
        for entry in range(queues.start[person], queues.end[person] * (room[person] > 0)):
            other = queues.candidates[entry]
            if room[other]:
                left[person] += 1
                offer[other] = max(offer[other], queues.scores[entry])


def renewed(queues: Queues, lists: Lists, free: NDArray[np.int32], k: int) -> Queues:
    """The queues of the free alone, with new `lists`. If old ones hold too much, they keep `k`."""
    queues.end[lists.owner] = queues.start[lists.owner]
    lengths = queues.end[free] - queues.start[free]
    keep = k if lengths.sum() > 4 * k * len(free) + _SPARE_ENTRIES else len(queues.end)
    size = lengths.clip(max=keep).sum() + lists.length.sum()
    new = queues._replace(candidates=np.empty(size, np.int32), scores=np.empty(size, np.float32))
    _move(queues, lists, free, keep, new)
    return new


@hot
def _move(old: Queues, lists: Lists, free: NDArray[np.int32], k: int, new: Queues) -> None:
    used = 0
    for person in free:
        first, left = old.start[person], old.end[person] - old.start[person]
        new.complete[person] &= left <= k
        used = _put(new, person, old.candidates[first:], old.scores[first:], min(left, k), used)
    for row, person in enumerate(lists.owner):
        used = _put(new, person, lists.candidate[row], lists.score[row], lists.length[row], used)


@inline
def _put(
    queues: Queues,
    person: int,
    candidates: NDArray[np.int32],
    scores: NDArray[np.float32],
    length: int,
    at: int,
) -> int:
    for place in range(length):
        queues.candidates[at + place], queues.scores[at + place] = candidates[place], scores[place]
    queues.start[person], queues.end[person] = at, at + length
    return at + length


@inline
def _best_free(queues: Queues, room: NDArray[np.int32], person: int) -> int:
    while queues.start[person] < queues.end[person]:
        candidate = queues.candidates[queues.start[person]]
        if room[candidate]:
            return candidate
        queues.start[person] += 1
    return _NOBODY if queues.complete[person] else _RUN_OUT


@hot
def settle(
    queues: Queues,
    room: NDArray[np.int32],
    free: NDArray[np.int32],
    stack: NDArray[np.int32],
    stuck: NDArray[np.bool_],
    pairs: NDArray[np.int32],
) -> tuple[int, int]:
    """Follow best-free-candidate links and pair those who point at each other.

    The pairs along a chain only get better, so it never returns to an earlier person. It is stuck
    when it reaches a list that has run out. Gives the number of pairs and the first such list.
    """
    made, blocker = 0, _NOBODY
    for first in free:
        depth = 0
        while depth or (room[first] and not stuck[first]):
            stack[0], depth = first, max(depth, 1)
            person = stack[depth - 1]
            best = _best_free(queues, room, person)
            if best == _NOBODY:
                room[person] = 0
                depth -= 1
            elif best == _RUN_OUT or stuck[best]:
                blocker = person if blocker == _NOBODY else blocker
                for link in stack[:depth]:
                    stuck[link] = True
                depth = 0
            elif depth > 1 and best == stack[depth - 2]:
                pairs[made, 0], pairs[made, 1] = person, best
                for partner in pairs[made]:
                    room[partner] -= 1
                    queues.start[partner] += 1
                made, depth = made + 1, depth - 2
            else:
                stack[depth] = best
                depth += 1
    for person in free:  # a stuck person's candidate may have been taken since
        _best_free(queues, room, person)
    return made, blocker
