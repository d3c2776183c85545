"""Puts a drafted config together."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tigermatch.errors import InputError, quoted
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.choices import choices, question_sections, uses
from tigermatch.io.drafting.findings import Finding, Form, Role
from tigermatch.io.drafting.headers import asks_for, is_label
from tigermatch.io.drafting.identity import identity_sections, key_of, name_parts
from tigermatch.io.drafting.limits import subjects
from tigermatch.io.drafting.side_tables import may_be_named, same_column, side_sections
from tigermatch.io.drafting.teams import team_suggestions
from tigermatch.io.drafting.writing import Section
from tigermatch.text.words import is_word

_USUAL_GAP, _USUAL_SIZE = 5, 4
_IDENTITY = (Role.ID, Role.EMAIL)
_LIMITS = {Role.LEAST_AGE: "min_column", Role.MOST_AGE: "max_column"}
_ABOUT_QUESTIONS = (
    'The questions. Each may also take a `domain` ("Lifestyle") and an `importance` ("Very"). '
    "Answers under `skip` count as blank. With `write_ins`, so do those outside the options. A "
    "choice without `options` takes them from the export."
)
_ABOUT_MIX = " Like goes with like. Where members should differ, add the line `mix = true`."
_ABOUT_UNDECIDED = (
    "UNDECIDED. Nobody is paired until each column below is settled. Take the # off the lines of "
    "one of its choices, or of none to leave it unused. Then delete its [[undecided]] table."
)
_ABOUT_SAME_COLUMNS = "The questions that the two forms word differently. Either header will do."
_WHICH_FILE = (
    "Nothing shows for sure which file is the mentors', so {} was taken for it. If that is wrong, "
    "put 'mentors' into the other file's name, and draft again."
)
_NO_RULE_YET = {
    Role.AGE_WISH: "No rule can read a band of ages. To keep to it, add columns "
    '"Youngest partner" and "Oldest partner" to the export, and draft again.',
}
_ADVICE = _NO_RULE_YET | {
    Role.SENIORITY: "For levels in an order of your own, write an `ahead` rule that lists them.",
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
        self._wants = 0 if questions or self._ranking else len(form.all(Role.WANTS))
        self._rules = list(_rules(form))
        if questions or self._ranking:  # nothing else can be scored then
            self._rules = [(s, used) for s, used in self._rules if s.heading != "[[question]]"]
        self._used = {*self._scored, *filter(None, [self._ranking])}
        self._used |= {f for section, used in self._rules if section.active for f in used}
        self._used |= {f for f in form.findings if f.owner in self._scored}
        self.has_evidence = bool(questions or self._ranking or self._scored or self._wants)
        self.is_roster = not self.has_evidence and _is_roster(form)
        identity = list(
            side_sections(form, self._used)
            if form.files
            else identity_sections(form, self.is_roster)
        )
        self._identity = [section for section, _ in identity]
        self._used |= {f for _, used in identity for f in used}
        # With the sides the wrong way round, a rule that favours one would do the opposite.
        directed = any(form.perhaps(role) for role in (Role.SENIORITY, Role.WANTS))
        self.problem = None
        if form.sides_guessed and directed:
            self.problem = _WHICH_FILE.format(form.files[form.sides[0]].source)
        if not (self.has_evidence or self.is_roster or form.undecided):
            raise InputError(
                f"{form.source}: no column holds a scale, a choice or numbers on which people "
                "differ. Check that this is the table of responses, or wait for more of them. A "
                "plain roster needs a column headed id, email or name."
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
        joining = [section for finding in self._paired() for section in same_column(finding)]
        sections = [
            Section(f"Drafted by `tigermatch init`. {state}", {"format": 1, **self._reading}),
            *(section for section in self._identity if not section.heading),
            self._model(),
            *_round(form),
            *(section for section in rules if not section.heading),
            *waiting,
            *(section for section in self._identity if section.heading),
            *[Section(_ABOUT_SAME_COLUMNS, {})] * bool(joining),
            *joining,
            *_mail(form),
            *(section for section in rules if section.heading),
            *[Section(_ABOUT_QUESTIONS + _ABOUT_MIX * form.is_for_groups, {})] * bool(self._scored),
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
        for finding in (f for f in self._paired() if same_column(f)):
            headers = "; ".join(own.name for own in finding.by_side.values())
            lines.append(f"  {headers}: One column in the two files.")
        lines += [f"  {remark}" for remark in remarks(self.form)]
        alike: dict[str, list[str]] = defaultdict(list)
        for finding, words in self._unused().items():
            alike[words].append(finding.name)
        unused = [f"  {_few(names)}: {words}" for words, names in alike.items()]
        doubts = [f"  {f.name}: may be {may_be(f)}" for f in self.form.undecided]
        doubts += [f"  {self.problem}"] * bool(self.problem)
        parts = {"The round": lines, "Not used": unused, "Undecided": doubts}
        return [line for title, part in parts.items() if part for line in (f"{title}:", *part)]

    def _paired(self) -> list[Finding]:
        """The columns that are surely one in the two files, and that the config may name."""
        return [
            f
            for f in self.form.findings
            if (may_be_named(f, self._used) or f.role) and Role.COUNTERPART not in f.doubts
        ]

    def _evidence(self) -> str:
        model = self._model().settings["model"]
        if self.is_roster:
            return "Pairs are not scored, so only the rules and the seed decide."
        if self._ranking:
            return f"{self._ranking.name}: a ranking, scored by {model}."
        if questions := self._reading["questions"]:
            return f"The questions of {questions} are scored, by {model}."
        kinds = Counter(f.words.split(",")[0].split(" from ")[0] for f in self._scored)
        kinds += Counter({"wants against offers": self._wants})
        counts = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
        return f"Scored by {model}: {counts or 'nothing yet'}."

    def _model(self) -> Section:
        if self.is_roster:
            comment = "Every pair scores alike. If you add a question, change this to pam."
            return Section(comment, {"model": "equal"})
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
        if found or obstacle or self.problem:
            yield Section(_ABOUT_UNDECIDED, {})
        for finding in sorted(found, key=lambda f: all(c.section.heading for c in found[f])):
            advice = [_ADVICE[role] for role in finding.doubts if role in _ADVICE]
            settings = {"column": finding.name, "may_be": may_be(finding)}
            yield Section(" ".join(advice), settings, "[[undecided]]")
            for k, (_, section) in enumerate(found[finding], 1):
                yield section._replace(comment=f"Choice {k}. {section.comment}", active=False)
        if self.problem:
            comment = "Delete this table if the [[side]] tables below are right."
            yield Section(comment, {"problem": self.problem}, "[[undecided]]")
        if obstacle:
            comment = "Mend the rule or the export, or delete this table to run the round as it is."
            yield Section(comment, {"problem": obstacle}, "[[undecided]]")


def may_be(finding: Finding) -> str:
    if Role.COUNTERPART in finding.doubts:
        side, own = list(finding.by_side.items())[-1]
        roles = [role.value for role in finding.doubts if role is not Role.COUNTERPART]
        both = f", and both may be {' or '.join(roles)}" * bool(roles)
        return f"the same question as {quoted(own.name)} in the {side} file{both}"
    roles = [role.value for role in finding.doubts] + ["a question"] * bool(finding.question)
    words = ", ".join(roles[:-1]) + " or " * (len(roles) > 1) + roles[-1]
    return words + ", which no rule can read yet" * (
        finding.doubts[0] in _NO_RULE_YET and len(roles) == 1
    )


def _few(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + more


def _is_roster(form: Form) -> bool:
    """Whether a table with nothing to score lists people, and is no form that awaits answers."""
    names = (f.name for f in name_parts(form))
    titled = any(asks_for("header_name", name) or is_word("header_person", name) for name in names)
    asking = any(f.question for f in form.undecided) or any(
        f.is_plain and len(f.cells) < 2 and not is_label(f.name) for f in form.findings
    )
    return bool(key_of(form) or titled) and form.rows > 1 and not asking and not form.files


def _check_purpose(form: Form) -> None:
    """Refuse a form that lacks the columns that dating or mentoring needs."""
    seeking = form.perhaps(Role.GENDER) and form.perhaps(Role.SEEKING)
    if form.purpose == "dating" and not seeking and not form.files:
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
        if form.is_for_groups and not chosen and (offered := [*team_suggestions(finding)]):
            yield from ((section, []) for section in offered)
        elif role is Role.GENDER and form.purpose != "roommates" and not chosen:
            if not form.perhaps(Role.SEEKING):
                comment = "Gender plays no part. To pair within a gender, take out the # below."
                yield next(uses(role, finding, form))._replace(comment=comment, active=False), []
        elif role is Role.GENDER and form.one(Role.SEEKING) and form.purpose != "roommates":
            continue
        elif chosen or _applies(finding, form):
            section = chosen.section if chosen else next(uses(role, finding, form), None)
            if section:
                about = [*form.all(Role.GENDER)[:1] * (role is Role.SEEKING), *subjects(role, form)]
                more = tuple(table for table in section.more if table not in same_column(finding))
                yield section._replace(more=more), [*about, finding, *filter(None, [finding.other])]
    age = form.one(Role.AGE)
    limits = {name: found for role, name in _LIMITS.items() if (found := form.one(role))}
    if age and limits:
        settings = {"kind": "within", "attribute": age.name, "write_ins": True}
        settings |= {name: finding.name for name, finding in limits.items()}
        comment = "Each one's age is within the other's limits."
        yield Section(comment, settings, "[[rule]]"), [*limits.values()]
    whole = age and shapes.share(age.cells, str.isdigit) > 0.9
    if age and whole and not any(map(form.perhaps, (*_LIMITS, Role.AGE_GAP))):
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
    if finding.role is Role.SIDE and form.purpose not in (None, "mentoring"):
        return bool(form.files)
    if finding.role in (Role.AGE, Role.GENDER, Role.SEEKING, Role.SIDE, Role.CAPACITY, Role.SLOTS):
        return finding.role is not None and finding is form.one(finding.role)
    return True


def remarks(form: Form) -> Iterator[str]:
    if not any(form.perhaps(role) for role in (Role.AGE, Role.BIRTH, Role.OF_AGE)):
        of_all = "both sides' ages" if form.files else "an age"
        yield f"No column gives {of_all}, so nothing keeps minors from adults."
    if form.purpose == "roommates" and not form.perhaps(Role.GENDER):
        yield "No column gives a gender, so rooms may be mixed."
    if form.qualtrics and not any("options" in f.question for f in form.findings if f.question):
        yield "Choices exported as numbers pass for scales. Export choice text instead."


def _round(form: Form) -> Iterator[Section]:
    if form.purpose in ("mentoring", "roommates", "friends") or form.is_mentoring:
        comment = "Place the most people, and among such matchings take the best total."
        yield Section(comment, {"solver": "place-everyone"})
    if form.is_mentoring:
        comment = "To give every mentor a mentee, or to spread mentees evenly, take out a #."
        yield Section(comment, {"minimum": {form.sides[0]: 1}, "even_loads": True}, active=False)
    if form.purpose == "mentoring" and not form.perhaps(Role.CAPACITY):
        comment = "For mentors to take several mentees, name a column that says how many."
        yield Section(comment, {"capacity": "Capacity"}, active=False)
    if form.purpose in ("friends", "roommates"):
        comment = "With an odd count, let one pair take a third."
        yield Section(comment, {"trios": True}, active=False)
    if form.purpose == "roommates":
        comment = "For suites, give their size here and run `tigermatch group` in place of `match`."
        yield Section(comment, {"group_size": _USUAL_SIZE}, active=False)
    if form.is_for_groups:
        comment = 'The size of a group, or a range such as "4-5". Set it here, or give --size.'
        yield Section(comment, {"group_size": _USUAL_SIZE}, active=False)


def _mail(form: Form) -> Iterator[Section]:
    if address := form.one(Role.EMAIL):
        names = [finding.name for finding in form.findings if finding in form.all(Role.NAME)]
        comment = "For a mail-merge file, which shows these columns to the partner, take out the #."
        yield Section(comment, {"contact": [*names, address.name]}, "[mail]", False)
