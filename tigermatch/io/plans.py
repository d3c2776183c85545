"""Reads the files that a round depends on: its history, forced pairs and who sat out."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Config, Scoring
from tigermatch.data.ids import Names, pseudonyms_of
from tigermatch.data.own_lists import MarketInput
from tigermatch.data.people import People, within_cohort
from tigermatch.data.pseudonyms import naming_file
from tigermatch.data.results import Matching
from tigermatch.data.texts import as_index
from tigermatch.errors import InputError, quoted
from tigermatch.io.forced import check_forced_sets, read_forced
from tigermatch.io.loads import read_loads
from tigermatch.io.markets.roles import cohort_proposers
from tigermatch.io.pairs import (
    PairsSource,
    has_usual_header,
    read_ends,
    read_matching,
)
from tigermatch.io.seatings import groups_file, read_met
from tigermatch.io.tables.sources import Source
from tigermatch.io.tables.table import read_table
from tigermatch.matching.on_pool import needs_sides, proposing_side
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.rounds.plan import NO_PAIRS, WITHDREW, Plan, Repair, read_requests
from tigermatch.matching.rounds.round import MatchRequest
from tigermatch.matching.rounds.settings import without_consent
from tigermatch.matching.rounds.trios import only_pairs_and_trios
from tigermatch.rules.participation import Absent, NoConsent
from tigermatch.runtime.folder import OUTPUTS, SUMMARY, as_path, earlier_table
from tigermatch.runtime.progress import note
from tigermatch.sweep.pool import Pool
from tigermatch.text.cells import unguarded


def read_plan(settings: Config, people: People, encoding: str | None) -> Plan:
    names = Names.of(people)
    withdrawn = read_withdrawn(settings.withdrawn, names)
    declined = without_consent(settings.consents, people, "take part")
    loads = read_loads(settings, people, withdrawn | declined)
    if settings.trios and (loads.capacity.max() > 1 or loads.groups):
        raise InputError(
            "`trios` is for rounds in which everyone's capacity is 1, with no group limit. Remove "
            "one of the two."
        )

    history, sat_out, files = read_history(settings.history, settings.sat_out, names, encoding)
    forced = NO_PAIRS
    if settings.forced:
        forced = read_forced(settings.forced, names, loads.capacity, encoding)
    if dropped := np.count_nonzero(declined[forced].any(axis=1)):
        note(f"Forced pairs that are dropped, since one of the two did not consent: {dropped:,}.")
    requests = read_requests([request.column for request in settings.request], people)
    files += [settings.forced] if settings.forced else []
    files += [settings.rooms] if isinstance(settings.rooms, Path) else []
    return Plan(
        loads,
        withdrawn,
        declined,
        sat_out,
        forced,
        requests,
        history,
        settings.trios,
        settings.repeat_after,
        files,
    )


def read_withdrawn(ids: Sequence[Any], names: Names) -> NDArray[np.bool_]:
    withdrawn = np.zeros(len(names.ids), bool)
    if len(ids):
        if (found := names.places(ids)).min() < 0:
            raise InputError(
                f"withdrawn: {quoted(ids[int(found.argmin())])} is not in the export. "
                "Mend the spelling or, if their row was deleted, take them off this list."
            )
        withdrawn[found] = True
    return withdrawn


def read_history(
    paths: Sequence[Path], left_out: Path | None, names: Names, encoding: str | None
) -> tuple[list[NDArray[np.int32]], NDArray[np.bool_], list[Path]]:
    """Each round's pairs, who sat out the last unless `left_out` names them, and the files read."""
    rounds, everyone = [groups_file(path) for path in paths], np.arange(len(names.ids))
    met = []
    for path in rounds:
        with naming_file(path):
            met.append(read_met(path, names, encoding_for(path, encoding)))
    history = [within_cohort(pairs) for earlier in met for pairs in earlier.pairs]
    # The unmatched of a timetable are only those who sat out every round.
    one_round = bool(met) and len(met[-1].pairs) == 1
    left_out = left_out or (unmatched_beside(rounds[-1]) if one_round else None)
    if left_out:
        sat_out = np.isin(everyone, read_sat_out(left_out, names, encoding_for(left_out, encoding)))
    else:
        sat_out = ~np.isin(everyone, met[-1].last) if met else np.zeros(len(everyone), bool)
    return history, sat_out, [*rounds, *filter(None, [left_out])]


def pairs_file(path: Path) -> Path:
    """A table of pairs, or the matches of a run folder."""
    if found := earlier_table(path, "matches") if path.is_dir() else path:
        return found
    raise InputError(f"{path}: this folder holds no matches. Name the --out of an earlier match.")


def run_or_pairs(given: PairsSource | Matching) -> Any:
    """The pairs of a result or of a run folder, or else what was given."""
    if isinstance(given, str | os.PathLike):
        path = as_path(given)
        is_run = path.is_dir() and (earlier_table(path, "matches") or (path / SUMMARY).exists())
        return pairs_file(path) if is_run else path
    return given.pairs if isinstance(given, Matching) else given


