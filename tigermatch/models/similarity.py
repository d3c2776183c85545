"""The distance between two own answers to a question: 1 less their similarity (Alam, 4.5.1)."""

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.answers import Answers
from tigermatch.kernels.distances import Distances, total_jaccard
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.sheet import wide_questions


def _between_entries(answers: Answers, q: int) -> NDArray[np.float64]:
    """[entry, entry] for a question that is not wide; 0 where either is the blank."""
    question, first_entry = answers.questions[q], answers.sheet.first_entry
    codes = np.arange(1, first_entry[q + 1] - first_entry[q])
    mine = codes[:, None]
    if question.type == "scale":
        distances = abs(mine - codes) / max(1, question.size - 1)
    elif question.type == "multi":
        distances = 1 - np.bitwise_count(mine & codes).astype(float) / np.bitwise_count(
            mine | codes
        )
    else:
        distances = (mine != codes).astype(float)
    return np.pad(distances, (1, 0))


def distances_of(answers: Answers, groups: NDArray[np.int64]) -> Distances:
    """The tables of the mean distance in each group. A person's stance is their own answer."""
    sheet, wide = answers.sheet, wide_questions(answers.sheet)
    first, widths = sheet.first_entry[:-1], np.diff(sheet.first_entry)
    squares = [
        np.zeros(width) if wide[q] else _between_entries(answers, q).ravel()
        for q, width in enumerate(widths)
    ]
    origin = np.cumsum([0, *map(len, squares)])[:-1] - first
    stance = sheet.entry.astype(np.int32) - first.astype(np.int32)
    stance *= np.where(wide, 0, widths).astype(np.int32)
    stance += origin.astype(np.int32)
    sheet = sheet._replace(stance=stance, level=answers.answered().view(np.uint8))
    weights = np.tile(np.array([0, 1], np.float32), (len(widths), 1))
    grades = np.concatenate(squares).astype(np.float32)
    tables = Tables.of(sheet, grades, weights, groups, 2)
    narrow = tables._replace(steps=tables.steps[~wide[tables.steps[:, 1]]])
    by_masks = np.flatnonzero(wide & (groups >= 0))
    return Distances(tables, narrow, np.stack([by_masks, groups[by_masks]], axis=1))


def cohort_similarity(answers: Answers, q: int) -> tuple[float, int]:
    """The total similarity over the ordered pairs who both answered, and how many they are."""
    sheet = answers.sheet
    codes = sheet.entry[:, q] - sheet.first_entry[q]
    answered = int(np.count_nonzero(codes))
    if wide_questions(sheet)[q]:
        chosen = sheet.chosen[codes > 0, sheet.first_word[q] : sheet.first_word[q + 1]]
        sets, holders = np.unique(chosen, return_counts=True, axis=0)
        distance = total_jaccard(np.ascontiguousarray(sets), holders)
    else:
        between = _between_entries(answers, q)
        counts = np.bincount(codes, minlength=len(between)).astype(float)
        distance = counts @ between @ counts
    pairs = answered * (answered - 1)
    return pairs - distance, pairs
