"""The weighted sums from which every questionnaire model makes its score.

With weight w and grade p on each question that both people answered, one direction of a pair
has the moments Σwp, Σw, Σw²p(1 − p) and Σw². They are summed in the same order for a block as
for listed pairs, so the two agree bit for bit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.sheet import Sheet, add_lookups, grade, is_wide, offsets, plan_steps
from tigermatch.kernels.vectors import LANES, aligned, load, padded, prefetch_row, splat, store

MOMENTS = 4


class Tables(NamedTuple):
    """What a model makes of a sheet."""

    sheet: Sheet
    grades: NDArray[np.float32]  # by stance and entry
    weights: NDArray[np.float32]  # [question, level]
    steps: NDArray[np.int64]  # from `plan_steps`
    groups: int  # sums are kept apart for each group of questions
    moments: int  # how many of the four the model needs, two at least
    answered: NDArray[np.float32]  # [entry]: 0 for a blank, else 1

    @classmethod
    def of(
        cls,
        sheet: Sheet,
        grades: NDArray[np.float32],
        weights: NDArray[np.float32],
        groups: NDArray[np.int64],
        moments: int,
        left_out: NDArray[np.bool_] | bool = False,
    ) -> "Tables":
        """`groups` gives each question's group, or -1 to leave it out."""
        answered = np.ones(sheet.first_entry[-1], np.float32)
        answered[sheet.first_entry[:-1]] = 0
        steps = plan_steps(sheet, np.where(left_out, -1, groups), grades.itemsize)
        return cls(sheet, grades, weights, steps, int(groups.max()) + 1, moments, answered)


class Panel(NamedTuple):
    """People in whole vectors, ready to judge others and to be judged."""

    people: NDArray[np.int32]
    picks: NDArray[np.uint32]  # [person, question]
    terms: NDArray[np.float32]  # [vector, moment, entry, lane]; wide questions hold p and w


@inline
def _terms(w: Any, p: Any) -> tuple[Any, Any, Any, Any]:
    wp = w * p
    return wp, w, wp * (w - wp), w * w


def expand(tables: Tables, people: NDArray[np.int32]) -> Panel:
    people = padded(people)
    shape = (len(people) // LANES, tables.moments, tables.sheet.first_entry[-1], LANES)
    panel = Panel(people, offsets(tables.sheet, people), aligned(shape, np.float32))
    _fill(tables, panel)
    return panel


@hot
def _fill(tables: Tables, panel: Panel) -> None:
    sheet = tables.sheet
    for v, terms in enumerate(panel.terms):
        for q in range(sheet.entry.shape[1]):
            blank, end = sheet.first_entry[q], sheet.first_entry[q + 1]
            for lane in range(LANES):
                person = panel.people[v * LANES + lane]
                grades, out = tables.grades[sheet.stance[person, q] :], terms[0, :, lane]
                terms[1, blank, lane] = tables.weights[q, sheet.level[person, q]]
                for e in range(np.uint64(blank), np.uint64(end)):
                    out[e] = grades[e]
            if is_wide(sheet, q):
                continue
            weight = load(terms[1], blank * LANES)
            for e in range(blank, end):
                values = _terms(weight if e > blank else splat(terms, 0), load(terms, e * LANES))
                for m in range(tables.moments):
                    store(terms[m], e * LANES, values[m])


@hot
def block_moments(
    tables: Tables,
    group: int,
    terms: NDArray[np.float32],
    people: NDArray[np.int32],
    picks: NDArray[np.uint32],
    sums: NDArray[np.float32],
) -> None:
    """sums[moment, t × 64 + lane]: what the person in that lane of `terms` makes of people[t]."""
    sheet, fresh = tables.sheet, True
    for s in range(len(tables.steps)):
        if tables.steps[s, 0] != group:
            continue
        first, end = tables.steps[s, 1], tables.steps[s, 2]
        if is_wide(sheet, first):
            blank = sheet.first_entry[first]
            for t, person in enumerate(people):
                answered = sheet.entry[person, first] != blank
                weight = load(terms[1], blank * LANES) if answered else splat(terms, 0)
                values = _terms(weight, grade(sheet, terms[0], 0, person, first))
                for m in range(tables.moments):
                    before = splat(terms, 0) if fresh else load(sums[m], t * LANES)
                    store(sums[m], t * LANES, before + values[m])
        else:
            for m in range(tables.moments):
                add_lookups(terms[m], picks, first, end, fresh, sums[m])
        fresh = False
    if fresh:
        sums[: tables.moments] = 0


def pair_moments(tables: Tables, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    """[group, moment, pair]: what each of `a` makes of the person beside them in `b`."""
    sums = np.zeros((tables.groups, MOMENTS, len(a)), np.float32)
    _pair_moments(tables, a, b, sums)
    return sums


@hot
def _pair_moments(
    tables: Tables, a: NDArray[np.int32], b: NDArray[np.int32], sums: NDArray[np.float32]
) -> None:
    sheet, steps, zero = tables.sheet, tables.steps, np.float32(0)
    for k in range(len(a)):
        soon = min(k + 4, len(a) - 1)
        prefetch_row(sheet.stance, a[soon])
        prefetch_row(sheet.level, a[soon])
        prefetch_row(sheet.entry, b[soon])
        prefetch_row(sheet.chosen, b[soon])
        stance, level, entry = sheet.stance[a[k]], sheet.level[a[k]], sheet.entry[b[k]]
        m0 = m1 = m2 = m3 = zero
        for s in range(len(steps)):
            wide = is_wide(sheet, steps[s, 1])
            for q in range(np.uint64(steps[s, 1]), np.uint64(steps[s, 2])):
                w = tables.weights[q, level[q]] * tables.answered[entry[q]]
                if wide:
                    p = grade(sheet, tables.grades, stance[q], b[k], steps[s, 1])
                else:
                    p = tables.grades[np.uint64(stance[q] + entry[q])]
                t0, t1, t2, t3 = _terms(w, p)
                m0, m1, m2, m3 = m0 + t0, m1 + t1, m2 + t2, m3 + t3
            if s + 1 == len(steps) or steps[s + 1, 0] != steps[s, 0]:
                out = sums[steps[s, 0]]
                out[0, k], out[1, k], out[2, k], out[3, k] = m0, m1, m2, m3
                m0 = m1 = m2 = m3 = zero
