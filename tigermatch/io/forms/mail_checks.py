"""Checks an export for consent, opt-outs and addresses before mails are written from it."""

from collections.abc import Iterator

from tigermatch.config import Config
from tigermatch.data.people import Column
from tigermatch.errors import Faults, InputError, quoted
from tigermatch.io.tables.table import Table
from tigermatch.matching.rounds.settings import Consent
from tigermatch.text.cells import grid_of, name_key
from tigermatch.text.words import has_word, is_word
from tigermatch.text.yes_no import holds_yes_or_no


def unnamed_consents(table: Table, settings: Config) -> Iterator[str]:
    """The headers that may ask for consent or an opt-out, and that the mails would ignore."""
    if not settings.mail:
        return
    given = [consent.column for consent in settings.consents]
    named = set(map(name_key, [*given, *settings.mail.contact]))
    for title, name in zip(table.header, table.names, strict=True):
        if named.isdisjoint(map(name_key, (title, name, grid_of(name)[0] or name))):
            if has_word("opt_out", name):
                yield from [name] * (settings.mail.opt_out != "")
            elif has_word("consent", name) or has_word("own_details", name):
                yield name


def check_mails(table: Table, settings: Config) -> None:
    with Faults() as faults:
        for name in unnamed_consents(table, settings):
            place, column = f"{table.source}: the column {quoted(name)}", table.find(name)
            if has_word("opt_out", name):
                fault = (
                    f"{place} looks like an opt-out, which the mails would ignore. Name it as "
                    '`opt_out` under [mail], or write opt_out = "".'
                )
                faults.add(InputError(fault))
            elif is_refused(name, column):
                fault = (
                    f"{place} looks like consent, and the mails would ignore that not everyone "
                    'said yes. Name it as `column` in a [[consent]] table, with to = "take part" '
                    'or "be contacted", or with to = "nothing" if it is no consent.'
                )
                faults.add(InputError(fault))
        for name in settings.mail.contact if settings.mail else ():
            if (column := table.find(name)) and lacks_addresses(column):
                fault = (
                    f"{table.source}: the column {quoted(name)} holds no address, so no mail could "
                    "be sent. Under [mail], put the column where people typed theirs in `contact`."
                )
                faults.add(InputError(fault))


def is_refused(name: str, column: Column | None) -> bool:
    """Whether the column asks for consent, and someone has not given it.

    A header that only mentions a person's details counts as consent if its cells are yes or no.
    """
    if not has_word("consent", name) and not (column and holds_yes_or_no(column)):
        return False
    return not column or bool(Consent(column=name).refusing(column).any())


def lacks_addresses(column: Column) -> bool:
    if is_word("own_address_header", column.name):
        return not any("@" in cell for cell in column.cells)
    filled = (cell for cell in column.cells if cell)
    return any(column.cells) and all(is_word("anonymous_respondent", cell) for cell in filled)
