"""Columns that are not questions: who someone is, and what the rules need."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum

from tigermatch.intake.genders import EVERYONE, OWN_GENDER, genders
from tigermatch.intake.numbers import band
from tigermatch.intake.submissions import USUAL_TIMES
from tigermatch.intake.text import OPT_OUT, fold, selection, whole_number


class Role(StrEnum):
    ID = "an id"
    RESPONSE_ID = "the tool's id for the response"
    TIME = "a timestamp"
    EMAIL = "a mail address"
    NAME = "a name"
    METADATA = "metadata"
    PERSONAL = "personal details"
    FREE_TEXT = "free text"
    SENSITIVE = "sensitive, so not scored unless you add it"
    CONSENT = "consent (remove the rows of those who refuse)"
    OPT_OUT = "an opt-out from the mails"
    BIRTH = "a date of birth (the rules need an age in years)"
    GENDER = "gender, for rules"
    SEEKING = "the genders sought, for rules"
    AGE = "age, for rules"
    ADULT = "whether of age, for rules"
    LEAST_AGE = "the youngest partner accepted, for rules"
    MOST_AGE = "the oldest partner accepted, for rules"
    AGE_WISH = "a wish about age that no rule can read"
    SIDE = "mentor or mentee, for rules"
    CAPACITY = "how many matches someone takes"
    SLOTS = "time slots, for rules"


_SAMPLE = 200
_ANY_GENDER = {*EVERYONE, "both", "either"}
_ASKS = r"(what('s| is) |please (enter|give|state) |enter )?(your )?"
_SEEKS = (
    r"seek|looking for|interested in|attracted|match(ed)? with|to (date|meet)|prefer|partner"
    r"|wants?\b|open to|\binto\b|interest|(like|would you) (to )?(date|meet|live|room)"
)
_AGE = r"\bage[ds]?\b|how old"
_SLOT = (
    r"\b(mon|tue|wed|thu|fri|sat|sun)|week(day|end)|morning|noon|evening|night|\d ?[ap]m|\d:\d\d"
)
_METADATA = (
    r"(start|end|recorded|submit|stage|last modified) ?(date|time)( \(utc\))?"
    r"|date (created|modified)"
    r"|ip ?address|(collector|network) ?id|duration \(in seconds\)|custom data.*|unnamed: \d+|index"
    r"|response type|total points|quiz feedback|(points|feedback) - .*|tags|ending|couple ?code"
)
_PERSONAL = (
    r"\b(phone|mobile|whatsapp|postal|zip|post) ?(number|code|no\b)"
    r"|^(your )?(phone|telephone|mobile|zip)\W*$"
    r"|^(what is )?(your )?(home |street |postal |mailing )?address\W*$"
    r"|\b(handle|username)\W*$"
    r"|\bname\(s\)|\bnames of|'s name|\bname of your|pronouns|\bnet ?id"
    r"|\b(your|first|last|full) name\b|^(your )?(instagram|discord|linkedin|twitter)\W*$"
)
_FREE_TEXT = (
    r"^(any |other |additional |final )*(comments?|notes?|feedback|thoughts|remarks)\W*$|^bio\b"
    r"|anything else|^(please )?tell us|please specify|\[(other|text)\]$| - text$"
)
Cells = Counter[str]


def role_of(name: str, cells: Cells) -> Role | None:
    """From a column's name, and from how many rows hold each of its cells."""
    title = fold(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name))
    sample = Counter({fold(cell): count for cell, count in cells.most_common(_SAMPLE)})

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, title))

    def holds(test: Callable[[str], object], share: float = 0.7) -> bool:
        return sum(count for cell, count in sample.items() if test(cell)) > share * sample.total()

    if fold(name) in map(fold, USUAL_TIMES) or says(
        r"^(time ?stamp|zeitstempel|horodateur|marca temporal)$"
    ):
        return Role.TIME
    if not title or re.fullmatch(_METADATA, title):
        return Role.METADATA
    if says(r"^(#|token|respon(se|dent) ?id)$"):
        return Role.RESPONSE_ID
    if says(
        rf"^{_ASKS}((participant|student|employee|member|user|person|net) ?(id|number)|u?u?id)\W*$"
    ):
        return Role.ID
    if holds(lambda cell: re.fullmatch(r"\S+@\S+\.\w+", cell), 0.5) or says(
        rf"^{_ASKS}e-?mail( address)?\W*$"
    ):
        return Role.PERSONAL if says(r"partner|friend|manager|parent|emergency") else Role.EMAIL
    if says(
        rf"^{_ASKS}((first|last|full|given|family|preferred|first and last) ?|sur|nick)?name\W*$"
    ):
        return Role.NAME
    if says(OPT_OUT):
        return Role.OPT_OUT
    if says(r"\bconsent\b|privacy (policy|notice)|terms and conditions|code of conduct"):
        return Role.CONSENT
    if says(r"(date|year) of birth|birth ?(date|day|year)|\bdob\b|(when|year) were you born"):
        return Role.BIRTH
    if says(_FREE_TEXT):
        return Role.FREE_TEXT
    if says(_PERSONAL) and not holds(lambda cell: (whole_number(cell) or 99) <= 10):
        return Role.PERSONAL
    if says(r"^(\w+ ){0,4}your (race|ethnic)|^(race|ethnicity)\b|sexual orientation|^sexuality"):
        return Role.SENSITIVE
    if holds(_names_genders, 0.1) and holds(lambda c: _names_genders(c) or c in _ANY_GENDER):
        several = holds(lambda c: re.search(r"\b(men|women|same)\b", c) or c in _ANY_GENDER, 0.3)
        return Role.SEEKING if says(_SEEKS) or several else Role.GENDER
    if says(
        rf"^{_ASKS}(gender( identity)?|sex|geschlecht|genre|género)\W*$|gender do you identify"
    ):
        return Role.GENDER
    if says(r"^(seeking|gender preference|preferred genders?)\W*$|(which|what) genders?\b"):
        return Role.SEEKING if says(_SEEKS) else Role.GENDER
    if says(r"are you\b.*\b18\b|^(over|under) 18") and holds(lambda cell: cell in ("yes", "no")):
        return Role.ADULT
    if (says(_AGE) or says(r"youngest|oldest")) and holds(_is_age):
        if says(r"\bmin|youngest|lowest|least"):
            return Role.LEAST_AGE
        if says(r"\bmax|oldest|highest|at most"):
            return Role.MOST_AGE
        if says(rf"{_SEEKS}|gap|difference|like|match|ideal|accept|should"):
            return Role.AGE_WISH
        if not says(r"\b(did|were|when|first|child|children|kids?)\b"):
            return Role.AGE
    if says(r"^(age|alter|âge|edad)\W*$"):
        return Role.AGE
    if holds(side_of) and len({side_of(cell) for cell in sample} - {None}) == 2:
        return Role.SIDE
    if says(r"capacity\W*$|(how many|number of|max\w*) (mentees|matches)") and holds(
        lambda cell: whole_number(cell) is not None
    ):
        return Role.CAPACITY
    free = r"\bavailab|when (are|can|could) you\b.*\b(free|meet)|\bslots?\b"
    if says(free) and not says(r"\bnot\b|n't\b|cannot") and holds(lambda c: re.search(_SLOT, c)):
        return Role.SLOTS
    return None


def side_of(cell: str) -> str | None:
    """`mentor` or `mentee`, as a folded answer says."""
    if re.search(r"\b(mentee|mentored|prot[eé]g[eé]e?)\b|(for|find|need|want|like) a mentor", cell):
        return None if re.search(r"both|either|mentor (and|or)", cell) else "mentee"
    return "mentor" if re.search(r"\bmentor\b", cell) else None


def _names_genders(cell: str) -> bool:
    with suppress(ValueError):
        items = selection(cell, ())
        if cell not in ("both", "either") and any(map(genders, items)):
            return all(genders(item) or item in EVERYONE for item in items) or len(items) > 1
    own = OWN_GENDER.fullmatch(cell) and re.search("gender|sex", cell)
    return bool(own) or cell in ("any gender", "all genders")


def _is_age(cell: str) -> bool:
    with suppress(ValueError):
        return band(cell)[1] > 10
    return False
