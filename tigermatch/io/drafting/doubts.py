"""What a column may be, where a wrong guess could hurt someone.

The cells say what is possible. A header that `init` can read then clears the column or adds to the
doubt, and one that it cannot read clears nothing.
"""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from tigermatch.io.drafting import headers, shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions
from tigermatch.io.drafting.roles import has_several_yeses, holds_slots, is_scale
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.options import split_cells
from tigermatch.text.words import bare, has_word, is_word, pattern
from tigermatch.text.yes_no import is_no, is_yes

_CONSENTS = [Role.CONTACT, Role.TAKE_PART, Role.OPT_OUT]
_TOOLS_OWN = (Role.TIME, Role.METADATA, Role.RESPONSE_ID)
_QUIZ = 8  # so many balanced yes/no statements are the questionnaire itself
_BATTERY = 3  # so many columns with the same options are statements that are rated on one scale
_ENOUGH = 20  # among fewer people, any two options are often chosen unevenly
_MOST = 0.75  # a consent gets one answer from at least this share of people


def find_doubts(form: Form) -> None:
    judge = _Judge(form)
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
        self._uses_of = Counter(frozenset(shapes.options(f.cells)) for f in form.findings)
        agreements = [f for f in form.findings if shapes.are_agreements(f.cells)]
        self._rates_agreement = len(agreements) >= _BATTERY or not all(map(_is_two_way, agreements))

    def doubts(self, finding: Finding) -> Iterator[Role]:
        if holds_slots(finding):
            busy = mentions("hint_busy", finding.name)
            yield from (Role.BUSY, Role.SLOTS) if busy else (Role.SLOTS, Role.BUSY)
            return
        yield from self._about_age(finding)
        if not finding.question and mentions("hint_free_text", finding.name):
            yield from [Role.OPT_OUT] * any(map(_withdraws, shapes.answers(finding.cells)))
            return
        yield from self._about_sides(finding)
        two_way = _is_two_way(finding) and (_is_one_sided(finding) or not self._rates_agreement)
        if two_way or shapes.are_yes_or_no(finding.cells, finding.name):
            yield from self._about_yes_or_no(finding)
        else:
            yield from self._about_options(finding)

    def _about_age(self, finding: Finding) -> Iterator[Role]:
        name, cells = finding.name, finding.cells
        numeric = shapes.share(cells, lambda cell: re.search(r"\d", cell)) > 0.5
        on_age = mentions("hint_age", name) or asks_for("header_age", name)
        wish = any(mentions(hint, name) for hint in ("hint_seeking", "hint_partner", "hint_gap"))
        limit = any(mentions(hint, name) for hint in ("hint_least", "hint_most"))
        stated = mentions("hint_statement", name) and not mentions("unit_years", name)
        rated = self._is_graded(finding) and (not numeric or (stated and is_scale(finding)))
        opinion = rated or mentions("hint_importance", name)
        if on_age and (wish or limit) and cells and not opinion:
            ages = shapes.could_be_ages(cells) and "steps" in (finding.question or {})
            yield from [Role.LEAST_AGE, Role.MOST_AGE] if ages else [Role.AGE_WISH]
        elif not self._has_age and cells:
            measure = mentions("hint_measure", name) and not on_age
            dated = mentions("hint_birth", name) and numeric and not is_scale(finding)
            if (shapes.could_be_births(cells) and not measure) or dated:
                yield Role.BIRTH
            elif (
                asks_for("header_age", name)
                or (shapes.could_be_ages(cells) and not measure)
                or (on_age and numeric and not is_scale(finding))
            ):
                yield Role.AGE
            elif _may_tell_minors(finding):
                yield Role.OF_AGE

    def _about_sides(self, finding: Finding) -> Iterator[Role]:
        form, kind = self._form, (finding.question or {}).get("type")
        options = shapes.options(finding.cells)
        few = 2 <= len(options) <= 4 and 2 * finding.cells.total() > form.rows
        single = few and (kind == "single" or _are_codes(finding) or not finding.question)
        if form.purpose == "mentoring" and not form.one(Role.SIDE) and single and len(options) <= 3:
            yield Role.SIDE
        if shapes.are_genders(finding.cells) and not form.one(Role.SEEKING):
            yield Role.SEEKING
        elif asks_for("header_gender", finding.name) and finding.cells:
            yield Role.GENDER
        elif form.purpose in ("dating", "roommates"):
            unread = not self._can_read(finding)
            # Titles, pronouns and halls tell a gender too.
            label = headers.is_label(finding.name) and not shapes.are_yes_or_no(finding.cells)
            gendered = any(has_word(word, " / ".join(options)) for word in ("women", "men"))
            if single and (unread or label or gendered) and not form.one(Role.GENDER):
                yield Role.GENDER
            chooses = (unread or label) and (kind == "multi" or (few and kind == "single"))
            if chooses and form.purpose == "dating" and not form.one(Role.SEEKING):
                yield Role.SEEKING

    def _about_yes_or_no(self, finding: Finding) -> Iterator[Role]:
        """A yes or no is an answer to score only if it is plainly a fact about oneself."""
        name, said = finding.name, " / ".join(shapes.answers(finding.cells))
        demands = any(mentions(hint, name) for hint in ("deal_breaker", "hint_demand"))
        demands = demands or has_word("deal_breaker", said)
        permits = mentions("hint_permission", name) or _speaks_of_consent(said, finding)
        permits = permits or has_several_yeses(finding)
        on_partner = mentions("hint_partner", name)
        if not (demands or permits or on_partner):
            if {"accept_column", "importance_column"} & (finding.question or {}).keys():
                return
            own_fact = mentions("hint_own_fact", name)
            topic = self._can_read(finding) and (headers.is_label(name) or self._is_quiz)
            # A word or two, such as `Active`, says too little to clear what most said yes to.
            terse = len(re.findall(r"\w{2,}", name)) < 3
            usual = _yes_share(finding) >= (_MOST if terse or _lopsided(finding) else 1)
            if (own_fact and not _may_be_consent(finding)) or (topic and not usual):
                return
        if permits and not demands:
            yield from _CONSENTS
            yield from [Role.DEAL_BREAKER] * (not mentions("consent", name))
        else:
            yield Role.DEAL_BREAKER
            yield from _CONSENTS * (permits or not mentions("deal_breaker", name))

    def _about_options(self, finding: Finding) -> Iterator[Role]:
        name, options = finding.name, len(shapes.options(finding.cells))
        if not finding.cells:
            return
        said = " / ".join(list(shapes.answers(finding.cells))[:8]) if _options(finding) <= 8 else ""
        kind, graded = (finding.question or {}).get("type"), self._is_graded(finding)
        if mentions("deal_breaker", name) or has_word("deal_breaker", said):
            yield Role.DEAL_BREAKER
        elif not is_scale(finding) and mentions("hint_partner", f"{name} {said}"):
            texts = shapes.answers(finding.cells) if options <= 4 else ()
            demands = any(has_word("hint_demand", text) for text in texts)
            negated = any(has_word("refusal_title", text) for text in (name, *texts))
            refuses = kind and negated and mentions("hint_partner", name)
            if (demands or refuses) and not (graded and options > 3):
                yield Role.DEAL_BREAKER
        if graded:
            words = sum(mentions(word, name) for word in ("consent", "contact", "opt_out"))
            two_way = shapes.are_agreements(finding.cells) and options <= 2
            shared = all(
                mentions(word, name) for word in ("contact", "own_details", "hint_partner")
            )
            yield from _CONSENTS * (shared or words > (0 if two_way else 1))
            return
        if mentions("consent", name) or mentions("opt_out", name) or _offers_a_way_out(finding):
            yield from _CONSENTS
        elif kind != "multi" and self._may_grant(finding):
            yield from [*_CONSENTS, Role.DEAL_BREAKER]
        unread = self._is_foreign(finding) and (kind == "multi" or (kind and 3 < options <= 7))
        if mentions("hint_available", name) or (kind and mentions("hint_when", name)) or unread:
            yield from (Role.SLOTS, Role.BUSY)

    def _is_graded(self, finding: Finding) -> bool:
        """Whether it is a scale, perhaps in words that are unknown but that others share."""
        options = frozenset(shapes.options(finding.cells))
        single = (finding.question or {}).get("type") == "single"
        shared = single and len(options) > 2 and self._uses_of[options] >= _BATTERY
        numbers = shapes.share(finding.cells, str.isdigit) == 1
        known = is_scale(finding) or shapes.are_agreements(finding.cells) or numbers
        negated = {pattern("negation").sub("", bare(option)).strip() for option in options}
        going_or_not = len(options) == 2 and len(negated) == 1
        return shared or (known and not _are_codes(finding) and not going_or_not)

    def _may_grant(self, finding: Finding) -> bool:
        """Whether a few options that are no plain yes or no could stand for one."""
        name, options = finding.name, shapes.options(finding.cells)
        if len(options) > 3 or (_options(finding) > 3 and not finding.question):
            return False
        said = " / ".join(options)
        if _speaks_of_consent(said, finding) or has_word("hint_permission", said):
            return True
        if self._is_foreign(finding):
            return True
        if len(options) > 2:
            return False
        mark = len(said) == 1 or len(said.split()) > 2  # a cross, or a statement to tick
        ticked = len(options) == 1 and mark and not said.isdigit()
        two = len(options) == 2 and not _are_codes(finding)
        refusal = two and any(is_yes(option) or shapes.refuses(option) for option in options)
        telling = two and finding.cells.total() >= _ENOUGH and not _names_an_option(finding)
        one_sided = telling and _is_one_sided(finding)
        asked = mentions("hint_permission", name) or mentions("hint_demand", name)
        if asked or (headers.is_code(name) and _are_codes(finding)):
            return True
        return (ticked or refusal or one_sided) and not mentions("hint_own_fact", name)

    def _can_read(self, finding: Finding) -> bool:
        return not self._is_foreign(finding) and not headers.is_code(finding.name)

    def _is_foreign(self, finding: Finding) -> bool:
        return not self._readable or headers.is_foreign_question(finding.name)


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


