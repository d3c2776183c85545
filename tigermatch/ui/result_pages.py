"""The pages of a result: its progress, its pairs or groups, each person, and changes by hand."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue as Reply

from tigermatch.errors import InputError
from tigermatch.text.cells import fold
from tigermatch.ui import decisions, erasure
from tigermatch.ui.arrangement import GONE, Arrangement, Change, Unit
from tigermatch.ui.desk import COMPILING
from tigermatch.ui.pages import Page, desk, done, is_found, person_in, report_job, tell
from tigermatch.ui.setup import Fit

pages = Blueprint("results", __name__)
_ROWS, _OTHERS, _WAYS, _CHANGES = 50, 8, 12, 20  # the most that a page shows of each
_STAGES = {
    "read": "Reading the answers",
    "match": "Matching",
    "group": "Forming the groups",
    "audit": "Checking the result",
    "mail": "Writing the mails",
    "report": "Writing the report",
    "write": "Saving",
}


class Row(NamedTuple):
    unit: Unit
    fit: Fit


def _rows(units: Sequence[Unit]) -> list[Row]:
    whole = [unit for unit in units if GONE not in unit.members]
    fits = dict(zip(whole, desk.account().fits([unit.members for unit in whole]), strict=True))
    return [Row(unit, fits.get(unit, Fit(np.nan, ""))) for unit in units]


def _shown(template: str, **values: Any) -> str:
    """With what every page of a result needs."""
    arrangement = desk.arrangement() if desk.state.run else None
    return render_template(
        template,
        account=desk.account(),
        arrangement=arrangement,
        locked=decisions.locked_sets(desk),
        out_of_date=arrangement and desk.is_out_of_date(),
        frozenset=frozenset,
        **values,
    )


@pages.get("/progress")
def progress() -> Reply:
    if (job := desk.job) and not job.wait(0.15):
        status = job.status()
        stage = _STAGES.get(status.stage, "Working") if status else "Starting"
        return render_template(
            "progress.html", stage=stage, status=status, compiling=COMPILING in job.said()
        )
    if "poll" in request.args:
        return "", 204
    if job:
        report_job()
    return redirect(desk.page_after_job if job else url_for("programme.resume"), 303)


@pages.post("/stop")
def stop() -> Reply:
    if desk.job:
        desk.job.stop()
    return redirect(url_for(".progress"), 303)


@pages.post("/match")
def match() -> Reply:
    decisions.match(desk, keep=request.form.get("match") == "keep")
    return done(url_for(".matches"))


@pages.get("/matches")
def matches() -> Reply:
    if (run := desk.state.run) is None:
        return redirect(url_for("programme.input.settings"), 303)
    arrangement, show = desk.arrangement(), request.args.get("show", "all")
    found = _people_found(request.args.get("q", ""))
    rows = desk.kept((arrangement, "rows"), lambda: _rows(arrangement.units))
    locked, account = decisions.locked_sets(desk), desk.account()
    accepted = {frozenset(decisions.members_of(account, one.people)) for one in desk.state.accepted}
    waived = (unit for unit in arrangement.units if frozenset(unit.members) in accepted)
    broken = {*arrangement.broken, *(unit for unit in waived if account.obstacles(unit.members))}
    rows = [
        row
        for row in rows
        if found is None or not found.isdisjoint(row.unit.members)
        if show != "locked" or frozenset(row.unit.members) in locked
        if show != "broken" or row.unit in broken
    ]
    alone = arrangement.unmatched | dict.fromkeys(arrangement.newcomers, "they answered later")
    single = [(person, why) for person, why in alone.items() if found is None or person in found]
    listed: list[Any] = [*_in_order(rows)] * (show != "unmatched")
    listed += single * (show in ("all", "unmatched"))
    summary = desk.summary(run)
    return _shown(
        "matches.html",
        page=Page(listed, _ROWS),
        broken=broken,
        summary=summary,
        notes=map(desk.plain, desk.notes_of(run)),
        latest=_latest_change(arrangement),
        most_changes=_CHANGES,
        can_repair=desk.can_repair(run, desk.state),
    )


def _people_found(text: str) -> set[int] | None:
    """None if nothing was searched for."""
    account = desk.account()
    if not text.strip():
        return None
    named = enumerate(zip(account.labels, map(str, account.names.ids), strict=True))
    return {person for person, own in named if is_found(text, *own)}


def _in_order(rows: list[Row]) -> list[Row]:
    account, order = desk.account(), request.args.get("order", "name")
    if order == "name":
        return sorted(
            rows,
            key=lambda row: (row.unit.name.zfill(6), fold(account.labels[row.unit.members[0]])),
        )
    return sorted(
        rows,
        key=lambda row: np.nan_to_num(account.badness(row.fit), nan=np.inf),
        reverse=order == "weakest",
    )


def _latest_change(arrangement: Arrangement) -> Change | None:
    """What the last step did to the result, if it changed one."""
    earlier = [step.state.run for step in desk.programme.saved.steps[-2:-1]]
    if not any(earlier) or earlier == [desk.state.run]:
        return None
    return arrangement.since(desk.arrangement(earlier[0]))


@pages.get("/people/<handle>")
def person(handle: str) -> Reply:
    account, one, state = desk.account(), person_in(handle), desk.state
    arrangement = desk.arrangement() if state.run else None
    partners = arrangement.partners_of(one) if arrangement else []
    if (found := _people_found(request.args.get("q", ""))) is None:
        others = account.best_for(one, _OTHERS + len(partners))
    else:
        others = sorted(found, key=account.labels.__getitem__)
    others = [other for other in others if other != one and other not in partners][:_OTHERS]
    forbidden = (decisions.members_of(account, ids) for ids in state.forbidden)
    return _shown(
        "person.html",
        person=one,
        rows=_rows(arrangement.units_of(one)) if arrangement else [],
        others=_rows([Unit((one, other)) for other in others]),
        forbidden=[sum(pair) - one for pair in forbidden if one in pair and GONE not in pair],
        withdrawn=one in decisions.members_of(account, state.withdrawn),
    )


class Way(NamedTuple):
    """One way to bring two people together, with what it would cost."""

    change: Change
    before: list[Row]
    after: list[Row]
    alone: list[int]  # who would be left with nobody
    obstacles: list[str]

    def mean(self, rows: list[Row]) -> Fit:
        values = [row.fit.value for row in rows if not np.isnan(row.fit.value)]
        return Fit(float(np.mean(values)) if values else np.nan, "")


def _way(change: Change, overloads_before: list[str]) -> Way:
    account, arrangement = desk.account(), desk.arrangement()
    broken = [words for unit in change.formed for words in account.obstacles(unit.members)]
    after = account.overloads([unit.members for unit in arrangement.after(change)])
    broken += [words for words in after if words not in overloads_before]
    rows = map(_rows, change)
    return Way(change, next(rows), next(rows), arrangement.left_alone_by(change), broken)


@pages.get("/people/<handle>/with/<other>")
def together(handle: str, other: str) -> Reply:
    account, pair = desk.account(), (person_in(handle), person_in(other))
    if pair[0] == pair[1] or desk.state.run is None or desk.is_out_of_date():
        return redirect(url_for(".person", handle=handle), 303)

    def rank(way: Way) -> tuple[float, ...]:
        worse = account.badness(way.mean(way.after)) - np.nan_to_num(
            account.badness(way.mean(way.before))
        )
        return bool(way.obstacles), len(way.alone), np.nan_to_num(worse, nan=np.inf)

    arrangement = desk.arrangement()
    overloads = account.overloads([unit.members for unit in arrangement.units])
    ways = sorted((_way(way, overloads) for way in arrangement.ways_to_join(*pair)), key=rank)
    return _shown(
        "together.html", pair=pair, ways=ways[:_WAYS], why=account.why(pair, as_pair=True)
    )


@pages.post("/people/<handle>/with/<other>")
def put_together(handle: str, other: str) -> Reply:
    pair = person_in(handle), person_in(other)
    ways = {way.key: way for way in desk.arrangement().ways_to_join(*pair)}
    if request.form["way"] not in ways:
        raise InputError("The matches have changed since that page was shown. Look again.")
    decisions.change_by_hand(desk, pair, ways[request.form["way"]])
    return done(url_for(".matches"))


def _members() -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(person_in, request.form["people"].split())))


@pages.post("/lock")
def lock() -> Reply:
    decisions.lock(desk, desk.arrangement().unit_with(_members()), "on" in request.form)
    return done()


@pages.post("/forbid")
def forbid() -> Reply:
    if len(pair := _members()) != 2:
        raise InputError("Choose two people.")
    decisions.forbid(desk, pair, "on" in request.form)
    return done(url_for(".person", handle=desk.account().handles[pair[0]]))


@pages.post("/people/<handle>/withdraw")
def withdraw(handle: str) -> Reply:
    decisions.withdraw(desk, person_in(handle), "on" in request.form)
    return done(url_for(".matches") if desk.state.run else None)


@pages.post("/people/<handle>/erase")
def erase(handle: str) -> Reply:
    if not request.form.get("sure"):
        raise InputError("Tick the box to erase them.")
    tell(erasure.erase(desk, person_in(handle)))
    return redirect(url_for("programme.resume"), 303)


@pages.post("/accept")
def accept() -> Reply:
    decisions.accept_broken_rules(desk)
    return done()
