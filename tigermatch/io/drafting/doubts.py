"""Finds the columns that `init` must ask about, because a wrong guess could hurt someone.

A doubt is a role that a column may have, such as a consent, an age or a deal-breaker. The cells
decide which roles are possible. A header that `init` understands can then remove a doubt or add
one. A header in an unknown language, or a code such as `Q7`, removes none.
"""

import re
from collections import Counter
from collections.abc import Iterator

from tigermatch.io.drafting import headers, shapes
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, mentions, mentions_any
from tigermatch.io.drafting.limits import are_gaps
from tigermatch.io.drafting.roles import has_several_yeses, holds_slots, is_scale
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.words import bare, has_word, is_word, pattern
from tigermatch.text.yes_no import is_no, is_yes

_CONSENTS = [Role.CONTACT, Role.TAKE_PART, Role.OPT_OUT]
_FORM_TOOL_ROLES = (Role.TIME, Role.METADATA, Role.RESPONSE_ID)
_QUIZ_COLUMNS = 8  # with this many evenly answered yes/no columns, they are the questionnaire
_SCALE_COLUMNS = 3  # this many columns with the same options are statements rated on one scale
_ENOUGH_PEOPLE = 20  # among fewer, two options are often chosen unevenly by chance
_CONSENT_SHARE = 0.75  # at least this share of people give the same answer to a consent
_FEW_OPTIONS = 8  # a column with more is not searched for an option that opts out or vetoes


def find_doubts(form: Form) -> None:
    """Set the `doubts` of each column that has no sure role."""
    finder = _DoubtFinder(form)
    for finding in form.findings:
        if finding.is_plain:
            finding.doubts = list(dict.fromkeys(finder.doubts(finding)))
    _doubt_unusable_wishes(form)
    _unscore_one_side_questions(form)


