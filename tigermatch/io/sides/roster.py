"""Reads each side's file as any export is read, and joins the two into one table of people."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from tigermatch.config import Config
from tigermatch.data.identity import Identity
from tigermatch.data.people import Column, People
from tigermatch.data.sides import Side
from tigermatch.errors import Faults, InputError, listed, quoted
from tigermatch.io.sides.files import SideFiles, order_of, own_columns, side_column
from tigermatch.io.sides.people import joined_people
from tigermatch.io.sides.stacking import Stacker, as_lists
from tigermatch.io.tables.table import Source, Table, read_table
from tigermatch.matching.rounds.settings import Consent
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.progress import note
from tigermatch.text.cells import name_key
from tigermatch.text.yes_no import yeses

_YES = "Yes"
ReadRoster = Callable[[Source, Config, list[str]], tuple[Table, People]]


def read_sides(
    files: SideFiles, settings: Config, columns: Iterable[str], read: ReadRoster, executor: Executor
) -> tuple[Table, People]:
    """A table of the `columns` that either file has, under their names in the config.

    `read` gives the people of one file, with some of its columns. `settings` are from `with_sides`.
    """
    of_sides, sides = side_column(settings), [side.side for side in settings.side]
    names = list({name_key(name): name for name in (*columns, of_sides)}.values())
    headers = [settings.headers_in(side, names) for side in sides]
    telling = [of_sides, *(h for side in settings.side for h in own_columns(side, settings))]
    telling += [h for side in sides for h in settings.headers_in(side, settings.columns).values()]
    glances = [
        read_table(source, telling, encoding=settings.encoding, executor=executor)
        for source in files.sources
    ]
    tables, each = [], []
    order = order_of(files, glances, settings)
    with Faults() as faults:
        for side, k, own in zip(settings.side, order, headers, strict=True):
            alone = _settings_alone(settings, side, glances[k])
            with faults.collecting():
                table, people = read(
                    files.sources[k], alone, [*own.values(), *alone.address_columns]
                )
                tables.append(table)
                each.append(people)
    stacker = Stacker(sides, [next(iter(table.columns.values())) for table in tables])
    joined, lists = {of_sides: stacker.sides(of_sides)}, set(map(name_key, _lists(settings)))
    with Faults() as faults:
        for name in (name for name in names if name != of_sides):
            parts = [
                people.attributes.get(own[name]) or table.find(own[name])
                for table, people, own in zip(tables, each, headers, strict=True)
            ]
            if not any(parts):
                continue
            if not all(parts):
                lacking = parts.index(None)
                with faults.collecting():
                    _check_one_sided(name, tables[lacking], settings.side[1 - lacking], settings)
            elif name_key(name) in lists:
                parts = [part and as_lists(part) for part in parts]
            if consents := [c for c in _consents_on(name, settings) if not c.opt_out]:
                parts = [part and _with_plain_yes(part, consents) for part in parts]
            joined[name] = stacker.column(name, parts, missing=_YES * bool(consents))
    header = {name_key(name): name for name in joined}
    for unread in (name for table in tables for name in table.names):  # for hints at a misspelling
        header.setdefault(name_key(unread), unread)
    table = Table(
        stacker.source, [*header.values()], dict(enumerate(joined.values())), len(stacker)
    )
    return table, joined_people(sides, each, joined[of_sides], settings.shared_ids)


def _settings_alone(settings: Config, side: Side, table: Table) -> Config:
    """What concerns one file by itself: who its people are, what they allow, and their contacts."""
    named = settings.headers_in(side.side, [*settings.columns, *settings.identity_columns])
    own = {name: header for name, header in named.items() if table.find(header)}
    values = {name: getattr(settings, name) for name in Identity.model_fields}
    values |= {key: named.get(values[key]) for key in ("id", "timestamp")}
    values |= {key: tuple(map(named.get, values[key])) for key in ("email", "name")}
    values |= {name: getattr(side, name) for name in side.model_fields_set & values.keys()}
    values["consent"] = tuple(
        c.model_copy(update={"column": own[c.column]}) for c in settings.consent if c.column in own
    )
    if mail := settings.mail:
        contact = tuple(own[name] for name in mail.contact if name in own)
        opt_out = mail.opt_out and own.get(mail.opt_out)
        values["mail"] = mail.model_copy(update={"contact": contact, "opt_out": opt_out})
    values |= {name: getattr(settings, name) for name in ("encoding", "questions", "question")}
    return Config().model_copy(update=values)


def _check_one_sided(name: str, lacking: Table, other: Side, settings: Config) -> None:
    """A column that one file lacks is blank for its side. It may only be worded otherwise there."""
    opening = f"{lacking.source} has no column {quoted(name)}"
    mend = "If it stands there under another header, give both in a [[same_column]] table."
    declare = f"If not, list it under `only` in the [[side]] table of {listed([other.side])}."
    key = name_key(name)
    if any(name_key(q.column) == key and not q.about for q in settings.question):
        raise InputError(f"{opening}, so that question scores no pair. {mend} If not, remove it.")
    if key in map(name_key, other.only) or name in (settings.capacity, settings.minimum):
        return
    if _consents_on(name, settings):
        raise InputError(f"{opening}, which holds a consent. {mend} {declare}")
    note(f"{opening}, so it is blank for everyone there. {mend} {declare}")


def _consents_on(name: str, settings: Config) -> list[Consent]:
    return [c for c in settings.consents if name_key(c.column) == name_key(name)]


def _with_plain_yes(column: Column, consents: Sequence[Consent]) -> Column:
    """Each form has its own words for a yes, which must not be weighed against the other's."""
    granting = set(column.cells).intersection(
        *(yeses(column.cells, column.name, consent.yes) for consent in consents)
    )
    return replace(column, cells=[_YES if cell in granting else cell for cell in column.cells])


def _lists(settings: Config) -> Iterator[str]:
    """The multi-selects whose options are inferred from their cells."""
    for question in settings.question:
        if question.type == "multi" and not question.options:
            yield from filter(None, (question.column, question.about, question.accept_column))
    for rule in (*settings.rule, *settings.group_rule):
        if getattr(rule, "options", None) == ():
            yield from rule.columns
