"""What kind of question a column holds, going by its cells."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from tigermatch.intake.drafting.scales import OFF_SCALE, WITHHELD, in_order
from tigermatch.intake.numbers import number
from tigermatch.intake.options import split_cells
from tigermatch.intake.pieces import plain_numbers
from tigermatch.intake.text import fold, whole_number

_MOST_OPTIONS = 100
_MOST_CELLS = 5000  # of a column of text, the commonest are enough to go by
_QUANTILE_STEPS = 5
_ENOUGH = 30  # among this many answers, one that nobody else gave is probably a write-in
_NOT_TEXT = re.compile(
    r"\S+@\S+\.\w+|https?://\S+|\d{1,4}([/.-])\d\d?\1\d{2,4}\b.*|\+?[\d ().-]{9,}"
)


class Kind(NamedTuple):
    """In words, and as the settings of a `[[question]]`; none if it is not to be scored."""

    words: str
    settings: dict[str, Any] | None = None


def kind_of(cells: Counter[str], rows: int) -> Kind:
    """`cells` says how many of the `rows` hold each answer."""
    if not cells:
        return Kind("empty")
    if cells.total() * 10 < rows:
        return Kind("answered by under a tenth")
    common = Counter(dict(cells.most_common(_MOST_CELLS))) if len(cells) > _MOST_CELLS else cells
    withheld = [cell for cell in common if WITHHELD.fullmatch(fold(cell))]
    unsure = [cell for cell in common if OFF_SCALE.fullmatch(fold(cell))]
    if len(set(map(fold, _without(common, withheld)))) < 2:
        return Kind("the same for everyone")
    skip, rare = [*withheld, *unsure], cells.total() - common.total()
    kind = _numbers(_without(cells, skip)) or _scale(_without(common, skip), rare)
    if not kind:
        kind, skip = _choice(_without(common, withheld), rare), withheld
    if kind.settings and skip:
        kind.settings["skip"] = sorted({*_spellings(Counter(skip)), *kind.settings.get("skip", ())})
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


def _numbers(cells: Counter[str]) -> Kind | None:
    values, strays, spare = {}, [], cells.total()
    plain = (
        plain_numbers(list(cells)).tolist() if len(cells) > _MOST_CELLS else [math.nan] * len(cells)
    )
    for cell, value in zip(cells, plain, strict=True):
        try:
            values[cell] = number(cell) if math.isnan(value) else value
        except ValueError:
            strays.append(cell)
            if (spare := spare - 10 * cells[cell]) < 0:  # over a tenth are no numbers
                return None
    if len(set(values.values())) < 2:
        return None
    if any(re.fullmatch(r"\d+(,\d+)+", cell) for cell in strays):
        return None  # a multi-select in numbers, or thousands that could be decimals
    extra = {"write_ins": True} if strays else {}
    low, high = min(values.values()), max(values.values())
    if all(whole_number(cell) is not None for cell in values):
        if strays and len(cells) <= 11 and in_order(cells):
            return None  # 1, 2, 3, "4 or more"
        if low >= -5 and high <= 10:
            first = min(int(low), 1)
            sure = high < 4 and cells.total() >= _ENOUGH
            last = int(high) if sure or high in (6, 7) or low < 0 else 5 if high <= 5 else 10
            return Kind(f"a scale from {first} to {last}", {"min": first, "max": last} | extra)
        if len(cells) == cells.total() > 5 and (low >= 10**5 or high - low == len(cells) - 1):
            return Kind("serial numbers")
    words = f"numbers, cut into {_QUANTILE_STEPS} steps at their quantiles"
    return Kind(words, {"steps": _QUANTILE_STEPS} | extra)


def _scale(cells: Counter[str], rare: int) -> Kind | None:
    """`rare` people gave answers that are not among the `cells`."""
    counts = _spellings(cells)
    most = 0.9 * (counts.total() + rare)
    for options in (list(counts), _repeated(counts)):
        if not 2 <= len(options) <= 15 or sum(counts[o] for o in options) < most:
            continue
        if set(map(fold, options)) in ({"yes", "no"}, {"yes!", "no!"}):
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
    if sum(n for c, n in sample.items() if re.fullmatch(r"\d{1,3},\d{3}", c)) * 20 > sample.total():
        return Kind("numbers in which a comma could mark thousands or decimals")
    if all(cell.startswith("{") for cell in sample):
        return Kind("JSON")
    split = split_cells(sample)
    mentions: Counter[str] = Counter()
    for cell, items in split.items():
        for item in items:
            mentions[item] += sample[cell]
    mentions = _spellings(mentions)
    withheld = [item for item in mentions if WITHHELD.fullmatch(fold(item))]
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
    marked = any(cell.startswith("[") or cell.endswith(";") for cell in sample)
    if marked or any(len(split[cell]) > 1 and size for cell, size in sizes.items()):
        return Kind(
            "multiple choice", {"type": "multi", "options": options, "skip": withheld} | extra
        )
    return Kind("single choice", {"type": "single", "options": options} | extra)


def _repeated(counts: Mapping[str, int]) -> list[str]:
    return [option for option, count in counts.items() if count > 1]


def _write_ins(counts: Mapping[str, int], options: list[str]) -> dict[str, Any]:
    return {"write_ins": True} if len(options) < len(counts) else {}
