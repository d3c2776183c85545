"""A programme on a questionnaire or a roster: `init` drafts it, and `match` or `group` runs it."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tigermatch.io.cohort import load_cohort
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.choices import choices, question_sections, uses
from tigermatch.io.drafting.draft import Draft, may_be, remarks
from tigermatch.io.drafting.findings import TOOL_ROLES, Choice, Finding, Form, Role
from tigermatch.io.drafting.side_tables import same_column
from tigermatch.io.drafting.survey import survey
from tigermatch.io.drafting.teams import team_suggestions
from tigermatch.io.drafting.two_forms import survey_sides
from tigermatch.io.drafting.writing import Section
from tigermatch.io.sides.files import one_or_two
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.ui.accounts import CohortAccount
from tigermatch.ui.options import Option
from tigermatch.ui.programme import Programme, State
from tigermatch.ui.setup import Card, Setup, read_export, relative
from tigermatch.ui.uses import Use, split_config

_UNUSED = "Leave it unused."
_SIDES = "Which file is the mentors'?"
_SIZES = "Such as 4, or 4-5. Leave it empty for pairs."
_CONSENTS = (Role.TAKE_PART, Role.CONTACT, Role.OPT_OUT)
_USUAL_SIZE = "3-4"  # a single size would leave people over
_USUAL_GAP, _FEW = 5, 6
_SOLVERS = {
    "No two people would both rather be with each other": "auto",
    "As many people as possible get a partner": "place-everyone",
    "The best fit over all the pairs": "max-weight",
    "The best fit for whoever is worst off": "max-min",
}
_AIMS = {
    "The best fit over all the groups": "total",
    "The best fit for whoever is worst off": "worst-off",
}
_MANDATORY = {"Rule a partner out": "veto", "Only weigh heavily": "weight"}


class _Drafted(NamedTuple):
    form: Form
    uses: list[Use]
    others: dict[str, Any]


@lru_cache(maxsize=2)
def _drafted(
    purpose: str, stamps: tuple[tuple[Path, int], ...], answers: tuple[tuple[str, str], ...]
) -> _Drafted:
    tables, given, no_consent = [read_export(path) for path, _ in stamps], dict(answers), []
    form = survey_sides(tables, purpose, False) if tables[1:] else survey(tables[0], purpose)
    for finding in form.undecided:
        offered = _answers(finding, form)
        if finding.doubts and (answer := given.get(finding.name)) in offered:
            choice = offered[answer]
            if set(finding.doubts) & set(_CONSENTS) and not (choice and choice.role in _CONSENTS):
                no_consent.append(_no_consent(finding))
            form.settle(finding, choice)
    drafted, others = split_config(tomllib.loads(Draft(form, None, None).text(undecided=False)))
    if address := form.one(Role.EMAIL):
        names = [finding.name for finding in form.findings if finding in form.all(Role.NAME)]
        others["mail"] = {"contact": [*names, address.name]}
    if form.is_for_groups:
        others["group_size"] = _USUAL_SIZE
    return _Drafted(form, [*drafted, *no_consent], others)


def _answers(finding: Finding, form: Form) -> dict[str, Choice | None]:
    """What an undecided column may be, by the words that the organiser reads."""
    found: dict[str, Choice | None] = {}
    for choice in choices(finding, form):
        own = [use.words for use in _uses_in(choice.section)]
        found.setdefault(" ".join(own) or f"It is {choice.role}.", choice)
    return found | {_UNUSED: None}


def _uses_in(*sections: Section) -> Iterator[Use]:
    for section in sections:
        yield from split_config(tomllib.loads(section._replace(active=True).text()))[0]


def _no_consent(finding: Finding) -> Use:
    return Use(table="consent", settings={"column": finding.name, "to": "nothing"})


class QuestionnaireSetup(Setup):
    def __init__(self, programme: Programme, state: State) -> None:
        super().__init__(programme, state)
        stamps, answers = programme.stamps(state.exports), tuple(state.answers.items())
        self._found = _drafted(programme.saved.purpose, stamps, answers)
        self._form = self._found.form

    @property
    def command(self) -> str:
        return "group" if "group_size" in self.config else "match"

    @property
    def has_ids(self) -> bool:
        return all("id" in table for table in self.config.get("side", [self.config]))

    def arguments(self, folder: Path) -> list[str]:
        return [relative(path, folder) for path in self.paths]

    def drafted(self) -> tuple[list[Use], dict[str, Any]]:
        return self._found.uses, self._found.others

    def read(self, config: Path) -> CohortAccount:
        cohort = load_cohort(Executor(), one_or_two(self.paths), None, config)
        return CohortAccount(Run.of(cohort.with_real_ids()))

    def finished(self, config: dict[str, Any], folder: Path) -> dict[str, Any]:
        if not config.get("mail", {}).get("contact"):
            config.pop("mail", None)
        elif (mail := config["mail"]).get("next_best"):
            names = [f.name for f in self._form.all(Role.NAME) if f.name in mail["contact"]]
            config["mail"] = mail | {"candidate_contact": names}
        if "question" in config:
            config["model"] = "pam" if config["model"] == "equal" else config["model"]
        elif "ranking" not in config:
            config["model"] = "equal"
        if self.command == "group":
            for name in ("solver", "trios", "capacity", "minimum", "even_loads"):
                config.pop(name, None)
        return config | self._tables_of_two_files(config) if self._form.files else config

    def _tables_of_two_files(self, config: dict[str, Any]) -> dict[str, Any]:
        """The draft's tables, with the columns that the organiser has brought into use."""
        sides = [side | {"only": list(side.get("only", ()))} for side in config["side"]]
        same, contact = (
            list(config.get("same_column", ())),
            config.get("mail", {}).get("contact", ()),
        )
        for finding in self._form.findings:
            if finding.name in contact or self.uses_of(finding.name):
                same += [dict(s.settings) for s in same_column(finding) if s.settings not in same]
                for side in sides:
                    if list(finding.by_side) == [side["side"]] and finding.name not in side["only"]:
                        side["only"].append(finding.name)
        return {"side": sides, "same_column": same}

    # The columns

    def cards(self) -> list[Card]:
        columns = (f for f in self._form.findings if f.by_side or not self._form.files)
        return [*self._card_of_sides(), *map(self._card, columns)]

    def undecided(self) -> list[Card]:
        return [*self._card_of_sides(), *map(self._card, self._form.undecided)]

    def _card_of_sides(self) -> Iterator[Card]:
        if self._form.sides_guessed:
            doubt = (
                "Nothing shows it for sure, and rules and limits treat the two sides differently."
            )
            names = [path.name for path in self.paths]
            yield Card(_SIDES, "", Counter(), "", [], [], doubt, names)

    def answered(self, card: Card, choice: str) -> State:
        """The answer replaces any that was kept from an earlier export, or removed since."""
        if card.name == _SIDES:
            return self._with_mentors_in(choice)
        finding = next(one for one in self._form.undecided if one.name == card.name)
        sections = (one.section for one in choices(finding, self._form))
        keys, state = {use.key for use in (*_uses_in(*sections), _no_consent(finding))}, self.state
        return state.but(
            answers=state.answers | {card.name: choice},
            added=tuple(u for u in state.added if u.key not in keys or card.name not in u.columns),
            removed=tuple(key for key in state.removed if key not in keys),
        )

    def _with_mentors_in(self, file: str) -> State:
        paths = sorted(self.paths, key=lambda path: path.name != file)
        with self.programme.numbered_folder("exports") as folder, ExitStack() as files:
            exports = tuple(
                self.programme.store(folder, path.name, files.enter_context(path.open("rb")), side)
                for path, side in zip(paths, ("mentors", "mentees"), strict=True)
            )
        return self.state.but(exports=exports)

    def _card(self, finding: Finding) -> Card:
        form, own = self._form, self.uses_of(finding.name, *finding.parts)
        for side in self.config.get("side", ()):  # each file has its own id, address and name
            header = alone.name if (alone := finding.by_side.get(side["side"])) else None
            telling = (use for use in split_config(side)[0] if header in use.columns)
            own += [use for use in telling if use.words not in (one.words for one in own)]
        place = f"{next(iter(finding.by_side))} file" if len(finding.by_side) == 1 else ""
        kind = finding.role.value if finding.role else finding.words
        card = Card(finding.name, place, finding.cells, kind, own, [], parts=finding.parts)
        if finding.doubts:
            doubt = f"It may be {may_be(finding)}."
            return card._replace(doubt=doubt, choices=list(_answers(finding, form)))
        return card._replace(offers=self.new_among(self._offers(finding)))

    def _offers(self, finding: Finding) -> Iterator[Use]:
        form, cells, name = self._form, finding.cells, finding.name
        yield from (use for use in self._found.uses if name in use.columns)
        if not cells or finding.parts or finding.role is Role.NO_HEADER:
            return
        distinct = shapes.mostly_distinct(cells)
        is_last_resort = finding.role is Role.TIME or bool(finding.question)
        has_better = self.ids_are_fixed or (self.has_ids and is_last_resort)
        if len(cells) == form.rows and not (form.files or has_better):
            yield Use(table="", settings={"id": name})
        if finding.role in (*TOOL_ROLES, Role.ID, Role.EMAIL, Role.NAME):
            return
        numbers, groups = shapes.share(cells, str.isdigit) > 0.9, self.command == "group"
        question = finding.question or {}
        if question and "ranking" not in self.config:
            yield from _uses_in(*question_sections(finding))
        repeated = bool(question) or not distinct
        for kind in ("single", "multi") if repeated and "ranking" not in self.config else ():
            yield Use(table="question", settings={"column": name, "type": kind})
        rules: list[dict[str, Any]] = [{"kind": "same"}, {"kind": "different"}] * repeated
        rules += [{"kind": "within", "gap": _USUAL_GAP, "write_ins": True}] * numbers
        yield from (Use(table="rule", settings=rule | {"attribute": name}) for rule in rules)
        if groups and repeated:
            yield from _uses_in(*team_suggestions(finding))
            for rule in ({"kind": "not_alone"}, {"kind": "covers"}, {"kind": "count", "most": 2}):
                yield Use(table="group_rule", settings=rule | {"attribute": name})
        few = len(cells) <= _FEW and not numbers
        # Two files are joined with a consent as yes or no, which leaves nothing for another use.
        has_other_use = any(use.table != "consent" for use in self.uses_of(name))
        may_consent = few and not (form.files and has_other_use)
        suits = {
            Role.AGE: numbers,
            Role.CAPACITY: numbers and not groups,
            Role.SLOTS: repeated and not numbers,
            Role.SEEKING: repeated and not numbers,
            Role.SIDE: len(cells) <= 3 and not (numbers or groups or form.files),
            **dict.fromkeys(_CONSENTS, may_consent),
            Role.DEAL_BREAKER: few,
            **dict.fromkeys((Role.REQUEST, Role.AVOID), not question),
        }
        for role in filter(suits.get, suits):
            yield from _uses_in(*uses(role, finding, form))
        if may_consent:
            yield Use(table="consent", settings={"column": name, "to": "be described"})
        if few or finding.role in _CONSENTS:
            yield _no_consent(finding)

    def remarks(self) -> list[str]:
        found = list(remarks(self._form))
        if any(
            u.settings.get("kind") == "minors" and u.key not in self.uses for u in self._found.uses
        ):
            found.append("The rule on ages was removed, so nothing keeps minors from adults.")
        return found

    # The other settings

    def round_options(self) -> list[Option]:
        form = self._form
        size = Option("group_size", "Size of a group", "text", None, help=_SIZES)
        options = [size] * (self.command == "group" or not (form.sides or form.purpose == "dating"))
        if self.command == "group":
            options.append(Option("aim", "Aim", "one", "total", _AIMS))
        else:
            options += [Option("solver", "Aim", "one", "auto", _SOLVERS), *self._load_options()]
        return [*options, Option("mandatory", "Mandatory answers", "one", "veto", _MANDATORY)]

    def _load_options(self) -> Iterator[Option]:
        form, by_column = self._form, isinstance(self.config.get("capacity"), str)
        if form.is_mentoring:
            side = form.sides[0]
            if not by_column:
                yield Option(f"capacity.{side}", "The most mentees for one mentor", "number", 1)
            yield Option(f"minimum.{side}", "The fewest mentees for one mentor", "number", 0)
            yield Option("even_loads", "Spread the mentees evenly", "switch", False)
        elif not form.sides and form.purpose != "dating" and not by_column:
            yield Option("trios", "Let whoever is left over join a pair", "switch", False)

    def mail_options(self) -> list[Option]:
        shown = (Role.NAME, Role.EMAIL, Role.ID, Role.PERSONAL, None)
        names = [
            finding.name
            for finding in self._form.findings
            if finding.role in shown
            and finding.cells
            and not finding.parts
            and not finding.question
            if not any(use.table for use in self.uses_of(finding.name))
        ]
        why = "Add a sentence on why the two fit, which gives no answer away"
        options = [
            Option(
                "mail.contact",
                "What partners see of each other",
                "several",
                [],
                {n: n for n in names},
            ),
            Option("mail.why", why, "switch", True),
        ]
        if self.command == "match":
            label = "Next best people to name too"
            shown_of_them = "The table then holds their names and ids, which may be addresses."
            options.append(Option("mail.next_best", label, "number", 0, help=shown_of_them))
        return options
