"""What the cells of a column look like. Most of these tests work in any language."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date

import numpy as np

from tigermatch.data.people import Column
from tigermatch.text.cells import fold, selection, whole_number
from tigermatch.text.genders import genders
from tigermatch.text.numbers import age
from tigermatch.text.words import has_word, is_word
from tigermatch.text.yes_no import is_no, is_yes

Cells = Counter[str]
_SAMPLE = 200  # only this many of the commonest cells are looked at
_ADDRESS = re.compile(r"[^\s@,;]+@[^\s@,;]+\.\w+")
_DATE = re.compile(
    r"\d{1,4}([/.-]) ?\d\d?\1 ?\d{1,4}\b.*|(\d\d?\.? )?[^\W\d]{3,}\.? .*\b\d{4}|\d{4} ?[年년].*"
)
_SHORT_DATE = re.compile(r"\d\d?([/.-])\d\d?\1(\d\d)")
_DAY_AND_MONTH = re.compile(r"(?<![\d/])\d\d?/\d\d?(?![\d/])")
_CLOCK = re.compile(r"\b\d\d?:\d\d")
_NAME = re.compile(r"[^\W\d_]+(?:[ ,.'\u2019-]+[^\W\d_]+){0,4}\.?")
_HANDLE = re.compile(r"(?=.*[\d@_])(?=.*[^\W\d])\S{3,40}|\+?\d[\d ().-]{5,20}")
_NOT_YEARS = re.compile(r"[$€£¥%°]|\d[:/]\d|\d ?[ap]\.?m\b|\d[.,]\d{2}")


def answers(cells: Cells) -> Cells:
    """The commonest cells, less those in which people declined to answer."""
    given = cells.most_common(_SAMPLE)
    return Counter({cell: count for cell, count in given if not is_word("withheld", cell)})


def share(cells: Cells, test: Callable[[str], object]) -> float:
    """The share of the answers that pass a test."""
    given = answers(cells)
    return sum(count for cell, count in given.items() if test(cell)) / max(1, given.total())


def options(cells: Cells) -> list[str]:
    """The folded answers that seem to be options and not write-ins, the commonest first."""
    counts: Cells = Counter()
    for cell, count in answers(cells).items():
        counts[fold(cell)] += count
    repeated = [cell for cell, count in counts.most_common() if count > 1]
    return repeated if len(repeated) > 1 else list(counts)


def commonest_share(cells: Cells) -> float:
    return max(answers(cells).values(), default=0) / max(1, answers(cells).total())


def mostly_distinct(cells: Cells) -> bool:
    """Whether most cells differ, as ids do even if some people submitted twice."""
    return len(cells) > 0.6 * cells.total()


def is_address(cell: str) -> bool:
    return bool(_ADDRESS.fullmatch(cell))


def is_moment(cell: str) -> bool:
    """A date with a time of day. Workbooks write midnight after a plain date."""
    return bool(_DATE.match(cell) and _CLOCK.search(cell)) and not cell.endswith("00:00:00")


def is_name(cell: str) -> bool:
    words = cell.split()
    return bool(_NAME.fullmatch(cell)) and not (words[0][0].islower() or words[-1][0].islower())


def are_handles(cells: Cells) -> bool:
    """User names, telephone numbers or student numbers."""
    return share(cells, lambda c: _HANDLE.fullmatch(c) and not _DATE.match(c)) > 0.8 and (
        share(cells, lambda cell: re.fullmatch(r"-?\d+[.,]\d+", cell)) < 0.2
    )


def are_badge_numbers(cells: Cells) -> bool:
    """Short numbers of one length that nearly all differ. A repeat may be a second submission."""
    lengths = {len(cell) if cell.isdigit() else 0 for cell in answers(cells)}
    return lengths in ({3}, {4}, {5}) and cells.total() > len(cells) >= max(20, 0.9 * cells.total())


def are_record_numbers(column: Column, cells: Cells) -> bool:
    """Whole numbers that count the rows, perhaps with gaps or in another order."""
    rows = len(column.codes)
    if not len(cells) == rows > 5 or share(cells, lambda c: whole_number(c) is not None) < 1:
        return False
    numbers = column.values(lambda cell: whole_number(cell) or 0, np.int64)
    low, high = numbers.min(), numbers.max()
    counting = high - low == rows - 1
    if (np.diff(numbers) > 0).all() and (counting or high > 10):
        return bool(low <= 5 or high > 100)  # else they could be ages, in order
    return bool(counting and high > 10 and (low <= 1 or high > 100))


def could_be_ages(cells: Cells) -> bool:
    """Whole numbers, or bands of them, that lie where people's ages do."""

    def numbers(cell: str) -> list[int]:
        plain = len(cell) <= 25 and not _NOT_YEARS.search(cell)
        found = re.findall(r"(\d+)(?:[.,]\d)?", cell) if plain else []
        return list(map(int, found)) if len(found) <= 2 else []

    given = {cell: numbers(cell) for cell in answers(cells)}
    # Sliders from 0 to 100 reach their ends, and ages do not.
    ends = share(
        cells, lambda c: len(given[c]) == 1 and (given[c][0] < 5 or 95 < given[c][0] <= 100)
    )
    within = share(cells, lambda cell: given[cell] and 5 <= given[cell][-1] <= 100)
    return within >= 0.7 and ends < 0.04 and share(cells, lambda c: max([0, *given[c]]) > 10) > 0.3


