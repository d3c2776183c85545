"""Fingerprints by which `evaluate` recognises the people that a model was trained on.

A fingerprint, or mark, hashes one person's id with their answers, so the model file alone does not
show who they are. It never hashes a couple: anyone with the export could then hash every pair, and
learn who is with whom.
"""

from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.answers import Answers
from tigermatch.data.ids import id_keys
from tigermatch.models.trained import Trained

_MARK_BYTES = 6
# Answers with less information than this are guessable: trying likely answers would find the true
# ones before a chance collision of the hash.
_LEAST_BITS = 8 * _MARK_BYTES


class Marker:
    """Makes and recognises the fingerprints of one export.

    The hash is keyed by the questionnaire or, for people whose answers could be guessed, by the
    whole export. The model file also holds two more hashes. The `seal`, of the more specific key in
    use, shows whether this export could reproduce the marks. The `roster`, of all ids together,
    tells changed answers from different people.
    """

    def __init__(self, ids: pd.Index, answers: Answers) -> None:
        self._ids, self._sheet = ids, answers.sheet
        # Questions cut into quantile steps are left out, as their steps change with the cohort.
        self._steady = [q for q, question in enumerate(answers.questions) if not question.steps]
        asked = [(q.label, q.type, q.options, q.min, q.max, q.steps) for q in answers.questions]
        self._questionnaire = blake2b(repr(asked).encode()).digest()

    def record(self, couples: NDArray[np.int32]) -> dict[str, Any]:
        """What a model file holds of these couples."""
        people = couples.ravel()
        guessable = self._bits(people) < _LEAST_BITS
        key = self._export if guessable.any() else self._questionnaire
        marks = self._marks(people[guessable], key)
        marks += self._marks(people[~guessable], self._questionnaire)
        return {"seal": _hash(b"", key), "roster": self._roster, "fingerprints": sorted(marks)}

    def seen(self, trained: Trained, couples: NDArray[np.int32]) -> int | None:
        """How many couples have a partner that the model was trained on; None if it is unknown."""
        people, known = couples.ravel(), set(trained.fingerprints)

        def among(marks: list[str]) -> NDArray[np.bool_]:
            met = np.array([mark in known for mark in marks], bool)
            return met[::2] | met[1::2]

        if not known:
            return None
        if trained.seal is None:  # format 1 hashed the id alone
            return int(among(marks_of_ids(self._ids.take(people))).sum())
        met = among(self._marks(people, self._questionnaire))
        if trained.seal == _hash(b"", self._questionnaire):
            return None if not met.any() and self._has_changed(trained) else int(met.sum())
        if trained.seal == _hash(b"", self._export):
            return int((met | among(self._marks(people, self._export))).sum())
        return int(met.sum()) or None

    def _has_changed(self, trained: Trained) -> bool:
        """Whether these are the people of the training export, and a partner's answers differ."""
        everyone = np.arange(len(self._ids), dtype=np.int32)
        return trained.roster == self._roster and bool(
            set(trained.fingerprints).difference(self._marks(everyone, self._questionnaire))
        )

    @cached_property
    def _roster(self) -> str:
        return _hash("\0".join(id_keys(self._ids).sort_values().tolist()).encode(), b"")

    @cached_property
    def _export(self) -> bytes:
        names = id_keys(self._ids)
        order = names.argsort()
        whole = blake2b("\0".join(names[order].tolist()).encode(), key=self._questionnaire)
        whole.update(self._sheet.entry[order].astype("<u2", copy=False).data)
        return whole.digest()

    def _names(self, people: NDArray[np.int32]) -> list[bytes]:
        return [name.encode() for name in id_keys(self._ids.take(people))]

    def _marks(self, people: NDArray[np.int32], key: bytes) -> list[str]:
        entries, chosen = self._sheet.entry[people][:, self._steady], self._sheet.chosen[people]
        rows = zip(self._names(people), entries.astype("<u2"), chosen.astype("<u8"), strict=True)
        return [_hash(name + entry.tobytes() + more.tobytes(), key) for name, entry, more in rows]

    def _bits(self, people: NDArray[np.int32]) -> NDArray[np.float64]:
        """The information in each person's answers, from how often these people give each one."""
        entries = self._sheet.entry[people][:, self._steady]
        bits = np.log2(len(people) / np.bincount(entries.ravel())[entries])
        return bits.sum(axis=1, where=entries != self._sheet.first_entry[self._steady])


def marks_of_ids(ids: pd.Index) -> list[str]:
    """The fingerprints that a model file of format 1 has of these people."""
    return [_hash(name.encode(), b"") for name in id_keys(ids)]


def _hash(text: bytes, key: bytes) -> str:
    return blake2b(text, digest_size=_MARK_BYTES, key=key).hexdigest()
