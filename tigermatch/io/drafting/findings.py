"""What `init` finds out about each column of an export."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from tigermatch.data.people import Column
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.writing import Section
from tigermatch.text.cells import fold


class Role(StrEnum):
    """What a column can be other than a question, in the words that the organiser reads."""

    ID = "an id"
    EMAIL = "the respondent's mail address"
    NAME = "a name"
    NAME_TWICE = "the name of someone who signed up twice"
    RESPONSE_ID = "the tool's id for the response"
    TIME = "a timestamp"
    RECORD_NUMBER = "a record number"
    METADATA = "metadata"
    NO_HEADER = "without a header, so a config cannot name it"
    PERSONAL = "personal details"
    SENSITIVE = "sensitive, so not scored unless you add it"
    GENDER = "a gender"
    SEEKING = "the genders sought"
    AGE = "an age"
    BIRTH = "a date or year of birth"
    OF_AGE = "whether someone is of age"
    LEAST_AGE = "the youngest partner accepted"
    MOST_AGE = "the oldest partner accepted"
    AGE_WISH = "a wish about the partner's age"
    SIDE = "mentor or mentee"
    CAPACITY = "how many matches someone takes"
    WANTS = "what someone wants from a partner"
    OFFERS = "what someone offers"
    SENIORITY = "a level by which mentors are ahead"
    MANAGER = "someone's manager"
    AGE_GAP = "the largest gap in age accepted"
    ZONE = "a time zone"
    ZONE_GAP = "the largest gap between time zones accepted"
    PLACE = "a place on the map"
    LATITUDE = "a latitude"
    LONGITUDE = "a longitude"
    RADIUS = "how far someone would travel"
    COUNTERPART = "one question in both files"
    SLOTS = "when someone is available"
    BUSY = "when someone is not available"
    TAKE_PART = "consent to take part"
    CONTACT = "consent to be contacted"
    OPT_OUT = "an opt-out"
    DEAL_BREAKER = "a deal-breaker"
    REQUEST = "a request for a person"
    AVOID = "a list of people to avoid"
    RANKING = "a ranking"
    SKILLS = "skills, on which the draft suggests a rule and a mix"
    TEAM_ROLE = "a role in a team, on which the draft suggests a rule and a mix"
    DEPARTMENT = "where someone belongs, on which the draft suggests a rule and a mix"


# The columns that a form tool adds, or that no config can name.
TOOL_ROLES = (Role.TIME, Role.METADATA, Role.RESPONSE_ID, Role.RECORD_NUMBER, Role.NO_HEADER)


class Choice(NamedTuple):
    """One way to use a column: its role, and its lines in the config."""

    role: Role | None  # none for a question
    section: Section


@dataclass(eq=False)
class Finding:
    """What is known about one column, or about several that are read as one."""

    name: str  # the column's name in a config
    column: Column
    cells: Counter[str] = field(repr=False)  # how many people gave each answer
    words: str = ""  # what kind of answers it holds
    question: dict[str, Any] | None = None  # its settings, if it can be scored
    role: Role | None = None  # what it surely is, if not a question
    doubts: list[Role] = field(default_factory=list)  # what it may be, likeliest first
    parts: list[str] = field(default_factory=list)  # the columns of a grid that is read as one
    owner: "Finding | None" = None  # the column whose setting also reads this one
    other: "Finding | None" = None  # the offers for its wants, or the other side's levels
    by_side: dict[str, "Finding"] = field(default_factory=dict)  # what it is in each side's file
    titled: bool = True  # false for checkboxes that are headed by their options alone
    chosen: Choice | None = None  # what the organiser said that it is

    @property
    def scored(self) -> bool:
        return bool(self.question) and not self.role and not self.doubts

    @property
    def is_plain(self) -> bool:
        """Whether it has no role, no doubt and no owner so far."""
        return not self.role and not self.doubts and not self.owner


@dataclass
class Form:
    """An export, as the findings about its columns."""

    source: str
    rows: int
    purpose: str | None
    qualtrics: bool
    findings: list[Finding]
    files: dict[str, "Form"] = field(default_factory=dict)  # by side, if each has its own
    sides_guessed: bool = False  # whether nothing surely told which file is the mentors'

    @property
    def sides(self) -> tuple[str, ...]:
        """The two sides, with the mentors first. None unless the round has sides."""
        side = self.one(Role.SIDE)
        if self.files or not side or self.purpose not in (None, "mentoring"):
            return tuple(self.files)
        return tuple(shapes.sides_in(side.cells))

    @property
    def is_mentoring(self) -> bool:
        return bool(self.sides) and shapes.side_of(self.sides[0]) == "mentor"

    @property
    def is_for_groups(self) -> bool:
        return self.purpose in ("teams", "groups")

    def only_side(self, finding: Finding) -> str | None:
        """The side that alone answered a column, or nearly alone."""
        if not (sides := self.sides) or not (side := self.one(Role.SIDE)):
            return None
        given, own = finding.column.values(bool, bool), side.column.values(fold, object)
        shares = [given[own == fold(name)].mean() for name in sides]
        return sides[shares.index(max(shares))] if 10 * min(shares) < max(shares) else None

    def all(self, role: Role) -> list[Finding]:
        """The columns that surely have a role and that anyone filled in, the fullest first."""
        found = (f for f in self.findings if f.role is role and f.cells)
        return sorted(found, key=lambda finding: -finding.cells.total())

    def one(self, role: Role) -> Finding | None:
        return next(iter(self.all(role)), None)

    def perhaps(self, role: Role) -> list[Finding]:
        """The column that surely has a role, or else those that may."""
        return self.all(role)[:1] or [f for f in self.findings if role in f.doubts]

    @property
    def undecided(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.doubts]

    def settle(self, finding: Finding, choice: Choice | None) -> None:
        """Record the organiser's choice for a column. With no choice it is left unused."""
        finding.doubts, finding.chosen = [], choice
        if choice:
            finding.role = choice.role
        else:
            finding.question, finding.words = None, "left out, as you said"
        same = next((roles for roles in _ONE_OF_EACH if finding.role in roles), ())
        for other in self.findings:
            other.doubts = [role for role in other.doubts if role not in same]


# A form has one column for each of these, so settling it ends the doubt about the others.
_ONE_OF_EACH = (
    (Role.AGE, Role.BIRTH),
    *((role,) for role in (Role.ID, Role.GENDER, Role.SEEKING, Role.SIDE, Role.CAPACITY)),
)
