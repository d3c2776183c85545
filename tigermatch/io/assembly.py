"""The steps that all kinds of evidence share: reading people, their rules and the round's plan."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.data.evidence import Evidence
from tigermatch.data.ids import Names, full_names, pseudonymised
from tigermatch.data.people import People, Signups, in_both_roles
from tigermatch.errors import Faults, InputError, listed, quoted, row_list
from tigermatch.io.forms.mail_checks import check_mails, unnamed_consents
from tigermatch.io.forms.submissions import not_people, read_people
from tigermatch.io.pairs import read_pairs
from tigermatch.io.plans import read_plan
from tigermatch.io.sides.files import SideFiles
from tigermatch.io.sides.references import ids_with_sides
from tigermatch.io.sides.roster import read_sides
from tigermatch.io.tables.coded import Coded, recoded
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.matching.rounds.settings import without_consent
from tigermatch.rules.exclusions import Exclusions
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.large_results import call_large
from tigermatch.runtime.progress import note
from tigermatch.sweep.rule import Rule

_MOST_NAMESAKES = 10  # a name that more people share is simply a common one


def attribute_names(settings: Config) -> list[str]:
    """The columns that the rules and the round read."""
    return [*settings.columns, *settings.rule_columns]


def needs_ids(settings: Config) -> bool:
    """Whether an id column is required. Row numbers shift, so other files cannot refer to them."""
    naming = settings.exclude, settings.history, settings.forced, settings.sat_out
    return bool(settings.id or settings.withdrawn or any(naming))


def read_roster(
    source: Source | SideFiles,
    settings: Config,
    executor: Executor,
    needs_id: bool,
    columns: Iterable[str] = (),
    short_rows: bool = False,
) -> tuple[Table, People]:
    """A table of people with one row each, holding these `columns` and those of the config."""
    if isinstance(source, SideFiles):

        def read_side(one: Source, own: Config, headers: list[str]) -> tuple[Table, People]:
            return read_roster(one, own, executor, needs_id, headers, short_rows)

        names = [*columns, *attribute_names(settings)]
        table, people = read_sides(source, settings, names, read_side, executor)
        return table, with_attributes(people, table, settings)
    expected = [*settings.identity_columns, *attribute_names(settings), *columns]
    if names_people(settings):
        expected += settings.address_columns
    # Without ids, people are numbered by row. All columns are then read, so that a row is dropped
    # only if it is wholly empty.
    read = partial(
        read_table,
        source,
        everything=not needs_id,
        short_rows=short_rows,
        encoding=settings.encoding,
        executor=executor,
    )
    table = read(expected)
    # Some columns are known only by the words of their headers.
    wanted = {
        *settings.usual_columns(table.names, names_people(settings)),
        *unnamed_consents(table, settings),
    }
    if wanted - {table.names[k] for k in table.columns}:
        table = read([*expected, *wanted])
    return roster_in(table, settings, needs_id, executor)


def names_people(settings: Config) -> bool:
    """Whether some column names other respondents."""
    return bool(settings.request) or any(rule.kind == "avoid" for rule in settings.rule)


def roster_in(
    table: Table, settings: Config, needs_id: bool, executor: Executor | None = None
) -> tuple[Table, People]:
    """The people of a table that has been read, with the consents that they gave applied."""
    export, (table, people) = table, read_people(table, settings, needs_id, executor)
    check_mails(table, settings)
    people = with_attributes(people, table, settings)
    found = dict(people.attributes)
    _refuse_unfinished_refusals(export, people, settings)
    if not (declined := without_consent(settings.consents, people, "take part")).any():
        return table, people
    mend = "If an answer there does mean yes, list it under `yes` in [[consent]]."
    if declined.all():
        asked = listed(c.column for c in settings.consents if c.to == "take part")
        raise InputError(f"{table.source}: by {asked}, nobody consented to take part. {mend}")
    rows = next(iter(found.values())).row_numbers[declined]
    note(
        f"{table.source}: people who did not consent to take part: {len(rows):,}, in "
        f"{row_list(rows)}. {mend}"
    )
    if settings.questions or settings.question:  # so that their answers shape no scale or model
        consents = {consent.column for consent in settings.consents}
        others = {name: column for name, column in found.items() if name not in consents}
        found = found | recoded(executor, others, Coded.blanked, declined)
        table = replace(table, columns=recoded(executor, table.columns, Coded.blanked, declined))
    return table, replace(people, attributes=found)


def with_attributes(people: People, table: Table, settings: Config) -> People:
    found = {name: table.need(name, purpose="the config") for name in attribute_names(settings)}
    return replace(people, attributes=found)


def _refuse_unfinished_refusals(export: Table, people: People, settings: Config) -> None:
    """An unfinished submission counts for nothing, but a no in it may take back an earlier yes."""
    assert people.signups is not None
    left_out = np.logical_or.reduce([*not_people(export, settings.keep_unfinished).values()])
    if not len(rows := np.flatnonzero(left_out & (people.signups.person >= 0))):
        return
    fault = "this refuses what the same person's other submission allows. Delete the outdated one."
    with Faults() as faults:
        for consent in (consent for consent in settings.consents if consent.to != "nothing"):
            column = export.need(consent.column, purpose="the config")
            refused = (consent.refusing(column) & column.values(bool, bool))[rows]
            allowed = ~consent.refusing(people.attributes[consent.column])
            for row in rows[refused & allowed[people.signups.person[rows]]].tolist():
                faults.add(column.error(row, fault))


def bound_rules(people: People, settings: Config, faults: Faults) -> list[Rule]:
    """The config's rules. What is wrong in the columns that they read is added to `faults`."""
    rules = []
    for rule in settings.rule:
        with faults.collecting():
            rules.append(rule.bind(people))
    return rules


