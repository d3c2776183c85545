"""Student-project allocation: deferred acceptance under the limits of groups of receivers.

A group, such as a supervisor, compares applications by the ranks that its members give them. If
each member has the supervisor's list, this is the algorithm of Abraham, Irving and Manlove (2007),
and gives the stable matching that is best for the students.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.loads import GroupLimits
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.order import ties
from tigermatch.matching.preferences import Entries, Preferences


class _Queues(NamedTuple):
    """The applications that each receiver, or each group, may get, best first."""

    of: NDArray[np.intp]  # for each application, whose it is
    place: NDArray[np.intp]  # and where it stands in `order`
    order: NDArray[np.intp]
    last: NDArray[np.int64]  # each owner refuses all applications after this place
    room: NDArray[np.int64]

    @classmethod
    def made(
        cls, of: NDArray[np.intp], best_first: NDArray[np.intp], room: NDArray[np.integer]
    ) -> "_Queues":
        order = best_first[np.argsort(of[best_first], kind="stable")]
        last = np.bincount(of, minlength=len(room)).cumsum() - 1
        return cls(of, np.argsort(order), order, last, room.astype(np.int64))


def student_project(
    lists: Preferences, proposing: NDArray[np.bool_], groups: GroupLimits, keys: NDArray[np.uint64]
) -> Entries:
    """Only receivers may be in groups. The seed breaks ties, alike for all of a group."""
    owner = np.arange(lists.people).repeat(np.diff(lists.start))
    entries = np.flatnonzero(proposing[owner] & (lists.mirror >= 0))  # the applications
    student, project = owner[entries], lists.other[entries].astype(np.intp)
    group = groups.of[project].astype(np.intp)
    group_keys = np.full(len(groups.names) + 1, np.iinfo(np.uint64).max)
    np.minimum.at(group_keys, groups.of, keys)
    lots = ties(np.where(group >= 0, group_keys[group], keys[project]), keys[student])
    # Of one student's applications, a group that ranks them alike prefers the one that they do.
    best_first = np.lexsort((entries, ~lots, -lists.merit[lists.mirror[entries]]))
    projects = _Queues.made(project, best_first, lists.capacity)
    supervisors = _Queues.made(group + 1, best_first, np.append(len(entries), groups.capacity))
    start, held = student.searchsorted(np.arange(lists.people + 1)), np.zeros(len(entries), bool)
    places = np.minimum(lists.capacity, np.diff(start))
    _apply(student, start[:-1].copy(), start[1:], places, projects, supervisors, held)
    return entries[held]


@hot
def _apply(
    student: NDArray[np.intp],
    untried: NDArray[np.intp],
    end: NDArray[np.intp],
    places: NDArray[np.int64],
    projects: _Queues,
    groups: _Queues,
    held: NDArray[np.bool_],
) -> None:
    """Each of each student's places is filled in turn. Whoever is displaced applies next."""
    for first in range(len(places)):
        for _ in range(places[first]):
            person = first
            while untried[person] < end[person]:
                new = untried[person]
                untried[person] += 1
                project, group = projects.of[new], groups.of[new]
                if projects.place[new] > projects.last[project]:
                    continue
                if groups.place[new] > groups.last[group]:
                    continue
                held[new] = True
                projects.room[project] -= 1
                groups.room[group] -= 1
                if projects.room[project] < 0:
                    refused = _worst_held(projects, project, held)
                elif groups.room[group] < 0:
                    refused = _worst_held(groups, group, held)
                else:
                    break
                held[refused], person = False, student[refused]
                projects.room[projects.of[refused]] += 1
                groups.room[group] += 1


@inline
def _worst_held(queues: _Queues, owner: int, held: NDArray[np.bool_]) -> int:
    """From now on its owner refuses it, and all that are worse."""
    place = queues.last[owner]
    while not held[queues.order[place]]:
        place -= 1
    queues.last[owner] = place - 1
    return queues.order[place]
