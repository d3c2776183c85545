"""Before a round: each person's eligible candidates, and what each of their vetoes costs."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.data.results import counted
from tigermatch.kernels.bits import Sets, popcount, transposed
from tigermatch.kernels.jit import hot
from tigermatch.matching.audit import TOO_LOW, without_candidates
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.passing import passing
from tigermatch.report.obstacles import vetoes_of
from tigermatch.report.tables import printable
from tigermatch.report.wording import counted_people, share_of_people
from tigermatch.rules.vetoes import Refusals, Vetoes, sizes
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.sweep.blocks import Block, windowed
from tigermatch.sweep.driver import sweep
from tigermatch.sweep.eligible import allowed_sets
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.reducers import TileReducer, Tiles

# [person, column]. Column 0 counts candidates, and column 1 + q those whom only the person's own
# veto on question q rules out.
Counts = NDArray[np.int32]
_SIDE = 4096  # people along the side of a tile at most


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
    """For a pool that does not apply the `vetoes` itself.

    It asks for no tiles of scores. A pair is one bit, in the set of each row's columns.
    """

    def __init__(self, vetoes: Vetoes | None, columns: int) -> None:
        self._vetoes, self._columns = vetoes, columns

    def fold(self, pool: Pool, block: Block, tiles: Tiles) -> tuple[Counts, Counts]:
        people, height = np.append(block.rows, block.across), len(block.rows)
        vetoes = self._vetoes and self._vetoes.among(people)
        near, (places,) = windowed(pool, people)
        test, counts = (
            passing(near.scorer, near.min_score),
            np.zeros((len(people), self._columns), np.int32),
        )
        own_places = np.arange(len(people), dtype=np.int32)
        for down, across in itertools.product(_parts(0, height), _parts(height, len(people))):
            lag = down.start - (across.start - height) if block.cols is None else -1
            rows, cols = places[down], places[across]
            if lag > 0 or not (pairs := allowed_sets(near, rows, cols, lag == 0)).any():
                continue
            if vetoes:
                own = vetoes.refusals(own_places[down], own_places[across])
                theirs = vetoes.refusals(own_places[across], own_places[down])
                refused = transposed(theirs.by_any, len(rows))
                # A pair that breaks two vetoes counts for nobody, and so needs no test.
                pairs = test.among(rows, cols, pairs & ~(own.by_several | own.by_any & refused))
                _count(pairs & ~refused, own, counts[down])
                _count(transposed(pairs & ~own.by_any, len(cols)), theirs, counts[across])
            else:
                pairs = test.among(rows, cols, pairs)
                counts[down, 0] += sizes(pairs)
                counts[across, 0] += sizes(transposed(pairs, len(cols)))
        return counts[:height], counts[height:]


def _parts(start: int, stop: int) -> list[slice]:
    ends = np.linspace(start, stop, 1 - (start - stop) // _SIDE, dtype=int).tolist()
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


@hot
def _count(willing: Sets, own: Refusals, counts: Counts) -> None:
    for i in range(len(willing)):
        size, others, refused = 0, willing[i], own.by_any[i]
        for word in range(len(others)):
            size += popcount(others[word] & ~refused[word])
        counts[i, 0] += size
    for veto, i in enumerate(own.holder):
        size, others, refused, several = 0, willing[i], own.by_veto[veto], own.by_several[i]
        for word in range(len(others)):
            size += popcount(others[word] & refused[word] & ~several[word])
        counts[i, 1 + own.question[veto]] += size


# What `check` found, in plain sentences.


def candidates_in_words(table: pd.DataFrame) -> Iterator[str]:
    """Of a `candidates_table`."""
    typical, alone = round(table["candidates"].median()), table[table["candidates"] == 0]
    yield f"A typical person could be matched with {counted(typical, 'other')}."
    if alone.empty:
        yield "Everyone has someone whom they may meet."
        return
    yield f"{share_of_people(len(alone), len(table), 'has', 'have')} nobody whom they may meet."
    reasons = alone["reason"].value_counts().sort_index()
    yield f"The {'commonest ' * (len(reasons) > 1)}reason: {printable(str(reasons.idxmax()))}."
    if mendable := int((alone["gain"] > 0).sum()) if "gain" in alone else 0:
        yield f"Giving up one Mandatory answer would mend that for {counted_people(mendable)}."


def trial_in_words(people: int, unmatched: int, without_vetoes: int | None) -> Iterator[str]:
    """Of a trial of the round, and of one in which Mandatory answers rule nobody out."""
    if not unmatched:
        yield "In a trial of the round, everyone got a partner."
        return
    yield f"In a trial of the round, {share_of_people(unmatched, people, 'got', 'got')} no partner."
    if without_vetoes is not None and without_vetoes < unmatched:
        yield (
            f"It would be {without_vetoes:,} if Mandatory answers counted heavily but ruled nobody "
            'out (mandatory = "weight").'
        )
    elif without_vetoes is not None:
        yield "Lifting the Mandatory answers would place no more."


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