class _DoubtFinder:
    """Judges one column at a time, with the help of some facts about the whole form."""

    def __init__(self, form: Form) -> None:
        self._form, findings = form, form.findings
        age = form.one(Role.AGE)
        self._has_age, self._side_with_age = bool(age), age and form.only_side(age)
        asked = [f.name for f in findings if f.titled and f.role not in _FORM_TOOL_ROLES]
        known = headers.language_is_known(asked)
        self._language_is_known = any(map(_has_known_words, findings)) if known is None else known
        even = [f for f in findings if shapes.are_yes_or_no(f.cells) and not _is_near_unanimous(f)]
        self._is_quiz = len(even) >= _QUIZ_COLUMNS
        self._columns_with_options = Counter(frozenset(shapes.options(f.cells)) for f in findings)
        agreements = [f for f in findings if shapes.are_agreements(f.cells)]
        self._has_agreement_scale = len(agreements) >= _SCALE_COLUMNS or not all(
            map(_is_agree_or_disagree, agreements)
        )

    def doubts(self, finding: Finding) -> Iterator[Role]:
        """The roles that the column may have, the likeliest first. One may come twice."""
        if holds_slots(finding):
            busy = mentions("hint_busy", finding.name)
            yield from (Role.BUSY, Role.SLOTS) if busy else (Role.SLOTS, Role.BUSY)
            return
        yield from self._age_doubts(finding)
        if not finding.question and mentions("hint_free_text", finding.name):
            if any(map(_withdraws, shapes.answers(finding.cells))):
                yield Role.OPT_OUT
            return
        if self._may_be_side(finding):
            yield Role.SIDE
        yield from self._gender_doubts(finding)
        if self._is_yes_or_no(finding):
            yield from self._yes_or_no_doubts(finding)
        else:
            yield from self._option_doubts(finding)

    # Ages

    def _age_doubts(self, finding: Finding) -> Iterator[Role]:
        if not finding.cells:
            return
        if self._is_age_wish(finding):
            if shapes.could_be_ages(finding.cells) and "steps" in (finding.question or {}):
                yield from (Role.LEAST_AGE, Role.MOST_AGE)
            else:
                yield Role.AGE_GAP if are_gaps(finding) else Role.AGE_WISH
        elif not self._age_is_known(finding) and (role := _own_age_role(finding)):
            yield role

    def _age_is_known(self, finding: Finding) -> bool:
        """Whether those who answered gave their age elsewhere. Perhaps only one side did."""
        if self._side_with_age:
            return self._form.only_side(finding) == self._side_with_age
        return self._has_age

    def _is_age_wish(self, finding: Finding) -> bool:
        """Whether it limits the partner's age. An opinion, as on "Age gaps matter", does not."""
        name = finding.name
        wishes = ("hint_seeking", "hint_partner", "hint_gap", "hint_least", "hint_most")
        if not _is_about_age(name) or not mentions_any(name, *wishes):
            return False
        statement = mentions("hint_statement", name) and not mentions("unit_years", name)
        rated = self._is_rating(finding) and (
            not _mostly_has_digits(finding) or (statement and is_scale(finding))
        )
        return not rated and not mentions("hint_importance", name)

    # Sides and genders

    def _may_be_side(self, finding: Finding) -> bool:
        """Whether it could tell mentors from mentees, in a form that has no such column yet."""
        return (
            self._form.purpose == "mentoring"
            and not self._form.one(Role.SIDE)
            and self._is_one_of_few(finding)
            and len(shapes.options(finding.cells)) <= 3
        )

    def _gender_doubts(self, finding: Finding) -> Iterator[Role]:
        if shapes.are_genders(finding.cells) and not self._form.one(Role.SEEKING):
            yield Role.SEEKING
        elif asks_for("header_gender", finding.name) and finding.cells:
            yield Role.GENDER
        elif self._form.purpose in ("dating", "roommates"):
            yield from self._unrecognised_gender_doubts(finding)

    def _unrecognised_gender_doubts(self, finding: Finding) -> Iterator[Role]:
        """Where gender matters, options that `init` does not know may still be genders."""
        form, kind = self._form, _type_of(finding)
        # A short header may be over titles, pronouns or halls, which also tell a gender.
        label = headers.is_label(finding.name) and not shapes.are_yes_or_no(finding.cells)
        vague = label or not self._understands_header(finding)
        options = " / ".join(shapes.options(finding.cells))
        gendered = has_word("women", options) or has_word("men", options)
        if (vague or gendered) and self._is_one_of_few(finding) and not form.one(Role.GENDER):
            yield Role.GENDER
        choice = kind == "multi" or (kind == "single" and self._has_few_options(finding))
        if vague and choice and form.purpose == "dating" and not form.one(Role.SEEKING):
            yield Role.SEEKING

    def _has_few_options(self, finding: Finding) -> bool:
        """Whether it has two to four options, and most people answered it."""
        answered = 2 * finding.cells.total() > self._form.rows
        return answered and 2 <= len(shapes.options(finding.cells)) <= 4

    def _is_one_of_few(self, finding: Finding) -> bool:
        single = _type_of(finding) == "single" or _are_codes(finding) or not finding.question
        return single and self._has_few_options(finding)

    # Consents and deal-breakers in a column of yes and no

    def _is_yes_or_no(self, finding: Finding) -> bool:
        """A bare "Agree" and "Disagree" count too, unless they seem to be steps of a scale."""
        if shapes.are_yes_or_no(finding.cells, finding.name):
            return True
        return _is_agree_or_disagree(finding) and (
            _one_answer_dominates(finding) or not self._has_agreement_scale
        )

    def _yes_or_no_doubts(self, finding: Finding) -> Iterator[Role]:
        """A yes or no is scored without asking only if it is plainly a fact about oneself."""
        name, answers = finding.name, " / ".join(shapes.answers(finding.cells))
        demands = mentions_any(name, "deal_breaker", "hint_demand")
        demands = demands or has_word("deal_breaker", answers)
        permits = (
            mentions("hint_permission", name)
            or _speaks_of_consent(answers, finding)
            or has_several_yeses(finding)
        )
        hinted = demands or permits or mentions("hint_partner", name)
        if not hinted and self._is_fact_about_oneself(finding):
            return
        if permits and not demands:
            yield from _CONSENTS
            if not mentions("consent", name):
                yield Role.DEAL_BREAKER
        else:
            yield Role.DEAL_BREAKER
            if permits or not mentions("deal_breaker", name):
                yield from _CONSENTS

    def _is_fact_about_oneself(self, finding: Finding) -> bool:
        name = finding.name
        if {"accept_column", "importance_column"} & (finding.question or {}).keys():
            return True
        if mentions("hint_own_fact", name) and not _nearly_all_said_yes(finding):
            return True
        topic = self._understands_header(finding) and (headers.is_label(name) or self._is_quiz)
        # A word or two, such as `Active`, says too little to rule out a consent if most said yes.
        terse = len(re.findall(r"\w{2,}", name)) < 3
        suspicious_share = _CONSENT_SHARE if terse or _is_near_unanimous(finding) else 1
        return topic and _yes_share(finding) < suspicious_share

    # Consents, deal-breakers and time slots in a column of other options

    def _option_doubts(self, finding: Finding) -> Iterator[Role]:
        if not finding.cells:
            return
        is_rating = self._is_rating(finding)
        if _options_may_veto(finding, is_rating):
            yield Role.DEAL_BREAKER
        if is_rating:
            if _rating_may_be_consent(finding):
                yield from _CONSENTS
            return
        if mentions_any(finding.name, "consent", "opt_out") or _has_opt_out_option(finding):
            yield from _CONSENTS
        elif _type_of(finding) != "multi" and self._may_mean_yes_or_no(finding):
            yield from (*_CONSENTS, Role.DEAL_BREAKER)
        if self._may_be_slots(finding):
            yield from (Role.SLOTS, Role.BUSY)

    def _is_rating(self, finding: Finding) -> bool:
        """Whether it is a scale. Unknown options are one if several columns share them."""
        options = frozenset(shapes.options(finding.cells))
        shared = self._columns_with_options[options] >= _SCALE_COLUMNS
        if shared and _type_of(finding) == "single" and len(options) > 2:
            return True
        numbers = shapes.share(finding.cells, str.isdigit) == 1
        known = is_scale(finding) or shapes.are_agreements(finding.cells) or numbers
        # "Going" and "Not going" have an order, but are a yes and a no.
        without_negation = {pattern("negation").sub("", bare(o)).strip() for o in options}
        yes_and_no = len(options) == 2 and len(without_negation) == 1
        return known and not _are_codes(finding) and not yes_and_no

    def _may_mean_yes_or_no(self, finding: Finding) -> bool:
        """Whether up to three options, which are not a plain yes and no, could stand for them."""
        name, options = finding.name, shapes.options(finding.cells)
        if len(options) > 3 or (_distinct_answers(finding) > 3 and not finding.question):
            return False
        text = " / ".join(options)
        if _speaks_of_consent(text, finding) or has_word("hint_permission", text):
            return True
        if self._is_foreign(finding):
            return True
        if len(options) > 2:
            return False
        if mentions_any(name, "hint_permission", "hint_demand"):
            return True
        if headers.is_code(name) and _are_codes(finding):
            return True
        if mentions("hint_own_fact", name):
            return False
        return _is_checkbox(options) or _two_options_may_be_consent(finding)

    def _may_be_slots(self, finding: Finding) -> bool:
        name, kind = finding.name, _type_of(finding)
        if mentions("hint_available", name) or (kind and mentions("hint_when", name)):
            return True
        # In an unknown language, any multi-select or choice of four to seven could be days.
        like_days = kind is not None and 3 < len(shapes.options(finding.cells)) <= 7
        return self._is_foreign(finding) and (kind == "multi" or like_days)

    def _understands_header(self, finding: Finding) -> bool:
        return not self._is_foreign(finding) and not headers.is_code(finding.name)

    def _is_foreign(self, finding: Finding) -> bool:
        return not self._language_is_known or headers.is_foreign_question(finding.name)


