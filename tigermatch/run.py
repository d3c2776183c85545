"""One run: a cohort, its settings, where it runs, and the order of the steps.

The commands and the public functions both call this. Work that is given files has two methods.
The first, `read_...`, reads and checks them, so that bad input costs no wait; a dry run ends there.
The second does the work, and returns all that it found.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.groupings import Grouping
from tigermatch.data.ids import Names
from tigermatch.data.results import Matching, reasons_table
from tigermatch.errors import InputError, quoted
from tigermatch.io.chosen import Chosen, read_chosen
from tigermatch.io.groups import read_group_request
from tigermatch.io.pairs import PairsSource, read_couples, read_pairs
from tigermatch.io.plans import read_match_request
from tigermatch.io.timetables import (
    check_one_round,
    check_timetable,
    has_several_rounds,
    is_timetable,
)
from tigermatch.io.told import with_told
from tigermatch.learning.evaluation.protocol import Models, Protocol, protocol_of
from tigermatch.learning.evaluation.result import Evaluation
from tigermatch.learning.evaluation.study import evaluation_of
from tigermatch.learning.examples import TrainingSet
from tigermatch.learning.training import trained_model, training_set_of
from tigermatch.market.equilibrium import (
    Accuracy,
    CohortMarket,
    Earlier,
    SolvedEquilibrium,
    read_earlier,
    reuse_equilibrium,
    solve_equilibrium,
)
from tigermatch.market.exposure import exposure, note_crowding
from tigermatch.market.saved import CohortEquilibrium
from tigermatch.market.simulation import (
    Applications,
    Simulated,
    Simulation,
    applications_in,
    simulate_pool,
)
from tigermatch.matching.audit import without_candidates
from tigermatch.matching.groups.grouping import form_groups
from tigermatch.matching.groups.request import GroupRequest
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.rounds.round import (
    MatchRequest,
    TrialRound,
    audit_outcome,
    compared_with_request,
    solve_round,
    try_round,
)
from tigermatch.matching.rounds.timetable import audit_timetable
from tigermatch.matching.wishes import PoolPreferences
from tigermatch.models.trained import TrainedModel
from tigermatch.report.candidates import advise_on_low_scores, candidates_table
from tigermatch.report.explanation import Explanation, explain_answers, explain_score, people_named
from tigermatch.report.group_check import GroupForecast, try_groups, with_shortfall
from tigermatch.report.group_explanation import GroupExplanation, explain_group
from tigermatch.report.group_page import group_page
from tigermatch.report.mailing import mails_of
from tigermatch.report.obstacles import vetoes_of
from tigermatch.report.page import report_page
from tigermatch.report.recommendations import ListsTable
from tigermatch.report.schedules import grouping_of, with_schedules
from tigermatch.report.tensors import dense_tensors, listed_tensors
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.memory import must_fit
from tigermatch.runtime.progress import note
from tigermatch.runtime.stopwatch import Stopwatch
from tigermatch.sweep.blocks import WINDOW
from tigermatch.sweep.forecast import announce_if_long
from tigermatch.sweep.listed import all_scores
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.pruning import exact_if_few, likely_candidates
from tigermatch.sweep.recall import NO_PRUNING, PruningReport
from tigermatch.sweep.scored import ScoredPool, with_final_scores

_BYTES_AN_ENTRY, _BYTES_A_ROW = 40, 100  # of the lists during their sweep, and of their DataFrame
_USUAL_LIST = 12  # about the length of the lists from which a matching starts


class ListRequest(NamedTuple):
    k: int
    tiers: bool
    only: NDArray[np.int32] | None  # who gets a list; None for everyone
    balance: bool
    earlier: CohortEquilibrium | None


class Forecast(NamedTuple):
    """How many a round would leave out."""

    unmatched: int
    without_vetoes: int | None  # if there are vetoes, with those as mere weights
    pruning: PruningReport


class Recommendations(NamedTuple):
    table: ListsTable
    people: int  # for whom lists were wanted
    without_list: NDArray[np.int32]
    scored: ScoredPool  # with the pruning of all the sweeps
    equilibrium: CohortEquilibrium | None  # if a new one was worked out
    accuracy: Accuracy | None  # of the equilibrium that ranked the lists
    exposure: dict[str, Any] | None  # before and after balancing

    def summary(self) -> dict[str, Any]:
        balanced = {
            "equilibrium": self.accuracy and self.accuracy.summary(),
            "exposure": self.exposure,
        }
        return self.scored.summary() | {name: found for name, found in balanced.items() if found}


@dataclass(frozen=True)
class Run:
    cohort: Cohort
    settings: Scoring
    executor: Executor
    stopwatch: Stopwatch

    @classmethod
    def of(cls, cohort: Cohort, executor: Executor | None = None, **changes: Any) -> "Run":
        """With these `changes` to the cohort's scoring settings; by default on threads."""
        executor = executor or Executor()
        return cls(cohort, cohort.scoring(changes), executor, Stopwatch(executor))

    # Scores

    @cached_property
    def _unswept(self) -> Pool:
        return self.cohort.pool(self.settings, self.executor)

    @cached_property
    def scored(self) -> ScoredPool:
        """The cohort under its final scores. For some models that takes a sweep."""
        return with_final_scores(self.executor, self.stopwatch, self._unswept)

    @cached_property
    def pool(self) -> Pool:
        """The pool under its final scores, for a step that ignores `balance` and says so."""
        if self.settings.balance.on:
            note("`balance` applies to `recommend` alone. These are the model's own scores.")
        return self.scored.pool

    def score_matrix(self) -> pd.DataFrame:
        self.settings.need_scores()
        ids = self.cohort.ids
        must_fit(8 * len(ids) ** 2, f"The scores of {len(ids):,} people", "Use `recommend`.")
        return pd.DataFrame(all_scores(self.executor, self.pool), ids, ids, copy=False)

    def explain(self, *names: object) -> Explanation | GroupExplanation:
        cohort, people = self.cohort, people_named(self.cohort.people, names)
        if len(people) > 2:
            return explain_group(cohort, self.settings.model, self.group_pool, people)
        one, other = people.tolist()
        if isinstance(evidence := cohort.evidence, Answers) and self.settings.has_domains():
            found = explain_answers(cohort.ids, evidence, self.settings, self.pool, one, other)
        else:
            found = explain_score(cohort.ids, evidence, self.settings, self.pool, one, other)
        asked = (cohort.plan.requests.pairs == sorted((one, other))).all(axis=1)
        return replace(found, requested=bool(asked.any()))

    def read_pairs(self, source: PairsSource) -> NDArray[np.int32]:
        return read_pairs(source, Names.of(self.cohort.people), self.cohort.config.encoding)

    def pair_tensors(self, pairs: NDArray[np.int32]) -> Iterator[pd.DataFrame]:
        return listed_tensors(self.executor, self.cohort, self.settings, pairs)

    def dense_tensors(self) -> dict[str, NDArray[Any]]:
        with self.stopwatch.stage("tensors"):
            return dense_tensors(self.executor, self.cohort, self.settings)

    # Matching

    def read_match_request(
        self,
        solver: str | None = None,
        preferences: str | None = None,
        time_limit: float | None = None,
        proposers: Iterable[Any] | None = None,
        audit: PairsSource | Matching | None = None,
        repair: PairsSource | Matching | None = None,
        rounds: int | None = None,
        effort: float | None = None,
        played: int | None = None,
    ) -> MatchRequest | GroupRequest:
        config = self.cohort.config
        if is_timetable(config, rounds, audit, repair) or any(
            has_several_rounds(self.cohort, given) for given in (audit, repair)
        ):
            check_timetable(preferences=preferences, proposers=proposers)
            search = {"solver": solver, "effort": effort, "time_limit": time_limit}
            return self.read_group_request(
                pairs=True, rounds=rounds, played=played, audit=audit, repair=repair, **search
            )
        check_one_round(config, effort=effort, played=played)
        self.settings.need_scores()
        solving = SolverOptions.of(
            solver=solver or config.solver,
            preferences=preferences,
            time_limit=time_limit,
            even_loads=config.even_loads,
        )
        request = read_match_request(self.cohort, self.settings, solving, proposers, audit, repair)
        return with_told(self.cohort, request, repair)

    def match(self, request: MatchRequest | GroupRequest) -> Matching:
        cohort, executor, plan = self.cohort, self.executor, self.cohort.plan
        if isinstance(request, GroupRequest):
            timetable = with_schedules(self._form_groups(request))
            with self.stopwatch.stage("audit"):
                return audit_timetable(executor, cohort.ids, plan, self.group_pool, timetable)
        if request.given_pairs is None and request.repair is None:
            announce_if_long(executor, self.pool, _USUAL_LIST)
        wishes = self._wishes(request)
        if wishes.kind == "tiers" and not self.pool.scorer.has_radius:
            note(
                f"The model {self.settings.model} has no radius, so only equal scores share a tier."
            )
        with self.stopwatch.stage("match"):
            outcome = solve_round(executor, plan, wishes, request)
        if request.repair is None:  # a repair keeps its pairs, and counts who is short
            outcome.refuse_conflicts(cohort.ids, plan.loads)
        outcome = replace(outcome, pruning=self.scored.pruning + outcome.pruning)
        outcome = outcome.with_details(preferences=wishes.kind, pairs_scored=executor.pairs_swept)
        with self.stopwatch.stage("audit"):
            matching = audit_outcome(executor, cohort.ids, plan, wishes, outcome)
        self._advise(matching.unmatched["reason"])
        min_score = self.settings.least_score_in_groups()
        return compared_with_request(cohort.ids, plan, self.pool, min_score, request, matching)

    def mails(
        self, result: Matching | Grouping | pd.DataFrame, accept_broken: bool = False
    ) -> pd.DataFrame:
        """Of a round, or of a table of recommendations."""
        given = self.executor, self.cohort, self.settings, result
        with self.stopwatch.stage("mail"):
            return mails_of(*given, self._unswept, self.pool_of, accept_broken)

    def report(self, result: Matching | Grouping) -> str:
        given = self.executor, self.cohort, self.pool_of(result), self.settings
        with self.stopwatch.stage("report"):
            if isinstance(result, Grouping) or result.timetable:
                return group_page(*given, result)
            return report_page(*given, result)

    def pool_of(self, result: Matching | Grouping) -> Pool:
        return self.group_pool if grouping_of(result) else self.pool

    def check(self, groups: GroupRequest | None = None) -> pd.DataFrame:
        pool = self.group_pool if groups else self.pool
        with self.stopwatch.stage("check"):
            table = candidates_table(self.executor, self.cohort.ids, self.cohort.evidence, pool)
        self._advise(table["reason"])
        return with_shortfall(table, groups) if groups else table

    def forecast(self, request: MatchRequest) -> Forecast:
        unmatched, pruning = self._count_unmatched(request)
        if not vetoes_of(self.pool):
            return Forecast(unmatched, None, pruning)
        changes = {"mandatory": "weight", "prune": pruning.approximate}
        lenient = replace(self, settings=self.settings.changed(changes))
        without_vetoes, its_pruning = lenient._count_unmatched(request)
        return Forecast(unmatched, without_vetoes, pruning + its_pruning)

    def try_round(self) -> TrialRound:
        """A quick stable matching, of a sample if the cohort is large."""
        return try_round(self.executor, self.pool, self.cohort.plan.capacity)

    def _count_unmatched(self, request: MatchRequest) -> tuple[int, PruningReport]:
        wishes = self._wishes(request)
        with self.stopwatch.stage("trial"):
            outcome = solve_round(self.executor, self.cohort.plan, wishes, request)
        for conflict in outcome.conflicts:
            note(conflict.words(self.cohort.ids, self.cohort.plan.loads))
        return len(outcome.single(len(self.cohort))), self.scored.pruning + outcome.pruning

    def _wishes(self, request: MatchRequest) -> PoolPreferences:
        kind, loads = request.solving.preferences, self.cohort.plan.loads
        return PoolPreferences(self.pool, kind, self.settings.tau, loads)

    def _advise(self, reasons: pd.Series) -> None:
        advise_on_low_scores(reasons, len(self.cohort), self.settings, self.cohort.evidence)

    # Groups and timetables

    @cached_property
    def unpruned(self) -> "Run":
        if not self.settings.prune.on:
            return self
        note("`prune` does not apply to groups or a timetable, and is not used.")
        return replace(self, settings=self.settings.changed({"prune": False}))

    @cached_property
    def group_pool(self) -> Pool:
        pool = self.unpruned.pool
        return pool.with_scorer(pool.scorer, self.settings.least_score_in_groups())

    def read_group_request(self, **asked: Any) -> GroupRequest:
        if self.settings.prune.on and not self.cohort.config.prune.on:
            raise InputError("`prune` does not apply to groups or a timetable. Leave it out.")
        return with_told(self.cohort, read_group_request(self.cohort, **asked), asked.get("repair"))

    def read_groups_to_check(
        self, size: Any, rooms: Any, rounds: int | None
    ) -> GroupRequest | None:
        """None if neither these nor the config ask for groups or a timetable."""
        config = self.cohort.config
        pairs = all(given is None for given in (size, rooms, config.group_size, config.rooms))
        if pairs and not is_timetable(config, rounds):
            return None
        return self.read_group_request(size=size, rooms=rooms, rounds=rounds, pairs=pairs)

    def group(self, request: GroupRequest) -> Grouping:
        grouping = self._form_groups(request)
        return grouping if grouping.schedules is None else with_schedules(grouping)

    def forecast_groups(self, request: GroupRequest) -> GroupForecast:
        pool = self.group_pool
        with self.stopwatch.stage("trial"):
            return try_groups(self.executor, self.cohort, pool, request)

    def _form_groups(self, request: GroupRequest) -> Grouping:
        cohort, pool = self.cohort, self.group_pool
        with self.stopwatch.stage("group"):
            grouping = form_groups(
                self.executor, cohort.ids, pool, cohort.plan, cohort.group_rules, request
            )
        return replace(grouping, mailed_before=not request.repair or request.repair.mailed)

    # Recommendations

    def read_list_request(
        self, k: int, tiers: bool = False, only: Chosen | None = None, earlier: Earlier = None
    ) -> ListRequest:
        self.settings.need_scores()
        config, balance = self.cohort.config, self.settings.balance.on or earlier is not None
        chosen = None
        if only is not None:
            chosen = read_chosen(only, self.cohort.people, config.id, config.encoding)
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k is {k!r}. Ask for a whole number of candidates, 1 at least.")
        if not isinstance(tiers, bool | np.bool_ | int | None):
            raise InputError(f"tiers is {quoted(tiers)}. Give True or False.")
        if tiers and not self.settings.model_class().has_radius:
            raise InputError(
                "Tiers need a model with a radius. Choose pam, kernel or merged, or set "
                "`has_radius` in your own Scorer."
            )
        if tiers and balance:
            raise InputError("Tiers go by the model's scores, not by balanced ones. Choose one.")
        saved = read_earlier(earlier, self._market(), serving=chosen is not None)
        return ListRequest(int(k), bool(tiers), chosen, balance, saved)

    def recommend(self, request: ListRequest) -> Recommendations:
        executor, ids, k, only = self.executor, self.cohort.ids, request.k, request.only
        everyone = self._unswept.everyone()
        rows, cols = (everyone, None) if only is None else (only, everyone)
        # Where the lists stay in files, no process holds more than those of one block.
        held = min(len(rows), 2 * WINDOW) if executor.scheduler.shared_arrays else len(rows)
        self._must_fit(request, _BYTES_AN_ENTRY * held)
        pool, pruning = self.scored.pool.for_lists(), self.scored.pruning
        market = self._balanced(request) if request.balance else None
        with self.stopwatch.stage("recommend"):
            ranked, too_few = market.pool_for_lists(k) if market else pool, NO_PRUNING
            if not pruning.approximate:
                ranked, too_few = exact_if_few(ranked, rows)
            if only is None:
                announce_if_long(executor, ranked, k)
            lists, pruned = likely_candidates(executor, ranked, rows, cols, k)
            tau = self.settings.tau if request.tiers else None
            table = ListsTable.of(ids, pool, lists, market, tau)
        pruning, spread = pruning + too_few + pruned, None
        if market and only is None:
            with self.stopwatch.stage("exposure"):
                unbalanced, pruned = likely_candidates(executor, pool, rows, cols, k)
            pruning, spread = pruning + pruned, exposure(ids, unbalanced, lists)
        elif only is None:
            note_crowding(lists, pool.classes)
        return Recommendations(
            table,
            len(rows),
            lists.owner[lists.length == 0],
            self.scored._replace(pruning=pruning),
            market.record if market and market.record is not request.earlier else None,
            market.accuracy if market else None,
            spread,
        )

    def recommend_as_frame(self, request: ListRequest) -> pd.DataFrame:
        """The whole table in memory, with the summary as its `attrs`."""
        self._must_fit(request, _BYTES_A_ROW * self._lists_wanted(request))
        found = self.recommend(request)
        table = found.table.frame(self.executor)
        table.attrs.update(found.summary())
        if self.cohort.config.mail:  # they have no row here, but get a mail
            table.attrs["no_candidates"] = self.cohort.ids.take(found.without_list).tolist()
        return table

    def _lists_wanted(self, request: ListRequest) -> int:
        return len(self.cohort if request.only is None else request.only)

    def _must_fit(self, request: ListRequest, bytes_a_place: int) -> None:
        what = f"{request.k:,} candidates each for {self._lists_wanted(request):,} people"
        must_fit(bytes_a_place * min(request.k, len(self.cohort)), what, "Ask for fewer.")

    def why_no_list(self, found: Recommendations) -> pd.DataFrame:
        pool, people = self.scored.pool.for_lists(), found.without_list
        return reasons_table(
            self.cohort.ids, people, without_candidates(self.executor, pool, people)
        )

    def equilibrium(self, start: Earlier = None) -> SolvedEquilibrium:
        self.settings.need_scores()
        return self._solved(read_earlier(start, self._market(), serving=False))

    def _solved(self, start: CohortEquilibrium | None) -> SolvedEquilibrium:
        pool = self.scored.pool
        with self.stopwatch.stage("equilibrium"):
            return solve_equilibrium(self.executor, self._market(), pool, start)

    def _balanced(self, request: ListRequest) -> SolvedEquilibrium:
        """An earlier equilibrium serves a few lists as it stands. Else it only starts a new one."""
        if request.earlier is None or request.only is None:
            return self._solved(request.earlier)
        pool = self.scored.pool
        with self.stopwatch.stage("equilibrium"):
            return reuse_equilibrium(
                self.executor, self._market(), pool, request.earlier, request.only
            )

    def _market(self) -> CohortMarket:
        cohort, settings = self.cohort, self.settings
        return CohortMarket(cohort.ids, cohort.plan.capacity, settings.model, settings.balance)

    def read_applications(self, plan: Simulation) -> Applications:
        plan.refuse_synthetic_settings()
        if self._unswept.scorer.chances() is None:
            kind = self.cohort.evidence.kind
            raise InputError(f"`simulate` needs factors, but the input has {kind}.")
        return applications_in(self._unswept)

    def simulate(self, sides: Applications, plan: Simulation) -> Simulated:
        with self.stopwatch.stage("simulate"):
            return simulate_pool(
                self.executor, self._unswept, self.cohort.plan.capacity, sides, plan
            )

    # Learning

    def read_training_set(self, couples: PairsSource, changes: dict[str, Any]) -> TrainingSet:
        """`changes` are to the settings of `[train]`."""
        return training_set_of(self.cohort, self.settings, self._read_couples(couples), changes)

    def train(self, learner: str, training_set: TrainingSet) -> TrainedModel:
        with self.stopwatch.stage("train"):
            return trained_model(self.executor, self.cohort.real_ids, learner, training_set)

    def read_protocol(
        self, couples: PairsSource, models: Models, changes: dict[str, Any]
    ) -> Protocol:
        """`changes` are to `[evaluate]`, `[train]` and the scoring settings."""
        return protocol_of(self.cohort, self._read_couples(couples), models, changes)

    def evaluate(self, protocol: Protocol) -> Evaluation:
        return evaluation_of(self.executor, self.stopwatch, protocol)

    def _read_couples(self, source: PairsSource) -> NDArray[np.int32]:
        return read_couples(source, self.cohort.people, self.cohort.config.encoding)
