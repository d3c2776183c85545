"""Puts the words of a scale in order. The vocabulary is in text/words/scales.toml."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache

from tigermatch.io.rankings.cells import place_in
from tigermatch.text.words import LANGUAGES, bare, by_language, is_word, meanings, pattern, rung

_BARE_WORD = 8  # the degree of "tidy", between those of "fairly tidy" and "very tidy"
_BELOW_MIDDLE = 3.5  # "not very tidy" lies below a neutral step, and "slightly tidy" above it
_PERIOD_DAYS = (1 / 1440, 1 / 24, 1, 7, 30, 365)
_RATE_DAYS = _PERIOD_DAYS[2:]
_CLOCK = re.compile(r"\d ?[ap]\.?m\b|\d[:h]\d\d|\d ?(h|uhr)\b")
_AMOUNT_WORDS = ("below", "above", "numbers", "periods", "rates", "per", "filler")


def in_order(options: Collection[str]) -> list[str] | None:
    """The options from least to most, if their words have an order."""
    words = {bare(option): option for option in options}
    for ranks in _candidate_ranks(list(words)):
        if ranks and None not in ranks and len(set(ranks)) == len(options):
            return [option for _, option in sorted(zip(ranks, words.values(), strict=True))]
    return None


def completed(options: list[str], others: Iterable[list[str]]) -> list[str]:
    """Add the steps that nobody chose, from the form's other scales or from common ones."""
    usual = [
        scale.split("|") for scales in by_language("usual_scales").values() for scale in scales
    ]
    for scales, pick in ((others, max), (usual, min)):
        own = {bare(option): option for option in options}
        most = 5 if len(options) <= 5 and pick is max else 7
        wider = [s for s in scales if len(s) <= most and own.keys() <= set(map(bare, s))]
        options = [own.get(bare(step), step) for step in pick(wider, key=len, default=options)]
    return options


def is_usual_step(option: str, others: Iterable[str]) -> bool:
    """Whether a step holds only short numbers, the words of scales, and words of `others`.

    Such a step is the form's own wording, even if only one person chose it.
    """
    text = bare(option)
    if any(is_word(ladder, text) for ladder in (*_ladders(), "scale_middle")) or place_in(option):
        return len(text) <= 40
    known = ["degrees_weaker", "degrees_stronger", *(f"amount_{kind}" for kind in _AMOUNT_WORDS)]
    rest = re.sub(r"\d", " ", text)
    rest = re.sub("|".join(pattern(meaning).pattern for meaning in known), " ", rest)
    said = {word for other in others for word in re.findall(r"\w+", bare(other))}
    stems = {_without_opposite(word) for word in re.findall(r"\w+", rest)}
    long_number = re.search(r"\d{7}|\d{3} \d{4}|(\d{2,}[ .-]){2}\d{2}|^\+?0\d\d", text)
    return stems <= set(map(_without_opposite, said)) and not long_number


@cache
def _ladders() -> list[str]:
    """The meanings whose expressions are the steps of a scale, from least to most."""
    return [meaning for meaning in meanings() if meaning.startswith("ladder_")]


def _candidate_ranks(words: list[str]) -> Iterator[list | None]:
    """The words' ranks under each way of reading them. None marks a way or a word that fails."""
    for language in LANGUAGES:
        for ladder in _ladders():
            if rung(ladder, words[0], language) is not None:
                yield [rung(ladder, word, language) for word in words]
    for language in LANGUAGES:
        yield _by_degree(words, language)
    yield [_amount(word) for word in words]
    yield _by_clock(words)
    yield [place_in(word) for word in words]


def _by_degree(words: list[str], language: str) -> list[float] | None:
    """Degrees of one quality (not tidy, very tidy), or of two opposites around a middle."""
    graded = {w: _degree(w, language) for w in words if not is_word("scale_middle", w)}
    parts = {word: found for word, found in graded.items() if found}
    stems = sorted({stem for _, stem in parts.values() if stem}, key=lambda s: (-len(s), s))
    negated = len(stems) == 2 and _without_opposite(stems[0]) == stems[1]
    plain = all(degree == _BARE_WORD for degree, _ in parts.values())
    if len(parts) < len(graded) or len(stems) > 2 or (plain and not negated):
        return None
    if len(stems) == 2 and not negated and len(words) < 4:
        return None
    has_middle = len(graded) < len(words)
    ranks: list[float] = []
    for degree, stem in (parts.get(word, (None, "")) for word in words):
        if degree is None:
            ranks.append(0)
        elif len(stems) == 2 or stem == "disagree":
            ranks.append(degree * (-1 if stem == stems[0] else 1))
        else:
            ranks.append(degree - has_middle * _BELOW_MIDDLE)
    return ranks


