"""How `auto` chooses a method: by the widest radius at which a shard's tree beats its scan.

Work is counted and not timed, so the same lists always give the same choice.
"""

from typing import NamedTuple

import numpy as np

from tigermatch.data.rank_lists import Places
from tigermatch.models.rank_codes import Coder
from tigermatch.rank_index.search import CALLS, FOUND, STEPS
from tigermatch.rank_index.shard import Queries, Shard, Wanted, count_work

_PROBES = 8
_ALWAYS_SCANNED = 4096  # with fewer lists, either method takes a few microseconds
# Nanoseconds on a processor with AVX2. Only their ratios matter.
_TREE_STEP, _TREE_WORD = 28, 3
_PANEL, _SCAN_STEP = 0.9, 1.3
_COLD_SCAN_STEP = 3.0  # added for a single query, whose panels are not yet in cache


class Crossover(NamedTuple):
    """Up to this level, or this many neighbours, the tree is the faster."""

    level: int = -1
    neighbours: int = 0


class MethodChoice(NamedTuple):
    alone: Crossover = Crossover()
    in_batch: Crossover = Crossover()

    def by_tree(self, wanted: Wanted, queries: int) -> bool:
        crossover = self.alone if queries < 4 else self.in_batch
        return wanted.k <= crossover.neighbours if wanted.k else wanted.high <= crossover.level


def weigh(coder: Coder, shard: Shard, places: Places, levels: int) -> MethodChoice:
    """Find the crossovers by searching with both methods for a few of the shard's own lists."""
    if len(places) < _ALWAYS_SCANNED:
        return MethodChoice()
    rows = np.linspace(0, len(places) - 1, _PROBES).astype(np.int64)
    probes = Queries(places[rows], rows)

    def crossover(step_cost: float) -> Crossover:
        best, beyond = Crossover(), levels
        while best.level + 1 < beyond:
            # It doubles before it bisects, since a wide radius is slow to try.
            level = min(2 * best.level + 2, (best.level + beyond) // 2)
            tree, scan = (
                count_work(coder, shard, probes, Wanted(0, level), way) for way in (True, False)
            )
            tree_cost = (
                _TREE_STEP * tree[STEPS] + _TREE_WORD * shard.tree.codes[0].size * tree[CALLS]
            )
            if tree_cost < _PANEL * _PROBES * len(shard.scan.panels) + step_cost * scan[STEPS]:
                best = Crossover(level, int(tree[FOUND]) // _PROBES)
            else:
                beyond = level
        return best

    return MethodChoice(crossover(_SCAN_STEP + _COLD_SCAN_STEP), crossover(_SCAN_STEP))
