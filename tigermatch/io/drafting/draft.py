"""Puts a drafted config together."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tigermatch.errors import InputError
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.choices import choices, question_sections, uses
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for
from tigermatch.io.drafting.identity import identity_sections
from tigermatch.io.drafting.writing import Section

_MOST_FOR_MAX_WEIGHT = 2000
_USUAL_GAP = 5
_IDENTITY = (Role.ID, Role.EMAIL)
_LIMITS = {Role.LEAST_AGE: "min_column", Role.MOST_AGE: "max_column"}
_ABOUT_QUESTIONS = (
    'The questions. Each may also take a `domain` ("Lifestyle") and an `importance` ("Very"). '
    "Answers under `skip` count as blank. With `write_ins`, so do those outside the options. A "
    "choice without `options` takes them from the export."
)
_ABOUT_UNDECIDED = (
    "UNDECIDED. Nobody is paired until each column below is settled. Take the # off the lines of "
    "one of its choices, or of none to leave it unused. Then delete its [[undecided]] table."
)
_NO_RULE_YET = {
    Role.WANT_OR_OFFER: "No setting can yet judge what one side wants against what the other "
    "offers. To score what they share, merge the two columns into one in the export.",
    Role.AGE_WISH: "No rule can yet read each person's own gap or band of ages. To keep to it, add "
    'columns "Youngest partner" and "Oldest partner" to the export, and draft again.',
}
_ADVICE = _NO_RULE_YET | {
    Role.OPT_OUT: "To take a few people out by hand, list their ids under `withdrawn`.",
    Role.NAME_TWICE: "One full name stands in two rows. If they are one person's, delete the "
    "earlier row from the export, or they could be matched with themselves.",
}


class Draft:
    """The config for a form. With `questions`, the path of a questions.json says what is scored."""

    def __init__(self, form: Form, questions: str | None, encoding: str | None) -> None:
        self.form, self._reading = form, {"encoding": encoding, "questions": questions}
        _check_purpose(form)
        self._scored = [] if questions else [f for f in form.findings if f.scored]
        grid = form.one(Role.RANKING)
        # A run takes one kind of evidence. A ranking is used if it has more items than the form
        # has scored questions.
        self._ranking = (
            grid if grid and not questions and len(grid.parts) > len(self._scored) else None
        )
        self._scored = [] if self._ranking else self._scored
        identity = list(identity_sections(form))
        self._identity = [section for section, _ in identity]
        self._rules = list(_rules(form))
        self._used = {*self._scored, self._ranking, *(f for _, used in identity for f in used)}
        self._used |= {f for section, used in self._rules if section.active for f in used}
        self._used |= {f for f in form.findings if f.owner in self._scored}
        self.has_evidence = bool(questions or self._ranking or self._scored)
        if not self.has_evidence and not form.undecided:
            raise InputError(
                f"{form.source}: no column holds a scale, a choice or numbers on which people "
                "differ. Check that this is the table of responses, or wait for more of them."
            )

    def text(self, obstacle: str | None = None, undecided: bool = True) -> str:
        """The config as TOML. `obstacle` is a problem, other than a doubt, that blocks the run."""
        form, rules = self.form, [section for section, _ in self._rules]
        waiting = [*self._undecided(obstacle)] if undecided else []
        state = (
            "It is NOT READY: see UNDECIDED below."
            if waiting
            else "Read it, and change what you like."
        )
        sections = [
            Section(f"Drafted by `tigermatch init`. {state}", {"format": 1, **self._reading}),
            *self._identity,
            self._model(),
            *_round(form),
            *(section for section in rules if not section.heading),
            *waiting,
            *_mail(form),
            *(section for section in rules if section.heading),
            *[Section(_ABOUT_QUESTIONS, {})] * bool(self._scored),
            *(section for finding in self._scored for section in question_sections(finding)),
        ]
        if self._ranking:
            settings = {
                "name": self._ranking.name,
                "columns": self._ranking.parts,
                "cells": "places",
            }
            sections.append(Section("Each person's top picks.", settings, "[[ranking]]"))
        if unused := [f"  {f.name}: {words}" for f, words in self._unused().items()]:
            sections.append(Section("\n".join(["Not used:", *unused]), {}))
        return "\n\n".join(section.text() for section in sections) + "\n"

    def account(self) -> list[str]:
        """A few lines on what will shape the round, and on what is left unused."""
        lines = [f"  {self._evidence()}"]
        for section, used in self._rules:
            if section.active:
                lines.append(f"  {'; '.join(f.name for f in used)}: {section.comment}")
        lines += [f"  {remark}" for remark in _remarks(self.form)]
        alike: dict[str, list[str]] = defaultdict(list)
        for finding, words in self._unused().items():
            alike[words].append(finding.name)
        unused = [f"  {_few(names)}: {words}" for words, names in alike.items()]
        doubts = [f"  {f.name}: may be {may_be(f)}" for f in self.form.undecided]
        parts = {"The round": lines, "Not used": unused, "Undecided": doubts}
        return [line for title, part in parts.items() if part for line in (f"{title}:", *part)]

    def _evidence(self) -> str:
        model = self._model().settings["model"]
        if self._ranking:
            return f"{self._ranking.name}: a ranking, scored by {model}."
        if questions := self._reading["questions"]:
            return f"The questions of {questions} are scored, by {model}."
        kinds = Counter(f.words.split(",")[0].split(" from ")[0] for f in self._scored)
        counts = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
        return f"Scored by {model}: {counts or 'nothing yet'}."

    def _model(self) -> Section:
        if self._ranking:
            return Section("People are compared by their rankings.", {"model": "kendall"})
        if self._reading["questions"] or any(
            "accept_column" in (f.question or {}) for f in self._scored
        ):
            comment = "People said what they accept, which the baseline model goes by."
            return Section(comment, {"model": "baseline"})
        comment = "People gave only their own answers, and pam grades them by distance."
        return Section(comment, {"model": "pam"})

    def _unused(self) -> dict[Finding, str]:
        def why(finding: Finding) -> str:
            if finding.role is Role.RANKING or (
                self._ranking and (finding.scored or finding.owner)
            ):
                return "a run scores either questions or one ranking"
            if finding.scored:
                return f"not among the questions of {self._reading['questions']}"
            if finding.role:
                return finding.role.value if finding.cells else "empty"
            return finding.words or "a grid of days or times"

        return {
            finding: why(finding)
            for finding in self.form.findings
            if finding not in self._used and not finding.doubts
        }

    def _undecided(self, obstacle: str | None) -> Iterator[Section]:
        """The undecided columns. TOML needs plain settings above tables, so those come first."""
        found = {finding: choices(finding, self.form) for finding in self.form.undecided}
        if found or obstacle:
            yield Section(_ABOUT_UNDECIDED, {})
        for finding in sorted(found, key=lambda f: all(c.section.heading for c in found[f])):
            advice = [_ADVICE[role] for role in finding.doubts if role in _ADVICE]
            settings = {"column": finding.name, "may_be": may_be(finding)}
            yield Section(" ".join(advice), settings, "[[undecided]]")
            for k, (_, section) in enumerate(found[finding], 1):
                yield section._replace(comment=f"Choice {k}. {section.comment}", active=False)
        if obstacle:
            comment = "Mend the rule or the export, or delete this table to run the round as it is."
            yield Section(comment, {"problem": obstacle}, "[[undecided]]")


def may_be(finding: Finding) -> str:
    roles = [role.value for role in finding.doubts] + ["a question"] * bool(finding.question)
    words = ", ".join(roles[:-1]) + " or " * (len(roles) > 1) + roles[-1]
    return words + ", which no rule can read yet" * (
        finding.doubts[0] in _NO_RULE_YET and len(roles) == 1
    )


def _few(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + more


def _check_purpose(form: Form) -> None:
    """Refuse a form that lacks the columns that dating or mentoring needs."""
    if form.purpose == "dating" and not (form.perhaps(Role.GENDER) and form.perhaps(Role.SEEKING)):
        raise InputError(
            f"{form.source}: dating needs a column of gender and one of the genders sought, and "
            f"{'the second' if form.perhaps(Role.GENDER) else 'the first'} is missing. Ask both in "
            "the form, name the columns Gender and Seeking, or use --for friends."
        )
    if form.purpose == "mentoring" and not form.perhaps(Role.SIDE):
        raise InputError(
            f"{form.source}: mentoring needs a column in which each person is a Mentor or a "
            "Mentee, with some of both. Add one."
        )


def _rules(form: Form) -> Iterator[tuple[Section, list[Finding]]]:
    """The lines that say who may meet whom, each with the columns that it reads."""
    for finding in form.findings:
        role, chosen = finding.role, finding.chosen
        if not role or role in (*_IDENTITY, *_LIMITS) or finding.doubts:
            continue
        if role is Role.GENDER and form.purpose != "roommates" and not chosen:
            if not form.perhaps(Role.SEEKING):
                comment = "Gender plays no part. To pair within a gender, take out the # below."
                yield next(uses(role, finding, form))._replace(comment=comment, active=False), []
        elif role is Role.GENDER and form.one(Role.SEEKING) and form.purpose != "roommates":
            continue
        elif chosen or _applies(finding, form):
            section = chosen.section if chosen else next(uses(role, finding, form), None)
            if section:
                yield section, [*form.all(Role.GENDER)[:1] * (role is Role.SEEKING), finding]
    age = form.one(Role.AGE)
    limits = {name: found for role, name in _LIMITS.items() if (found := form.one(role))}
    if age and limits:
        settings = {"kind": "within", "attribute": age.name, "write_ins": True}
        settings |= {name: finding.name for name, finding in limits.items()}
        comment = "Each one's age is within the other's limits."
        yield Section(comment, settings, "[[rule]]"), [*limits.values()]
    whole = age and shapes.share(age.cells, str.isdigit) > 0.9
    if age and whole and not form.perhaps(Role.LEAST_AGE) and not form.perhaps(Role.MOST_AGE):
        settings = {"kind": "within", "attribute": age.name, "gap": _USUAL_GAP, "write_ins": True}
        yield (
            Section("To limit the gap in age, take out the # below.", settings, "[[rule]]", False),
            [],
        )
    for finding in form.findings if form.purpose == "roommates" else ():
        if finding.scored and asks_for("header_smokes", finding.name):
            settings = {"kind": "same", "attribute": finding.name}
            yield Section("Roommates give the same answer.", settings, "[[rule]]"), [finding]


def _applies(finding: Finding, form: Form) -> bool:
    """Whether a column's sure role calls for a rule in this round."""
    if finding.role in (Role.SIDE, Role.CAPACITY) and form.purpose not in (None, "mentoring"):
        return finding.role is Role.CAPACITY and finding is form.one(Role.CAPACITY)
    if finding.role in (Role.AGE, Role.GENDER, Role.SEEKING, Role.SIDE, Role.CAPACITY, Role.SLOTS):
        return finding.role is not None and finding is form.one(finding.role)
    return True