# Tests of one column that need nothing from the rest of the form.


def _type_of(finding: Finding) -> str | None:
    """`single` or `multi` for a choice question; None for any other column."""
    return (finding.question or {}).get("type")


def _is_about_age(header: str) -> bool:
    return mentions("hint_age", header) or asks_for("header_age", header)


def _mostly_has_digits(finding: Finding) -> bool:
    return shapes.share(finding.cells, lambda cell: re.search(r"\d", cell)) > 0.5


def _own_age_role(finding: Finding) -> Role | None:
    """How the column may give the respondent's own age, if at all."""
    name, cells = finding.name, finding.cells
    other_measure = mentions("hint_measure", name) and not _is_about_age(name)
    numbers = _mostly_has_digits(finding) and not is_scale(finding)
    if shapes.could_be_births(cells) and not other_measure:
        return Role.BIRTH
    if numbers and mentions("hint_birth", name):
        return Role.BIRTH
    if shapes.could_be_ages(cells) and not other_measure:
        return Role.AGE
    if asks_for("header_age", name) or (numbers and _is_about_age(name)):
        return Role.AGE
    return Role.OF_AGE if _may_reveal_minors(finding) else None


def _may_reveal_minors(finding: Finding) -> bool:
    """Whether it may show who is a minor, as a stage of school or a guardian's name does."""
    name, options = finding.name, shapes.options(finding.cells)
    few = len(options) <= 3
    if mentions("hint_of_age", name) and (few or not finding.question):
        return True
    if few and any(mentions("hint_of_age", option) for option in options):
        return True
    if mentions("hint_education", name):  # past schooling says nothing of age
        return False
    if asks_for("hint_school", name):
        return True
    in_options = any(has_word("hint_school", option) for option in options)
    in_header = mentions("hint_school", name) and not is_scale(finding)
    return bool(finding.question) and (in_options or in_header)


