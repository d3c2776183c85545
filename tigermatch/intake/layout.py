"""Finds the header among a table's first rows, as each form tool lays it out."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from tigermatch.intake.qualtrics import OWN_IDS, metadata_ids
from tigermatch.intake.text import fold

HEAD_ROWS = 50
_LINK = re.compile(r"\[([^\]]+)\]\(\w+:[^)]*\)")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,2}|_{1,2})(?=\S)(.+?)(?<=\S)\1(?!\w)")
_GRID_ROW = re.compile(r"(.*\S) \[(.+)\]")
_DASH = re.compile(r" [-–—] ")
_SURVEYMONKEY_PLAIN = {"response", "open-ended response"}


class Layout(NamedTuple):
    header: list[str]
    skipped: int  # rows before the first row of answers
    named: int  # how many of the expected names the header holds
    qualtrics: bool = False
    above: Sequence[list[str]] = ()  # the rows that were taken for a title
    tool_ids: Mapping[int, str] = {}  # Qualtrics' ids for columns of metadata headed by their texts

    def widened(self, width: int) -> "Layout":
        """With blank headers up to this many columns."""
        return self._replace(header=self.header + [""] * (width - len(self.header)))

    def with_tool_ids(self, rows: Sequence[list[str]] = ()) -> "Layout":
        """Marked as Qualtrics' if the one header row and these first rows of answers show that."""
        ids = {} if self.qualtrics else metadata_ids(self.header, rows)
        return self._replace(qualtrics=True, tool_ids=ids) if ids else self


def filled_width(row: Sequence[str]) -> int:
    """The count of cells up to the last that is not blank."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def plain(title: str) -> str:
    """A header on one line, without Markdown."""
    return " ".join(_EMPHASIS.sub(r"\2", _LINK.sub(r"\1", title[:5000])).split())


@lru_cache(maxsize=4096)  # any of the first rows may be the header, and their cells repeat
def name_key(title: str) -> str:
    """The form in which the names of columns are compared."""
    return fold(plain(title))


def grid_of(title: str) -> tuple[str, str]:
    """The question and the row of `Question [Row]`; two blanks for any other header."""
    found = _GRID_ROW.fullmatch(title)
    return (found[1], found[2]) if found else ("", "")


def find_layout(rows: Sequence[list[str]], expected: Collection[str]) -> Layout | None:
    """The header is the first row with the most `expected` names, else the first full one."""
    filled = {k: count for k, row in enumerate(rows) if (count := sum(map(bool, _bare(row))))}
    best, widest = None, max(filled.values(), default=0)
    for k, count in filled.items():
        below = [(j + 1, rows[j]) for j in filled if j > k][:2]
        found = _qualtrics(rows[k], below, expected) or _surveymonkey(rows[k], below)
        layout = found or Layout(rows[k], k + 1, 0)
        keys = {name_key(title) for title in layout.header}
        named = len((keys | {grid_of(key)[0] for key in keys}).intersection(expected))
        full = found or count >= 0.75 * widest or (count == widest - 1 > 1 and not rows[k][0])
        if named > best.named if best else named or full:
            best = layout._replace(named=named, above=rows[:k])
        if best and not expected:
            break
    return best.with_tool_ids(rows[best.skipped :]) if best else None


def _bare(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row]


def _qualtrics(
    ids: list[str], below: list[tuple[int, list[str]]], expected: Collection[str]
) -> Layout | None:
    """Ids, then texts, then (except in a workbook) `{"ImportId": …}`."""
    if not below or len(below[0][1]) != len(ids):
        return None
    (skipped, texts), keys = below[0], list(map(fold, ids))
    if len(below) > 1 and any('"importid"' in cell.lower() for cell in below[1][1][:2]):
        skipped = below[1][0]
    elif {"startdate", "responseid"} - set(keys) or re.search(
        r"\d", texts[keys.index("startdate")]
    ):
        return None
    header = []
    for k, (name, text) in enumerate(zip(_bare(ids), _bare(texts), strict=True)):
        text = re.sub(r"(?i) - Selected Choice\b", "", _DASH.sub(" - ", text))
        if OWN_IDS.fullmatch(keys[k]) or keys[k] in expected:
            text = name
        elif re.search(r"[_ ]\d+([_ ]text)?$", keys[k]) and " - " in text:
            text = "{} [{}]".format(*text.rsplit(" - ", 1))
        header.append(text or name)
    return Layout(header, skipped, 0, qualtrics=True)


def _surveymonkey(questions: list[str], below: list[tuple[int, list[str]]]) -> Layout | None:
    """Questions, blank across their further columns; under them `Response` or the option."""
    if not below or len(below[0][1]) != len(questions):
        return None
    skipped, questions, parts = below[0][0], _bare(questions), _bare(below[0][1])
    first = next(k for k, question in enumerate(questions) if question)
    spans = any(part and not question for question, part in zip(questions, parts, strict=True))
    marked = _SURVEYMONKEY_PLAIN.intersection(map(fold, parts))
    if parts[first] or not (marked or (spans and fold(questions[first]).startswith("respondent"))):
        return None
    header, latest = [], ""
    for question, part in zip(questions, parts, strict=True):
        latest = question or latest
        whole = not part or (question and fold(part) in _SURVEYMONKEY_PLAIN)
        header.append(question if whole else f"{latest} [{part}]")
    return Layout(header, skipped, 0)
