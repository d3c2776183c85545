"""What the organiser can decide about a round's people, and the run that follows from each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from tigermatch.errors import InputError
from tigermatch.report.wording import joined
from tigermatch.ui.arrangement import Change, Unit
from tigermatch.ui.desk import Desk
from tigermatch.ui.programme import State
from tigermatch.ui.setup import Account, Members

Upload = tuple[str, IO[bytes]]  # a file's name and content
Sets = tuple[tuple[str, ...], ...]


def bring_in(desk: Desk, uploads: Sequence[Upload | None]) -> None:
    """Exports in place of the present ones, which stay where there is None."""
    programme, state = desk.programme, desk.state
    if not any(uploads):
        raise InputError("Choose a file first.")
    with programme.numbered_folder("exports") as folder:
        exports = []
        for earlier, upload in zip([*state.exports, None, None], uploads, strict=False):
            # A file's name can say which side it is, so a later export keeps the first one's.
            stem = earlier and Path(earlier).stem
            exports.append(programme.store(folder, *upload, stem) if upload else earlier)
        new = desk.setup(state.but(exports=tuple(filter(None, exports))))
        new.cards()  # so that a file that cannot be read is refused, and not kept
        label = "Bring in a newer export" if state.exports else "Bring in the export"
        programme.record(label, new.keeping_rules_of(desk.setup()) if state.exports else new.state)


def match(desk: Desk, keep: bool) -> None:
    label = "Update the matches" if keep else "Match again" if desk.state.run else "Match"
    _run(desk, label, desk.state, repair=keep)


def _run(desk: Desk, label: str, state: State, repair: bool) -> None:
    """A lock overrides the rules, so one goes if it now breaks a rule that was not accepted."""
    account = desk.account(state)

    def holds(ids: tuple[str, ...]) -> bool:
        members = members_of(account, ids)
        if min(members) < 0 or not account.capacity[list(members)].all():
            return False
        return _may_lock(account, members) and (
            ids in state.accepted or not account.obstacles(members)
        )

    locked = tuple(filter(holds, state.locked))
    if (lost := len(state.locked) - len(locked)) > 0:
        label += f" (locks that no longer hold: {lost})"
    desk.start(label, state.but(locked=locked), repair)


def locked_sets(desk: Desk) -> set[frozenset[int]]:
    return {frozenset(members_of(desk.account(), ids)) for ids in desk.state.locked}


def lock(desk: Desk, unit: Unit, locked: bool) -> None:
    account = _with_ids(desk)
    if locked:
        if (
            account.obstacles(unit.members)
            and _ids(account, unit.members) not in desk.state.accepted
        ):
            raise InputError("They break a rule. Accept that first, or part them.")
        account.check_lock(unit.members)
    others = _without(account, desk.state.locked, [unit])
    state = desk.state.but(locked=others + (_ids(account, unit.members),) * locked)
    desk.programme.record(f"{'Lock' if locked else 'Unlock'} {named(account, unit.members)}", state)


def forbid(desk: Desk, pair: Members, forbidden: bool) -> None:
    account, state = _with_ids(desk), desk.state
    others = _without(account, state.forbidden, [Unit(pair)])
    locked = tuple(ids for ids in state.locked if not set(pair) <= set(members_of(account, ids)))
    state = state.but(forbidden=others + (_ids(account, pair),) * forbidden, locked=locked)
    _follow(desk, f"{'Forbid' if forbidden else 'Allow'} {named(account, pair)}", state)


def withdraw(desk: Desk, person: int, withdrawn: bool) -> None:
    label = f"{'Withdraw' if withdrawn else 'Bring back'} {desk.account().labels[person]}"
    _follow(desk, label, withdrawing(desk, person, withdrawn))


def withdrawing(desk: Desk, person: int, withdrawn: bool) -> State:
    account, state = _with_ids(desk), desk.state
    withdrew, erased = (
        tuple(one for one in ids if account.names.find(one) != person)
        for ids in (state.withdrawn, state.erased)
    )
    return state.but(
        withdrawn=withdrew + _ids(account, (person,)) * withdrawn,
        erased=state.erased if withdrawn else erased,
        locked=tuple(ids for ids in state.locked if person not in members_of(account, ids)),
    )


def _follow(desk: Desk, label: str, state: State) -> None:
    """Record the state and, if there is a result, repair it."""
    if desk.can_repair(state.run, state):
        _run(desk, label, state, repair=True)
    else:
        desk.programme.record(label, state)


def change_by_hand(desk: Desk, pair: Members, change: Change) -> None:
    account, state = _with_ids(desk), _up_to_date(desk)
    state = state.but(locked=_without(account, state.locked, change.ended))
    desk.start(
        f"Put {named(account, pair)} together", state, by_hand=desk.arrangement().after(change)
    )


def accept_broken_rules(desk: Desk) -> None:
    """Those who break one are also locked, where they can be, so that a repair keeps them."""
    account, state = desk.account(), _up_to_date(desk)
    units = [unit for unit in desk.arrangement().broken if _may_lock(account, unit.members)]
    ids = tuple(_ids(account, unit.members) for unit in units)
    state = state.but(
        locked=_without(account, state.locked, units) + ids,
        accepted=_without(account, state.accepted, units) + ids,
    )
    desk.start("Accept the broken rules", state, by_hand=desk.arrangement().units, accept=True)


def change_mails(desk: Desk, state: State) -> None:
    label = "Change what the mails say"
    if state.run is None or desk.is_out_of_date():
        desk.account(state)
        desk.programme.record(label, state)
    else:
        accept = bool(desk.summary(state.run).get("broken_accepted"))
        desk.start(label, state, by_hand=desk.arrangement().units, accept=accept)


def mark_sent(desk: Desk) -> None:
    state = _up_to_date(desk)
    desk.programme.record("Mark the mails as sent", state.but(sent=state.run))


def next_round(desk: Desk) -> None:
    _with_ids(desk)
    if (run := (state := desk.state).run) is None:
        raise InputError("Nobody is matched yet in this round.")
    if state.sent and any(desk.arrangement().since(desk.arrangement(state.sent))):
        raise InputError(
            "The matches have changed since the mails were sent. Send the new ones, or undo that."
        )
    fresh = {"run": None, "sent": None, "basis": "", "locked": (), "accepted": ()}
    label = f"Start round {len(state.history) + 2}"
    desk.programme.record(label, state.but(history=(*state.history, run), **fresh))


def _up_to_date(desk: Desk) -> State:
    if desk.is_out_of_date():
        raise InputError("The answers or the settings have changed. Update the matches first.")
    return desk.state


def _with_ids(desk: Desk) -> Account:
    if not (account := desk.account()).has_ids:
        raise InputError(
            "No column tells people apart, so nothing can be kept about anyone. Under Columns, "
            "choose one that does, such as their address."
        )
    return account


def _may_lock(account: Account, members: Members) -> bool:
    with suppress(InputError):
        account.check_lock(members)
        return True
    return False


def members_of(account: Account, ids: Iterable[str]) -> Members:
    return tuple(map(account.names.find, ids))


def named(account: Account, members: Members) -> str:
    return joined(account.labels[person] for person in members)


def _ids(account: Account, members: Members) -> tuple[str, ...]:
    return tuple(sorted(str(account.names.ids[person]) for person in members))


def _without(account: Account, sets: Sets, units: Iterable[Unit]) -> Sets:
    """Less the sets of people that lie within any of the units."""
    whole = [set(unit.members) for unit in units]
    return tuple(
        ids for ids in sets if not any(set(members_of(account, ids)) <= one for one in whole)
    )