def _options_may_veto(finding: Finding, is_rating: bool) -> bool:
    """Whether the header or an option may rule out some partners."""
    name, answers = finding.name, shapes.answers(finding.cells)
    few = _distinct_answers(finding) <= _FEW_OPTIONS
    text = " / ".join(list(answers)[:_FEW_OPTIONS]) if few else ""
    if mentions("deal_breaker", name) or has_word("deal_breaker", text):
        return True
    options = len(shapes.options(finding.cells))
    if is_scale(finding) or (is_rating and options > 3):
        return False
    if not mentions("hint_partner", f"{name} {text}"):
        return False
    searched = answers if options <= 4 else ()
    if any(has_word("hint_demand", answer) for answer in searched):
        return True
    refuses = any(has_word("refusal_title", part) for part in (name, *searched))
    return refuses and _type_of(finding) is not None and mentions("hint_partner", name)


def _rating_may_be_consent(finding: Finding) -> bool:
    """A rated statement needs stronger signs of consent in its header than a choice does."""
    name = finding.name
    if all(mentions(meaning, name) for meaning in ("contact", "own_details", "hint_partner")):
        return True
    signs = sum(mentions(meaning, name) for meaning in ("consent", "contact", "opt_out"))
    two_steps = shapes.are_agreements(finding.cells) and len(shapes.options(finding.cells)) <= 2
    return signs >= (1 if two_steps else 2)


def _is_checkbox(options: list[str]) -> bool:
    """Whether the only option is a mark such as `x`, or a statement to agree to."""
    if len(options) != 1 or options[0].isdigit():
        return False
    return len(options[0]) == 1 or len(options[0].split()) > 2


def _two_options_may_be_consent(finding: Finding) -> bool:
    """Whether one of two options agrees or refuses, or most of many people chose the same."""
    options = shapes.options(finding.cells)
    if len(options) != 2 or _are_codes(finding):
        return False
    if any(is_yes(option) or shapes.refuses(option) for option in options):
        return True
    many = finding.cells.total() >= _ENOUGH_PEOPLE
    return many and _one_answer_dominates(finding) and not _header_names_an_option(finding)


def _has_known_words(finding: Finding) -> bool:
    """Whether the column shows that the language is known, for a form with short headers."""
    if finding.role in (Role.AGE, Role.GENDER) or has_word("common_words", finding.name):
        return True
    worded = shapes.share(finding.cells, lambda cell: not re.search(r"\d", cell)) > 0.5
    both = any(map(is_yes, shapes.answers(finding.cells))) and any(
        map(is_no, shapes.answers(finding.cells))
    )
    return worded and (is_scale(finding) or both)


def _distinct_answers(finding: Finding) -> int:
    return len(set(map(fold, shapes.answers(finding.cells))))


def _are_codes(finding: Finding) -> bool:
    """Whether all answers are 0, 1 or 2, as where 1 stands for yes and 2 for no."""
    return all(whole_number(cell) in (0, 1, 2) for cell in shapes.answers(finding.cells))


