"""Reads what `factorize` is given: a log, and perhaps people and earlier factors."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.config import Config
from tigermatch.data.factors import Factors
from tigermatch.data.ids import join_ids
from tigermatch.errors import InputError, listed, quoted
from tigermatch.io.likes.cohort import bare_factors
from tigermatch.io.likes.log import LogColumns, read_log
from tigermatch.io.likes.side_labels import combined
from tigermatch.io.members import read_members, side_rules, two_classes
from tigermatch.io.tables.table import Source
from tigermatch.learning.likes.factorisation import AlsSettings
from tigermatch.learning.likes.steps import Likes
from tigermatch.matching.rounds.settings import without_consent
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note


def split_options(options: dict[str, Any], config: Config) -> tuple[LogColumns, AlsSettings]:
    values = {name: value for name, value in options.items() if value is not None}
    named = {name: values.pop(name) for name in LogColumns.model_fields if name in values}
    als = AlsSettings.parse({"seed": config.seed} | values, "factorize")
    return LogColumns.parse(named, "factorize"), als


def read_likes(
    executor: Executor,
    log: Source,
    own: Source | Factors | None,
    columns: LogColumns,
    als: AlsSettings,
    config: Config,
) -> tuple[Likes, Factors | None]:
    config.note_ids_kept("factors, which are the input of later runs")
    config = config.model_copy(update={"ignore": (*config.ignore, *columns.ignore)})
    columns = columns.model_copy(update={"ignore": config.ignore})
    likes = Likes(*read_log(log, columns, config.encoding, config.day_first, own is None, executor))
    if config.people is not None:
        likes = _with_members(likes, config, executor)
    if own is None:
        return likes, None
    if unused := sorted(als.model_fields_set - {"seed", "one_population"}):
        raise InputError(f"Own factors are not fitted, so {listed(unused)} would do nothing.")
    given = bare_factors(own, config, executor)
    found = _joined_to(likes.ids, given.ids, "the factors", "are left out, with their decisions")
    back = np.full(len(given.ids), -1)
    back[found[found >= 0]] = np.flatnonzero(found >= 0)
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


def _with_members(likes: Likes, config: Config, executor: Executor) -> Likes:
    """Add the table of people to the log: its newcomers, its spelling of ids, and its sides."""
    people, _, config, stated = read_members(config, executor)
    found = _joined_to(likes.ids, people.ids, "the table of people", "still inform the fit")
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


def _joined_to(ids: pd.Index, among: pd.Index, what: str, fate: str) -> NDArray[np.intp]:
    """Each id's position in `among`, or -1. `what` and `fate` word the note on unknown ids."""
    found = join_ids(ids, among)
    if (found < 0).all():
        raise InputError(
            f"No id of the log ({listed(ids[:3])}) is in {what} ({listed(among[:3])}). Name the "
            "right columns with --from, --to and the setting `id`."
        )
    if unknown := np.count_nonzero(found < 0):
        example = quoted(ids[int(found.argmin())])
        note(f"Ids that are not in {what}: {unknown:,}, such as {example}. They {fate}.")
    return found
