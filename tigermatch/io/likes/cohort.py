"""Reads a cohort of factors."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.data.factors import FILE, Decisions, Factors, Labels, Sides, load_factors
from tigermatch.data.ids import join_ids
from tigermatch.data.people import People
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.assembly import assemble
from tigermatch.io.likes.own_factors import read_factor_table
from tigermatch.io.members import joint_classes, read_members, side_rules
from tigermatch.io.tables.table import Source
from tigermatch.learning.likes.sides import (
    contradicted,
    note_left_out,
    note_markets,
    unrelated,
    without,
)
from tigermatch.rules.likes import AcrossSides, Answered, Passed
from tigermatch.rules.participation import Absent
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.progress import note
from tigermatch.sweep.rule import Rule

_SAMPLE = 4096


def factors_file(source: Source | Factors) -> Path | None:
    """The .npz file that an input names, itself or by its folder."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = as_path(source)
    return path if path.suffix == ".npz" else path / FILE if (path / FILE).is_file() else None


def holds_factors(source: Source, settings: Config) -> bool:
    return settings.model == "factors" or bool(factors_file(source))


def bare_factors(source: Source | Factors, settings: Config, executor: Executor) -> Factors:
    """The factors that a source holds, not yet joined to a table of people."""
    if isinstance(source, Factors):
        return source
    if path := factors_file(source):
        return load_factors(path)
    return read_factor_table(source, settings.id, settings.encoding, executor)


def read_factors(source: Source | Factors, settings: Config, executor: Executor) -> Cohort:
    if settings.questions or settings.question:
        raise InputError("The input has factors, so the questions would be ignored. Remove them.")
    factors, rules = bare_factors(source, settings, executor), list[Rule]()
    people, new = People(factors.ids), np.zeros(len(factors.ids), bool)
    label = np.zeros(len(people), np.int8)
    if settings.people is not None:
        people, inactive, settings, label = read_members(settings, executor)
        found = _positions_in_factors(people, factors)
        new = found < 0
        factors = factors if people.ids.equals(factors.ids) else factors.of(people.ids, found)
        rules += [Absent(inactive, "they are not active")] if inactive.any() else []
    cohort = assemble(people, factors, settings, rules)
    dividing = side_rules(settings, cohort.rules)
    choice = settings.factors.sides
    rules, grouped = [], False
    if factors.sides.divide and (choice == "factors" or (choice == "auto" and not dividing)):
        rules.append(AcrossSides(_without_contradicted(factors.sides, label)))
        note_markets(factors.sides)
        grouped = factors.sides.markets > 1
    elif not factors.one_model:
        _note_crossing(factors, dividing)
    if new.any():
        factors.give_priors(new, joint_classes(dividing, len(people)))
    _note_clipping(factors, settings)
    rules += _decision_rules(factors.decisions, settings.factors.leave_out, grouped)
    return replace(cohort, rules=(*cohort.rules, *rules))


def _positions_in_factors(people: People, factors: Factors) -> NDArray[np.intp]:
    """Each person's position among the factors, or -1."""
    found = join_ids(people.ids, factors.ids)
    if (found < 0).all():
        raise InputError(
            f"Nobody in the table of people has factors: its ids are {listed(people.ids[:3])}, "
            f"and theirs {listed(factors.ids[:3])}. Name the right column in the setting `id`."
        )
    if new := np.count_nonzero(found < 0):
        example = quoted(people.ids[int(found.argmin())])
        note(
            f"{new:,} of {len(people):,} people, such as {example}, "
            "have no factors, and get the mean of those like them."
        )
    if gone := len(factors.ids) - (len(people) - new):
        note(f"People with factors who are not in the table of people take no part: {gone:,}.")
    return found


def _without_contradicted(sides: Sides, label: Labels) -> Sides:
    """If the sides follow gender, leave out the people whose gender is not that of their side."""
    if not label.any() or unrelated(wrong := contradicted(sides, label), label):
        return sides
    note_left_out(wrong)
    return without(sides, wrong)


def _decision_rules(decisions: Decisions, leave_out: str, grouped: bool) -> list[Rule]:
    """The rules that exclude pairs with an earlier pass or like, as `leave_out` asks."""
    rules = list[Rule]()
    if leave_out != "nobody" and not decisions.liked.all():
        rules.append(Passed(decisions))
    if leave_out == "answered" and decisions.liked.any():
        rules.append(Answered(decisions))
    for rule in rules if grouped else ():
        rule.reason += " in their own group of the log, and no sides were given to join the groups"
    return rules


def _sampled_pairs(factors: Factors) -> NDArray[np.int32]:
    return np.random.default_rng(0).integers(len(factors.ids), size=(2, _SAMPLE), dtype=np.int32)


def _note_crossing(factors: Factors, dividing: list[Rule]) -> None:
    """Warn if the rules allow pairs within one side, for which no model was fitted."""
    (a, b), side = _sampled_pairs(factors), factors.sides.side
    within = (side[a] == side[b]) & (side[a] > 0) & (a != b)
    if np.all([within, *(rule.allows(a, b) for rule in dividing)], axis=0).any():
        note(
            "The rules allow pairs within one side of the factors, which neither direction's model "
            "was fitted for. Run `factorize` with the same people and rules, or --one-population."
        )


def _note_clipping(factors: Factors, settings: Config) -> None:
    if (settings.factors.link or factors.link) == "logistic":
        return
    a, b = _sampled_pairs(factors)
    dots = np.vecdot(factors.taste[a], factors.appeal[b])[AcrossSides(factors.sides).allows(a, b)]
    if len(dots) and (share := np.mean(dots > 1)) > 0.01:
        note(
            f"In {share:.0%} of sampled pairs taste · appeal is above 1 and is cut to 1, so the "
            'best candidates tie. Scale the factors, or set link = "logistic" under [factors].'
        )