def _namesakes(signups: Signups) -> NDArray[np.int32]:
    """[pair, 2]: people with one full name, who may be one person under two addresses."""
    rows = pd.DataFrame({"name": full_names(signups.names), "who": signups.person})
    rows = rows[rows["name"].duplicated(keep=False) & (rows["who"] >= 0)].drop_duplicates()
    few = rows.groupby("name")["who"].transform("size") <= _MOST_NAMESAKES
    rows = rows[few & rows["name"].str.contains(" ")]
    pairs = rows.merge(rows, on="name")[["who_x", "who_y"]].to_numpy(np.int32)
    return pairs[pairs[:, 0] < pairs[:, 1]]


def assemble(
    people: People,
    evidence: Evidence,
    settings: Config,
    own_rules: Iterable[Rule] = (),
    executor: Executor | None = None,
) -> Cohort:
    """A cohort under the config's rules, exclusions and round, and the evidence's `own_rules`."""
    if missing := [name for name in attribute_names(settings) if name not in people.attributes]:
        raise InputError(
            f"The config reads the column {quoted(missing[0])}, which {evidence.kind} do not "
            "have. Give a table of people with --people FILE."
        )
    people = replace(people, key=settings.key)
    names, sides = Names.of(people), people.sides
    if withdrawn := ids_with_sides(settings.withdrawn, names, "withdrawn"):
        settings = settings.model_copy(update={"withdrawn": withdrawn})
    with Faults() as faults:
        rules = [*bound_rules(people, settings, faults), *own_rules]
        plan = read_plan(settings, people, settings.encoding)
        group_rules = []
        for table in settings.group_rule:
            with faults.collecting():
                group_rules.append(table.bind(people, plan.present))
    if settings.exclude:
        pairs = in_both_roles(read_pairs(settings.exclude, names, settings.encoding), sides)
        rules.append(Exclusions(pairs, "the exclusion file"))
    if sides and len(sides.twins):
        rules.append(Exclusions(sides.twins, "being one person on both sides"))
        plan = replace(plan, history=[in_both_roles(met, sides) for met in plan.history])
    if people.signups and people.signups.names:
        pairs = call_large(executor, _namesakes, len(people), people.signups)
        rules += [Exclusions(pairs)] if len(pairs) else []
    if "model" not in settings.model_fields_set:
        settings = settings.model_copy(update={"model": evidence.default_model})
    return Cohort(pseudonymised(people), evidence, tuple(rules), settings, plan, tuple(group_rules))
