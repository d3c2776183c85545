"""Puts the words of a scale in their order."""

import re
from collections.abc import Collection, Iterable

from tigermatch.intake.text import fold

# Answers that are no answer: to any question, and to a scale.
WITHHELD = re.compile(
    r"n/?a|not applicable|(i('d| would)? )?(prefer|rather) not( to)? \w+|decline to \w+|no answer"
)
OFF_SCALE = re.compile(
    r"(i('m| am)? )?(not sure|unsure|(do not|don't) know)|no opinion|unfamiliar|.*\bn/a\b.*|[-?]+"
)

_USUAL = [
    "Strongly disagree|Disagree|Agree|Strongly agree",
    "Strongly disagree|Disagree|Neutral|Agree|Strongly agree",
    "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
    "Strongly disagree|Somewhat disagree|Neither agree nor disagree|Somewhat agree|Strongly agree",
    "Strongly disagree|Disagree|Somewhat disagree|Neither agree nor disagree|Somewhat agree|Agree"
    "|Strongly agree",
    "Never|Rarely|Sometimes|Often|Always",
    "Not at all important|Slightly important|Moderately important|Very important"
    "|Extremely important",
]
_LADDERS = [
    "never|almost never|very rarely|rarely|seldom|occasionally|sometimes|about half the time|often"
    "|frequently|very often|very frequently|usually|most of the time|almost always|always",
    "none|not at all|very little|a little|a bit|some|somewhat|a moderate amount|quite a bit|a lot"
    "|very much|a great deal",
    "terrible|very poor|poor|below average|fair|average|above average|good|very good|excellent",
    "very low|low|medium|moderate|high|very high",
    "none|no experience|novice|beginner|basic|intermediate|advanced|expert",
    "definitely not|no|probably not|maybe|might or might not|sometimes|partially|partly|probably"
    "|probably yes|yes|definitely|definitely yes",
    "irrelevant|a little|somewhat|very|mandatory",
    "freshman|sophomore|junior|senior",
]
_WEAKEST_FIRST = (
    "not at all|not|not very,not so,not too|slightly,a little,a bit|somewhat|moderately|fairly"
    "|quite,mostly||very,strongly|extremely,completely,totally"
)
_DEGREES = {
    word: degree
    for degree, words in enumerate(_WEAKEST_FIRST.split("|"), 1)
    for word in words.split(",")
}
_GRADED = re.compile(rf"(?:({'|'.join(sorted(filter(None, _DEGREES), reverse=True))})\b ?)?(\w*)")
_MIDDLE = re.compile(r"neutral|neither\b.*|undecided|moderate|average|in between")
_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}
_SPELT = {
    r"^(never|none|no)\b.*": "0",
    r"^(daily|every day)$": "1 a day",
    r"^(?:every )?(week|month|year)(ly)?$": r"1 a \1",
    r"\b(once|one)\b": "1",
    r"\b(twice|two)\b": "2",
    r"^(a few|several)\b": "3",
}
_AMOUNT = re.compile(
    r"(?:(?P<below>less than|fewer than|under|below|up to|<)|(?P<above>more than|over|above|>))?"
    r" ?[$€£]?(?P<number>\d[\d,]*(?:\.\d+)?)(?P<thousands>k)?(?:st|nd|rd|th)?(?!\w|[:/.]\d)"
    r"(?P<rest>.*)"
)
_CLOCK = re.compile(r"\d ?[ap]\.?m\b|\d:\d\d")
_TIME_OF_DAY = re.compile(
    r"(?P<side>before |after )?(?:between |around )?(?P<hour>\d\d?)(?::(?P<minute>\d\d))?"
    r"(?::\d\d)?(?:[^a-z]*(?:to|and)?[^a-z]*(?P<half>[ap])\.?m\b)?"
)
_PERIOD = re.compile(rf"(?:(per|an?|each|every|/) ?)?\b({'|'.join(_DAYS)})s?\b")


def in_order(options: Collection[str]) -> list[str] | None:
    """The options from least to most, if their words have an order."""
    words = {re.sub(r"[.!]+$", "", fold(option)): option for option in options}
    for ranks in (
        *(_by_ladder(words, ladder) for ladder in _LADDERS),
        _by_degree(words),
        _by_amount(words),
        _by_clock(words),
    ):
        if ranks and len(set(ranks)) == len(options):
            return [option for _, option in sorted(zip(ranks, words.values(), strict=True))]
    return None


