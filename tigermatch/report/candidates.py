"""Before a round: each person's eligible candidates, and what each of their vetoes costs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.kernels.bits import pack
from tigermatch.matching.audit import TOO_LOW, without_candidates
from tigermatch.models.catalogue import ModelSettings
from tigermatch.report.obstacles import vetoes_of
from tigermatch.rules.vetoes import Refusals, Sets, sizes, transposed
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.sweep.blocks import Block
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import TileReducer, Tiles

# [person, column]. Column 0 counts candidates, and column 1 + q those whom only the person's own
# veto on question q rules out.
Counts = NDArray[np.int32]


def candidates_table(
    executor: Executor, ids: pd.Index, evidence: Evidence, pool: Pool
) -> pd.DataFrame:
    """id, candidates, mandatory, gain, reason; those with the fewest candidates first.

    `gain` is the candidates whom the person's own veto on `mandatory` alone rules out. Only a
    questionnaire has those two columns.
    """
    titles = [q.title for q in evidence.questions] if isinstance(evidence, Answers) else []
    reducer = _CountByVeto(len(pool), 1 + len(titles) * bool(vetoes_of(pool)))
    sweep(executor, _Unvetoed(pool), pool.everyone(), None, reducer)
    counts: dict[str, Any] = {"candidates": reducer.counts[:, 0].astype(np.int64)}
    if titles:
        reducer.counts[:, 0] = 0  # so that the blank title wins where no veto costs anything
        counts["mandatory"] = pd.Index(["", *titles], dtype=str).take(reducer.counts.argmax(axis=1))
        counts["gain"] = reducer.counts.max(axis=1).astype(np.int64)
    alone, reasons = pool.everyone()[counts["candidates"] == 0], np.full(len(pool), "", object)
    reasons[alone] = without_candidates(executor, pool, alone)
    table = pd.DataFrame({"id": ids, **counts, "reason": pd.Index(reasons, dtype=str)})
    return table.sort_values(["candidates", "id"], ignore_index=True)


class _Unvetoed(Pool):
    """A pool that does not apply its vetoes, but carries them to the workers for counting."""

    def __init__(self, pool: Pool) -> None:
        self.vetoes = vetoes_of(pool)
        rules = [rule for rule in pool.rules if rule is not self.vetoes]
        super().__init__(pool.scorer, rules, pool.keys, pool.min_score)


class _CountByVeto(TileReducer):
    def __init__(self, people: int, columns: int) -> None:
        self.counts: Counts = np.zeros((people, columns), np.int32)

    def tally(self, block: Block) -> Callable[[Tiles], Any]:
        return partial(_block_counts, block, self.counts.shape[1])

    def merge(self, block: Block, result: Any) -> None:
        self.counts[block.rows] += result[0]
        self.counts[block.across] += result[1]


def _block_counts(block: Block, columns: int, tiles: Any) -> tuple[Counts, Counts]:
    vetoes, least = tiles.pool.vetoes, tiles.pool.least_score
    of_rows, of_cols = (
        np.zeros((len(side), columns), np.int32) for side in (block.rows, block.across)
    )
    for down, across, scores in tiles:
        rows, cols = block.rows[down], block.across[across]
        forward = pack(scores[: len(rows), : len(cols)] > least)
        backward = transposed(forward, len(cols))
        if vetoes:
            own, theirs = vetoes.refusals(rows, cols), vetoes.refusals(cols, rows)
            _count(forward & ~transposed(theirs.by_any, len(rows)), own, of_rows[down])
            _count(backward & ~transposed(own.by_any, len(cols)), theirs, of_cols[across])
        else:
            of_rows[down, 0] += sizes(forward)
            of_cols[across, 0] += sizes(backward)
    return of_rows, of_cols


def _count(willing: Sets, own: Refusals, counts: Counts) -> None:
    counts[:, 0] += sizes(willing & ~own.by_any)
    sole = (willing & ~own.by_several)[own.holder] & own.by_veto
    counts[own.holder, 1 + own.question] += sizes(sole)


# What to tell an organiser whose settings leave most people no candidate.


def advise_on_low_scores(
    reasons: pd.Series, people: int, settings: ModelSettings, evidence: Evidence
) -> None:
    if 2 * (count := int((reasons == TOO_LOW).sum())) <= people:
        return
    mend = "Lower min_score: `explain` shows how a pair's score is made."
    bounded = settings.model_class().has_radius and settings.pam.bound == "bernstein"
    by_domain = settings.model != "pam"  # `pam` has one bound over all the questions
    if bounded and by_domain and isinstance(evidence, Answers):
        mend = (
            f"A Bernstein bound is 0 on up to {int(settings.pam.constants().linear)} questions and "
            "seldom more on twice as many, and the longest domain here has "
            f'{np.bincount(evidence.domain_of).max()}. Set bound = "normal" under [pam].'
        )
    note(f"{count:,} of {people:,} people have no candidate who scores above min_score. {mend}")
