"""Best-K lists as queues, and the pairs that they settle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import TopK
from tigermatch.kernels.jit import hot, inline

_NOBODY, _RUN_OUT = -1, -2  # in place of a candidate: none exists, or the list ended too soon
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


def surveyed(
    queues: Queues, room: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """How many free people are left on each list, and each person's best score on any of them."""
    left, offer = np.zeros_like(room), np.full(len(room), -np.inf, np.float32)
    _survey(queues, room, left, offer)
    return left, offer


@hot
def _survey(
    queues: Queues, room: NDArray[np.int32], left: NDArray[np.int32], offer: NDArray[np.float32]
) -> None:
    for person in range(len(room)):
        for entry in range(queues.start[person], queues.end[person] * (room[person] > 0)):
            other = queues.candidates[entry]
            if room[other]:
                left[person] += 1
                offer[other] = max(offer[other], queues.scores[entry])


def renewed(
    queues: Queues, lists: TopK, free: NDArray[np.int32], usual: NDArray[np.int64]
) -> Queues:
    """The queues of the free people, with new `lists`.

    If the old ones are far too long in all, each is cut to its owner's `usual` length.
    """
    queues.end[lists.owner] = queues.start[lists.owner]
    lengths = queues.end[free] - queues.start[free]
    if lengths.sum() > 4 * usual.sum() + _SPARE_ENTRIES:
        queues.complete[free] &= lengths <= usual
        lengths = lengths.clip(max=usual)
    size = lengths.sum() + lists.length.sum()
    new = queues._replace(candidates=np.empty(size, np.int32), scores=np.empty(size, np.float32))
    used = _copy(queues.candidates, queues.scores, free, queues.start[free], lengths, new, 0)
    rows = np.arange(len(lists.owner)) * lists.score.shape[1], lists.length.astype(np.int64)
    _copy(lists.candidate.ravel(), lists.score.ravel(), lists.owner, *rows, new, used)
    return new


@hot
def _copy(
    candidates: NDArray[np.int32],
    scores: NDArray[np.float32],
    owners: NDArray[np.int32],
    firsts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    new: Queues,
    used: int,
) -> int:
    """Append each owner's run of entries to the `used` ones, and count them all."""
    for k in range(len(owners)):
        new.start[owners[k]] = used
        for entry in range(firsts[k], firsts[k] + lengths[k]):
            new.candidates[used], new.scores[used] = candidates[entry], scores[entry]
            used += 1
        new.end[owners[k]] = used
    return used


@inline
def _best_free(queues: Queues, room: NDArray[np.int32], person: int) -> int:
    while queues.start[person] < queues.end[person]:
        candidate = queues.candidates[queues.start[person]]
        if room[candidate]:
            return candidate
        queues.start[person] += 1
    return _NOBODY if queues.complete[person] else _RUN_OUT


@inline
def _put_first(queues: Queues, person: int, candidate: int) -> None:
    start = queues.start[person]
    for entry in range(start, queues.end[person]):
        if queues.candidates[entry] == candidate:
            queues.candidates[entry] = queues.candidates[start]
    queues.candidates[start] = candidate


@hot
def settle(
    queues: Queues,
    room: NDArray[np.int32],
    free: NDArray[np.int32],
    stack: NDArray[np.int32],
    chained: NDArray[np.bool_],
    stuck: NDArray[np.bool_],
    pairs: NDArray[np.int32],
) -> tuple[int, int]:
    """Follow best-free-candidate links and pair those who point at each other.

    The pairs along a chain only get better, so it returns to an earlier person only if a user's
    scorer rounds differently from call to call. Then its last two are paired. A chain is stuck when
    it reaches a list that has run out. Returns the number of pairs, and the *blocker*: the owner of
    the first such list.
    """
    made, blocker = 0, _NOBODY
    for first in free:
        depth = 0
        while depth or (room[first] and not stuck[first]):
            stack[0], depth = first, max(depth, 1)
            person = stack[depth - 1]
            best, chained[person] = _best_free(queues, room, person), True
            if best == _NOBODY:
                room[person] = 0
                depth -= 1
            elif best == _RUN_OUT or stuck[best]:
                blocker = person if blocker == _NOBODY else blocker
                while depth:
                    depth -= 1
                    stuck[stack[depth]] = True
            elif depth > 1 and best == stack[depth - 2]:
                pairs[made, 0], pairs[made, 1] = person, best
                for partner in (person, stack[depth - 2]):
                    room[partner] -= 1
                    queues.start[partner] += 1
                    chained[partner] = False
                made, depth = made + 1, depth - 2
            elif chained[best]:
                _put_first(queues, person, stack[depth - 2])
            else:
                stack[depth] = best
                depth += 1
    for person in free:  # a stuck person's candidate may have been taken since
        _best_free(queues, room, person)
    return made, blocker
