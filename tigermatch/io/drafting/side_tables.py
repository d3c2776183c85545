"""The `[[side]]` and `[[same_column]]` tables of a draft from two files."""

from collections.abc import Collection, Iterator
from pathlib import Path

from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.identity import identity_sections
from tigermatch.io.drafting.writing import Section
from tigermatch.text.cells import name_key

_ABOUT_SIDE = (
    "The {} file: who its people are, and the columns that `only` it has. The files may be given "
    "in either order."
)


def side_sections(form: Form, used: Collection[Finding]) -> Iterator[tuple[Section, list[Finding]]]:
    """Each side's table, with the columns that tell its people apart."""
    for side, own in form.files.items():
        mine = {f.by_side[side]: f for f in form.findings if side in f.by_side}
        for alone, finding in mine.items():
            if finding.chosen and finding.role in (Role.ID, Role.EMAIL):
                alone.role, alone.doubts = finding.role, []
        settings, telling = {"side": side, "file": Path(own.source).name}, []
        for section, found in identity_sections(own):
            settings |= section.settings
            telling += [mine[finding] for finding in found]
        only = [
            name
            for f in mine.values()
            if len(f.by_side) == 1 and may_be_named(f, used)
            for name in f.parts or [f.name]
        ]
        yield Section(_ABOUT_SIDE.format(side), settings | {"only": only}, "[[side]]"), telling


def may_be_named(finding: Finding, used: Collection[Finding]) -> bool:
    """Whether the config names the column, or will once a choice or the mails are switched on."""
    undecided = bool((finding.owner or finding).doubts)
    return finding in used or undecided or finding.role in (Role.NAME, Role.EMAIL)


def same_column(finding: Finding) -> list[Section]:
    """The table that joins a column's two headers, if they differ."""
    headers = {side: own.name for side, own in finding.by_side.items()}
    differ = len(set(map(name_key, headers.values()))) == 2
    return [Section("", headers, "[[same_column]]")] * differ
