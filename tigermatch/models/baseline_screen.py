"""Lays out the baseline's questions, people and thresholds for `kernels.screen`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import IS_MANDATORY, Answers, entries, is_narrow, is_wide
from tigermatch.data.questions import Question
from tigermatch.kernels import screen
from tigermatch.kernels.bit_planes import (
    AT_ONCE,
    MEMBERS,
    PLACES,
    PLANES,
    fill_planes,
    transpose_runs,
)
from tigermatch.kernels.bits import pack
from tigermatch.kernels.formulas import Model
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.profiles import VETO, WEIGHED, Goal, Layout, Profiles, fill_profiles
from tigermatch.kernels.terms import Terms, fill_terms
from tigermatch.kernels.vectors import LANES, aligned
from tigermatch.runtime.mapped import gathered

_SAMPLE = 256  # people whose weights and blanks decide what the sums hold
_FULL = 0.6  # the share of eight more terms that people must fill
_WORTH = 0.02  # of the whole weight: the least that all the terms of one weight must hold
_FIRST_USED = 40  # terms
_MANY_BLANKS = 0.1  # the share from which counting them repays its cost
_FEW_STANCES, _KNOWN_STANCES = 1 << 13, 1 << 14
_CONSTANTS = aligned((256, PLANES + 1, LANES), np.uint8)
_CONSTANTS[:] = 255 * (np.arange(256)[:, None, None] >> np.arange(PLANES + 1)[:, None] & 1)


class Screening(NamedTuple):
    """What the screen needs of a cohort, whoever of it is screened."""

    layout: Layout
    schedule: NDArray[np.int64]
    blanks: NDArray[np.int64]  # how many each of a sample has
    widest: int  # the side of a tile. Where few share a stance, its sets grow with its area

    @classmethod
    def of(cls, answers: Answers, weights: NDArray[np.float32]) -> "Screening":
        sheet, people = answers.sheet, len(answers.sheet.level)
        some = np.arange(0, people, people // _SAMPLE + 1, dtype=np.int32)
        own = weights[np.arange(len(weights)), gathered(sheet.level, some)].astype(float)
        own = own[own.any(axis=1)]
        blank = (gathered(sheet.entry, some) == sheet.first_entry[:-1]) & weights.any(axis=1)
        stances = sum(len(stances.holders) for stances in answers.stances)
        return cls(
            _layout(answers, weights),
            _schedule(own / own.sum(axis=1, keepdims=True)),
            blank.sum(axis=1),
            8192 if stances < _FEW_STANCES else 2048,
        )


def _schedule(shares: NDArray[np.float64]) -> NDArray[np.int64]:
    """How many terms of each weight repay their cost, for people with shares like these.

    Everyone gets the same number, since loops of different lengths would cost more than they save.
    """
    left, counts = shares.copy(), list[int]()
    for weight in 0.5 ** np.arange(1, PLACES + 1):
        times = left // weight
        wanted, count = times.sum(axis=1), 0
        while len(left) and (wanted - count).clip(0, AT_ONCE).mean() >= _FULL * AT_ONCE:
            count += AT_ONCE
        if 0 < count * weight < _WORTH and any(counts):
            break
        left -= weight * np.diff(times.cumsum(axis=1).clip(max=count), axis=1, prepend=0)
        counts.append(count)
    return np.cumsum(np.pad(np.array(counts, int), (0, PLACES - len(counts))))


def _layout(answers: Answers, weights: NDArray[np.float32]) -> Layout:
    sheet, questions = answers.sheet, answers.questions
    sizes = np.array([question.size for question in questions])
    widths = sizes // 8 + 1
    question, last = np.arange(len(sizes), dtype=np.uint32).repeat(widths), widths.cumsum() - 1
    first = (last + 1 - widths)[question]
    byte, first_entry = np.arange(len(question)) - first, sheet.first_entry[question]
    lanes = -(-len(question) // LANES) * LANES
    blank = np.zeros(lanes, np.uint8)
    blank[last] = weights.any(axis=1) << sizes % 8
    continued = np.zeros(lanes, bool)
    continued[: len(question)] = byte + 1 < widths[question]
    is_last = ~continued[: len(question), None]
    wide = np.array(list(map(is_wide, questions)))[question] & (8 * byte < sizes[question])
    lengths = np.diff(sheet.first_entry)[question]
    accepted = map(_accepted, questions, (stances.accepted() for stances in answers.stances))
    return Layout(
        question,
        first.astype(np.uint32),
        weights[question] * is_last,
        ((WEIGHED * (weights[question] > 0) + VETO * IS_MANDATORY) * is_last).astype(np.uint8),
        np.concatenate([_given(each).T.ravel() for each in questions]),
        lengths.cumsum() - lengths - first_entry,
        np.c_[np.flatnonzero(wide), (8 * sheet.first_word[question] + byte)[wide]],
        np.concatenate([*accepted, blank]),
        first_entry + byte,
        blank,
        tuple(pack(continued[None])[0]),
    )


def _in_lanes(options: NDArray[np.bool_], blank: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.packbits(np.column_stack([options, blank]), axis=1, bitorder="little")


def _given(question: Question) -> NDArray[np.uint8]:
    """[entry, lane]. Of a wide question's answer, the entry tells only one option."""
    entry, options = np.arange(entries(question))[:, None], np.arange(question.size)
    chosen = entry >> options & 1 == 1 if is_narrow(question) else entry == options + 1
    return _in_lanes(chosen, entry == 0)


