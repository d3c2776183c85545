"""`factorize`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.api.options import must_fit
from tigermatch.config import Config, ConfigSource
from tigermatch.errors import InputError, listed, quoted
from tigermatch.intake.factors import NO_MARKET, Decisions, Factors, Sides
from tigermatch.intake.ids import same_people
from tigermatch.intake.likes import LogColumns, read_log
from tigermatch.intake.side_labels import Labels, combined
from tigermatch.intake.table import Source
from tigermatch.market.als import AlsSettings
from tigermatch.market.factorisation import fit_factors, fit_weights
from tigermatch.market.log_sides import complete_sides, infer_sides, joined_markets
from tigermatch.market.side_checks import (
    contradicted,
    doubtful,
    split_by_gender,
    unrelated,
    without,
)
from tigermatch.models.factors import Factored, FactorSettings
from tigermatch.readers import settings_of
from tigermatch.readers.factors import bare_factors, note_left_out, note_markets
from tigermatch.readers.members import read_members, side_rules, two_classes
from tigermatch.rounds.consent import without_consent
from tigermatch.runtime.engine import Engine, start_engine, take_where
from tigermatch.runtime.progress import note

_COPIES = 4  # of everyone's factors, while the trial and the whole fit run side by side
_OTHER_SIDES = (
    'If the sides are not genders, give --side "", and list any gender column of --people under '
    "`ignore` in the config. If they are, give --people with whom each seeks, and a `seeks` rule. "
    "If anyone may meet anyone, give --one-population."
)


class Likes(NamedTuple):
    ids: pd.Index
    decisions: Decisions
    label: Labels  # from the sides or genders in the log and in the table of people
    side: NDArray[np.integer] | None = None  # if the people's rules give two; 0 where unknown
    mixed: bool = False  # whether their rules on sides give something else


def factorize(
    log: Source,
    people: Source | None = None,
    config: ConfigSource = None,
    *,
    own: Source | Factors | None = None,
    **options: Any,
) -> Factors:
    """Calibrated factors from a log of likes and passes, for `read_cohort`.

    `people` and the config's rules give the sides; otherwise the log does. Given factors of your
    `own`, nothing is fitted: the log's decisions join those that they hold, and count as the later.
    `options` name the log's columns (`sender`, `receiver`, `outcome`, `time`, `side`,
    `receiver_side`, and those to `ignore`), give the least rating that is a like (`like_from`),
    change the fit (`factors`, `iterations`, `confidence`, `regularization`, `one_population`,
    `seed`), or say where to run (see `match`). The result's `held_out` compares its forecasts with
    popularity's.
    """
    where = take_where(options)
    settings = settings_of(config, people)
    columns, als = split_options(options, settings)
    with start_engine(**where) as engine:
        likes, given = read_inputs(log, own, columns, als, settings)
        return run_factorize(engine, likes, given, als)


def split_options(options: dict[str, Any], config: Config) -> tuple[LogColumns, AlsSettings]:
    values = {name: value for name, value in options.items() if value is not None}
    named = {name: values.pop(name) for name in LogColumns.model_fields if name in values}
    als = AlsSettings.parse({"seed": config.seed} | values, "factorize")
    return LogColumns.parse(named, "factorize"), als


def read_inputs(
    log: Source, own: Source | Factors | None, columns: LogColumns, als: AlsSettings, config: Config
) -> tuple[Likes, Factors | None]:
    config = config.model_copy(update={"ignore": (*config.ignore, *columns.ignore)})
    columns = columns.model_copy(update={"ignore": config.ignore})
    likes = Likes(*read_log(log, columns, config.encoding, config.day_first, own is None))
    if config.people is not None:
        likes = _with_members(likes, config)
    if own is None:
        size = _COPIES * 8 * als.factors * len(likes.ids)
        must_fit(size, f"The factors of {len(likes.ids):,} people", "Ask for fewer factors.")
        return likes, None
    if unused := sorted(als.model_fields_set - {"seed", "one_population"}):
        raise InputError(f"Own factors are not fitted, so {listed(unused)} would do nothing.")
    given = bare_factors(own, config)
    found = _places(likes.ids, given.ids, "the factors", "are left out, with their decisions")
    back = same_people(given.ids, likes.ids)
    label = likes.label[back] * (back >= 0)
    side = None if likes.side is None else likes.side[back] * (back >= 0)
    decisions = likes.decisions.renumbered(found)
    if earlier := len(given.decisions.liked):
        rows, decisions = len(decisions.liked), given.decisions.then(decisions)
        added = len(decisions.liked) - earlier
        note(
            f"The factors hold {earlier:,} earlier decisions. "
            f"The log adds {added:,}, and replaces {rows - added:,}."
        )
    return Likes(given.ids, decisions, label, side, likes.mixed), given


def _with_members(likes: Likes, config: Config) -> Likes:
    """With the newcomers among the people, everyone's id as they spell it, and their sides."""
    people, _, config, stated = read_members(config)
    found = _places(likes.ids, people.ids, "the table of people", "still inform the fit")
    everyone = people.ids.append(likes.ids[found < 0])
    found[found < 0] = np.arange(len(people), len(everyone))
    ids = everyone.sort_values()
    place = ids.get_indexer(everyone)
    decisions, label = likes.decisions.renumbered(place[found]), np.zeros(len(ids), np.int8)
    declined = np.zeros(len(ids), bool)
    declined[place[: len(people)]] = without_consent(config.consents, people, "take part")
    if declined.any():  # so that their answers shape no model
        decisions = decisions.of(np.flatnonzero(~declined[decisions.sender]))
    label[place[found]], own = likes.label, label.copy()
    own[place[: len(people)]] = stated
    label = combined(label, own)
    dividing = side_rules(config, [rule.bind(people) for rule in config.rule])
    if (known := two_classes(dividing, len(people))) is None:
        return Likes(ids, decisions, label, None, bool(dividing))
    side = np.zeros(len(ids), np.int8)
    side[place[: len(people)]] = known
    return Likes(ids, decisions, label, side)


