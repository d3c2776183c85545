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
from tigermatch.intake.table import Source
from tigermatch.market.als import AlsSettings
from tigermatch.market.factorisation import fit_factors, fit_weights
from tigermatch.market.log_sides import complete_sides, infer_sides
from tigermatch.models.factors import Factored, FactorSettings
from tigermatch.readers import settings_of
from tigermatch.readers.factors import bare_factors
from tigermatch.readers.members import read_members, side_rules, two_classes
from tigermatch.runtime.engine import ENGINE_OPTIONS, Engine, start_engine
from tigermatch.runtime.progress import note

_COPIES = 4  # of everyone's factors, while the trial and the whole fit run side by side


class Likes(NamedTuple):
    ids: pd.Index
    decisions: Decisions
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
    `own`, nothing is fitted: they get the log's sides and its answered pairs. `options` name the
    log's columns (`sender`, `receiver`, `outcome`, `time`), change the fit (`factors`,
    `iterations`, `confidence`, `regularization`, `one_population`, `seed`), or say where to run
    (see `match`). The result's `held_out` compares its forecasts with popularity's.
    """
    where = {name: options.pop(name) for name in ENGINE_OPTIONS if name in options}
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
    likes = Likes(*read_log(log, columns, config.encoding, config.day_first))
    if config.people is not None:
        likes = _with_members(likes, config)
    if own is None:
        size = _COPIES * 8 * als.factors * len(likes.ids)
        must_fit(size, f"The factors of {len(likes.ids):,} people", "Ask for fewer factors.")
        return likes, None
    given = bare_factors(own, config)
    found = _places(likes.ids, given.ids, "the factors", "are left out, with their decisions")
    if (side := likes.side) is not None:
        side = np.append(side, 0)[same_people(given.ids, likes.ids)]
    return Likes(given.ids, likes.decisions.renumbered(found), side, likes.mixed), given


def _with_members(likes: Likes, config: Config) -> Likes:
    """With the newcomers among the people, everyone's id as they spell it, and their sides."""
    people, _, config = read_members(config)
    found = _places(likes.ids, people.ids, "the table of people", "still inform the fit")
    everyone = people.ids.append(likes.ids[found < 0])
    found[found < 0] = np.arange(len(people), len(everyone))
    ids = everyone.sort_values()
    place = ids.get_indexer(everyone)
    decisions = likes.decisions.renumbered(place[found])
    dividing = side_rules(config, [rule.bind(people) for rule in config.rule])
    if (known := two_classes(dividing, len(people))) is None:
        return Likes(ids, decisions, None, bool(dividing))
    side = np.zeros(len(ids), np.int8)
    side[place[: len(people)]] = known
    return Likes(ids, decisions, side)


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
        sides = given.sides if given and given.sides.divide else _sides(likes, als)
        engine.findings.update(_described(sides, decisions))
    if given:
        return _joined(given, sides, decisions)
    with engine.stage("factorize"):
        # Whoever may meet their own side needs a taste and an appeal of the same model.
        single = likes.mixed or ((sides.side == 0) & (sides.market != NO_MARKET)).any()
        side = np.zeros_like(sides.side) if single else sides.side.clip(1)
        factors = fit_factors(engine, ids, decisions, side, als)
        new = np.bincount(np.append(decisions.sender, decisions.receiver), minlength=len(ids)) == 0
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


def _sides(likes: Likes, als: AlsSettings) -> Sides:
    if als.one_population:
        return Sides.one_market(np.zeros(len(likes.ids), np.int8))
    if likes.side is not None:
        return complete_sides(likes.decisions, likes.side)
    return infer_sides(likes.decisions, len(likes.ids))


def _described(sides: Sides, decisions: Decisions) -> dict[str, Any]:
    side, (sender, receiver, liked) = sides.side, decisions
    within = int(np.count_nonzero((side[sender] == side[receiver]) & (side[sender] > 0)))
    if within:
        note(
            f"Decisions within one side: {within:,} of {len(liked):,}. If such pairs should be "
            "recommended, give --people and a `seeks` rule."
        )
    return {
        "people": len(side),
        "likes": int(liked.sum()),
        "passes": int((~liked).sum()),
        "sides": np.bincount(side, minlength=3)[1:].tolist() if side.any() else None,
        "markets": int(sides.market.max()) + 1,
        "within_a_side": within,
    }
