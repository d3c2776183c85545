"""What kind of question a column holds, going by its cells.

A draft holds nothing that only one person typed. Such an answer is passed over as a write-in, or
the options are left for each run to infer.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tigermatch.data.people import Column
from tigermatch.errors import InputError
from tigermatch.io.drafting import shapes
from tigermatch.io.drafting.scales import in_order, is_usual_step
from tigermatch.io.forms.cells import is_list
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.numbers import gives_no_answer, numbers_in
from tigermatch.text.options import split_cells
from tigermatch.text.words import is_word

_MOST_OPTIONS = 100
_MOST_CELLS = 5000  # only this many of the commonest cells are looked at
_QUANTILE_STEPS = 5
_ENOUGH = 30  # among this many answers, one that nobody else gave is probably a write-in
_NOT_TEXT = re.compile(
    r"\S+@\S+\.\w+|https?://\S+|\d{1,4}([/.-])\d\d?\1\d{2,4}\b.*|\+?[\d ().-]{9,}"
)


class Kind(NamedTuple):
    """A description, and the settings of a `[[question]]`; None if the column is not scored."""

    words: str
    settings: dict[str, Any] | None = None


def kind_of(column: Column, cells: Counter[str]) -> Kind:
    """`cells` says how many people gave each answer."""
    if not cells:
        return Kind("empty")
    if cells.total() * 10 < len(column.codes):
        return Kind("answered by under a tenth")
    common = Counter(dict(cells.most_common(_MOST_CELLS))) if len(cells) > _MOST_CELLS else cells
    rare = cells.total() - common.total()
    unanswered = [cell for cell in common if not cell[0].isdigit() and gives_no_answer(cell)]
    withheld = [cell for cell in unanswered if is_word("withheld", cell)]
    if len(set(map(fold, _without(common, withheld)))) < 2:
        return Kind("the same for everyone")
    graded = _numbers(column, _without(cells, unanswered))
    if graded := graded or _scale(_without(common, unanswered), rare):
        return graded
    kind = _choice(_without(common, withheld), rare)
    if kind.settings and "options" in kind.settings and withheld:
        kind.settings["skip"] = sorted(
            {*_spellings(Counter(withheld)), *kind.settings.get("skip", ())}
        )
    return kind


def _without(cells: Counter[str], dropped: list[str]) -> Counter[str]:
    kept = cells.copy() if dropped else cells
    for cell in dropped:
        del kept[cell]
    return kept


def _spellings(cells: Counter[str]) -> Counter[str]:
    """The counts under the commonest spelling of each answer."""
    usual: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in sorted(cells.items(), key=lambda item: (-item[1], item[0])):
        counts[usual.setdefault(fold(cell), " ".join(cell.split()))] += count
    return counts


def _numbers(column: Column, cells: Counter[str]) -> Kind | None:
    if shapes.share(cells, lambda cell: len(cell) <= 30 and re.search(r"\d", cell)) < 0.8:
        return None
    texts, counts = list(cells), np.fromiter(cells.values(), np.int64)
    distinct = replace(column, cells=texts, codes=np.arange(len(texts)))
    try:
        values = numbers_in(distinct, lenient=True, scores=True)
    except InputError:
        return Kind("numbers in which a comma or a point could mark thousands or decimals")
    unread = np.isnan(values)
    others, values = [texts[k] for k in np.flatnonzero(unread)], values[~unread]
    if 10 * counts[unread].sum() > counts.sum() or len(values) < 2 or np.ptp(values) == 0:
        return None
    if any(re.fullmatch(r"\d+(,\d+)+", cell) for cell in others):
        return None  # a multi-select in numbers
    extra = {"write_ins": True} if others else {}
    low, high = values.min(), values.max()
    if (values == values.round()).all():
        if others and len(cells) <= 11 and in_order(cells):
            return None  # 1, 2, 3, "4 or more"
        bare_numbers = (whole_number(texts[k]) is not None for k in np.flatnonzero(~unread))
        if low >= -5 and high <= 10 and all(bare_numbers):
            first = min(int(low), 1)
            sure = high < 4 and cells.total() >= _ENOUGH
            last = int(high) if sure or high in (6, 7) or low < 0 else 5 if high <= 5 else 10
            return Kind(f"a scale from {first} to {last}", {"min": first, "max": last} | extra)
        if shapes.mostly_distinct(cells) and low >= 10**5 and high < 10 * low:
            return Kind("serial numbers")
    words = f"numbers, cut into {_QUANTILE_STEPS} steps at their quantiles"
    return Kind(words, {"steps": _QUANTILE_STEPS} | extra)


def _scale(cells: Counter[str], rare: int) -> Kind | None:
    """`rare` people gave answers that are not among the `cells`."""
    counts = _spellings(cells)
    most = 0.9 * (counts.total() + rare)
    if len(counts) > _MOST_OPTIONS:
        return None
    usual = [o for o, n in counts.items() if n > 1 or is_usual_step(o, counts.keys() - {o})]
    for options in (usual, _repeated(counts)):
        if not 2 <= len(options) <= 15 or sum(counts[o] for o in options) < most:
            continue
        if all(is_word("yes", option) or is_word("no", option) for option in options):
            return None
        if any(";" in option or re.search(r"\d,\s?\d\d?\b", option) for option in options):
            return None
        if steps := in_order(options):
            return Kind("a scale", {"options": steps} | _write_ins(counts, options))
    return None


def _choice(sample: Counter[str], more: int) -> Kind:
    """`more` people gave answers that are not in the `sample`."""
    if 2 * sum(n for cell, n in sample.items() if _NOT_TEXT.fullmatch(cell)) > sample.total():
        return Kind("addresses, dates or telephone numbers")
    if all(cell.startswith("{") and not is_list(cell) for cell in sample):
        return Kind("JSON")
    split = split_cells(sample)
    mentions: Counter[str] = Counter()
    for cell, items in split.items():
        for item in items:
            mentions[item] += sample[cell]
    mentions = _spellings(mentions)
    withheld = [item for item in mentions if is_word("withheld", item)]
    mentions = _without(mentions, withheld)
    repeated = _repeated(mentions)
    share = sum(mentions[option] for option in repeated) / max(1, mentions.total())
    wordy = any(len(option) > 60 for option in mentions)
    if len(repeated) > _MOST_OPTIONS or (share < 0.5 and (len(mentions) > 6 or wordy or not share)):
        return Kind("free text")
    rare = mentions.keys() - repeated
    written_in = sample.total() >= _ENOUGH and (len(rare) > 2 or any(len(o) > 30 for o in rare))
    options = sorted(repeated if written_in or len(rare) > 6 else mentions, key=fold)
    if len(options) < 2:
        return Kind("one answer and free text")
    keys = set(map(fold, options))
    sizes = {cell: len(keys.intersection(map(fold, items))) for cell, items in split.items()}
    unseen = {"write_ins": True} if more else {}
    extra = _write_ins(mentions, options) | unseen
    if len(keys) > 2 and len(sizes) > 2 and set(sizes.values()) == {len(keys)}:
        return Kind("a ranking", {"options": options, "rank_of": options[0]} | unseen)
    marked = any(is_list(cell) or cell.endswith(";") for cell in sample)
    several = marked or any(len(split[cell]) > 1 and size for cell, size in sizes.items())
    words, settings = ("multiple", {"type": "multi"}) if several else ("single", {"type": "single"})
    if any(mentions[o] < 2 and not is_word("yes", o) and not is_word("no", o) for o in options):
        return Kind(f"{words} choice", settings)
    skip = {"skip": withheld} if withheld else {}
    return Kind(f"{words} choice", {**settings, "options": options, **skip, **extra})


def _repeated(counts: Mapping[str, int]) -> list[str]:
    return [option for option, count in counts.items() if count > 1]


def _write_ins(counts: Mapping[str, int], options: list[str]) -> dict[str, Any]:
    return {"write_ins": True} if len(options) < len(counts) else {}
