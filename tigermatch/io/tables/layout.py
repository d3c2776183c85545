"""Finds the header among a table's first rows, as each form tool lays it out."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tigermatch.text.cells import fold, grid_of, name_key
from tigermatch.text.words import is_word

HEAD_ROWS = 50
_DASH = re.compile(r" [-–—] ")
_SURVEYMONKEY_PLAIN = {"response", "open-ended response"}
OWN_IDS = re.compile(  # folded
    r"(start|end|recorded) ?date|status|ip ?address|progress|duration \(in seconds\)|finished"
    r"|response ?id|recipient ?(last ?name|first ?name|email)|external ?(data)?reference"
    r"|location ?(lat|long)itude|distribution ?channel|user ?language|q_\w+"
)
_MEANINGS = {  # the columns that tigermatch reads, by their ids
    "Status": "qualtrics_status",
    "Finished": "qualtrics_finished",
    "DistributionChannel": "qualtrics_channel",
    "EndDate": "qualtrics_end",
    "RecordedDate": "qualtrics_recorded",
    "ResponseId": "qualtrics_response",
}
_RESPONSE_ID = r"R_[A-Za-z0-9]+"
_CELLS = {  # what Qualtrics writes in them, whatever the language of the header
    "ResponseId": _RESPONSE_ID,
    "Status": r"IP Address|Imported|Offline|Spam|(Offline )?Survey (Preview|Test)",
    "DistributionChannel": r"anonymous|preview|test|email|gl|qr|social|sms|offline",
}
_TRUE_OR_FALSE = r"(?i)[01]|true|false"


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


# Tells Qualtrics' columns of metadata from the questions, in an export with one header row.


def is_metadata(title: str) -> bool:
    """Whether this is the id or the text of one of Qualtrics' own columns."""
    texts = (*_MEANINGS.values(), "qualtrics_other")
    return bool(OWN_IDS.fullmatch(fold(title))) or any(is_word(text, title) for text in texts)


def metadata_ids(header: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[int, str]:
    """The ids of the columns of metadata that tigermatch reads, by position.

    There are none unless the header and these first rows show that Qualtrics wrote the table.
    """

    def holds(k: int, cell: str) -> bool:
        cells = [row[k].strip() for row in rows if k < len(row) and row[k].strip()]
        return bool(cells) and all(re.fullmatch(cell, found) for found in cells)

    places: dict[str, int] = {}
    for k, title in enumerate(header):
        for name, meaning in _MEANINGS.items():
            if fold(title) == fold(name) or is_word(meaning, title):
                places.setdefault(name, k)
    response = next((k for k in range(len(header)) if holds(k, _RESPONSE_ID)), None)
    if response is None:
        telling = places.keys() & {"DistributionChannel", "ResponseId", "RecordedDate"}
        if not telling or sum(map(is_metadata, header)) < 3:
            return {}
        return {k: name for name, k in places.items()}
    for name, cell in _CELLS.items():
        if found := [k for k in range(len(header)) if holds(k, cell)]:
            places.setdefault(name, found[0])
    # Where no header is in a known language, Qualtrics' order of columns tells which is Finished.
    if not any(map(is_metadata, header)) and response > 4 and holds(response - 2, _TRUE_OR_FALSE):
        places["Finished"] = response - 2
    return {k: name for name, k in places.items()} if len(places) > 1 else {}