def _withdraws(comment: str) -> bool:
    """Whether a comment withdraws. A bare "no" only says that there is nothing to add."""
    on_consent = has_word("hint_taking_part", comment) or has_word("contact", comment)
    return has_word("withdrawal", comment) or (on_consent and has_word("negation", comment))


def _has_opt_out_option(finding: Finding) -> bool:
    """Whether one of a few options says that someone has left, or refuses to be contacted."""
    options = shapes.options(finding.cells)
    return len(options) <= _FEW_OPTIONS and any(
        is_word("account_closed", option)
        or (has_word("contact", option) and shapes.refuses(option))
        for option in options
    )


def _is_agree_or_disagree(finding: Finding) -> bool:
    """Whether the options are a bare "Agree" and "Disagree", which may be a yes and a no."""
    options = shapes.options(finding.cells)
    return all(is_word("agree_or_disagree", option) for option in options) and 0 < len(options) <= 2


def _one_answer_dominates(finding: Finding) -> bool:
    return shapes.commonest_share(finding.cells) >= _CONSENT_SHARE


def _header_names_an_option(finding: Finding) -> bool:
    """Whether the header offers the options itself, as `Cats or dogs?` does."""
    words = set(re.findall(r"\w{3,}", headers.title(finding.name)))
    either = mentions("and_or", finding.name) or re.search(r" - |/| vs", finding.name)
    said = " ".join(map(headers.title, shapes.options(finding.cells)))
    return bool(either) and not words.isdisjoint(re.findall(r"\w{3,}", said))


def _yes_share(finding: Finding) -> float:
    return shapes.share(finding.cells, lambda cell: is_yes(cell, finding.name))


def _is_near_unanimous(finding: Finding) -> bool:
    """Whether nine in ten, or all but one of six or more, gave the same yes or no."""
    most = max(_yes_share(finding), shapes.share(finding.cells, is_no))
    people = finding.cells.total()
    return most >= 0.9 or (people > 5 and round(most * people) == people - 1)


def _nearly_all_said_yes(finding: Finding) -> bool:
    """Whether nine in ten of many people said yes, as to "Have you signed the form?"."""
    return (
        _yes_share(finding) >= 0.9
        and finding.cells.total() >= 10
        and _distinct_answers(finding) > 1
    )


def _speaks_of_consent(said: str, finding: Finding) -> bool:
    agreeing = any(has_word("agreement", c) and is_yes(c) for c in shapes.answers(finding.cells))
    return agreeing or any(has_word(word, said) for word in ("consent", "contact", "opt_out"))


# Checks across columns, once each has its doubts.


def _doubt_unusable_wishes(form: Form) -> None:
    """Turn a sure wish about the partner's gender or age into a doubt if no rule can use it.

    That is so if the column that it is about is missing or holds bands of ages, or if a fuller
    column has the same role.
    """
    for wish, subject in (
        (Role.SEEKING, Role.GENDER),
        (Role.LEAST_AGE, Role.AGE),
        (Role.MOST_AGE, Role.AGE),
        (Role.AGE_GAP, Role.AGE),
    ):
        own = form.one(subject)
        bands = own and subject is Role.AGE and shapes.share(own.cells, _is_band) > 0.3
        for k, finding in enumerate(form.all(wish)):
            if not own or bands or (k > 0 and wish is not Role.AGE_GAP):
                finding.role, finding.doubts = None, [Role.AGE_WISH if bands else wish]


def _is_band(cell: str) -> bool:
    return bool(re.search(r"\d ?[-–+]|[<>]|\d \w+ \d", cell))


def _unscore_one_side_questions(form: Form) -> None:
    """Stop scoring the questions that only one side answered.

    Partners are of opposite sides, so such a question has nothing to compare. It may still be a
    capacity.
    """
    for finding in form.findings:
        if finding.question and not finding.role and (side := form.only_side(finding)):
            counts = side == form.sides[0] and "max" in finding.question and form.is_mentoring
            if counts and not finding.doubts and not form.one(Role.CAPACITY):
                finding.doubts.append(Role.CAPACITY)
            who = f"{shapes.side_of(side)}s" if form.is_mentoring else side
            finding.question, finding.words = None, f"answered by {who} alone, so it scores nothing"