def _accepted(question: Question, accepted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """For each stance, in a run as long as the entries. Skipping a question evades no veto."""
    blanks = np.ones(len(accepted), bool), np.asarray(accepted.all(axis=1))
    table = np.zeros((len(accepted), entries(question)), np.uint8)
    lanes = np.hstack([_in_lanes(accepted, blank) for blank in blanks])
    table[:, : lanes.shape[1]] = lanes
    return table.ravel()


def _sums(screening: Screening, penalties: NDArray[np.float64], spare: float) -> screen.Sums:
    """`penalties` is by overlap, up to all the scored questions, and NaN where it is too small.

    Rounding may lift a score by `spare`.
    """
    scored, blanks = len(penalties) - 1, screening.blanks
    most_unshared = int(np.count_nonzero(penalties >= 0)) - 1
    counted, shift, loss = 0, PLANES + 1, 2 * penalties / 100 * 2**PLANES
    if most_unshared > 0 and blanks.sum() > _MANY_BLANKS * scored * len(blanks):
        usual = min(np.quantile(blanks, 0.95), most_unshared, 2**PLANES - AT_ONCE)
        counted = -(-int(usual) // AT_ONCE) * AT_ONCE
        # The penalty's slope where the best pairs are likely to be.
        overlap = scored - min(max(int(np.median(blanks)), 1), most_unshared)
        slope = loss[overlap] - loss[overlap + 1]
        shift = round(-np.log2(np.clip(slope, 0.5**shift, 1)))
        loss -= np.arange(scored, -1, -1) / 2**shift
    return screen.Sums(
        screening.schedule,
        counted * (np.arange(PLACES) >= PLANES - 1),
        shift,
        min(most_unshared, 254),
        (np.fmin.accumulate(loss) / 2 / 2**PLANES).astype(np.float32),
        (np.maximum(100 - penalties, 0) + spare).astype(np.float32),
        _CONSTANTS,
    )


def _may_round(weights: NDArray[np.float32]) -> bool:
    """Whether a sum of these weights can be inexact in single precision."""
    _, exponent = np.frexp(weights.max(axis=1).sum(dtype=float))
    return bool((np.ldexp(weights.astype(float), 24 - exponent) % 1).any())


def _zeros(shape: tuple[int, ...], dtype: type[np.integer]) -> NDArray[Any]:
    array = aligned(shape, dtype)
    array.fill(0)
    return array


def _planes(runs: int) -> NDArray[np.uint64]:
    return aligned((runs, PLANES + 1, screen.WORDS), np.uint64)


class BaselineScreen:
    """Satisfaction is at most 1 less the share of a person's whole weight that is lost.

    Blanks only lower it from there, since they shrink the weight of which the loss is a share. The
    arithmetic mean bounds the geometric, so the two directions' losses simply add up.
    """

    def __init__(
        self, model: Model, screening: Screening, penalties: NDArray[np.float64], vetoes: bool
    ) -> None:
        """`penalties` is by overlap, up to all the scored questions."""
        self._sheet, self._geometric = model.tables.sheet, model.formula.geometric
        self._layout = screening.layout._replace(
            flags=screening.layout.flags & np.uint8(WEIGHED + VETO * vetoes)
        )
        penalties = np.where(np.arange(len(penalties)) < model.overlap.least, np.nan, penalties)
        self._penalties = (penalties / 100).astype(np.float32)
        self._sums = _sums(screening, penalties, screen.MARGIN * _may_round(model.tables.weights))

    def panel(self, people: NDArray[np.int32]) -> screen.Panel:
        sheet, lanes, runs = self._sheet, len(self._layout.blank), -(-len(people) // MEMBERS)
        profiles = Profiles(
            _zeros((runs * MEMBERS, lanes), np.uint8),
            _zeros((len(people), lanes), np.uint8),
            aligned((len(people), lanes), np.uint16),
            np.empty((len(people), lanes // LANES, 2), np.uint64),
            np.empty((len(people), lanes // LANES), np.uint64),
        )
        scratch = np.zeros(lanes, np.float32), np.zeros(lanes, np.uint8)
        fill_profiles(sheet, sheet.chosen.view(np.uint8), self._layout, people, *scratch, profiles)
        gave, blank_counts = aligned((runs, MEMBERS, lanes), np.uint8), _planes(runs)
        gave[:] = profiles.given.reshape(gave.shape)
        transpose_runs(gave)
        if self._sums.blank_schedule[-1]:
            answered = np.bitwise_count(profiles.counted[:, :, 0]).sum(axis=1, dtype=int)
            blanks = (len(self._penalties) - 1 - answered).clip(max=2**PLANES - 1)
            fill_planes(np.resize(blanks.astype(np.uint8), runs * MEMBERS), blank_counts)
        weighed = np.bitwise_or.reduce(profiles.counted[:, :, 1])
        return screen.Panel(profiles, self._terms(people, profiles), gave, blank_counts, weighed)

    def _terms(self, people: NDArray[np.int32], profiles: Profiles) -> Terms:
        schedule, lanes = self._sums.schedule, len(self._layout.blank)
        vetoes = np.bitwise_count(profiles.vetoes).sum(axis=1, dtype=np.uint32)
        widths = schedule[-1], vetoes.max() + screen.VETOES_AT_ONCE, self._sums.blank_schedule[-1]
        weighed, refused, blanks = (np.zeros((len(people), width), np.uint32) for width in widths)
        most = self._sheet.entry.shape[1] + blanks.shape[1]  # sets that one person can bring
        stances = np.empty((len(people) * most + 1, 2), np.int64)
        stances[0] = -1
        terms = Terms(weighed, refused, blanks, vetoes, stances)
        scratch = np.empty(lanes, np.uint16), np.empty(lanes, np.uint32)
        known = np.zeros(_KNOWN_STANCES, np.uint32)
        count = fill_terms(
            self._sheet, self._layout, people, profiles, schedule, *scratch, known, terms
        )
        return terms._replace(stances=stances[:count].copy())

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: screen.Panel,
        col_panel: screen.Panel,
        both: bool,
        out: Hits,
    ) -> int:
        parties = self._party(rows, row_panel, col_panel), self._party(cols, col_panel, row_panel)
        limit = (min if both else max)(int(party.limits.loss.max()) for party in parties)
        if not limit:
            return 0
        planes = min((limit - 1).bit_length(), PLANES)
        ties = (any if both else all)(party.limits.tie.any() for party in parties)
        alive = aligned((MEMBERS * LANES,), np.uint8)
        scratch = screen.Scratch(
            self._sums.schedule.clip(max=_FIRST_USED),
            _zeros((MEMBERS, screen.NUMBER), np.uint8),
            _zeros((2 * screen.NUMBER,), np.uint8),
            alive,
            alive.view(np.uint64),
            np.empty(MEMBERS * screen.WORDS, np.uint32),
            Hits.room(MEMBERS**2),
        )
        goal = Goal(both, self._geometric, self._penalties)
        return screen.survivors(
            self._layout, self._sums, goal, *parties, planes, ties, scratch, out
        )

    def _party(self, side: Side, panel: screen.Panel, others: screen.Panel) -> screen.Party:
        runs = len(panel.gave)
        limits = screen.Limits(
            np.empty(len(side.people), np.float32),
            np.zeros(runs * MEMBERS, np.uint8),
            _planes(runs),
            np.zeros(runs * MEMBERS, np.uint64),
        )
        screen.fill_limits(side, panel.profiles, others, self._sums, limits)
        sets = aligned((len(others.gave), len(panel.terms.stances), LANES), np.uint8)
        return screen.Party(panel, limits, np.resize(side.keys, runs * MEMBERS), sets)
