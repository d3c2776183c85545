"""What every reader does around its own evidence: people, their rules and the plan of the round."""

import re
from collections.abc import Iterable

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.errors import InputError, quoted
from tigermatch.evidence import Evidence
from tigermatch.intake.pairs import read_pairs
from tigermatch.intake.submissions import USUAL_IDS, read_people
from tigermatch.intake.table import Source, Table, read_table
from tigermatch.intake.text import OPT_OUT, fold
from tigermatch.people import People
from tigermatch.rounds.plan import read_plan
from tigermatch.rules.exclusions import Exclusions
from tigermatch.rules.rule import Rule


def attribute_names(settings: Config) -> list[str]:
    """The columns that the rules and the round read."""
    return [*settings.columns, *(name for rule in settings.rule for name in rule.columns)]


def needs_ids(settings: Config) -> bool:
    """Row numbers change with the export, so no other file may name people by them."""
    naming = settings.exclude, settings.history, settings.forced, settings.sat_out
    return bool(settings.id or settings.withdrawn or any(naming))


def read_roster(
    source: Source,
    settings: Config,
    needs_id: bool,
    columns: Iterable[str] = (),
    short_rows: bool = False,
) -> tuple[Table, People]:
    """A table of people with one row each, holding these `columns` and those of the config."""
    expected = [*settings.identity_columns, *attribute_names(settings), *columns]
    # Where rows may have to be numbered, only a wholly empty one goes uncounted.
    table = read_table(
        source, expected, everything=not needs_id, short_rows=short_rows, encoding=settings.encoding
    )
    return roster_in(table, settings, needs_id)


def roster_in(table: Table, settings: Config, needs_id: bool) -> tuple[Table, People]:
    """As `read_roster`, of a table that has been read."""
    if settings.mail and settings.mail.opt_out is None:
        _refuse_ignored_opt_out(table)
    table, ids = read_people(table, settings, needs_id)
    found = {name: table.need(name, purpose="the config") for name in attribute_names(settings)}
    return table, People(ids, found, numbered=not needs_id and not table.find(*USUAL_IDS))


def assemble(
    people: People, evidence: Evidence, settings: Config, own_rules: Iterable[Rule] = ()
) -> Cohort:
    """A cohort under the config's rules, exclusions and round, and the evidence's `own_rules`."""
    if missing := [name for name in attribute_names(settings) if name not in people.attributes]:
        raise InputError(
            f"The config reads the column {quoted(missing[0])}, which {evidence.kind} do not "
            "have. Give a table of people with --people FILE."
        )
    rules = [*(rule.bind(people) for rule in settings.rule), *own_rules]
    if settings.exclude:
        rules.append(Exclusions(read_pairs(settings.exclude, people.ids, settings.encoding)))
    if "model" not in settings.model_fields_set:
        settings = settings.model_copy(update={"model": evidence.default_model})
    plan = read_plan(settings, people, settings.encoding)
    return Cohort(people, evidence, tuple(rules), settings, plan)


def _refuse_ignored_opt_out(table: Table) -> None:
    for title in table.header:
        if re.search(OPT_OUT, fold(title)):
            raise InputError(
                f"{table.source}: the column {quoted(title)} looks like an opt-out, which the "
                'mails would ignore. Name it as `opt_out` under [mail], or write opt_out = "".'
            )
