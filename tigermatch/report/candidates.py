"""Before a round: each person's eligible candidates, and what each of their vetoes costs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.evidence import Evidence
from tigermatch.intake.answers import Answers
from tigermatch.kernels.jit import hot
from tigermatch.kernels.order import Bars, Side
from tigermatch.kernels.sheet import Sheet
from tigermatch.report.obstacles import vetoes_of
from tigermatch.rules.vetoes import SEVERAL, Vetoes, passes, sole_veto
from tigermatch.runtime.engine import Engine
from tigermatch.solvers.reasons import without_candidates
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import CountAbove, Tally


def candidates_table(engine: Engine, ids: pd.Index, evidence: Evidence, pool: Pool) -> pd.DataFrame:
    """id, candidates, mandatory, gain, reason; those with the fewest candidates first.

    `gain` is the candidates whom the person's own veto on `mandatory` alone rules out. Only a
    questionnaire has those two columns.
    """
    if isinstance(evidence, Answers):
        counts = _with_vetoes(engine, evidence, pool)
    else:
        reducer = CountAbove(pool, np.full(len(pool), -np.inf))
        sweep(engine, pool, pool.everyone(), None, reducer)
        counts = {"candidates": reducer.counts}
    alone, reasons = pool.everyone()[counts["candidates"] == 0], np.full(len(pool), "", object)
    reasons[alone] = without_candidates(engine, pool, alone)
    table = pd.DataFrame({"id": ids, **counts, "reason": pd.Index(reasons, dtype=str)})
    return table.sort_values(["candidates", "id"], ignore_index=True)


def _with_vetoes(engine: Engine, answers: Answers, pool: Pool) -> dict[str, Any]:
    relaxed = _Unvetoed(pool, answers)
    reducer = _CountByVeto(relaxed)
    sweep(engine, relaxed, pool.everyone(), None, reducer)
    candidates = reducer.counts[:, 0].copy()
    reducer.counts[:, 0] = 0  # so that the blank label wins where no veto costs anything
    labels = pd.Index(["", *(question.label for question in answers.questions)], dtype=str)
    return {
        "candidates": candidates.astype(np.int64),
        "mandatory": labels.take(reducer.counts.argmax(axis=1)),
        "gain": reducer.counts.max(axis=1).astype(np.int64),
    }


class _Unvetoed(Pool):
    """A pool whose vetoes are left to the tally. They travel to the workers with it, once."""

    def __init__(self, pool: Pool, answers: Answers) -> None:
        vetoes = vetoes_of(pool)
        rules = [rule for rule in pool.rules if not isinstance(rule, Vetoes)]
        super().__init__(pool.scorer, rules, pool.keys, pool.min_score)
        mandatory = vetoes.mandatory if vetoes else np.zeros((len(pool), 0), np.uint64)
        self.vetoes = answers.sheet, passes(answers).view(np.uint8), mandatory
        self.columns = 1 + len(answers.questions) * bool(vetoes)


class _CountByVeto:
    """[person, column]: the candidates whom no veto bars, then those whom only question q does."""

    both = True

    def __init__(self, pool: _Unvetoed) -> None:
        self._pool, self.counts = pool, np.zeros((len(pool), pool.columns), np.int32)

    def bars(self, people: NDArray[np.int32]) -> Bars:
        return self._pool.lowest_bars(len(people))

    def tally(self) -> Callable[[Any, Side], Tally]:
        return _Tally

    def merge(self, people: NDArray[np.int32], result: Any) -> None:
        self.counts[people] += result


class _Tally:
    def __init__(self, pool: _Unvetoed, side: Side) -> None:
        self._vetoes, self._people = pool.vetoes, side.people
        self._counts = np.zeros((len(side.people), pool.columns), np.int32)

    def fold(
        self, rows: NDArray[np.int32], others: NDArray[np.int32], scores: NDArray[np.float32]
    ) -> None:
        _count(*self._vetoes, self._people, rows, others, self._counts)

    def result(self) -> Any:
        return self._counts


@hot
def _count(
    sheet: Sheet,
    passing: NDArray[np.uint8],
    mandatory: NDArray[np.uint64],
    people: NDArray[np.int32],
    rows: NDArray[np.int32],
    others: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> None:
    for k in range(len(rows)):
        i, j = people[rows[k]], others[k]
        column = sole_veto(sheet, passing, mandatory, i, j)
        if column != SEVERAL and sole_veto(sheet, passing, mandatory, j, i) == 0:
            counts[rows[k], column] += 1
