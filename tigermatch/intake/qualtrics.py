"""Tells Qualtrics' columns of metadata from the questions, in an export with one header row."""

import re
from collections.abc import Sequence

from tigermatch.intake.text import fold
from tigermatch.intake.words import is_word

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