def _remarks(form: Form) -> Iterator[str]:
    if not any(form.perhaps(role) for role in (Role.AGE, Role.BIRTH, Role.OF_AGE)):
        yield "No column gives an age, so nothing keeps minors from adults."
    if form.purpose == "roommates" and not form.perhaps(Role.GENDER):
        yield "No column gives a gender, so rooms may be mixed."
    if form.qualtrics and not any("options" in f.question for f in form.findings if f.question):
        yield "Choices exported as numbers pass for scales. Export choice text instead."


def _round(form: Form) -> Iterator[Section]:
    if form.purpose == "roommates":
        comment = "The best total, so that no pair is left with a poor score for stability's sake."
        yield Section(comment, {"solver": "max-weight"}, active=form.rows <= _MOST_FOR_MAX_WEIGHT)
    if form.purpose == "mentoring" and not form.perhaps(Role.CAPACITY):
        comment = "For mentors to take several mentees, name a column that says how many."
        yield Section(comment, {"capacity": "Capacity"}, active=False)
    if form.purpose in ("friends", "roommates"):
        comment = "With an odd count, let one pair take a third."
        yield Section(comment, {"trios": True}, active=False)


def _mail(form: Form) -> Iterator[Section]:
    if address := form.one(Role.EMAIL):
        names = [finding.name for finding in form.findings if finding in form.all(Role.NAME)]
        comment = "For a mail-merge file, which shows these columns to the partner, take out the #."
        yield Section(comment, {"contact": [*names, address.name]}, "[mail]", False)
