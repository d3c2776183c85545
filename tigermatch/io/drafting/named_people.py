"""Finds the columns that name other respondents, and so are requests or block lists."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import mentions, mentions_any
from tigermatch.io.drafting.roles import is_scale, role_of_people
from tigermatch.text.mentions import Directory
from tigermatch.text.words import has_word, is_word
from tigermatch.text.yes_no import is_no, is_yes

_MOST_FOR_FULL_SEARCH = 2000  # rows; beyond, a column of a few options is not searched for names
_LONGEST = 1000  # characters of a cell that are searched
_WORD = re.compile(r"[^\W\d_]{2,}")


def find_named_people(form: Form) -> None:
    search = _NameSearch(form)
    for finding in form.findings:
        if finding.role or finding.owner or finding.other or finding.parts:
            continue
        stated = role_of_people(finding.name)
        if search.names_others(finding) or (stated and _may_name_outsiders(finding, form)):
            finding.question, finding.role = None, stated
            likelier = [Role.AVOID, Role.REQUEST]
            if not mentions_any(finding.name, "hint_busy", "refusal_title"):
                likelier.reverse()
            likelier = [Role.MANAGER] if mentions("hint_manager", finding.name) else likelier
            finding.doubts = [] if stated else likelier + finding.doubts
        elif stated and not is_scale(finding):
            finding.doubts.append(stated)
        elif mentions("hint_names_people", finding.name) and not finding.question:
            finding.doubts += [Role.AVOID, Role.REQUEST]


def _given(finding: Finding) -> list[str]:
    """The cells that say more than "nobody"."""
    return [c for c in shapes.answers(finding.cells) if not is_word("nothing", c) and not is_no(c)]


def _may_name_outsiders(finding: Finding, form: Form) -> bool:
    """Whether the cells look typed, as "nobody" and outsiders' names do, rather than chosen."""
    typed = all(finding.cells[cell] < 3 and not is_yes(cell) for cell in _given(finding))
    return typed and bool(form.one(Role.NAME) or form.one(Role.EMAIL))


class _NameSearch:
    def __init__(self, form: Form) -> None:
        self._form = form

    def names_others(self, finding: Finding) -> bool:
        name, rows = finding.name, self._form.rows
        hinted = mentions_any(name, "hint_third_party", "refusal_title")
        few = rows > _MOST_FOR_FULL_SEARCH and len(finding.cells) < 50
        worded = is_scale(finding) and "options" in (finding.question or {})
        if worded or (few and finding.question):
            return False
        # Small numbers and single letters count as answers even if ids look the same, unless the
        # header asks for people or few answered.
        sparse = 2 * finding.cells.total() < rows and not mentions("hint_measure", name)
        numbers_count = role_of_people(name) or ((hinted or sparse) and not is_scale(finding))
        given = _given(finding)
        searched = [
            cell
            for cell in given
            if (numbers_count or len(cell) > (3 if cell[0].isdigit() else 1))
            and not is_word("yes", cell)
        ]
        naming = sum(self._names_another(finding, cell, cell) for cell in searched)
        if finding.question and not hinted:
            return 2 * naming > len(given)
        if naming > (0 if hinted else len(given) / 3):
            return True
        hinting = [cell for cell in searched if self._holds_part_of_name(finding, cell)]
        if 2 * len(hinting) > len(given) or any(map(_speaks_of_pairing, hinting)):
            return True
        return any(
            self._names_another(finding, cell, text)
            for cell in searched
            for text in (*[cell] * ("@" in cell), *map(" ".join, pairwise(_words(cell))))
        )

    def _names_another(self, finding: Finding, cell: str, text: str) -> bool:
        """Whether a text from a cell surely names someone who did not write that cell."""
        return _any_other(finding, cell, self._directory.find(text[:_LONGEST]).sure)

    def _holds_part_of_name(self, finding: Finding, cell: str) -> bool:
        """Whether the cell holds a word of another respondent's name, such as a first name."""
        any_case = has_word("hint_pairing", cell)
        names = [word for word in _words(cell) if any_case or not word.islower()]
        return any(_any_other(finding, cell, self._directory.bearers(word)) for word in names)

    @cached_property
    def _directory(self) -> Directory:
        form = self._form
        keys = [
            f for role in (Role.ID, Role.EMAIL) for f in form.perhaps(role) + form.all(role)[1:]
        ]
        keys += form.all(Role.ID) if form.files else []
        names = [finding.column for finding in form.all(Role.NAME)]
        return Directory([finding.column for finding in keys], names)


def _words(cell: str) -> list[str]:
    return _WORD.findall(cell[:_LONGEST])


def _any_other(finding: Finding, cell: str, rows: Iterable[int]) -> bool:
    column = finding.column
    return any(column.cells[column.codes[row]] != cell for row in rows)


def _speaks_of_pairing(cell: str) -> bool:
    return has_word("refusal_title", cell) or has_word("hint_pairing", cell)