def _places(ids: pd.Index, among: pd.Index, what: str, fate: str) -> NDArray[np.intp]:
    found = same_people(ids, among)
    if (found < 0).all():
        raise InputError(
            f"No id of the log ({listed(ids[:3])}) is in {what} ({listed(among[:3])}). Name the "
            "right columns with --from, --to and the setting `id`."
        )
    if unknown := np.count_nonzero(found < 0):
        example = quoted(ids[int(found.argmin())])
        note(f"Ids that are not in {what}: {unknown:,}, such as {example}. They {fate}.")
    return found


def run_factorize(engine: Engine, likes: Likes, given: Factors | None, als: AlsSettings) -> Factors:
    ids, decisions = likes.ids, likes.decisions
    with engine.stage("sides"):
        drawn = _sides(likes, given, als)
        sides = _checked(drawn, likes, given)
        engine.findings.update(_described(sides, decisions))
        if not likes.mixed:  # otherwise the rules decide, and no decision is left out
            note_left_out((sides.market == NO_MARKET) & decisions.involve(len(ids)))
            _note_strays(engine.findings["within_a_side"], len(decisions.liked))
            note_markets(sides)
    if given:
        return _joined(given, sides, decisions)
    with engine.stage("factorize"):
        # Whoever may meet their own side needs a taste and an appeal of the same model.
        single = likes.mixed or ((sides.side == 0) & (sides.market != NO_MARKET)).any()
        side = np.zeros_like(sides.side) if single else drawn.side.clip(1)
        factors = fit_factors(engine, ids, decisions, side, als)
        new = ~decisions.involve(len(ids))
        factors.give_priors(new, sides.side)
        engine.findings.update(models=1 if single else 2, without_history=int(new.sum()))
    return replace(factors, sides=sides)


def _joined(own: Factors, sides: Sides, decisions: Decisions) -> Factors:
    """With the log, and with weights fitted to it unless they came with some."""
    weight, (a, b, _) = own.weight, decisions
    if (weight == 1).all():
        one_way = Factored(own, FactorSettings()).directional()
        chances = np.array([one_way.pairs(a, b), one_way.pairs(b, a)], float)
        weight = fit_weights(decisions, chances, sides.side)
    return replace(own, sides=sides, decisions=decisions, weight=weight, held_out=None)


def _sides(likes: Likes, given: Factors | None, als: AlsSettings) -> Sides:
    if als.one_population:
        return Sides.one_market(np.zeros(len(likes.ids), np.int8))
    if given and given.sides.divide:
        return given.sides
    if likes.side is not None:
        return complete_sides(likes.decisions, likes.side)
    inferred = infer_sides(likes.decisions, len(likes.ids))
    apart = split_by_gender(inferred, likes.decisions, likes.label)
    if apart is not inferred and not likes.mixed:
        note(
            "Most people like one gender alone, so each is shown only to those who seek theirs. "
            "If anyone may meet anyone, give --one-population."
        )
    elif inferred.side.any() and not likes.label.any() and not likes.mixed:
        note(
            "Sides are inferred from who answers whom. If they are genders, whoever seeks only "
            "their own lands on the wrong one: give the log a gender column, or --people."
        )
    sides = joined_markets(apart, likes.label)
    if joined := apart.markets - sides.markets:
        note(
            f"{joined + 1:,} groups of the log have no like or pass between them, and are joined "
            'by its column of sides or genders. To keep them apart, give --side "".'
        )
    return sides


def _checked(sides: Sides, likes: Likes, given: Factors | None) -> Sides:
    """Without those whom their label or their own decisions put in doubt."""
    stated = np.zeros(len(likes.ids), bool) if likes.side is None else likes.side > 0
    wrong = contradicted(sides, likes.label)
    if unrelated(wrong, likes.label):
        if not likes.mixed and not stated.any():
            raise InputError(
                f"For {wrong.sum():,} of {np.count_nonzero(likes.label):,} people, the column of "
                f"sides or genders contradicts whom they answer. {_OTHER_SIDES}"
            )
        wrong &= likes.mixed
    sure = stated | (likes.label != 0) | bool(given and given.sides.divide)
    checked = without(sides, doubtful(sides, likes.decisions, wrong & ~stated, sure) & ~stated)
    if sides.divide and not checked.divide:  # that would be read as one population
        raise InputError(f"Nobody's gender and decisions fit one side. {_OTHER_SIDES}")
    return checked


def _note_strays(within: int, decisions: int) -> None:
    if within:
        note(
            f"Decisions within one side: {within:,} of {decisions:,}. If such pairs should be "
            "recommended, give --people and a `seeks` rule."
        )


def _described(sides: Sides, decisions: Decisions) -> dict[str, Any]:
    side, (sender, receiver, liked) = sides.side, decisions
    within = int(np.count_nonzero((side[sender] == side[receiver]) & (side[sender] > 0)))
    return {
        "people": len(side),
        "likes": int(liked.sum()),
        "passes": int((~liked).sum()),
        "sides": np.bincount(side, minlength=3)[1:].tolist() if side.any() else None,
        "markets": sides.markets,
        "without_a_side": int(np.count_nonzero(sides.market == NO_MARKET)),
        "within_a_side": within,
    }
