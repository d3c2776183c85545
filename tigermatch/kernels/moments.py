"""The weighted sums from which every questionnaire model makes its score.

With weight w and grade p on each question that both people answered, one direction of a pair
has the moments Σwp, Σw, Σw²p(1 − p) and Σw². They are summed in the same order for a block as
for listed pairs, so the two agree bit for bit.

A share of covered wants is known and no chance, so it adds nothing to the third moment.

Σw and Σw² depend only on which questions the other answered. They are summed a *quad* of four
questions at a time, so that a block needs one look-up for each quad, by its pattern of blanks.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.gathers import (
    SHORT,
    gather,
    load_indices,
    load_short,
    permuted,
    signed_sum,
    store_short,
    transpose_square,
    with_lane,
)
from tigermatch.kernels.jit import hot, inline
from tigermatch.kernels.sheet import (
    Sheet,
    add_lookups,
    covered_share,
    grade,
    is_wide,
    offsets,
    plan_steps,
)
from tigermatch.kernels.vectors import (
    LANES,
    aligned,
    load,
    masked,
    padded,
    prefetch_row,
    splat,
    store,
)

MOMENTS = 4
_QUAD, _PATTERNS = 4, 16


class Tables(NamedTuple):
    """What a model makes of a sheet."""

    sheet: Sheet
    grades: NDArray[np.float32]  # by stance and entry
    weights: NDArray[np.float32]  # [question, level]
    steps: NDArray[np.int64]  # from `plan_steps`
    groups: int  # sums are kept apart for each group of questions
    moments: int  # how many of the four the model needs, two at least
    answered: NDArray[np.float32]  # [entry]: 0 for a blank, else 1
    quads: NDArray[np.int64]  # [quad, place]: its questions, then -1
    first_quad: NDArray[np.int64]  # [group + 1]
    short_weights: NDArray[np.float32]  # [question, lane]: 0 for the other's blank, then by level

    @classmethod
    def of(
        cls,
        sheet: Sheet,
        grades: NDArray[np.float32],
        weights: NDArray[np.float32],
        groups: NDArray[np.int64],
        moments: int,
    ) -> "Tables":
        """`groups` gives each question's group, or -1 to leave it out."""
        answered = np.ones(sheet.first_entry[-1], np.float32)
        answered[sheet.first_entry[:-1]] = 0
        count = int(groups.max()) + 1
        members = [np.flatnonzero(groups == group) for group in range(count)]
        runs = [np.pad(m, (0, -len(m) % _QUAD), constant_values=-1) for m in members]
        quads = np.concatenate(runs).reshape(-1, _QUAD)
        first_quad = np.cumsum([0, *map(len, runs)]) // _QUAD
        steps = plan_steps(sheet, groups, grades.itemsize)
        short = np.pad(weights, ((0, 0), (1, SHORT - 1 - weights.shape[1])))
        return cls(
            sheet, grades, weights, steps, count, moments, answered, quads, first_quad, short
        )

    def among(self, people: NDArray[np.int32]) -> "Tables":
        return self._replace(sheet=self.sheet.among(people))


class Panel(NamedTuple):
    """Look-up tables for some people, in vectors of 64, to score them in both directions."""

    people: NDArray[np.int32]
    picks: NDArray[np.uint32]  # [person, question]
    patterns: NDArray[np.uint32]  # [person, quad]
    weights: NDArray[np.float32]  # [vector, question, lane]
    terms: NDArray[np.float32]  # [vector, moment 0 or 2, entry, lane]; wide questions hold p
    totals: NDArray[np.float32]  # [vector, moment 1 or 3, quad × pattern, lane]


@inline
def _terms(w: Any, p: Any) -> tuple[Any, Any]:
    wp = w * p
    return wp, wp * (w - wp)


@inline
def _wide_grade(sheet: Sheet, table: NDArray[np.float32], origin: int, person: int, q: int) -> Any:
    if sheet.by_share[q]:
        return covered_share(sheet, table, origin, person, q)
    return grade(sheet, table, origin, person, q)


