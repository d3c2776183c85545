"""Before a round: each person's eligible candidates, and what each of their vetoes costs."""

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
from tigermatch.rules.vetoes import Refusals, Sets, Vetoes, sizes, transposed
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
    vetoes = vetoes_of(pool)
    unvetoed = pool.with_rules([rule for rule in pool.rules if rule is not vetoes])
    reducer = _CountByVeto(vetoes, 1 + len(titles) * bool(vetoes))
    candidates, costliest, gain = np.zeros((3, len(pool)), np.int64)
    for people, found in sweep(executor, unvetoed, pool.everyone(), None, reducer):
        # With column 0 at 0, the blank title wins where no veto costs anything.
        gains = found * (np.arange(found.shape[1]) > 0)
        candidates[people], costliest[people], gain[people] = (
            found[:, 0],
            gains.argmax(1),
            gains.max(1),
        )
    counts: dict[str, Any] = {"candidates": candidates}
    if titles:
        counts |= {"mandatory": pd.Index(["", *titles], dtype=str).take(costliest), "gain": gain}
    alone, reasons = pool.everyone()[counts["candidates"] == 0], np.full(len(pool), "", object)
    reasons[alone] = without_candidates(executor, pool, alone)
    table = pd.DataFrame({"id": ids, **counts, "reason": pd.Index(reasons, dtype=str)})
    return table.sort_values(["candidates", "id"], ignore_index=True)


class _CountByVeto(TileReducer):
    """For a pool that does not apply the `vetoes` itself."""

    def __init__(self, vetoes: Vetoes | None, columns: int) -> None:
        self._vetoes, self._columns = vetoes, columns

    def fold(self, pool: Pool, block: Block, tiles: Tiles) -> tuple[Counts, Counts]:
        people, height = np.append(block.rows, block.across), len(block.rows)
        vetoes = self._vetoes and self._vetoes.among(people)
        rows, cols = np.split(np.arange(len(people), dtype=np.int32), [height])
        of_rows, of_cols = np.split(np.zeros((len(people), self._columns), np.int32), [height])
        for down, across, scores in tiles:
            some, others = rows[down], cols[across]
            forward = pack(scores[: len(some), : len(others)] > pool.least_score)
            backward = transposed(forward, len(others))
            if vetoes:
                own, theirs = vetoes.refusals(some, others), vetoes.refusals(others, some)
                _count(forward & ~transposed(theirs.by_any, len(some)), own, of_rows[down])
                _count(backward & ~transposed(own.by_any, len(others)), theirs, of_cols[across])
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