def encoding_for(path: Path, configured: str | None) -> str | None:
    """The config's encoding is that of the user's own files, not of a run folder's."""
    ours = path.stem in ("groups", *OUTPUTS["match"]) and as_path(path).with_name(SUMMARY).exists()
    return None if ours else configured


def unmatched_beside(table: Path) -> Path | None:
    return earlier_table(table.parent, "unmatched") if table.stem in ("matches", "groups") else None


def read_sat_out(path: Source, names: Names, encoding: str | None) -> list[int]:
    table = read_table(path, ("id", "reason"), encoding=encoding)
    people = table.need("id", purpose="those who sat out").values(names.find, np.int64)
    reasons = table.find("reason")
    if reasons:
        people = people[reasons.values(lambda why: why not in (WITHDREW, NoConsent.why), bool)]
    return people.tolist()


# Reads and checks what a match is given beside its cohort, so that bad input costs no wait.


def read_match_request(
    cohort: Cohort,
    settings: Scoring,
    request: SolverOptions,
    proposers: Iterable[Any] | None = None,
    audit: PairsSource | Matching | None = None,
    repair: PairsSource | Matching | None = None,
) -> MatchRequest:
    plan, audited = cohort.plan, None
    if audit is None:
        request.check(plan.loads)
        plan.check_forced(cohort.rules, cohort.ids)
        if plan.capacity.max() <= 1:
            limit = "a trio has three" if plan.trios else "each has a capacity of 1"
            mend = "form groups" if plan.trios else "set `trios`, raise a capacity or form groups"
            check_forced_sets(plan.forced_now(), cohort.ids, 2 + plan.trios, limit, mend)
    else:
        audited = read_matching(run_or_pairs(audit), Names.of(cohort.people))
        if plan.trios and not only_pairs_and_trios(*audited):
            raise InputError("Someone's two partners are not a pair themselves. Complete the trio.")
    given = MatchRequest(
        request,
        None if proposers is None else cohort_proposers(proposers, cohort.people),
        audited,
        None if repair is None else _read_repair(run_or_pairs(repair), cohort.people, plan),
    )
    if audit is None and needs_sides(request, given.proposing):
        proposing_side(_left_to_solver(cohort, settings, given), given.proposing, needed=True)
    return given


def _left_to_solver(cohort: Cohort, settings: Scoring, given: MatchRequest) -> Pool:
    """The pool without the people who may be paired before the solver runs, or who sat out."""
    pool, plan = cohort.pool(settings), cohort.plan
    earlier = given.repair.pairs if given.repair else NO_PAIRS
    fixed = np.vstack([plan.forced, plan.requests.pairs, earlier])
    return pool.with_rules([*pool.rules, Absent(np.isin(pool.everyone(), fixed) | plan.sat_out)])


def read_solve_audit(
    given: MarketInput, request: SolverOptions, audit: PairsSource | Matching | None
) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """The pairs that `solve` is to audit. With none, the solver must suit the capacities."""
    if (texts := given.id_texts()).has_duplicates:
        raise InputError(f"Two names are both written {texts[texts.duplicated()][0]}. Rename one.")
    if audit is None:
        request.check(given.loads)
        return None
    names = given.listings.names
    return read_matching(own_pairs(audit, names), names)


def own_pairs(given: PairsSource | Matching, names: Names) -> Any:
    """As `run_or_pairs`, for ids that may be no text, which is all that a table holds."""
    if isinstance(given, Matching) and names.ids.inferred_type != "string":
        return list(zip(given.pairs["a"], given.pairs["b"], strict=True))
    return run_or_pairs(given)


def check_repairable(source: object, people: People, plan: Plan) -> None:
    if people.numbered:
        raise InputError(
            "A repair needs an id column, since row numbers shift. Name one with `id`."
        )
    check_not_in_history(source, plan.files)


def check_not_in_history(source: object, files: Iterable[Path]) -> None:
    if isinstance(source, Path) and source.resolve() in map(Path.resolve, files):
        raise InputError(f"{source} is in the history. Take it out while you repair that round.")


def _read_repair(source: PairsSource, people: People, plan: Plan) -> Repair:
    check_repairable(source, people, plan)
    return read_repair(source, Names.of(people), people.ids)


def read_repair(source: PairsSource, known: Names, ids: pd.Index) -> Repair:
    """`ids` name people in the changes."""
    columns = read_ends(source, known, None, "repair", titled=True)
    pairs = np.stack(list(map(known.with_outsiders, columns)), axis=1).astype(np.int32)
    if not has_usual_header(columns) and not len(within_cohort(pairs)):
        raise InputError(
            f"{columns[0].source}: no row holds two ids of the export, so there is no pair to "
            "keep. Name the earlier round's folder, or its matches."
        )
    texts = (as_index([unguarded(str(cell)) for cell in c.cells]).take(c.codes) for c in columns)
    cells = (pseudonyms_of(own, known.key) for own in texts)
    written = np.stack([own.to_numpy(object) for own in cells], axis=1)
    return Repair(pairs, written, ids)
