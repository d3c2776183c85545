"""Lays out the baseline's questions, people and thresholds for `kernels.screen`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.data.answers import IS_MANDATORY, Answers, entries, is_narrow, is_wide
from tigermatch.data.questions import Question
from tigermatch.kernels import screen
from tigermatch.kernels.bit_planes import AT_ONCE, MEMBERS, PLACES, PLANES
from tigermatch.kernels.bits import pack
from tigermatch.kernels.formulas import Model
from tigermatch.kernels.order import Hits, Side
from tigermatch.kernels.vectors import LANES, aligned
from tigermatch.runtime.mapped import gathered

_SAMPLE = 256  # people whose weights decide the schedule
_FULL, _WORTH = 0.6, 0.04  # how full eight more terms must be, and the share that they must hold
_KNOWN_STANCES, _FEW_STANCES = 1 << 14, 1 << 13
_CONSTANTS = aligned((256, PLANES + 1, LANES), np.uint8)
_CONSTANTS[:] = 255 * (np.arange(256)[:, None, None] >> np.arange(PLANES + 1)[:, None] & 1)


class Screening(NamedTuple):
    """What the screen needs of a questionnaire, whoever is screened."""

    layout: screen.Layout
    schedule: NDArray[np.int64]
    widest: int  # the side of a tile. Where few share a stance, its sets grow with its area

    @classmethod
    def of(cls, answers: Answers, weights: NDArray[np.float32]) -> "Screening":
        levels = answers.sheet.level
        some = np.arange(0, len(levels), len(levels) // _SAMPLE + 1, np.int32)
        own = weights[np.arange(len(weights)), gathered(levels, some)].astype(float)
        own = own[own.any(axis=1)]
        schedule = _schedule(own / own.sum(axis=1, keepdims=True))
        stances = sum(len(stances.holders) for stances in answers.stances)
        return cls(_layout(answers, weights), schedule, 8192 if stances < _FEW_STANCES else 2048)


def _schedule(shares: NDArray[np.float64]) -> NDArray[np.int64]:
    """How many terms of each weight repay their cost, for people with shares like these.

    Everyone gets the same number, since loops of different lengths would cost more than they save.
    """
    left, counts = shares.copy(), []
    for weight in 0.5 ** np.arange(1, PLACES + 1):
        times = left // weight
        wanted, count = times.sum(axis=1), 0
        while len(left) and (wanted - count).clip(0, AT_ONCE).mean() >= _FULL * AT_ONCE:
            count += AT_ONCE
        count *= count * weight >= _WORTH
        left -= weight * np.diff(times.cumsum(axis=1).clip(max=count), axis=1, prepend=0)
        counts.append(count)
    return np.cumsum(counts)


def _layout(answers: Answers, weights: NDArray[np.float32]) -> screen.Layout:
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
    wide = np.array(list(map(is_wide, questions)))[question] & (8 * byte < sizes[question])
    lengths = np.diff(sheet.first_entry)[question]
    return screen.Layout(
        question,
        first.astype(np.uint32),
        weights[question] * ~continued[: len(question), None],
        IS_MANDATORY,
        np.concatenate([_given(each).T.ravel() for each in questions]),
        lengths.cumsum() - lengths - first_entry,
        np.c_[np.flatnonzero(wide), (8 * sheet.first_word[question] + byte)[wide]],
        np.concatenate(
            [_accepted(q, s.accepted()) for q, s in zip(questions, answers.stances, strict=True)]
        ),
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
    blanks = np.ones(len(accepted), bool), accepted.all(axis=1)
    table = np.zeros((len(accepted), entries(question)), np.uint8)
    lanes = np.hstack([_in_lanes(accepted, blank) for blank in blanks])
    table[:, : lanes.shape[1]] = lanes
    return table.ravel()


def _zeros(shape: tuple[int, ...], dtype: type[np.integer]) -> NDArray[np.integer]:
    array = aligned(shape, dtype)
    array.fill(0)
    return array


class BaselineScreen:
    """Satisfaction is at most 1 less the share of a person's whole weight that is lost.

    Blanks only lower it from there, since they shrink the weight of which the loss is a share. The
    arithmetic mean bounds the geometric, so the two directions' losses simply add up.
    """

    def __init__(
        self, model: Model, screening: Screening, penalties: NDArray[np.float64], vetoes: bool
    ) -> None:
        self._sheet, self._schedule = model.tables.sheet, screening.schedule
        self._layout = screening.layout._replace(vetoes=IS_MANDATORY & vetoes)
        self._geometric = model.formula.geometric
        enough = np.arange(len(penalties)) >= model.overlap.least
        self._penalties = np.where(enough, penalties / 100, np.nan).astype(np.float32)

    def panel(self, people: NDArray[np.int32]) -> screen.Panel:
        sheet, layout, lanes = self._sheet, self._layout, len(self._layout.blank)
        runs = -(-len(people) // MEMBERS)
        profiles = screen.Profiles(
            _zeros((runs * MEMBERS, lanes), np.uint8),
            _zeros((len(people), lanes), np.uint8),
            aligned((len(people), lanes), np.uint16),
            np.empty((len(people), lanes // LANES, 2), np.uint64),
        )
        scratch = np.zeros(lanes, np.float32)
        screen.fill_profiles(sheet, sheet.chosen.view(np.uint8), layout, people, scratch, profiles)
        gave = aligned((runs, MEMBERS, lanes), np.uint8)
        gave[:] = profiles.given.reshape(gave.shape)
        screen.transpose_runs(gave)
        most = self._schedule[-1], sheet.entry.shape[1] + screen.VETOES_AT_ONCE
        terms, vetoes = (np.zeros((len(people), width), np.uint32) for width in most)
        stances = np.empty((len(people) * sum(most), 2), np.int64)
        stances[0] = -1
        counts = np.empty(len(people), np.uint32)
        panel = screen.Panel(profiles, gave, terms, vetoes, counts, stances)
        left, offsets = np.empty(lanes, np.uint16), np.empty(lanes, np.uint32)
        known = np.zeros(_KNOWN_STANCES, np.uint32)
        count = screen.fill_terms(
            sheet, layout, people, self._schedule, left, offsets, known, panel
        )
        return panel._replace(stances=stances[:count].copy())

    def survivors(
        self,
        rows: Side,
        cols: Side,
        row_panel: screen.Panel,
        col_panel: screen.Panel,
        both: bool,
        out: Hits,
    ) -> int:
        alive = aligned((MEMBERS * LANES,), np.uint8)
        scratch = screen.Scratch(
            aligned((len(col_panel.gave), len(row_panel.stances), LANES), np.uint8),
            aligned((len(row_panel.gave), len(col_panel.stances), LANES), np.uint8),
            _CONSTANTS,
            self._schedule.copy(),
            aligned((MEMBERS, screen.SUM_BYTES), np.uint8),
            alive,
            alive.view(np.uint64),
            np.empty(len(alive) // 8, np.uint32),
            np.empty(MEMBERS**2, np.uint32),
        )
        test = screen.Test(both, self._geometric, self._penalties)
        limits = _limits(rows, row_panel, test), _limits(cols, col_panel, test)
        panels = row_panel, col_panel
        return screen.survivors(self._layout, self._schedule, *panels, *limits, test, scratch, out)


def _limits(side: Side, panel: screen.Panel, test: screen.Test) -> screen.Limits:
    limits = screen.Limits(
        np.empty(len(side.people), np.float32),
        np.zeros(len(panel.gave) * MEMBERS, np.uint8),
        aligned((len(panel.gave), PLANES + 1, MEMBERS // 64), np.uint64),
    )
    screen.fill_limits(side.thresholds.score, panel.profiles, test, limits)
    return limits
