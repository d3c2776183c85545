"""The distance between two own answers to a question: 1 less their similarity (Alam, 4.5.1)."""

import itertools
import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data import coverage
from tigermatch.data.answers import Answers
from tigermatch.kernels.bits import unpacked
from tigermatch.kernels.distances import Distances, total_jaccard
from tigermatch.kernels.moments import Tables
from tigermatch.kernels.sheet import wide_questions

_SUBSET_COST = 30  # counting a subset costs about as much as comparing this many pairs of sets
_MOST_SUBSETS = 1 << 25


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
    """The tables of the mean distance in each group. A person's stance is their own answer.

    Answers need not be alike on a question with `coverage` or `mix`, so their distance is 0.
    """
    sheet, wide = answers.sheet, wide_questions(answers.sheet)
    first, widths = sheet.first_entry[:-1], np.diff(sheet.first_entry)
    compared = np.array([not (question.coverage or question.mix) for question in answers.questions])
    squares = [
        np.zeros(width) if wide[q] else compared[q] * _between_entries(answers, q).ravel()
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
    by_masks = np.flatnonzero(wide & compared & (groups >= 0))
    return Distances(tables, narrow, np.stack([by_masks, groups[by_masks]], axis=1))


def cohort_similarity(answers: Answers, q: int) -> tuple[float, int]:
    """The total similarity over the ordered pairs who both answered, and how many they are."""
    sheet = answers.sheet
    codes = sheet.entry[:, q] - sheet.first_entry[q]
    answered = int(np.count_nonzero(codes))
    pairs = answered * (answered - 1)
    if wide_questions(sheet)[q]:
        chosen = sheet.chosen[codes > 0, sheet.first_word[q] : sheet.first_word[q + 1]]
        sets, givers = np.unique(chosen, return_counts=True, axis=0)
        if answers.questions[q].coverage:
            held = unpacked(sets, answers.questions[q].size)
            return pairs * coverage.mean_share(answers.stances[q], held, givers), pairs
        distance = _total_distance(sets, givers)
    else:
        between = _between_entries(answers, q)
        counts = np.bincount(codes, minlength=len(between)).astype(float)
        distance = counts @ between @ counts
    return pairs - distance, pairs


def _total_distance(sets: NDArray[np.uint64], holders: NDArray[np.int64]) -> float:
    """Over all ordered pairs: by their subsets among the smaller sets, else pair by pair."""
    sizes = np.bitwise_count(sets).sum(axis=1, dtype=np.int64)
    order = np.argsort(sizes, kind="stable")
    sets, holders, sizes = sets[order], holders[order], sizes[order]
    subsets = np.append(0, np.cumsum(2.0**sizes))
    costs = _SUBSET_COST * subsets - np.arange(len(subsets)) ** 2 / 2
    small = int(costs[subsets <= _MOST_SUBSETS].argmin())
    among_small = holders[:small].sum() ** 2 - _similarity(
        sets[:small], holders[:small], sizes[:small]
    )
    return among_small + total_jaccard(sets, holders, small)


def _similarity(
    sets: NDArray[np.uint64], holders: NDArray[np.int64], sizes: NDArray[np.int64]
) -> float:
    """The sum of the Jaccard indices, each person with themselves too.

    For sets of a and b options, the index is the sum over their shared subsets of
    1 / C(a + b − 1, the subset's size). So it is enough to count who holds each subset.
    """
    keys = np.random.default_rng(0).integers(2**64, size=64 * sets.shape[1], dtype=np.uint64)
    members = {}  # by size: [set, member], as keys whose sum stands for a subset
    for size in np.unique(sizes).tolist():
        bits = unpacked(sets[sizes == size], len(keys))
        members[size] = keys[np.nonzero(bits)[1]].reshape(-1, size)
    total = 0.0
    for k in range(1, sizes.max(initial=0) + 1):
        subsets = {
            size: [own[:, some].sum(axis=1) for some in itertools.combinations(range(size), k)]
            for size, own in members.items()
            if size >= k
        }
        codes, distinct = pd.factorize(np.concatenate([*itertools.chain(*subsets.values())]))
        held = {}
        for size, runs in subsets.items():
            own, codes = np.split(codes, [len(runs) * len(runs[0])])
            held[size] = np.bincount(own, np.tile(holders[sizes == size], len(runs)), len(distinct))
        for a, b in itertools.product(held, repeat=2):
            total += float(held[a] @ held[b]) / math.comb(a + b - 1, k)
    return total
