"""Preference lists from the scores of a pool: complete ones, or those of chosen pairs.

A list is ordered by *merit*. That is the score or, with a `tau`, the score of the first member of
the candidate's tier, so that a tier counts as a tie.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.own_lists import in_order
from tigermatch.kernels.heaps import TopK
from tigermatch.matching.edges import Edges
from tigermatch.matching.preferences import Preferences, break_ties, linked
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.scorer import Scorer
from tigermatch.sweep.tiers import tiers
from tigermatch.sweep.tiles import scan_rows

_BYTES_A_LISTING = 16  # while lists are being linked
_PAIRS_SAMPLED = 10_000
_ROWS_A_TASK = 512  # enough to repay the tables of all the columns

_Rows = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]  # lengths, other, merit


def complete_lists(executor: Executor, pool: Pool, tau: float | None) -> Preferences:
    """Everyone's eligible candidates, ordered by the pool's score with the owner as the row."""
    people = pool.everyone()
    parts = np.array_split(people, 1 + len(people) // _ROWS_A_TASK)
    executor.pairs_swept += len(people) ** 2
    done = executor.in_order(pool, (partial(_sorted_rows, rows, tau) for rows in parts))
    lengths, other, merit = map(np.concatenate, zip(*done, strict=True))
    return linked(np.append(0, lengths.cumsum()), other, merit, pool.keys)


def complete_size(pool: Pool) -> int:
    """About how many bytes complete lists need."""
    a, b = np.random.default_rng(0).integers(len(pool), size=(2, _PAIRS_SAMPLED), dtype=np.int32)
    share = np.mean(pool.allows(a, b) & pool.viable[a] & pool.viable[b])
    return int(_BYTES_A_LISTING * share * len(pool) ** 2)


def lists_of(pool: Pool, view: Scorer, pairs: Edges, tau: float | None, depth: int) -> Preferences:
    """Lists of just these eligible pairs, which hold each person's best `depth` candidates.

    Further down a list has gaps and its tiers are unknown, so there it goes by the scores.
    """
    owner, other = np.append(pairs.a, pairs.b), np.append(pairs.b, pairs.a)
    merit = view.pairs(owner, other)
    start, order = in_order(len(pool), owner, -merit)
    other, merit = other[order], merit[order]
    if tau is not None:
        _tie_tiers(pool, pool.everyone(), (np.diff(start), other, merit), tau, depth)
    return linked(start, other, merit, pool.keys)


def tier_heads(pool: Pool, lists: TopK, tau: float) -> NDArray[np.float32]:
    """For every entry, row by row, the score of the first member of its tier."""
    tier, (rows, _, scores) = tiers(pool, lists, tau), lists.entries()
    is_head = (np.diff(tier[tier > 0], prepend=0) != 0) | (np.diff(rows, prepend=-1) != 0)
    return scores[is_head][is_head.cumsum() - 1]


def _tie_tiers(pool: Pool, rows: NDArray[np.int32], found: _Rows, tau: float, depth: int) -> None:
    """In the first `depth` places of each list, set the merit to that of the tier's head."""
    lengths, other, merit = found
    if not pool.scorer.has_radius:  # its tiers are its equal scores
        return
    start = np.append(0, lengths.cumsum())
    break_ties(start, other, merit, pool.keys[rows], pool.keys)
    lists = TopK.empty(rows, depth)
    lists.length[:] = lengths.clip(max=depth)
    filled = np.arange(depth) < lists.length[:, None]
    entries = (start[:-1, None] + np.arange(depth))[filled]
    lists.candidate[filled], lists.score[filled] = other[entries], merit[entries]
    merit[entries] = tier_heads(pool, lists, tau)


def _sorted_rows(rows: NDArray[np.int32], tau: float | None, pool: Pool) -> _Rows:
    _, ones, class_of = np.unique(pool.classes, return_index=True, return_inverse=True)
    met = np.any(pool.classes_meet(rows, ones.astype(np.int32)), axis=0).take(class_of)
    cols, others, merits = pool.everyone()[pool.viable & met], [], []
    for person, line in zip(rows, scan_rows(pool, rows, cols, width=len(pool)), strict=True):
        places = np.flatnonzero((line > pool.least_score) & pool.viable[person])
        places = places[np.argsort(-line[places])]
        others.append(cols[places])
        merits.append(line[places])
    found = np.array([*map(len, others)]), np.concatenate(others), np.concatenate(merits)
    if tau is not None and len(found[1]):
        _tie_tiers(pool, rows, found, tau, found[0].max())
    return found