def _withdraws(comment: str) -> bool:
    """In a comment box, a bare "no" only says that there is nothing to add."""
    on_consent = has_word("hint_taking_part", comment) or has_word("contact", comment)
    return has_word("withdrawal", comment) or (on_consent and has_word("negation", comment))


def _offers_a_way_out(finding: Finding) -> bool:
    """Whether one of a few options says that someone has left, or keeps their details back."""
    options = shapes.options(finding.cells)
    return len(options) <= 8 and any(
        is_word("account_closed", option)
        or (has_word("contact", option) and shapes.refuses(option))
        for option in options
    )


def _is_two_way(finding: Finding) -> bool:
    """Whether the options are a bare "Agree" and "Disagree", which may be a yes and a no."""
    options = shapes.options(finding.cells)
    return all(is_word("agree_or_disagree", option) for option in options) and 0 < len(options) <= 2


def _is_one_sided(finding: Finding) -> bool:
    return shapes.commonest_share(finding.cells) >= _MOST


def _names_an_option(finding: Finding) -> bool:
    """As the header `Cats or dogs?` does."""
    words = set(re.findall(r"\w{3,}", headers.title(finding.name)))
    either = mentions("and_or", finding.name) or re.search(r" - |/| vs", finding.name)
    said = " ".join(map(headers.title, shapes.options(finding.cells)))
    return bool(either) and not words.isdisjoint(re.findall(r"\w{3,}", said))


def _may_tell_minors(finding: Finding) -> bool:
    """As a stage of school does, or a parent's name that only minors give."""
    name, options = finding.name, shapes.options(finding.cells)
    few = len(options) <= 3
    if mentions("hint_of_age", name) and (few or not finding.question):
        return True
    if few and any(mentions("hint_of_age", option) for option in options):
        return True
    pupils = finding.question and any(has_word("hint_school", option) for option in options)
    school = mentions("hint_school", name) and finding.question and not is_scale(finding)
    return bool(pupils or school or asks_for("hint_school", name)) and not mentions(
        "hint_education", name
    )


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
