"""Preference lists from the scores of a pool: complete ones, or those of chosen pairs."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.listings import in_order
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.schedulers import Inline, Key
from tigermatch.solvers.edges import Edges
from tigermatch.solvers.preferences import Preferences, linked
from tigermatch.sweep.pool import Pool

_BYTES_A_LISTING = 16  # while lists are being linked
_PAIRS_SAMPLED = 10_000
_SCORES_A_TASK = 1 << 22

_Rows = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]  # lengths, other, merit


def complete_lists(engine: Engine, pool: Pool) -> Preferences:
    """Everyone's eligible candidates, by what the pool's rows make of its columns."""
    people = pool.everyone()
    parts = np.array_split(people, 1 + len(people) ** 2 // _SCORES_A_TASK)
    engine.sweeps += 1
    engine.pairs_swept += len(people) ** 2
    tasks: dict[Key, Any] = {
        ("lists", engine.sweeps, k, 0): partial(_sorted_rows, rows) for k, rows in enumerate(parts)
    }
    done: dict[Any, _Rows] = {}
    (engine.scheduler if len(parts) > 1 else Inline()).run(pool, tasks, done.__setitem__)
    lengths, other, merit = map(np.concatenate, zip(*map(done.pop, tasks), strict=True))
    return linked(np.append(0, lengths.cumsum()), other, merit, pool.keys)


def complete_size(pool: Pool) -> int:
    """About how many bytes complete lists need."""
    a, b = np.random.default_rng(0).integers(len(pool), size=(2, _PAIRS_SAMPLED), dtype=np.int32)
    share = np.mean(pool.allows(a, b) & pool.viable[a] & pool.viable[b])
    return int(_BYTES_A_LISTING * share * len(pool) ** 2)


def lists_of(pool: Pool, pairs: Edges) -> Preferences:
    """Lists that hold just these pairs, in both directions."""
    owner, other = np.append(pairs.a, pairs.b), np.append(pairs.b, pairs.a)
    merit = pool.scorer.pairs(owner, other)
    start, order = in_order(len(pool), owner, -merit)
    return linked(start, other[order], merit[order], pool.keys)


def _sorted_rows(rows: NDArray[np.int32], pool: Pool) -> _Rows:
    cols = pool.everyone()
    scores = pool.scorer.block(rows, cols)[: len(rows), : len(cols)]
    eligible = (scores >= pool.lowest_bars(1).score) & pool.viable & pool.viable[rows, None]
    eligible[np.arange(len(rows)), rows] = False
    if pool.rules:
        row, col = np.nonzero(eligible)
        eligible[row, col] = pool.allows(rows[row], cols[col])
    scores = np.where(eligible, scores, -np.inf)
    order, lengths = np.argsort(-scores), eligible.sum(axis=1)
    listed = cols < lengths[:, None]
    return lengths, order[listed].astype(np.int32), np.take_along_axis(scores, order, 1)[listed]