def may_be_under(years: int, cell: str) -> bool:
    with suppress(ValueError):
        return age(cell)[0] < years
    return False


def could_be_births(cells: Cells) -> bool:
    """Years, or dates, in which the respondents could have been born."""
    this_year = date.today().year

    def is_birth(cell: str) -> bool:
        if not (whole_number(cell) or _DATE.match(cell)):
            return False
        if short := _SHORT_DATE.fullmatch(cell):
            return 5 <= (this_year - int(short[2])) % 100 <= 95
        years = [int(year) for year in re.findall(r"(?<!\d)\d{4}(?!\d)", cell)]
        return any(this_year - 100 <= year <= this_year - 5 for year in years)

    return share(cells, is_birth) >= 0.7 and share(cells, is_moment) < 0.5


def are_yes_or_no(cells: Cells, header: str = "") -> bool:
    """Whether most answers are yes or no. There may also be a "Maybe", or no "No" yet."""
    if are_agreements(cells) and not has_word("consent", header):
        return False
    said = share(cells, lambda cell: is_yes(cell, header) or is_no(cell))
    if any((whole_number(cell) or 0) not in (0, 1) for cell in answers(cells)):
        return False  # the 1 of a scale is no yes
    return said >= 0.5 and len(set(map(fold, answers(cells)))) <= 4


def refuses(option: str) -> bool:
    """Whether an option refuses, as "No", "Do not share my details" and "Paused" do."""
    meanings = ("negation", "account_closed", "opt_out")
    return is_no(option) or any(has_word(meaning, option) for meaning in meanings)


def are_agreements(cells: Cells) -> bool:
    """The steps from "Strongly disagree" to "Strongly agree", however few of them were chosen."""
    return share(cells, lambda cell: is_word("ladder_agreement", cell)) > 0.9


def are_genders(cells: Cells) -> bool:
    def is_any(cell: str) -> bool:
        return any(is_word(word, cell) for word in ("every_gender", "women_and_men", "own_gender"))

    items = {item for cell in answers(cells) for item in re.split("[,;] ?", cell)}
    if {"T", "W"} <= items:
        return False  # M, W and F are then days
    named = share(cells, _names_genders)
    return named > 0.1 and share(cells, lambda cell: _names_genders(cell) or is_any(cell)) > 0.7


def are_genders_sought(cells: Cells) -> bool:
    """Whether many answers are plurals, "anyone" or "the same", which are not one's own gender."""
    words = ("men", "women", "own_gender", "every_gender", "women_and_men")
    return share(cells, lambda cell: any(has_word(word, cell) for word in words)) > 0.3


def _names_genders(cell: str) -> bool:
    with suppress(ValueError):
        items = selection(cell, ())
        if not is_word("women_and_men", cell) and any(map(genders, items)):
            return len(items) > 1 or bool(genders(items[0]))
    general = is_word("own_gender", cell) or is_word("every_gender", cell)
    return general and has_word("header_gender", cell.removesuffix("s"))


def is_slot(text: str) -> bool:
    return is_day(text) or has_word("time_of_day", text)


def is_day(text: str) -> bool:
    """A day of the week, or a date such as `3 October` or `10/3`."""
    dated = has_word("month_names", text) and re.search(r"(?<!\d)\d\d?(?!\d)", text)
    yearless = not re.search(r"\d{4}", text)  # one with a year may be a birth
    return has_word("day", text) or bool(yearless and (dated or _DAY_AND_MONTH.search(text)))


def side_of(cell: str) -> str | None:
    """`mentor` or `mentee`, as an option says."""
    if has_word("hint_both_sides", cell) or has_word("negation", cell):
        return None
    return next((side for side in ("mentee", "mentor") if has_word(side, cell)), None)


def sides_in(cells: Cells) -> list[str]:
    """The options that mean mentor and mentee; empty unless most cells are one of the two."""
    usual = {side_of(cell): cell for cell in reversed(list(answers(cells)))}
    sides = [usual[side] for side in ("mentor", "mentee") if side in usual]
    own_words = any(cells[side] < 2 and len(side.split()) > 1 for side in sides)
    covered = share(cells, lambda cell: fold(cell) in map(fold, sides))
    return sides if len(sides) == 2 and covered > 0.7 and not own_words else []