def expand(tables: Tables, people: NDArray[np.int32]) -> Panel:
    people, sheet, quads = padded(people), tables.sheet, len(tables.quads)
    vectors = len(people) // LANES
    panel = Panel(
        people,
        offsets(sheet, people),
        np.empty((len(people), quads), np.uint32),
        aligned((vectors, len(tables.weights), LANES), np.float32),
        aligned((vectors, (tables.moments + 1) // 2, sheet.first_entry[-1], LANES), np.float32),
        aligned((vectors, tables.moments // 2, quads * _PATTERNS, LANES), np.float32),
    )
    _fill_terms(tables, panel, np.empty(LANES, np.int32))
    _fill_totals(tables, panel)
    return panel


@hot
def _fill_terms(tables: Tables, panel: Panel, runs: NDArray[np.int32]) -> None:
    """`runs` is scratch, for where each lane's grades on one question begin."""
    sheet = tables.sheet
    for v, terms in enumerate(panel.terms):
        for q in range(sheet.entry.shape[1]):
            blank, end = sheet.first_entry[q], sheet.first_entry[q + 1]
            for lane in range(LANES):
                person = np.uint64(panel.people[v * LANES + lane])
                runs[lane] = sheet.stance[person, q] + blank
                panel.weights[v, q, lane] = tables.weights[q, sheet.level[person, q]]
            for e in range(blank, end):  # a blank's grade is 0, and so are both its terms
                grades = tables.grades[e - blank :]
                for lane in range(0, LANES, SHORT):
                    store_short(terms, e * LANES + lane, gather(grades, runs, lane, 1))
            for e in range(blank, blank if is_wide(sheet, q) else end):
                wp, variance = _terms(load(panel.weights[v], q * LANES), load(terms, e * LANES))
                store(terms[-1], e * LANES, variance)
                store(terms[0], e * LANES, wp)


@hot
def _fill_totals(tables: Tables, panel: Panel) -> None:
    for quad, questions in enumerate(tables.quads):
        origin = quad * _PATTERNS * LANES
        for k, picks in enumerate(panel.picks):
            pattern = 0
            for place in range(_QUAD):
                q = np.uint64(max(questions[place], 0))
                answered = picks[q] != tables.sheet.first_entry[q] * LANES
                pattern |= (answered & (questions[place] >= 0)) << place
            panel.patterns[k, quad] = origin + pattern * LANES
        for v in range(len(panel.totals)):
            for power, totals in enumerate(panel.totals[v]):
                store(totals, origin, splat(totals, 0))
                for place, q in enumerate(questions):
                    w = load(panel.weights[v], max(q, 0) * LANES)
                    for at in range(origin, origin + (LANES << place), LANES):
                        store(
                            totals,
                            at + (LANES << place),
                            load(totals, at) + (w * w if power else w),
                        )


@inline
def block_moments(
    tables: Tables,
    group: int,
    judges: Panel,
    vector: int,
    judged: Panel,
    start: int,
    stop: int,
    sums: NDArray[np.float32],
) -> None:
    """sums[moment, t × 64 + lane]: what each of a vector of judges makes of person start + t."""
    sheet, terms, fresh = tables.sheet, judges.terms[vector], True
    first, end = tables.first_quad[group], tables.first_quad[group + 1]
    for m, totals in enumerate(judges.totals[vector]):
        add_lookups(totals, judged.patterns[start:stop], first, end, fresh, sums[2 * m + 1])
    for s in range(len(tables.steps)):
        if tables.steps[s, 0] != group:
            continue
        first, end = tables.steps[s, 1], tables.steps[s, 2]
        if is_wide(sheet, first):
            for t, person in enumerate(judged.people[start:stop]):
                p = _wide_grade(sheet, terms[0], 0, person, first)
                wp, variance = _terms(load(judges.weights[vector], first * LANES), p)
                variance = splat(sums, 0) if sheet.by_share[first] else variance
                at = t * LANES
                store(sums[0], at, wp if fresh else load(sums[0], at) + wp)
                if len(terms) > 1:
                    store(sums[2], at, variance if fresh else load(sums[2], at) + variance)
        else:
            for m in range(len(terms)):
                add_lookups(terms[m], judged.picks[start:stop], first, end, fresh, sums[2 * m])
        fresh = False
    for t in range((stop - start) * fresh):
        store(sums[0], t * LANES, splat(sums, 0))


# Listed pairs go a short vector at a time, one pair to a lane.


def pair_moments(tables: Tables, a: NDArray[np.int32], b: NDArray[np.int32]) -> NDArray[np.float32]:
    """[group, moment, pair]: what each of `a` makes of the person beside them in `b`."""
    return padded_pair_moments(tables, a, b)[..., : len(a)].copy()


def padded_pair_moments(
    tables: Tables, a: NDArray[np.int32], b: NDArray[np.int32]
) -> NDArray[np.float32]:
    """As `pair_moments`, with spare pairs up to whole vectors."""
    sums = np.empty((tables.groups, MOMENTS, len(a) + -len(a) % SHORT), np.float32)
    squares = np.empty((2, -(-len(tables.weights) // SHORT) * SHORT, SHORT), np.int32)
    _pair_moments(tables, a, b, squares[0], squares[1], sums)
    return sums


@inline
def _locate(
    sheet: Sheet,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    places: NDArray[np.int32],
    levels: NDArray[np.int32],
) -> None:
    """Where the grades of these pairs lie, and the levels at which they are weighed.

    A short vector of questions fills a square: [pair, question] of `places`, and [question, pair]
    of `levels`. The last pair fills any spare lanes.
    """
    questions = sheet.entry.shape[1]
    for q in range(0, questions, SHORT):
        blank = load_indices(sheet.first_entry, q)
        for lane in range(SHORT):
            k, at = np.uint64(min(lane, len(a) - 1)), (q + lane) * SHORT
            own = a[k] * questions + q
            entry = load_indices(sheet.entry, b[k] * questions + q)
            store_short(places, at, signed_sum(load_indices(sheet.stance, own), entry))
            level = signed_sum(load_indices(sheet.level, own), splat(entry, 1))
            store_short(levels, at, masked(entry - blank, level))
        transpose_square(levels, q * SHORT)


@hot
def _pair_moments(
    tables: Tables,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    places: NDArray[np.int32],
    levels: NDArray[np.int32],
    sums: NDArray[np.float32],
) -> None:
    sheet, weights = tables.sheet, tables.short_weights
    zero = splat(load_short(weights, 0), 0)
    for start in range(0, len(a), SHORT):
        judges, judged = a[start : start + SHORT], b[start : start + SHORT]
        _locate(sheet, judges, judged, places, levels)
        for coming in range(start + SHORT, min(start + 2 * SHORT, len(a))):
            prefetch_row(sheet.stance, a[coming])
            prefetch_row(sheet.level, a[coming])
            prefetch_row(sheet.entry, b[coming])
            prefetch_row(sheet.chosen, b[coming])
        for group in range(tables.groups):
            m0 = m1 = m2 = m3 = zero
            for quad in range(tables.first_quad[group], tables.first_quad[group + 1]):
                quad1 = quad3 = zero
                for q in tables.quads[quad]:
                    if q < 0:
                        break
                    w = permuted(load_short(weights, q * SHORT), load_short(levels, q * SHORT))
                    p = gather(tables.grades, places, (q - q % SHORT) * SHORT + q % SHORT, SHORT)
                    for lane in range(len(judges) * is_wide(sheet, q)):
                        stance = sheet.stance[judges[lane], q]
                        value = _wide_grade(sheet, tables.grades, stance, judged[lane], q)
                        p = with_lane(p, lane, value)
                    wp, variance = _terms(w, p)
                    variance = zero if sheet.by_share[q] else variance
                    m0, quad1, m2, quad3 = m0 + wp, quad1 + w, m2 + variance, quad3 + w * w
                m1, m3 = m1 + quad1, m3 + quad3
            for m, total in enumerate((m0, m1, m2, m3)):
                store_short(sums, (group * MOMENTS + m) * sums.shape[2] + start, total)