def _degree(text: str, language: str) -> tuple[int, str] | None:
    """The degree and the quality of `very tidy`, of `very` or of `tidy`."""
    if is_word("no", text):
        return None
    start, _, last = text.rpartition(" ")
    for degree, stem in ((text, ""), (start, last)):
        for meaning, first in (("degrees_weaker", 1), ("degrees_stronger", _BARE_WORD + 1)):
            if (place := rung(meaning, degree, language)) is not None:
                return first + place, stem
    return (_BARE_WORD, text) if text.isalnum() else None


def _without_opposite(word: str) -> str:
    prefixes = "|".join(p for listed in by_language("opposite_prefix").values() for p in listed)
    return re.sub(f"^({prefixes})", "", word)


def _amount(text: str) -> float | None:
    """Counts, bands, spans of time and rates: 0-50, More than 2 years, Twice a week."""
    if (rate := rung("amount_rates", text)) is not None:
        return 1 / _RATE_DAYS[rate]
    below, above = pattern("amount_below"), pattern("amount_above")
    start = re.match(rf"(?:({below.pattern}|<)|({above.pattern}|>))? ?[$€£]?", text)
    assert start is not None
    rest = text[start.end() :]
    digits = r"(\d[\d,]*(?:\.\d+)?)(k)?(?:st|nd|rd|th)?(?!\w|[:/.]\d)"
    if found := re.match(digits, rest):
        amount = float(found[1].replace(",", "")) * (1000 if found[2] else 1)
    elif found := pattern("amount_numbers").match(rest):
        amount = rung("amount_numbers", found[0]) or 0
    if not found or _CLOCK.search(text):
        return None
    rest = rest[found.end() :]
    spans = rf"({pattern('amount_per').pattern}|/)? ?({pattern('amount_periods').pattern})"
    for span in re.finditer(spans, rest):
        days = _PERIOD_DAYS[rung("amount_periods", span[0][len(span[1] or "") :].strip()) or 0]
        amount *= 1 / days if span[1] else days
    more = start[0].startswith(">") or above.match(text)
    return amount * (0.999 if start[1] or below.search(rest) else 1.001 if more else 1)


def _by_clock(words: list[str]) -> list[float] | None:
    """Times of day. They start after the longest gap, so that bedtimes run through midnight."""
    time_of_day = re.compile(
        rf"(?:(?P<before>{pattern('clock_before').pattern}) "
        rf"|(?P<after>{pattern('clock_after').pattern}) )?(?:between |around |entre )?"
        r"(?P<hour>\d\d?)(?:[:h](?P<minute>\d\d))?(?::\d\d)?"
        r"(?:[^a-z]*(?:to|and)?[^a-z]*(?P<half>[ap])\.?m\b)?"
    )
    hours = []
    for word in words:
        word = word.replace("midnight", "12am").replace("noon", "12pm")
        if not (found := time_of_day.match(word)) or not _CLOCK.search(word):
            return None
        hour = start = int(found["hour"])
        if found["half"] and start <= 12:
            hour = hour % 12 + 12 * (found["half"] == "p")
            # In "11-1am" and "11:00 to midnight" the half of the day is that of the end.
            end = re.search(r"(?:-|to|and) ?(\d+)", found[0])
            hour += 12 * bool(end and int(end[1]) % 12 < start % 12)
        nudge = -0.01 if found["before"] else 0.01 if found["after"] else 0
        hours.append((hour + int(found["minute"] or 0) / 60 + nudge) % 24)
    ring = sorted(hours)
    first = max(range(len(ring)), key=lambda k: (ring[k] - ring[k - 1]) % 24)
    return [(hour - ring[first]) % 24 for hour in hours]
