"""What the organiser can decide about a round's people, and the run that follows from each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from tigermatch.errors import InputError
from tigermatch.report.wording import joined
from tigermatch.ui.arrangement import Change, Unit
from tigermatch.ui.desk import Desk
from tigermatch.ui.programme import State, Waiver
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
        if not state.exports:
            programme.record("Bring in the export", new.state)
            return
        kept = desk.less_result_by_rows(new.keeping_rules_of(desk.setup()))
        programme.record("Bring in a newer export", kept)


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
        return _may_lock(account, members) and _is_allowed(account, state, members)

    locked = tuple(filter(holds, state.locked))
    if (lost := len(state.locked) - len(locked)) > 0:
        label += f" (locks that no longer hold: {lost})"
    desk.start(label, state.but(locked=locked), repair)


def _is_allowed(account: Account, state: State, members: Members) -> bool:
    """Whether each rule that they break together is one that was accepted for them."""
    own = (one for one in state.accepted if {*members_of(account, one.people)} == {*members})
    accepted = {rule for waiver in own for rule in waiver.rules}
    return accepted.issuperset(_rules_broken(account, members))


def _rules_broken(account: Account, members: Members) -> tuple[str, ...]:
    """The words follow the order of the people, so that is fixed."""
    return tuple(account.obstacles(tuple(sorted(members, key=account.handles.__getitem__))))


def locked_sets(desk: Desk) -> set[frozenset[int]]:
    account = desk.account()
    return {frozenset(members_of(account, ids)) for ids in desk.state.locked}


def lock(desk: Desk, unit: Unit, locked: bool) -> None:
    account = with_ids(desk)
    if locked:
        if not _is_allowed(account, desk.state, unit.members):
            raise InputError("They break a rule. Accept that first, or part them.")
        account.check_lock(unit.members)
    others = _without(account, desk.state.locked, [unit])
    state = desk.state.but(locked=others + (_ids(account, unit.members),) * locked)
    desk.programme.record(f"{'Lock' if locked else 'Unlock'} {named(account, unit.members)}", state)


def forbid(desk: Desk, pair: Members, forbidden: bool) -> None:
    account, state = with_ids(desk), desk.state
    others = _without(account, state.forbidden, [Unit(pair)])
    locked = tuple(ids for ids in state.locked if not set(pair) <= set(members_of(account, ids)))
    state = state.but(forbidden=others + (_ids(account, pair),) * forbidden, locked=locked)
    _follow(desk, f"{'Keep apart' if forbidden else 'Allow'} {named(account, pair)}", state)


def withdraw(desk: Desk, person: int, withdrawn: bool) -> None:
    account, state = with_ids(desk), desk.state
    withdrew, erased = (
        tuple(one for one in ids if account.names.find(one) != person)
        for ids in (state.withdrawn, state.erased)
    )
    state = state.but(
        withdrawn=withdrew + _ids(account, (person,)) * withdrawn,
        erased=state.erased if withdrawn else erased,
        locked=tuple(ids for ids in state.locked if person not in members_of(account, ids)),
    )
    _follow(desk, f"{'Withdraw' if withdrawn else 'Bring back'} {account.labels[person]}", state)


def _follow(desk: Desk, label: str, state: State) -> None:
    """Record the state and, if there is a result, repair it."""
    if desk.can_repair(state.run, state):
        _run(desk, label, state, repair=True)
    else:
        desk.programme.record(label, state)


def change_by_hand(desk: Desk, pair: Members, change: Change) -> None:
    account, state = with_ids(desk), _up_to_date(desk)
    state = state.but(locked=_without(account, state.locked, change.ended))
    desk.start(
        f"Put {named(account, pair)} together", state, by_hand=desk.arrangement().after(change)
    )


def accept_broken_rules(desk: Desk) -> None:
    """Those who break one are also locked, where they can be, so that a repair keeps them."""
    account, state = desk.account(), _up_to_date(desk)
    units = [unit for unit in desk.arrangement().broken if _may_lock(account, unit.members)]
    ids = tuple(_ids(account, unit.members) for unit in units)
    waivers = (
        Waiver(people=own, rules=_rules_broken(account, unit.members))
        for own, unit in zip(ids, units, strict=True)
    )
    state = state.but(
        locked=_without(account, state.locked, units) + ids, accepted=(*state.accepted, *waivers)
    )
    desk.start("Accept the broken rules", state, by_hand=desk.arrangement().units, accept=True)


def mail_everyone(desk: Desk) -> None:
    change_mails(desk, _up_to_date(desk).but(sent=None), "Write the mails for everyone")


def change_mails(desk: Desk, state: State, label: str = "Change what the mails say") -> None:
    if state.run is None or desk.is_out_of_date():
        desk.account(state)
        # The result's mails say something else, even if the other settings are put back.
        desk.programme.record(label, state.but(basis=""))
    else:
        accept = bool(desk.summary(state.run).get("broken_accepted"))
        desk.start(label, state, by_hand=desk.arrangement().units, accept=accept)


def mark_sent(desk: Desk) -> None:
    state = _up_to_date(desk)
    desk.programme.record("Mark the mails as sent", state.but(sent=state.run))


def next_round(desk: Desk) -> None:
    with_ids(desk)
    if (run := (state := desk.state).run) is None:
        raise InputError("Nobody is matched yet in this round.")
    if state.sent and any(desk.arrangement().since(desk.arrangement(state.sent))):
        raise InputError(
            "The matches have changed since the mails were sent. Send the new ones, or undo that."
        )
    if state.sent and state.erased and not desk.arrangement().is_whole:
        raise InputError("Someone was erased. Update the matches, so that their partners are told.")
    fresh = {"run": None, "sent": None, "basis": "", "locked": (), "accepted": ()}
    label = f"Start round {len(state.history) + 2}"
    desk.programme.record(label, state.but(history=(*state.history, run), **fresh))


def _up_to_date(desk: Desk) -> State:
    if desk.is_out_of_date():
        raise InputError("The answers or the settings have changed. Update the matches first.")
    return desk.state


def with_ids(desk: Desk) -> Account:
    if not desk.setup().has_ids:
        raise InputError(
            "No column tells people apart, so nothing can be kept about anyone. Under Columns, "
            "choose one that does, such as their address."
        )
    return desk.account()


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
