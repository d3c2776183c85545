"""What a column may be, where a wrong guess could hurt someone.

The cells say what is possible. A header that `init` can read then clears the column or adds to the
doubt, and one that it cannot read clears nothing.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from tigermatch.intake.consent import is_no, is_yes
from tigermatch.intake.drafting import headers, shapes
from tigermatch.intake.drafting.findings import Finding, Form, Role
from tigermatch.intake.drafting.headers import asks_for, mentions
from tigermatch.intake.drafting.roles import holds_slots, is_scale, role_of_people
from tigermatch.intake.mentions import Directory
from tigermatch.intake.options import split_cells
from tigermatch.intake.text import fold, whole_number
from tigermatch.intake.words import has_word, is_word

_CONSENTS = [Role.CONTACT, Role.TAKE_PART, Role.OPT_OUT]
_TOOLS_OWN = (Role.TIME, Role.METADATA, Role.RESPONSE_ID)
_QUIZ = 8  # so many balanced yes/no statements are the questionnaire itself
_MOST_FOR_FULL_SEARCH = 2000  # rows; beyond, a column of a few options is not searched for names


def find_doubts(form: Form) -> None:
    judge = _Judge(form)
    for finding in form.findings:
        if not finding.role and not finding.owner and not finding.parts:
            judge.look_for_people(finding)
    for finding in form.findings:
        if finding.is_plain:
            finding.doubts = list(dict.fromkeys(judge.doubts(finding)))
    _doubt_lone_wishes(form)
    if side := form.one(Role.SIDE):
        _set_aside_one_sided(form, side)


class _Judge:
    def __init__(self, form: Form) -> None:
        self._form = form
        self._has_age = bool(form.one(Role.AGE))
        asked = [f.name for f in form.findings if f.titled and f.role not in _TOOLS_OWN]
        known = headers.language_is_known(asked)
        self._readable = any(map(_has_known_words, form.findings)) if known is None else known
        balanced = [f for f in form.findings if shapes.are_yes_or_no(f.cells) and not _lopsided(f)]
        self._is_quiz = len(balanced) >= _QUIZ

    def doubts(self, finding: Finding) -> Iterator[Role]:
        if holds_slots(finding):
            busy = mentions("hint_busy", finding.name)
            yield from (Role.BUSY, Role.SLOTS) if busy else (Role.SLOTS, Role.BUSY)
            return
        yield from self._about_age(finding)
        yield from self._about_sides(finding)
        if shapes.are_yes_or_no(finding.cells, finding.name):
            yield from self._about_yes_or_no(finding)
        else:
            yield from self._about_options(finding)

    def _about_age(self, finding: Finding) -> Iterator[Role]:
        name, cells = finding.name, finding.cells
        numeric = shapes.share(cells, lambda cell: re.search(r"\d", cell)) > 0.5
        on_age = mentions("hint_age", name) or asks_for("header_age", name)
        wish = any(mentions(hint, name) for hint in ("hint_seeking", "hint_partner", "hint_gap"))
        limit = any(mentions(hint, name) for hint in ("hint_least", "hint_most"))
        opinion = (is_scale(finding) and not numeric) or mentions("hint_importance", name)
        if on_age and (wish or limit) and cells and not opinion:
            ages = shapes.could_be_ages(cells) and "steps" in (finding.question or {})
            yield from [Role.LEAST_AGE, Role.MOST_AGE] if ages else [Role.AGE_WISH]
        elif not self._has_age and cells:
            measure = mentions("hint_measure", name) and not on_age
            dated = mentions("hint_birth", name) and numeric and not is_scale(finding)
            if (shapes.could_be_births(cells) and not measure) or dated:
                yield Role.BIRTH
            elif asks_for("header_age", name) or (shapes.could_be_ages(cells) and not measure):
                yield Role.AGE
            elif _options(finding) <= 3 and any(
                mentions("hint_of_age", text) for text in (name, *list(cells)[:3])
            ):
                yield Role.OF_AGE

    def _about_sides(self, finding: Finding) -> Iterator[Role]:
        form, kind = self._form, (finding.question or {}).get("type")
        few = 2 <= _options(finding) <= 4 and 2 * finding.cells.total() > form.rows
        two = few and _options(finding) <= 3 and (kind == "single" or _are_codes(finding))
        if form.purpose == "mentoring" and not form.one(Role.SIDE) and two:
            yield Role.SIDE
        if shapes.are_genders(finding.cells) and not form.one(Role.SEEKING):
            yield Role.SEEKING
        elif asks_for("header_gender", finding.name) and finding.cells:
            yield Role.GENDER
        elif form.purpose in ("dating", "roommates") and not self._can_read(finding):
            if few and (kind == "single" or _are_codes(finding)) and not form.one(Role.GENDER):
                yield Role.GENDER
            chooses = kind == "multi" or (few and kind == "single")
            if chooses and form.purpose == "dating" and not form.one(Role.SEEKING):
                yield Role.SEEKING

    def _about_yes_or_no(self, finding: Finding) -> Iterator[Role]:
        """A yes or no is an answer to score only if it is plainly a fact about oneself."""
        name, said = finding.name, " / ".join(shapes.answers(finding.cells))
        demands = any(mentions(hint, name) for hint in ("deal_breaker", "hint_demand"))
        demands = demands or has_word("deal_breaker", said)
        permits = mentions("hint_permission", name) or _speaks_of_consent(said, finding)
        on_partner = mentions("hint_partner", name)
        if not (demands or permits or on_partner):
            if {"accept_column", "importance_column"} & (finding.question or {}).keys():
                return
            own_fact = mentions("hint_own_fact", name)
            topic = self._can_read(finding) and (headers.is_label(name) or self._is_quiz)
            nearly_all = _lopsided(finding) and (_yes_share(finding) > 0.5 or not topic)
            if (own_fact and not (nearly_all and _may_be_consent(finding))) or (
                topic and not nearly_all
            ):
                return
        if permits and not demands:
            yield from _CONSENTS
            yield from [Role.DEAL_BREAKER] * (not mentions("consent", name))
        else:
            yield Role.DEAL_BREAKER
            yield from _CONSENTS * (permits or not mentions("deal_breaker", name))

    def _about_options(self, finding: Finding) -> Iterator[Role]:
        name, options = finding.name, _options(finding)
        if not finding.cells:
            return
        said = " / ".join(list(shapes.answers(finding.cells))[:8]) if options <= 8 else ""
        several = (finding.question or {}).get("type") == "multi"
        agreements = shapes.are_agreements(finding.cells)
        numbers = shapes.share(finding.cells, str.isdigit) == 1
        graded = (is_scale(finding) or agreements or numbers) and not _are_codes(finding)
        if mentions("deal_breaker", name) or has_word("deal_breaker", said):
            yield Role.DEAL_BREAKER
        elif not graded and options <= 4 and mentions("hint_partner", f"{name} {said}"):
            texts = shapes.answers(finding.cells)
            yield from [Role.DEAL_BREAKER] * any(has_word("hint_demand", text) for text in texts)
        if graded:
            words = sum(mentions(word, name) for word in ("consent", "contact", "opt_out"))
            yield from _CONSENTS * (words > (0 if agreements and options <= 2 else 1))
        elif options <= 6 and (mentions("consent", name) or mentions("opt_out", name)):
            yield from _CONSENTS
        elif options <= 3 and not several and self._may_grant(finding, said):
            yield from [*_CONSENTS, Role.DEAL_BREAKER]
        if (mentions("hint_available", name) and not graded) or (several and not self._readable):
            yield from (Role.SLOTS, Role.BUSY)

    def _may_grant(self, finding: Finding, said: str) -> bool:
        """Whether a few options that are no plain yes or no could stand for one."""
        if _speaks_of_consent(said, finding) or has_word("hint_permission", said):
            return True
        if _options(finding) > 2:
            return False
        mark = len(said) == 1 or len(said.split()) > 2  # a cross, or a statement to tick
        ticked = _options(finding) == 1 and mark and not said.isdigit()
        asked = mentions("hint_permission", finding.name) or mentions("hint_demand", finding.name)
        unread = not self._readable or (headers.is_code(finding.name) and _are_codes(finding))
        return bool(asked or unread or (ticked and not mentions("hint_own_fact", finding.name)))

    def _can_read(self, finding: Finding) -> bool:
        return self._readable and not headers.is_code(finding.name)

    def look_for_people(self, finding: Finding) -> None:
        """A column that names other respondents is a request or a block list."""
        stated = role_of_people(finding.name)
        if self._names_others(finding):
            finding.question, finding.role = None, stated
            likelier = [Role.AVOID, Role.REQUEST]
            if not any(mentions(word, finding.name) for word in ("negation", "hint_busy")):
                likelier.reverse()
            finding.doubts = [] if stated else likelier + finding.doubts
        elif not finding.question and (stated or mentions("hint_names_people", finding.name)):
            finding.doubts += [Role.AVOID, Role.REQUEST]

    def _names_others(self, finding: Finding) -> bool:
        hinted = mentions("hint_third_party", finding.name)
        few = self._form.rows > _MOST_FOR_FULL_SEARCH and len(finding.cells) < 50
        worded = is_scale(finding) and "options" in (finding.question or {})
        if worded or (few and finding.question) or shapes.are_yes_or_no(finding.cells):
            return False
        # Small numbers and letters are answers, whatever the ids are.
        numbers_count = role_of_people(finding.name) or (hinted and not is_scale(finding))
        given = [cell for cell in shapes.answers(finding.cells) if not is_word("nothing", cell)]
        searched = [
            cell for cell in given if numbers_count or len(cell) > (3 if cell[0].isdigit() else 1)
        ]
        naming = sum(self._names_another(finding, cell, cell) for cell in searched)
        if finding.question and not hinted:
            return 2 * naming > len(given)
        full_names = (
            self._names_another(finding, cell, " ".join(words))
            for cell in searched
            for words in pairwise(re.findall(r"[^\W\d_]{2,}", cell[:1000]))
        )
        addressed = any("@" in c and self._names_another(finding, c, c) for c in searched)
        return naming > (0 if hinted else len(given) / 3) or addressed or any(full_names)

    def _names_another(self, finding: Finding, cell: str, text: str) -> bool:
        """Whether a text from a cell surely names someone who did not write that cell."""
        if not (named := self._directory.find(text[:1000]).sure):
            return False
        column = finding.column
        return any(column.cells[column.codes[row]] != cell for row in named)

    @cached_property
    def _directory(self) -> Directory:
        form = self._form
        keys = [
            f for role in (Role.ID, Role.EMAIL) for f in form.perhaps(role) + form.all(role)[1:]
        ]
        names = [finding.column for finding in form.all(Role.NAME)]
        return Directory([finding.column for finding in keys], names)


def _has_known_words(finding: Finding) -> bool:
    """Evidence of the language, for a form whose headers are all short."""
    if finding.role in (Role.AGE, Role.GENDER) or has_word("common_words", finding.name):
        return True
    worded = shapes.share(finding.cells, lambda cell: not re.search(r"\d", cell)) > 0.5
    both = any(map(is_yes, shapes.answers(finding.cells))) and any(
        map(is_no, shapes.answers(finding.cells))
    )
    return worded and (is_scale(finding) or both)


def _options(finding: Finding) -> int:
    return len(set(map(fold, shapes.answers(finding.cells))))


def _are_codes(finding: Finding) -> bool:
    """Such as 1 for yes and 2 for no."""
    return all(whole_number(cell) in (0, 1, 2) for cell in shapes.answers(finding.cells))


def _yes_share(finding: Finding) -> float:
    return shapes.share(finding.cells, lambda cell: is_yes(cell, finding.name))


def _lopsided(finding: Finding) -> bool:
    """Nearly everyone consents, and few opt out: all but a tenth, or all but one of several."""
    most = max(_yes_share(finding), shapes.share(finding.cells, is_no))
    people = finding.cells.total()
    return most >= 0.9 or (people > 5 and round(most * people) == people - 1)


def _may_be_consent(finding: Finding) -> bool:
    """Nearly all of many people said yes, as to "Have you signed the form?"."""
    return _yes_share(finding) >= 0.9 and finding.cells.total() >= 10 and _options(finding) > 1


def _speaks_of_consent(said: str, finding: Finding) -> bool:
    agreeing = any(has_word("agreement", c) and is_yes(c) for c in shapes.answers(finding.cells))
    return agreeing or any(has_word(word, said) for word in ("consent", "contact", "opt_out"))


def _doubt_lone_wishes(form: Form) -> None:
    """A wish about the partner needs the column that it is about."""
    for wish, subject in (
        (Role.SEEKING, Role.GENDER),
        (Role.LEAST_AGE, Role.AGE),
        (Role.MOST_AGE, Role.AGE),
    ):
        own = form.one(subject)
        bands = own and subject is Role.AGE and shapes.share(own.cells, _is_band) > 0.3
        for k, finding in enumerate(form.all(wish)):
            if not own or bands or k:
                finding.role, finding.doubts = None, [Role.AGE_WISH if bands else wish]


def _is_band(cell: str) -> bool:
    return bool(re.search(r"\d ?[-–+]|[<>]|\d \w+ \d", cell))


def _set_aside_one_sided(form: Form, side: Finding) -> None:
    """Partners are of opposite sides, so a question that one side alone answered scores nothing."""
    if form.purpose not in (None, "mentoring"):
        return
    answered = side.column.values(fold, object)
    mentor, mentee = (answered == fold(name) for name in shapes.sides_in(side.cells))
    only: dict[bool, list[Finding]] = {True: [], False: []}
    for finding in form.findings:
        given = finding.column.values(bool, bool) if finding.question else np.zeros(form.rows, bool)
        mentors, mentees = given[mentor].mean(), given[mentee].mean()
        if finding.scored and 10 * min(mentors, mentees) < max(mentors, mentees):
            only[bool(mentors > mentees)].append(finding)
    items = {finding: _items(finding) for findings in only.values() for finding in findings}
    for of_mentors, findings in only.items():
        for finding in findings:
            counts = of_mentors and "max" in (finding.question or {})
            if any(items[finding] & items[other] for other in only[not of_mentors]):
                finding.doubts.append(Role.WANT_OR_OFFER)
            elif counts and not form.one(Role.CAPACITY):
                finding.doubts.append(Role.CAPACITY)
            who = "mentors" if of_mentors else "mentees"
            finding.question, finding.words = None, f"answered by {who} alone, so it scores nothing"


def _items(finding: Finding) -> set[str]:
    """The options of a choice; none for a scale, whose steps any two columns share."""
    if "type" not in (finding.question or {}) or shapes.are_yes_or_no(finding.cells):
        return set()
    return {
        fold(item)
        for items in split_cells(shapes.answers(finding.cells)).values()
        for item in items
    }