def completed(options: list[str], others: Iterable[list[str]]) -> list[str]:
    """A scale with the steps that nobody chose, as the form's other scales or usual ones have."""
    for scales, pick in ((others, max), ([usual.split("|") for usual in _USUAL], min)):
        own = {fold(option): option for option in options}
        most = 5 if len(options) <= 5 and pick is max else 7
        wider = [s for s in scales if len(s) <= most and own.keys() <= set(map(fold, s))]
        options = [own.get(fold(step), step) for step in pick(wider, key=len, default=options)]
    return options


def _by_ladder(words: Collection[str], ladder: str) -> list[float] | None:
    rungs = ladder.split("|")
    return [rungs.index(word) for word in words] if set(words) <= set(rungs) else None


def _by_degree(words: Collection[str]) -> list[float] | None:
    """Degrees of one quality (not tidy, very tidy), or of two opposites around a middle."""
    graded = {w: _GRADED.fullmatch(w) for w in words if not _MIDDLE.fullmatch(w)}
    parts = {word: (found[1] or "", found[2]) for word, found in graded.items() if found}
    stems = sorted(
        {stem for _, stem in parts.values() if stem}, key=lambda stem: (-len(stem), stem)
    )
    negated = len(stems) == 2 and re.fullmatch(f"(dis|un|in|im){stems[1]}", stems[0])
    has_middle = len(graded) < len(words)
    plain = not any(degree for degree, _ in parts.values())
    if (
        len(parts) < len(graded)
        or len(stems) > 2
        or (plain and not negated and "agree" not in stems)
    ):
        return None
    if len(stems) == 2 and not negated and len(words) < 4:
        return None
    ranks: list[float] = []
    for degree, stem in (parts.get(word, (None, "")) for word in words):
        if degree is None:
            ranks.append(0)
        elif len(stems) == 2 or stem == "disagree":
            ranks.append(_DEGREES[degree] * (-1 if stem == stems[0] else 1))
        else:
            ranks.append(_DEGREES[degree] - has_middle * (_DEGREES["not very"] + 0.5))
    return ranks


def _by_amount(words: Collection[str]) -> list[float] | None:
    """Counts, bands, spans of time and rates: 0-50, More than 2 years, Twice a week."""
    ranks = []
    for word in words:
        for pattern, digits in _SPELT.items():
            word = re.sub(pattern, digits, word)
        if not (found := _AMOUNT.fullmatch(word)) or _CLOCK.search(word):
            return None
        amount = float(found["number"].replace(",", "")) * (1000 if found["thousands"] else 1)
        for per, period in _PERIOD.findall(found["rest"]):
            amount *= 1 / _DAYS[period] if per else _DAYS[period]
        below = found["below"] or re.search(r"or (less|fewer|under|younger)", found["rest"])
        ranks.append(amount * (0.999 if below else 1.001 if found["above"] else 1))
    return ranks


def _by_clock(words: Collection[str]) -> list[float] | None:
    """Times of day. They start after the longest gap, so that bedtimes run through midnight."""
    hours = []
    for word in words:
        word = word.replace("midnight", "12am").replace("noon", "12pm")
        if not (found := _TIME_OF_DAY.match(word)) or not _CLOCK.search(word):
            return None
        hour = start = int(found["hour"])
        if found["half"] and start <= 12:
            hour = hour % 12 + 12 * (found["half"] == "p")
            # In "11-1am" and "11:00 to midnight" the half of the day is that of the end.
            end = re.search(r"(?:-|to|and) ?(\d+)", found[0])
            hour += 12 * bool(end and int(end[1]) % 12 < start % 12)
        nudge = {"before ": -0.01, "after ": 0.01}.get(found["side"], 0)
        hours.append((hour + int(found["minute"] or 0) / 60 + nudge) % 24)
    ring = sorted(hours)
    first = max(range(len(ring)), key=lambda k: (ring[k] - ring[k - 1]) % 24)
    return [(hour - ring[first]) % 24 for hour in hours]
